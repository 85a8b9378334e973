-- What the engine does to a flight, in the script that saves its row. Each operation takes the flight's ticket.

local ops, all = store.ops, limiters.flights

-- Makes an operation that takes a ticket. It does nothing once the flight has ended or was taken over.
local function onFlight(change)
  return function(args)
    local flight = flights.find(args)
    if not flight then return end
    all:put(args.field, flight)
    change(args, flight, flights.locate(args.field, flight))
  end
end

ops['limiter.isOurs'] = function(ticket) return flights.find(ticket) and true end

local function giveBackIfUnused(args, flight)
  if not (args.isUnused and flight.rare.slot) then return end
  slots.giveBack(flight.rare.slot)
  flight.rare.slot = nil
end

-- A ticket, `how`, and `isUnused` if no call has left on the flight's slot of a shared limit.
ops['limiter.end'] = onFlight(function(args, flight, limiter, key, lane)
  if limiter and flight.rare.slot then lanes.poke(limiter, key, lane) end
  giveBackIfUnused(args, flight)
  flights.finish(args.field, flight, args.how)
end)

-- A ticket. The flight goes on, but no longer counts towards `max_in_flight`.
ops['limiter.free'] = onFlight(function(_, flight, limiter, key, lane, account)
  if limiter then flights.freePlace(limiter, key, lane, account, flight) end
  flight.rare.isFreed = true
end)

-- A ticket, `isUnused`, and the `report` on a call of a flight that goes on. With `leftAt`, the call left late.
ops['limiter.report'] = onFlight(function(args, flight, limiter, key, lane, account)
  if limiter and flight.rare.slot then lanes.poke(limiter, key, lane) end
  giveBackIfUnused(args, flight)
  local slot = flight.rare.slot
  flight.rare.slot = nil
  if slot and args.leftAt then slots.postpone(slot, args.leftAt) end
  if slot then slots.finish(slot, args.report) end
  if not limiter then return end
  -- A refusal holds the shared limit if the call drew on that. Another host's holds only the calls to that host.
  -- Only the account of such calls has a `leastGapMs`.
  local held = not slot and (account.leastGapMs and account or lane)
  feedback.apply(limiter, key, lane, args.report, flight.slotAt, held)
end)
