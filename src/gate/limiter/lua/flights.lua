-- Released rows, until their flights end. A flight is stored under its limiter's uid and its row's id.
-- Its `rare` fields:
--   account      the name of the lane's account that it was charged to, unless that is the main one
--   slot         its slot of a shared limit, until the call has ended
--   isFreed      it no longer counts towards `max_in_flight`
--   isCancelled  it is not to be tried again
-- A ticket is {field, process, turn}: it names one release of one row.

local NEVER = packing.NEVER
local SUCCESS = { verdict = 'ok', step = '' }
local all = limiters.flights

local flights = {}

-- Gives nothing once the flight has ended, or the row has been released again.
local function find(ticket)
  local flight = all:get(ticket.field)
  return flight and flight.process == ticket.process and flight.turn == ticket.turn and flight
end

-- Gives the flight's limiter, lane key, lane and account for changing, or nothing if the limiter has been removed.
local function locate(field, flight)
  local limiter = limiters.edit(flight.id)
  if not limiter or string.find(field, limiter.uid, 1, true) ~= 1 then return end
  if flight.address == lanes.DEFAULT and not flight.rare.account then
    return limiter, lanes.DEFAULT, limiter.lane, limiter.lane
  end
  local key = lanes.split(limiter, flight.address)
  local lane = lanes.edit(limiter, key)
  return limiter, key, lane, lanes.line(lane, flight.rare.account or lanes.MAIN)
end

-- Forgets the row, returns it to its place in its line, or keeps it as given up.
local function moveRow(limiter, flight, update)
  local rowId, how = string.sub(update.field, #limiter.uid + 2), update.how
  if how == 'done' or how == 'ok' or flight.rare.isCancelled then return limiters.deleteRow(limiter, rowId) end
  local row = limiters.readRow(limiter, rowId) or { lane = flight.address }
  if update.change then row.cost = update.change.cost end
  if how ~= 'undo' then
    row.releasedAt = row.releasedAt or flight.slotAt
  elseif not row.releasedAt then
    limiter.released = limiter.released - 1
  end
  if how == 'failed' then row.attempts = (row.attempts or 0) + 1 end
  row.givenUp = how == 'keep' or nil
  limiters.writeRow(limiter, rowId, row)
  if row.givenUp then return limiters.countGivenUp(limiter, 1) end
  lanes.enqueue(limiter, flight.address, { flight.arrival, rowId }, row.releasedAt)
end

-- A slot is for one call, so it ends with that call's report even if the flight goes on. Tells whether it frees room.
local function updateSlot(flight, update, report)
  local slot, how = flight.rare.slot, nil
  if update.how or report then
    flight.rare.slot, how = nil, (update.how == 'undo' or update.madeNoCall) and 'unused' or 'ended'
  end
  return slots.update(slot, { leftAt = update.leftAt, how = how, report = report })
end

-- All that a process has to say of a flight comes here, as a `FlightUpdate` (turn.ts). A workflow sends it in the
-- script that saves the row, and the library in a turn.
function flights.update(update)
  local flight = find(update)
  if not flight then return end
  local how, report = update.how, update.report or (update.how == 'ok' and SUCCESS or nil)
  local limiter, key, lane, account = locate(update.field, flight)
  -- This comes first, as only it can fail. The flight then stays, and the row with it.
  if how and limiter then moveRow(limiter, flight, update) end
  all:put(update.field, not how and flight)
  local hadSlot = flight.rare.slot
  local freesRoom = hadSlot and updateSlot(flight, update, report)
  if not limiter then return end

  if update.leftAt then account.last = math.max(account.last, math.min(update.leftAt, store.now)) end
  if how == 'undo' then budget.giveBack(limiter.span, account, flight.slotAt, flight.slotBefore) end
  if (how or update.freesPlace) and not flight.rare.isFreed then
    account.flying, limiter.flying, flight.rare.isFreed = account.flying - 1, limiter.flying - 1, true
    freesRoom = freesRoom or lane.dueAt == NEVER or lane.rare.lines and limiter.span.maxInFlight ~= NEVER
  end
  -- A success only ends trouble, and most lanes have none.
  if report and (report.verdict ~= 'ok' or lane.rare.trouble or limiter.rare.streaks) then
    -- A refusal holds the shared limit if the call drew on that. Another host's holds only the calls to that host.
    -- Only the account of such calls has a `leastGapMs`.
    feedback.apply(limiter, key, lane, report, flight.slotAt, not hadSlot and (account.leastGapMs and account or lane))
  end
  if freesRoom or how == 'undo' or (how and lane.dueAt == NEVER) then lanes.poke(limiter, key, lane) end
end

-- Ends a flight that its process cannot end itself.
function flights.endFor(field, flight, how)
  flights.update({ field = field, process = flight.process, turn = flight.turn, how = how })
end

store.ops['flight.update'] = flights.update
store.ops['flight.isOurs'] = function(ticket) return find(ticket) and true end

return flights
