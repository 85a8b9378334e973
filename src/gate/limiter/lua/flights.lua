-- Released rows, until their flights end. A flight is stored under its limiter's uid and its row's id.
-- Its `rare` fields:
--   account      the name of the lane's account that it was charged to, unless that is the main one
--   slot         its slot of a shared limit, until the call has ended
--   isFreed      it no longer counts towards `max_in_flight`
--   isCancelled  it is not to be tried again
--   asideUntil, letsLanesPast  how its row returns after a refusal: see refusals.lua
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

-- Gives where a flight's row is from, for changing: {limiter, key, lane, account, rowId}. Nil if the limiter is gone.
local function locate(field, flight)
  local limiter = limiters.edit(flight.id)
  if not limiter or string.find(field, limiter.uid, 1, true) ~= 1 then return end
  local key, lane, account = lanes.DEFAULT, limiter.lane, limiter.lane
  if flight.address ~= lanes.DEFAULT or flight.rare.account then
    key = lanes.split(flight.address)
    lane = lanes.edit(limiter, key)
    account = lanes.line(lane, flight.rare.account or lanes.MAIN)
  end
  return { limiter = limiter, key = key, lane = lane, account = account, rowId = string.sub(field, #limiter.uid + 2) }
end

-- Forgets the row, returns it to its place in its line or sets it aside, or keeps it as given up.
local function moveRow(at, flight, update)
  local limiter, rowId, how, asideUntil = at.limiter, at.rowId, update.how, flight.rare.asideUntil
  if how == 'done' or how == 'ok' or flight.rare.isCancelled then return limiters.deleteRow(limiter, rowId) end
  local row = limiters.readRow(limiter, rowId) or {}
  if update.change then row.cost = update.change.cost end
  if how ~= 'undo' then
    row.releasedAt = row.releasedAt or flight.slotAt
  elseif not row.releasedAt then
    limiter.released = limiter.released - 1
  end
  if how == 'failed' then row.attempts = (row.attempts or 0) + 1 end
  row.givenUp, row.lane, row.arrival = how == 'keep' or nil, flight.address, nil
  if asideUntil and not row.givenUp then
    row.lane, row.arrival = lanes.addressOf(at.key, lanes.asideName(select(2, lanes.split(flight.address)))), flight.arrival
    lanes.noteHold(limiter, at.lane)
  end
  limiters.writeRow(limiter, rowId, row)
  if row.givenUp then return limiters.countGivenUp(limiter, 1) end
  lanes.enqueue(limiter, row.lane, { asideUntil or flight.arrival, rowId }, row.releasedAt and not flight.rare.letsLanesPast)
end

-- Tells the shared limit and the lane how the flight's call went. Tells whether another call may now go sooner.
local function settleCall(at, flight, update, report)
  local slot, refusal, freesRoom = flight.rare.slot, nil, false
  if at and report and report.verdict ~= 'ok' then lanes.liftOldHolds(at.limiter, at.lane) end
  if at and report and report.verdict == 'refused' then refusal = refusals.describe(at, flight, report) end
  if slot then
    -- A slot is for one call, so it ends with that call's report even if the flight goes on.
    local how = (update.how or report) and ((update.how == 'undo' or update.madeNoCall) and 'unused' or 'ended')
    freesRoom = settling.update(slot, { leftAt = update.leftAt, how = how, report = report, refusal = refusal })
    if how then flight.rare.slot = nil end
  end
  if not (at and report) then return freesRoom end
  local ofLane, ofLimiter, isOk = at.lane.rare, at.limiter.rare, report.verdict == 'ok'
  if refusal then refusals.apply(at, flight, refusal, slot ~= nil) end
  -- A success only ends trouble, and most lanes have none.
  if isOk and (ofLane.refused or ofLimiter.refused) then
    freesRoom = refusals.noteSuccess(at, report.step, flight.slotAt) or freesRoom
  end
  if not isOk or ofLane.trouble or ofLimiter.streaks then feedback.apply(at, report, flight.slotAt) end
  return freesRoom
end

-- All that a process has to say of a flight comes here, as a `FlightUpdate` (turn.ts). A workflow sends it in the
-- script that saves the row, and the library in a turn.
function flights.update(update)
  local flight = find(update)
  if not flight then return end
  local how, at = update.how, locate(update.field, flight)
  -- If the row cannot be moved, the flight stays, and the row with it.
  all:put(update.field, flight)
  local freesRoom = settleCall(at, flight, update, update.report or (how == 'ok' and SUCCESS or nil))
  if how and at then moveRow(at, flight, update) end
  if how then all:put(update.field, false) end
  if not at then return end

  local limiter, lane, account = at.limiter, at.lane, at.account
  if update.leftAt then account.last = math.max(account.last, math.min(update.leftAt, store.now)) end
  if how == 'undo' then budget.giveBack(limiter.span, account, flight.slotAt, flight.slotBefore) end
  if (how or update.freesPlace) and not flight.rare.isFreed then
    account.flying, limiter.flying, flight.rare.isFreed = account.flying - 1, limiter.flying - 1, true
    freesRoom = freesRoom or lane.dueAt == NEVER or lane.rare.lines and limiter.span.maxInFlight ~= NEVER
  end
  if freesRoom or how == 'undo' or (how and lane.dueAt == NEVER) then lanes.poke(limiter, at.key, lane) end
end

-- Ends a flight that its process cannot end itself.
function flights.endFor(field, flight, how)
  flights.update({ field = field, process = flight.process, turn = flight.turn, how = how })
end

store.ops['flight.update'] = flights.update
store.ops['flight.isOurs'] = function(ticket) return find(ticket) and true end

return flights
