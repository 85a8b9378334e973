-- Loaded on first use.
-- The one table of live processes: a sorted set, by the time at which each one's lease ends. Every turn renews a lease.
-- A process is named `<group>:<token>`. The group is its area if it releases rows, and `caller` if it does not.
-- Leases run on `realNow`, because they are about processes and not about pace.

local call, realNow = redis.call, store.realNow
local KEY = store.sharedPrefix .. 'leases'

local leases = {}

function leases.renew(process, lengthMs) call('ZADD', KEY, realNow + lengthMs, process) end

-- Nil for a process that has no lease.
function leases.endOf(process) return tonumber(call('ZSCORE', KEY, process)) end

function leases.isLive(process) return (leases.endOf(process) or 0) > realNow end

function leases.live() return call('ZRANGEBYSCORE', KEY, realNow + 1, '+inf') end

-- The processes of a group whose leases end between two times: a list of {process, endsAt}.
function leases.ending(group, from, to)
  local found, all = {}, call('ZRANGEBYSCORE', KEY, from, to, 'WITHSCORES')
  for index = 1, #all, 2 do
    if string.find(all[index], group .. ':', 1, true) == 1 then
      found[#found + 1] = { process = all[index], endsAt = tonumber(all[index + 1]) }
    end
  end
  return found
end

-- A process that is dead, but must be looked at again because some of its rows could not be returned.
leases.LONG_OVER = 0
function leases.markAsLongOver(process) call('ZADD', KEY, leases.LONG_OVER, process) end

function leases.remove(process) call('ZREM', KEY, process) end

return leases
