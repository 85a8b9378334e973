-- Redis cannot call a process, so a script leaves it a note that one of its limiters has changed, and the process
-- collects its notes with each turn. It therefore need not poll each limiter.

local NUDGES_PER_TURN = 1000
local nudges, collected = {}, {}

function nudges.keyOf(process) return store.sharedPrefix .. 'nudges:' .. process end

-- Gives the set of limiter ids for the process whose turn this is. What the turn itself sends that process joins it.
function nudges.collect(process)
  collected[process] = {}
  for _, id in ipairs(redis.call('SPOP', nudges.keyOf(process), NUDGES_PER_TURN)) do collected[process][id] = true end
  return collected[process]
end

-- Tells whether the note has reached its process already.
function nudges.send(process, limiterId)
  if collected[process] then
    collected[process][limiterId] = true
    return true
  end
  if leases.endOf(process) then redis.call('SADD', nudges.keyOf(process), limiterId) end
end

return nudges
