-- The leases of the processes that have rows in flight.
-- Leases run on `realNow`: they are about processes, not about pace. Their lengths come from lease.ts.

local realNow = store.realNow
local workers = records.open(store.prefix .. 'workers')

local leases = { workers = workers }

-- A worker is {turn, seenAt, markedAt?, isRecovered?, hasFlightsLeft?}.
function leases.renew(workerId)
  local worker = workers:get(workerId) or { turn = 0 }
  worker.seenAt, worker.markedAt, worker.isRecovered = realNow, nil, nil
  workers:put(workerId, worker)
  return worker
end

-- Nil for a worker that has resigned, or whose rows have been returned.
function leases.silenceOf(workerId)
  local worker = workers:get(workerId)
  return worker and not worker.isRecovered and realNow - worker.seenAt or nil
end

return leases
