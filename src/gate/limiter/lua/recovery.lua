-- Returns the rows of processes whose leases have ended. recovery.ts is the process's side.

local call, ops = redis.call, store.ops
local FLIGHTS_PER_PAGE = 300

-- {process, overdueMs}. Whether its name is the lowest of the area's live processes. Redis may be refusing writes, and
-- so renewals, so a process counts as live if it was heard of about as late as any other.
ops['process.isFirst'] = function(args)
  local all = leases.ending(store.area, '-inf', '+inf')
  for _, other in ipairs(all) do
    if all[#all].endsAt - other.endsAt <= args.overdueMs and other.process < args.process then return false end
  end
  return true
end

-- Calls `visit(field, flight)` for a page of a process's flights, and gives the next cursor.
local function eachFlight(process, cursor, visit)
  local page = call('HSCAN', limiters.flights.key, cursor, 'COUNT', FLIGHTS_PER_PAGE)
  for index = 1, #page[2], 2 do
    if string.find(page[2][index + 1], process, 1, true) then
      local flight = limiters.flights:get(page[2][index])
      if flight and flight.process == process then visit(page[2][index], flight) end
    end
  end
  return page[1]
end

-- {process, cursor}. Replies {cursor, tickets: [{field, turn}]} with a page of the flights that Redis has it down for.
ops['process.flights'] = function(args)
  local tickets = {}
  local cursor = eachFlight(args.process, args.cursor, function(field, flight)
    tickets[#tickets + 1] = { field = field, turn = flight.turn }
  end)
  return { cursor = cursor, tickets = tickets }
end

-- {process, endsAt?, cursor, hasFlightsLeft?}. Returns a page of a process's rows to their lanes, and after the last
-- page ends its lease. With `endsAt`, it stops if the lease has been renewed since. Replies with the next arguments,
-- or false.
ops['process.recover'] = function(args)
  store.runEvenIfFull()
  if args.endsAt and leases.endOf(args.process) ~= args.endsAt then return false end
  args.cursor = eachFlight(args.process, args.cursor, function(field, flight)
    local isOk, message = store.try(flights.endFor, field, flight, 'again')
    if not isOk then store.reportFault(message) end
    args.hasFlightsLeft = args.hasFlightsLeft or not isOk
  end)
  if args.cursor ~= '0' then return args end
  channel.close(args.process)
  -- The flights of a damaged limiter are tried again later. The process's other limiters go on meanwhile.
  if args.hasFlightsLeft then leases.markAsLongOver(args.process) end
  return false
end
