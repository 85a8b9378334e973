-- Loaded on first use.
-- A hold is the wait after a destination's "slow down". It is the same for a lane and for a shared limit's account.

local now = store.now
local LONG_HOLD_MS = 300000

local holds = {}

-- How long to hold after the refusal of a call that had its slot at `slotAt`. If the refusal stated no wait, the wait
-- doubles each time, and `memory.backoffMs` keeps it until a success. Calls that were in flight together fail
-- together, so only one that left after the last hold doubles it.
function holds.lengthAfter(report, slotAt, held, memory)
  if report.holdMs then return report.holdMs end
  if (memory.backoffMs or 0) < report.backoff.startMs then
    memory.backoffMs = report.backoff.startMs
  elseif slotAt >= (held.holdUntil or 0) then
    memory.backoffMs = math.min(memory.backoffMs * 2, report.backoff.maxMs)
  end
  return memory.backoffMs
end

-- Makes the hold on `held` last until `time`, and tells whether that is longer than it was. A long one is announced
-- as `event`, but only one at a time for the `whole` limiter or shared limit, or a thousand keys would send as many.
function holds.extend(held, time, whole, event)
  if time <= (held.holdUntil or 0) then return false end
  held.holdUntil = time
  if time - now > LONG_HOLD_MS and now >= (whole.longHoldUntil or 0) then
    whole.longHoldUntil, event.event, event['until'] = time, 'long_hold', time
    store.announce(event)
  end
  return true
end

return holds
