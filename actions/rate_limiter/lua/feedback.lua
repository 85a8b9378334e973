-- What the destination's answers do to a lane and its limiter.

local FAILURES_BEFORE_BACKOFF = 4
local STRIKES_BEFORE_PAUSE = 10

-- Calls that were in flight together fail together. Only one sent after the last hold doubles the next.
local function backOff(lane, slotAt, backoff)
  if not lane.backoffMs then
    lane.backoffMs = backoff.startMs
  elseif slotAt >= (lane.holdUntil or 0) then
    lane.backoffMs = math.min(lane.backoffMs * 2, backoff.maxMs)
  end
  return lane.backoffMs
end

-- {id, lane, slotAt?, verdict, holdMs?, strike?, backoff?: {startMs, maxMs}}. See `Feedback` in src/plugin/gate.ts.
ops['limiter.report'] = function(args)
  local limiter = editLimiter(args.id)
  if not limiter then return end
  local lane, holdMs = editLane(limiter, args.lane), nil
  if args.verdict == 'refused' then
    holdMs = args.holdMs or backOff(lane, args.slotAt or now, args.backoff)
  elseif args.verdict == 'down' then
    lane.failures = (lane.failures or 0) + 1
    if lane.failures >= FAILURES_BEFORE_BACKOFF then holdMs = backOff(lane, args.slotAt or now, args.backoff) end
  else
    lane.failures = nil
    if args.verdict == 'ok' then lane.backoffMs = nil end
    if not args.strike then limiter.strikes = nil end
  end
  if holdMs then lane.holdUntil = math.max(lane.holdUntil or 0, now + holdMs) end
  -- A lane made by this report has to be forgotten again.
  if lane.parked and lane.flying == 0 then poke(args.id, limiter, args.lane, lane) end

  if args.strike then
    limiter.strikes = (limiter.strikes or 0) + 1
    if limiter.strikes >= STRIKES_BEFORE_PAUSE and not limiter.isPaused then
      limiter.isPaused = true
      limiter.pausedReason = limiter.strikes .. ' rows in a row failed. The last: ' .. args.strike
    end
  end
end
