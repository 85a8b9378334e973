-- Finds the processes whose leases have ended, and returns their rows. lease.ts is the process's side.

local call, realNow, ops = redis.call, store.realNow, store.ops
local FLIGHTS_PER_PAGE = 300
local workers = leases.workers

-- {worker, leaseMs, markMs, markLapsesMs}. Renews its lease, and replies with the workers whose leases have ended:
-- [{worker, seenAt, turn}]. After Redis was away, every lease looks over. So a lease is marked first, and ends only if
-- it is not renewed soon after.
ops['limiter.beat'] = function(args)
  store.runEvenIfFull()
  leases.renew(args.worker)
  places.keepAlive(args.worker)
  local dead = {}
  for _, id in ipairs(call('HKEYS', workers.key)) do
    local worker = workers:get(id)
    if realNow - worker.seenAt > args.leaseMs then
      if not worker.markedAt or realNow - worker.markedAt > args.markLapsesMs then
        worker.markedAt = realNow
        workers:put(id, worker)
      elseif realNow - worker.markedAt >= args.markMs then
        dead[#dead + 1] = { worker = id, seenAt = worker.seenAt, turn = worker.turn }
      end
    end
  end
  return dead
end

-- {worker, overdueMs}. Whether its id is the lowest of the live workers'. Beats are writes, and Redis may be refusing
-- those, so a worker counts as live if it was heard of about as late as any other.
ops['limiter.isFirstWorker'] = function(args)
  local ids, latest = call('HKEYS', workers.key), 0
  for _, id in ipairs(ids) do latest = math.max(latest, workers:get(id).seenAt) end
  table.sort(ids)
  for _, id in ipairs(ids) do
    if latest - workers:get(id).seenAt <= args.overdueMs then return id == args.worker end
  end
  return true
end

-- Calls `visit(field, flight)` for a page of a worker's flights, and gives the next cursor.
local function eachFlight(workerId, cursor, visit)
  local page = call('HSCAN', limiters.flights.key, cursor, 'COUNT', FLIGHTS_PER_PAGE)
  for index = 1, #page[2], 2 do
    if string.find(page[2][index + 1], workerId, 1, true) then
      local flight = limiters.flights:get(page[2][index])
      if flight and flight.worker == workerId then visit(page[2][index], flight) end
    end
  end
  return page[1]
end

-- {worker, cursor}. Replies {cursor, tickets: [{field, turn}]} with a page of the flights that Redis has it down for.
ops['limiter.flights'] = function(args)
  local tickets = {}
  local cursor = eachFlight(args.worker, args.cursor, function(field, flight)
    tickets[#tickets + 1] = { field = field, turn = flight.turn }
  end)
  return { cursor = cursor, tickets = tickets }
end

-- {worker, afterTurn, turn, how, cursor, forget?, seenAt?}. Ends a worker's flights of those turns, a page a call,
-- and replies with the next cursor. With `seenAt` it stops if the worker has shown a sign of life since.
ops['limiter.recover'] = function(args)
  store.runEvenIfFull()
  local worker = workers:get(args.worker)
  if not worker or (args.seenAt and worker.seenAt ~= args.seenAt) then return '0' end
  -- A turn that is still on its way must not release anything after this.
  worker.turn = math.max(worker.turn, args.turn)

  local cursor = eachFlight(args.worker, args.cursor, function(field, flight)
    if flight.turn <= args.afterTurn or flight.turn > args.turn then return end
    local isOk, message = store.try(flights.finish, field, flight, args.how)
    if not isOk then store.reportFault(message) end
    worker.hasFlightsLeft = worker.hasFlightsLeft or not isOk or nil
  end)
  -- A worker with flights of a damaged limiter is kept, so that they are tried again. Its other limiters go on.
  local isGone = args.forget and cursor == '0' and not worker.hasFlightsLeft
  if cursor == '0' then worker.hasFlightsLeft, worker.isRecovered = nil, args.forget end
  workers:put(args.worker, not isGone and worker)
  return cursor
end
