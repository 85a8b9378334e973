-- Loaded on first use.
-- A limiter's side of blame.lua: where its parties are stored, and how one that is to blame is kept back. Each call
-- step has parties of its own, as in feedback.lua.
--   record.refused            the row's party, with its `step`
--   lane.rare.refused[step]   {party, acceptedAt?, refusedAt}, from a refusal until an hour after the last
--   lane.rare.passed          {address, arrival}: the rows of that line up to this one are let past
--   limiter.rare.refused      by step, the member's party. `holdUntil` is the member's own hold

local now = store.now
-- From this refusal on a row can fail. Under `max_in_flight` 1 order matters, so only then is it let past.
local MOST_REFUSALS = 20
local PAUSE_AFTER_MS = 86400000
local REMEMBER_MS = 3600000

local refusals = {}

-- Gives the `call` that blame.lua takes, for a flight that has been refused.
function refusals.describe(at, flight, report)
  local limiter, lane, step = at.limiter, at.lane, report.step
  local record = limiters.readRow(limiter, at.rowId)
  local row = record and record.refused and record.refused.step == step and record.refused or { step = step }
  local known = lane.rare.refused and lane.rare.refused[step] or { party = {} }
  -- The refusal of a whole batch says nothing of its first row.
  local mayBePassed = not flight.rare.followers and
    (limiter.span.maxInFlight > 1 or (row.refusals or 0) + 1 >= MOST_REFUSALS)
  local _, lineName = lineNames.split(flight.address)
  return {
    report = report, slotAt = flight.slotAt, gapMs = limiter.span.gapMs, rowId = at.rowId, key = at.key,
    row = row, lane = known.party, laneAcceptedAt = known.acceptedAt,
    member = flight.rare.slot and (limiter.rare.refused and limiter.rare.refused[step] or {}),
    mayBePassed = mayBePassed, isAlone = not mayBePassed or lanes.waitingIn(lane, lineName) == 0,
  }
end

local function keep(at, flight, call)
  local limiter, rare, step = at.limiter, at.lane.rare, call.report.step
  local record = limiters.readRow(limiter, at.rowId) or { lane = flight.address }
  record.refused = call.row
  limiters.writeRow(limiter, at.rowId, record)
  rare.refused = rare.refused or {}
  rare.refused[step] = { party = call.lane, acceptedAt = call.laneAcceptedAt, refusedAt = now }
  if not call.member then return end
  limiter.rare.refused = limiter.rare.refused or {}
  limiter.rare.refused[step], call.member.refusedAt = call.member, now
end

-- The next slot goes to a later row. If that is refused too, the one after it is tried, so that a good row is found
-- behind any number of bad ones.
local function letOthersPast(at, flight, call)
  local passed = at.lane.rare.passed
  if passed and passed.address ~= flight.address then passed = nil end
  if not call.mayBePassed or not (passed or call.row.suspectAt) then return end
  local arrival = math.max(passed and passed.arrival or -math.huge, flight.arrival)
  at.lane.rare.passed = { address = flight.address, arrival = arrival }
end

-- Acts on a refusal. A shared limit has weighed it and held for it already, if the call drew on rules that still stand.
function refusals.apply(at, flight, call)
  local limiter, lane, report, wasWeighed = at.limiter, at.lane, call.report, call.isWeighed
  if not wasWeighed then blame.weigh(call) end
  keep(at, flight, call)
  local culprit = call.culprit
  if culprit == 'member' then
    feedback.holdUntil(at, limiter.rare, call.member.holdUntil, report)
  elseif culprit == 'row' and call.mayBePassed then
    flight.rare.asideUntil = call.row.holdUntil
  elseif culprit then
    feedback.holdUntil(at, lane, call[culprit].holdUntil, report)
  else
    letOthersPast(at, flight, call)
    if not wasWeighed then feedback.hold(at, call) end
  end
  flight.rare.letsLanesPast = call.lane.suspectAt ~= nil or (call.row.suspectAt and call.isAlone) or culprit ~= nil
  if call.lane.firstAt and now - call.lane.firstAt >= PAUSE_AFTER_MS then
    local cause = 'The destination has refused every call for a day.'
    feedback.pause(at, cause .. ' The last: ' .. (report.reason or report.cause), cause)
  end
end

-- Tells whether that changes which row goes next.
function refusals.noteSuccess(at, step, slotAt)
  local ofLimiter, rare = at.limiter.rare, at.lane.rare
  local hadPassed = rare.passed ~= nil
  if ofLimiter.refused then
    ofLimiter.refused[step] = nil
    if not next(ofLimiter.refused) then ofLimiter.refused = nil end
  end
  local known = rare.refused and rare.refused[step]
  if not known then return false end
  known.party, known.acceptedAt, rare.passed = {}, math.max(known.acceptedAt or 0, slotAt), nil
  if now - known.refusedAt > REMEMBER_MS then rare.refused[step] = nil end
  if not next(rare.refused) then rare.refused = nil end
  return hadPassed
end

-- The step at which one more refusal fails this row, if any. While no row of its lane is accepted, as when a quota is
-- spent, none fails.
function refusals.lastChanceAt(lane, row)
  local known = lane.rare.refused and lane.rare.refused[row.step]
  local isLast = row.refusals + 1 >= MOST_REFUSALS and known and blame.hasSeenSuccess(row, known.acceptedAt)
  return isLast and row.step or nil
end

function refusals.yieldsSince(limiter)
  local since
  for _, member in pairs(limiter.rare.refused) do since = since or blame.yieldsSince(member) end
  return since
end

return refusals
