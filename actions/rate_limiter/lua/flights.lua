-- Released rows, until they land, and the leases of the processes that have them.
-- Leases run on `realNow`: they are about processes, not about pace.

-- Long enough for a process that is frozen for 3 s to keep its rows.
local LEASE_MS = 3300
-- After Redis was away, every lease looks over. So a lease is marked first, and ends only if it is not renewed soon.
local MARK_MS, MARK_LAPSES_MS = 700, 2000

local function renewLease(workerId)
  local worker = workers:get(workerId) or { turn = 0 }
  worker.seenAt, worker.markedAt = realNow, nil
  workers:put(workerId, worker)
  return worker
end

-- `how` is one of:
--   done    the row is finished
--   ok      the same, and it succeeded, which ends the lane's back-off
--   free    it only gives up its place in max_in_flight, and stays in flight
--   again   back to the front of its lane
--   failed  the same, having spent an attempt
--   undo    the same, and nobody saw the release: the slot and the stamp are taken back
--   keep    it is given up, and kept
local function land(field, flight, how)
  if how == 'free' then flights:put(field, flight) else flights:put(field, false) end
  local limiter = editLimiter(flight.id)
  if not limiter or not isFlightOf(limiter, field) then return end

  local lane = editLane(limiter, flight.lane)
  if not flight.isFreed then
    lane.flying = lane.flying - 1
    limiter.flying = limiter.flying - 1
  end
  if lane.dueAt == NEVER or how == 'undo' then poke(flight.id, limiter, flight.lane, lane) end
  if how == 'ok' then lane.backoffMs = 0 end
  local isOver = how == 'done' or how == 'ok' or flight.isCancelled
  if how == 'free' then flight.isFreed = true end
  if how == 'free' or (isOver and not flight.hasRecord) then return end
  local rowId = string.sub(field, #limiter.uid + 2)
  if isOver then return writeRow(limiter, rowId, false) end

  local row = readRow(limiter, rowId) or { lane = flight.lane }
  if how == 'undo' then
    if not row.releasedAt then limiter.released = limiter.released - 1 end
    if lane.last == flight.slotAt then lane.last, lane.used = flight.slotBefore, lane.used - 1 end
  else
    row.releasedAt = row.releasedAt or flight.slotAt
  end
  if how == 'failed' then row.attempts = (row.attempts or 0) + 1 end
  if how == 'keep' then
    row.givenUp = true
    countGivenUp(limiter, 1)
  else
    enqueue(flight.id, limiter, flight.lane, { flight.arrival, rowId })
  end
  writeRow(limiter, rowId, row)
end

-- A ticket is {field, worker, turn}: it names one release of one row.
local function flightOf(ticket, worker)
  local flight = flights:get(ticket.field)
  return flight and flight.worker == worker and flight.turn == ticket.turn and flight
end

ops['limiter.holds'] = function(ticket) return flightOf(ticket, ticket.worker) and true end

-- A ticket, `how` and `report?`. Does nothing if the flight has landed or was taken over, so it is safe to repeat.
ops['limiter.land'] = function(args, worker)
  local flight = flightOf(args, worker or args.worker)
  if not flight then return end
  land(args.field, flight, args.how)
  local limiter = args.report and limiters:get(flight.id)
  if limiter and isFlightOf(limiter, args.field) then ops['limiter.report'](args.report) end
end

-- {worker}. Renews its lease, and replies with the workers whose leases have ended: [{worker, seenAt, turn}].
ops['limiter.beat'] = function(args)
  runEvenIfFull()
  renewLease(args.worker)
  local dead = {}
  for _, id in ipairs(call('HKEYS', workers.key)) do
    local worker = workers:get(id)
    if realNow - worker.seenAt > LEASE_MS then
      if not worker.markedAt or realNow - worker.markedAt > MARK_LAPSES_MS then
        worker.markedAt = realNow
        workers:put(id, worker)
      elseif realNow - worker.markedAt >= MARK_MS then
        dead[#dead + 1] = { worker = id, seenAt = worker.seenAt, turn = worker.turn }
      end
    end
  end
  return dead
end

-- {worker, afterTurn, turn, how, cursor, forget?, seenAt?}. Lands a worker's flights of those turns, a page a call,
-- and replies with the next cursor. With `seenAt` it stops if the worker has shown a sign of life since.
ops['limiter.recover'] = function(args)
  runEvenIfFull()
  local worker = workers:get(args.worker)
  if not worker or (args.seenAt and worker.seenAt ~= args.seenAt) then return '0' end
  -- A turn that is still on its way must not release anything after this.
  worker.turn = math.max(worker.turn, args.turn)

  local page = call('HSCAN', flights.key, args.cursor, 'COUNT', 300)
  for index = 1, #page[2], 2 do
    local field = page[2][index]
    local flight = flights:get(field)
    if flight and flight.worker == args.worker and flight.turn > args.afterTurn and flight.turn <= args.turn then
      land(field, flight, args.how)
    end
  end
  workers:put(args.worker, not (args.forget and page[1] == '0') and worker)
  return page[1]
end
