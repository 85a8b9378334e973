-- A limiter's own budget: the rule for a lane's next slot. calendar/projection.ts is its mirror, for forecasts.
-- An account is what has been used of that budget:
--   last        the time of its last slot. It does not keep the next, so a change of rate rewrites nothing
--   run         how many slots it has had since it was last idle
--   date, used  its count of slots on that date
--   flying      its rows in flight
-- An account of calls to another host than a shared limit's also has a `holdUntil` and a `leastGapMs` of its own.

local now, max = store.now, math.max
local NEVER = packing.NEVER
-- The same numbers as in calendar/margin.ts, which gives the reasons.
local MARGIN_MS, FIRST_MARGIN_MS, IDLE_AFTER_MS = 25, 75, 200

local budget = {}

-- What is added to the gap after an account's last slot: a margin, after each period's worth of slots.
function budget.marginMs(span, account)
  local slots, run = span.slotsPerPeriod, account.run
  if slots == 0 or run % slots ~= 0 then return 0 end
  return run == slots and FIRST_MARGIN_MS or MARGIN_MS
end

-- The earliest time for an account's next slot, or NEVER if that waits for a flight to end.
-- A row that `isFree` is not counted towards the date's limit, and so does not wait for it.
function budget.nextSlot(span, account, holdUntil, isFree)
  if account.flying >= span.maxInFlight then return NEVER end
  local gapMs = max(span.gapMs + budget.marginMs(span, account), account.leastGapMs or 0)
  local at = max(account.last + gapMs, holdUntil, account.holdUntil or 0)
  if not span.isOpen then at = max(at, span.endsAt) end
  if account.used >= span.dailyLimit and account.date == span.date and not isFree then
    at = max(at, span.dateEndsAt)
  end
  return at
end

-- From when on an account whose last slot was at `last` is idle, so that its next slot begins a new run.
function budget.idleFrom(span, last) return last + span.gapMs + (span.slotsPerPeriod > 0 and IDLE_AFTER_MS or 0) end

-- How many more rows the account may count on this date.
function budget.left(span, account) return span.dailyLimit - (account.date == span.date and account.used or 0) end

-- Charges one slot, on which `count` rows are counted towards the date's limit.
function budget.charge(span, account, count)
  if account.date ~= span.date then account.date, account.used = span.date, 0 end
  account.run = now < budget.idleFrom(span, account.last) and account.run + 1 or 1
  account.last, account.used = now, account.used + count
end

-- Takes back the count of a row that was released on `date`.
function budget.uncount(account, date)
  if account.date == date then account.used = max(account.used - 1, 0) end
end

-- Takes back a slot that nobody used. Its time can be used again only if no later slot has followed it.
function budget.giveBack(account, slotAt, slotBefore)
  if account.last == slotAt then account.last, account.run = slotBefore, max(account.run - 1, 0) end
end

-- Moves what one account has used into another, whose calls its own have joined.
function budget.merge(from, into)
  if from.date > into.date then into.date, into.used = from.date, 0 end
  if from.date == into.date then into.used = into.used + from.used end
  into.last = max(into.last, from.last)
  from.last, from.run, from.date, from.used = 0, 0, 0, 0
end

return budget
