-- Released rows, until their flights end. A flight is stored under its limiter's uid and its row's id.
-- Its `rare` fields:
--   account      the name of the lane's account that it was charged to, unless that is the main one
--   slot         its slot of a shared limit, until the call has ended
--   hasNoSlot    it follows the first row of a batch, or goes with no call of the limiter's: see letting-go.lua
--   isFree       it was not counted towards the date's limit
--   date         that date, if it has a limit. The span may have changed by the time that the count is given back
--   isFreed      it no longer counts as in flight
--   isExcluded   it is an excluded row of the library
--   isCancelled  it is not to be tried again
--   since, isExpired           see waits.lua
--   followers, batch           see batches.lua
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
    key = lineNames.split(flight.address)
    lane = lanes.edit(limiter, key)
    account = lanes.line(lane, flight.rare.account or lanes.MAIN)
  end
  return { limiter = limiter, key = key, lane = lane, account = account, rowId = string.sub(field, #limiter.uid + 2) }
end

-- Gives the address and the score with which a row returns to its lane.
local function wayBack(at, flight, update, row)
  local address, score, asideUntil = flight.address, flight.arrival, flight.rare.asideUntil
  local change = update.change
  if change then
    row.cost = change.cost
    address = lineNames.changed(address, { zone = change.zone and zones.note(at.limiter, change.zone) or '' })
  end
  if flight.rare.batch and update.how ~= 'undo' then address, score = batches.wayBack(flight, update, row, address) end
  row.arrival = asideUntil and score or nil
  if not asideUntil then return address, score end
  lanes.noteHold(at.limiter, at.lane)
  return lineNames.changed(address, { isAside = true }), asideUntil
end

-- Forgets the row, returns it to its lane, or keeps it as given up.
local function moveRow(at, flight, update)
  local limiter, rowId, how, rare = at.limiter, at.rowId, update.how, flight.rare
  if how == 'done' or how == 'ok' or rare.isCancelled then return limiters.deleteRow(limiter, rowId) end
  local row = limiters.readRow(limiter, rowId) or {}
  if how ~= 'undo' and not rare.isExpired then
    row.releasedAt = row.releasedAt or flight.slotAt
  elseif not row.releasedAt and not rare.isExpired then
    limiter.released = limiter.released - 1
  end
  if how == 'failed' then row.attempts = (row.attempts or 0) + 1 end
  row.givenUp = how == 'keep' or nil
  local address, score = wayBack(at, flight, update, row)
  row.lane = address
  limiters.writeRow(limiter, rowId, row)
  if row.givenUp then return limiters.countGivenUp(limiter, 1) end
  lanes.enqueue(limiter, row.lane, { score, rowId }, row.releasedAt and not rare.letsLanesPast)
  if limiter.rare.maxWaitMs and not row.releasedAt then waits.begin(limiter, rowId, rare.since) end
end

-- The limiter does not pace an excluded row, so what its call meets holds that row alone.
local function settleExcluded(flight, report)
  local verdict = report and report.verdict
  if verdict ~= 'refused' and verdict ~= 'pause' and verdict ~= 'held' then return end
  flight.rare.asideUntil = store.now + (report.holdMs or report.backoff.startMs)
end

-- Tells the shared limit and the lane how the flight's call went. Tells whether another call may now go sooner.
local function settleCall(at, flight, update, report)
  if flight.rare.isExcluded then return settleExcluded(flight, report) end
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
  if refusal then refusals.apply(at, flight, refusal) end
  -- Once its call is reported, the rows of a batch go on apart.
  flight.rare.followers = nil
  -- A success only ends trouble, and most lanes have none.
  if isOk and (ofLane.refused or ofLimiter.refused) then
    freesRoom = refusals.noteSuccess(at, report.step, flight.slotAt) or freesRoom
  end
  if not isOk or ofLane.trouble or ofLimiter.streaks then feedback.apply(at, report, flight.slotAt) end
  return freesRoom
end

-- The date of a slot that was taken a moment ago. Nil if the span has changed since, when the count errs high.
local function dateOf(span, slotAt) return slotAt >= span.startsAt and slotAt < span.endsAt and span.date or nil end

-- Sends back the rows of a batch after its first `count`, as if they had never been released.
local function cut(at, flight, count)
  for _, rowId in ipairs(batches.cut(at, flight, count)) do
    local follower = all:get(limiters.flightField(at.limiter, rowId))
    if follower then flights.endFor(limiters.flightField(at.limiter, rowId), follower, 'undo') end
  end
end

-- All that a process has to say of a flight comes here, as a `FlightUpdate` (turn.ts). A workflow sends it in the
-- script that saves the row, and the library in a turn.
function flights.update(update)
  local flight = find(update)
  if not flight then return end
  local how, at = update.how, locate(update.field, flight)
  -- If the row cannot be moved, the flight stays, and the row with it.
  all:put(update.field, flight)
  if update.cutTo and at and flight.rare.followers then cut(at, flight, update.cutTo) end
  local freesRoom = settleCall(at, flight, update, update.report or (how == 'ok' and SUCCESS or nil))
  if how and at then moveRow(at, flight, update) end
  if how then all:put(update.field, false) end
  if not at then return end

  local limiter, lane, account, rare = at.limiter, at.lane, at.account, flight.rare
  if update.leftAt then account.last = math.max(account.last, math.min(update.leftAt, store.now)) end
  if how == 'undo' and not rare.hasNoSlot then budget.giveBack(account, flight.slotAt, flight.slotBefore) end
  if how == 'undo' and not rare.isFree then
    budget.uncount(account, rare.date or dateOf(limiter.span, flight.slotAt))
  end
  if (how or update.freesPlace) and not rare.isFreed then
    limiter.flying, rare.isFreed = limiter.flying - 1, true
    if not rare.hasNoSlot then account.flying = account.flying - 1 end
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
