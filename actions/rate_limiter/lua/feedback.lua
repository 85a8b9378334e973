-- What the destination's answers do to a lane and its limiter.

local FAILURES_BEFORE_BACKOFF = 4
local STRIKES_BEFORE_PAUSE = 10

-- Calls that were in flight together fail together. Only one sent after the last hold doubles the next.
local function backOff(lane, slotAt, backoff)
  if lane.backoffMs == 0 then
    lane.backoffMs = backoff.startMs
  elseif slotAt >= lane.holdUntil then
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
    lane.failures = lane.failures + 1
    if lane.failures >= FAILURES_BEFORE_BACKOFF then holdMs = backOff(lane, args.slotAt or now, args.backoff) end
  else
    lane.failures = 0
    if args.verdict == 'ok' then lane.backoffMs = 0 end
    if not args.strike then limiter.rare.strikes = nil end
  end
  if holdMs then lane.holdUntil = math.max(lane.holdUntil, now + holdMs) end
  -- A lane made by this report has to be forgotten again.
  if lane.dueAt == NEVER and lane.flying == 0 then poke(args.id, limiter, args.lane, lane) end

  if args.strike then
    limiter.rare.strikes = (limiter.rare.strikes or 0) + 1
    if limiter.rare.strikes >= STRIKES_BEFORE_PAUSE and not limiter.rare.isPaused then
      limiter.rare.isPaused = true
      limiter.rare.pausedReason = limiter.rare.strikes .. ' rows in a row failed. The last: ' .. args.strike
    end
  end
end
