-- Loaded on first use.
-- A hold is the wait after a destination's "slow down". It is the same for a lane and for a shared limit's account.

local now, max, min = store.now, math.max, math.min
local LONG_HOLD_MS = 300000
-- A refusal that states no wait is first met with this many gaps, so that it costs about as many calls at any pace.
local FIRST_HOLD_GAPS, SHORTEST_FIRST_HOLD_MS = 4, 100
local ROUNDS_AS_STATED = 5

local holds = {}

-- How long to hold after a call that went wrong. `call` is {report, slotAt, gapMs, keepsStatedWait?}.
-- `held.holdUntil` is the end of the last hold, and `memory.rounds` counts the holds since the last success. Calls that
-- were in flight together fail together, so only one that left after the last hold begins another round.
-- A wait that was not stated doubles with each round. So does a stated one, once it has proved too short five times.
function holds.lengthAfter(call, held, memory)
  if not memory.rounds or call.slotAt >= (held.holdUntil or 0) then memory.rounds = (memory.rounds or 0) + 1 end
  local report, rounds = call.report, min(memory.rounds, 64)
  local statedMs = report.holdMs
  if statedMs and (call.keepsStatedWait or rounds <= ROUNDS_AS_STATED) then return statedMs end
  local firstMs, longestMs = report.backoff.startMs, report.backoff.maxMs
  if report.verdict == 'refused' then
    firstMs = min(firstMs, max(math.ceil(FIRST_HOLD_GAPS * call.gapMs), SHORTEST_FIRST_HOLD_MS))
  end
  if not statedMs then return min(firstMs * 2 ^ (rounds - 1), longestMs) end
  return max(statedMs, min(max(statedMs, firstMs) * 2 ^ (rounds - ROUNDS_AS_STATED), longestMs))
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
