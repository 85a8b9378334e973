-- Loaded on first use.
-- An account's calls under way. `account.places` counts them by member and process, so that the places of a dead
-- process can be freed. Processes show that they live in a sorted set, by the time of their last sign.

local call, realNow = redis.call, store.realNow
local DEAD_AFTER_MS = 4000
local UNLISTED_AFTER_MS = 60000

local places, listed = {}, {}
local processesKey = sharedLimits.root .. 'processes'

function places.idOf(member) return member.process .. ' ' .. member.id end

function places.isAlive(process)
  return realNow - (tonumber(call('ZSCORE', processesKey, process)) or 0) < DEAD_AFTER_MS
end

-- Does nothing for a process that has never drawn on a shared limit.
function places.keepAlive(process) call('ZADD', processesKey, 'XX', realNow, process) end

function places.list(process)
  if listed[process] then return end
  listed[process] = true
  if call('ZADD', processesKey, realNow, process) == 1 then
    call('ZREMRANGEBYSCORE', processesKey, '-inf', realNow - UNLISTED_AFTER_MS)
  end
end

function places.change(account, id, by)
  local count = (account.places[id] or 0) + by
  account.places[id] = count > 0 and count or nil
end

-- Whether `most` places are taken, and if so, whether this member has them all.
function places.areTaken(account, member, most)
  local taken, own = 0, places.idOf(member)
  for _, count in pairs(account.places) do taken = taken + count end
  if taken < most then return false end
  for id, count in pairs(account.places) do
    if id ~= own and not places.isAlive(string.match(id, '^%S+')) then
      account.places[id], taken = nil, taken - count
    end
  end
  return taken >= most, taken == account.places[own]
end

return places
