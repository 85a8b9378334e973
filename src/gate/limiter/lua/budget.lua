-- A limiter's own budget: the rule for a lane's next slot. calendar/projection.ts is its mirror, for forecasts.
-- An account is {last, date, used, flying}: the time of its last slot, its count on that date, and its rows in flight.
-- It keeps the last slot and not the next, so a change of rate rewrites nothing. An account of calls to another host
-- than a shared limit's also has a `holdUntil` and a `leastGapMs` of its own.

local now, max = store.now, math.max
local NEVER = packing.NEVER
local LONG_HOLD_MS = 300000

local budget = {}

-- The earliest time for an account's next slot, or NEVER if that waits for a flight to end.
function budget.nextSlot(span, account, holdUntil)
  if account.flying >= span.maxInFlight then return NEVER end
  local at = max(account.last + max(span.gapMs, account.leastGapMs or 0), holdUntil, account.holdUntil or 0)
  if not span.isOpen then at = max(at, span.endsAt) end
  if account.date == span.date and account.used >= span.dailyLimit then at = max(at, span.dateEndsAt) end
  return at
end

function budget.charge(span, account)
  if account.date ~= span.date then account.date, account.used = span.date, 0 end
  account.last, account.used = now, account.used + 1
end

-- Takes back a slot that nobody used. Its time can be used again only if no later slot has followed it.
function budget.giveBack(span, account, slotAt, slotBefore)
  local isLatest = account.last == slotAt
  if isLatest then account.last = slotBefore end
  local isOfDate = isLatest or (account.date == span.date and slotAt >= span.startsAt)
  if isOfDate then account.used = max(account.used - 1, 0) end
end

-- Moves what one account has used into another, whose calls its own have joined.
function budget.merge(from, into)
  if from.date > into.date then into.date, into.used = from.date, 0 end
  if from.date == into.date then into.used = into.used + from.used end
  into.last = max(into.last, from.last)
  from.last, from.date, from.used = 0, 0, 0
end

-- How long to hold after a refusal that stated no wait. `state.backoffMs` remembers it until a success.
-- Calls that were in flight together fail together, so only one that left after the last hold doubles the next.
function budget.backOff(state, holdUntil, slotAt, backoff)
  if not state.backoffMs then
    state.backoffMs = backoff.startMs
  elseif slotAt >= holdUntil then
    state.backoffMs = math.min(state.backoffMs * 2, backoff.maxMs)
  end
  return state.backoffMs
end

-- Whether a hold until `at` is long enough to announce, given the end of the last one that was.
function budget.isNewLongHold(at, announcedUntil) return at - now > LONG_HOLD_MS and now >= (announcedUntil or 0) end

return budget
