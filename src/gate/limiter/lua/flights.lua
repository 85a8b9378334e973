-- Released rows, until their flights end. A flight is stored under its limiter's uid and its row's id.
-- Its `rare` fields:
--   account      the name of the lane's account that it was charged to, unless that is the main one
--   slot         its slot of a shared limit, until the call has ended
--   isFreed      it no longer counts towards `max_in_flight`
--   isCancelled  it is not to be tried again
-- A ticket is {field, worker, turn}: it names one release of one row.

local NEVER = packing.NEVER
local SUCCESS = { verdict = 'ok', step = '' }
local all = limiters.flights

local flights = {}

function flights.find(ticket, worker)
  local flight = all:get(ticket.field)
  return flight and flight.worker == (worker or ticket.worker) and flight.turn == ticket.turn and flight
end

-- Gives the flight's limiter, lane key, lane and account for changing, or nothing if the limiter has been removed.
function flights.locate(field, flight)
  local limiter = limiters.edit(flight.id)
  if not limiter or string.find(field, limiter.uid, 1, true) ~= 1 then return end
  if flight.address == lanes.DEFAULT and not flight.rare.account then
    return limiter, lanes.DEFAULT, limiter.lane, limiter.lane
  end
  local key = lanes.split(limiter, flight.address)
  local lane = lanes.edit(limiter, key)
  return limiter, key, lane, lanes.line(lane, flight.rare.account or lanes.MAIN)
end

-- Returns a row to its line, where it was, or keeps it as given up.
local function putBack(limiter, rowId, flight, how, change)
  local row = limiters.readRow(limiter, rowId) or { lane = flight.address }
  if change then row.cost = change.cost end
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

function flights.freePlace(limiter, key, lane, account, flight)
  if flight.rare.isFreed then return end
  account.flying, limiter.flying = account.flying - 1, limiter.flying - 1
  if lane.dueAt == NEVER or lane.rare.lines then lanes.poke(limiter, key, lane) end
end

-- Ends a flight. `how` is one of:
--   done    the row is finished here
--   ok      the same, and it succeeded
--   again   back to the front of its line
--   failed  the same, having spent an attempt
--   undo    the same, and nobody saw the release: the slot and the stamp are taken back
--   keep    it is given up, and kept
-- `change` is {cost?}, for a row that goes back with another cost.
function flights.finish(field, flight, how, report, change)
  report = report or (how == 'ok' and SUCCESS or nil)
  local slot, limiter, key, lane, account = flight.rare.slot, flights.locate(field, flight)
  if limiter then
    -- This comes first, as only it can fail. The flight then stays, and the row with it.
    local rowId = string.sub(field, #limiter.uid + 2)
    if how == 'done' or how == 'ok' or flight.rare.isCancelled then
      limiters.deleteRow(limiter, rowId)
    else
      putBack(limiter, rowId, flight, how, change)
    end
  end
  all:put(field, false)
  if slot and how == 'undo' then slots.giveBack(slot) elseif slot then slots.finish(slot, report) end
  if not limiter then return end

  flights.freePlace(limiter, key, lane, account, flight)
  if how == 'undo' then budget.giveBack(limiter.span, account, flight.slotAt, flight.slotBefore) end
  -- A success only ends trouble, and most lanes have none.
  if report and (report ~= SUCCESS or lane.rare.trouble or limiter.rare.streaks) then
    feedback.apply(limiter, key, lane, report, flight.slotAt, not slot and lane)
  end
  if slot or how == 'undo' or lane.dueAt == NEVER then lanes.poke(limiter, key, lane) end
end

-- A call that left late, at `leftAt`: the next slot counts from then.
function flights.postpone(lateCall, worker)
  local limiter = limiters.edit(lateCall.id)
  if limiter and lanes.read(limiter, lateCall.lane) then
    local account = lanes.line(lanes.edit(limiter, lateCall.lane), lateCall.account or lanes.MAIN)
    account.last = math.max(account.last, math.min(lateCall.leftAt, store.now))
  end
  local flight = lateCall.field and flights.find(lateCall, worker)
  if flight and flight.rare.slot then
    slots.postpone(flight.rare.slot, lateCall.leftAt)
    all:put(lateCall.field, flight)
  end
end

return flights
