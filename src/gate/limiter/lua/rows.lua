-- Rows entering and leaving the lanes, other than through the gate.

local call, now, ops = redis.call, store.now, store.ops
local flights = limiters.flights
-- Added to a row's score, to put it before all rows of the usual kind.
local AHEAD, UNDER_WAY, UNPAYABLE = -2 ^ 40, -2 ^ 41, -2 ^ 42
local GIVEN_UP_PER_PAGE = 100

local rows = {}

local function nextArrival(limiter)
  limiter.arrivals = limiter.arrivals + 1
  return limiter.arrivals
end

function rows.addressOf(limiter, rowId)
  local row = limiters.readRow(limiter, rowId)
  return row and row.lane or lanes.DEFAULT
end

-- A row whose cost the shared limit can never pay goes first, so that it fails at once.
local function isUnpayable(limiter, key, cost)
  local limit = limiter.rare.membership and sharedLimits.get(limiter.rare.membership.name)
  return limit and slots.problemWith(limit, key, cost or {}) ~= nil
end

-- Asks the line itself and not the row's record, so that a row whose line was lost can be submitted again.
local function isWaiting(limiter, rowId, known)
  if not known and limiter.lane.waiting == 0 then return false end
  return call('ZSCORE', lanes.lineKey(limiter, known and known.lane or lanes.DEFAULT), rowId)
end

-- Stores a new row's record, and gives its line's address and its score. Nil for a duplicate.
local function accept(limiter, rowId, args, index)
  local field = limiters.flightField(limiter, rowId)
  local flight = limiter.flying > 0 and flights:get(field)
  if flight and flight.rare.isCancelled then
    -- A row that was cancelled in flight is wanted again.
    flight.rare.isCancelled = nil
    flights:put(field, flight)
  end
  local known = limiters.readRow(limiter, rowId)
  if flight or isWaiting(limiter, rowId, known) then return end

  local key = args.lanes and args.lanes[index] or lanes.DEFAULT
  local data = args.data and args.data[index] ~= '' and args.data[index] or nil
  local cost = args.costs and args.costs[index] or nil
  local zone, isExcluded = args.zones and args.zones[index] or '', args.excluded and args.excluded[index]
  local address = key
  if isExcluded then
    address = lineNames.addressOf(lanes.DEFAULT, lineNames.EXCLUDED)
  elseif zone ~= '' then
    address = lineNames.addressOf(key, lineNames.write({ step = lanes.MAIN, zone = zones.note(limiter, zone) }))
  end
  if known or data or cost or address ~= lanes.DEFAULT then
    limiters.writeRow(limiter, rowId, { lane = address, data = data, cost = cost, key = isExcluded and key or nil })
  end
  if known and known.givenUp then limiters.countGivenUp(limiter, -1) end
  if isExcluded then return address, nextArrival(limiter) end
  if limiter.rare.maxWaitMs then waits.begin(limiter, rowId) end
  return address, nextArrival(limiter) + (isUnpayable(limiter, key, cost) and UNPAYABLE or 0)
end

-- {id, ifRev?, rowIds, lanes?, data?, costs?, zones?, excluded?, roomBytes?}. The lists run in step: '' means no data
-- or no zone, and false no cost. `ifRev` is the revision of the settings by which the rows were read.
-- Replies {added}, or {refused: why} having stored nothing.
ops['limiter.submit'] = function(args)
  local limiter = limiters.read(args.id)
  if not limiter or limiter.rare.isIncomplete then return { refused = 'not_configured' } end
  if args.ifRev and args.ifRev ~= limiter.rev then return { refused = 'outdated' } end
  local refused = args.roomBytes and server.whyNoRows(args.roomBytes)
  if refused then return { refused = refused } end
  limiters.edit(args.id)
  if limiter.flying > 0 then
    local fields = {}
    for index, rowId in ipairs(args.rowIds) do fields[index] = limiters.flightField(limiter, rowId) end
    flights:prefetch(fields)
  end

  local added, addresses, entriesByLine = 0, {}, {}
  for index, rowId in ipairs(args.rowIds) do
    local address, score = accept(limiter, rowId, args, index)
    if address then
      if not entriesByLine[address] then addresses[#addresses + 1], entriesByLine[address] = address, {} end
      local entries = entriesByLine[address]
      entries[#entries + 1] = score
      entries[#entries + 1] = rowId
      entries.isUrgent = entries.isUrgent or score < 0
      added = added + 1
    end
  end
  for _, address in ipairs(addresses) do
    lanes.enqueue(limiter, address, entriesByLine[address], entriesByLine[address].isUrgent)
  end
  return { added = added }
end

-- {id, rowId} and an `Admission`. For the engine, which knows that the row is nowhere else.
-- False if the limiter is gone.
ops['limiter.admit'] = function(args)
  local limiter = limiters.edit(args.id)
  if not limiter then return false end
  local name = args.line
  if args.zone or args.isFree then
    local zone = args.zone and zones.note(limiter, args.zone)
    name = lineNames.write({ step = args.line or lanes.MAIN, zone = zone, isFree = args.isFree })
  end
  local address = lineNames.addressOf(args.lane, name)
  if limiter.rare.maxWaitMs and not args.wasReleased then waits.begin(limiter, args.rowId) end
  if address ~= lanes.DEFAULT or args.wasReleased or args.cost then
    local releasedAt = args.wasReleased and now or nil
    local row = { lane = address, cost = args.cost, goesElsewhere = args.goesElsewhere, releasedAt = releasedAt }
    limiters.writeRow(limiter, args.rowId, row)
  end
  local offset = args.ahead and AHEAD or args.wasReleased and UNDER_WAY or 0
  if not args.goesElsewhere and isUnpayable(limiter, args.lane, args.cost) then offset = UNPAYABLE end
  lanes.enqueue(limiter, address, { offset + (args.ahead or nextArrival(limiter)), args.rowId }, offset <= UNDER_WAY)
  return true
end

-- Takes a row out of its line, and gives its score there. Nil if it is not there.
local function leaveLine(limiter, rowId, address)
  local lineKey = lanes.lineKey(limiter, address)
  local score = call('ZSCORE', lineKey, rowId)
  if not score then return nil end
  call('ZREM', lineKey, rowId)
  local key, name = lineNames.split(address)
  local lane = lanes.edit(limiter, key)
  local line = lanes.line(lane, name)
  lanes.count(limiter, line, -1)
  lanes.countIfPaused(limiter, lane, -1)
  -- The next row may be able to go sooner: it may be cheaper, or have waited for the count that this one would use.
  if line.waiting == 0 or limiter.rare.membership or limiter.rare.zones then lanes.poke(limiter, key, lane) end
  lanes.dropIfSpare(lane, line)
  return tonumber(score)
end

local function remove(limiter, rowId)
  if not leaveLine(limiter, rowId, rows.addressOf(limiter, rowId)) then return false end
  limiters.deleteRow(limiter, rowId)
  if limiter.rare.maxWaitMs then waits.finish(limiter, rowId) end
  return true
end

-- {id, rowId, zone?}. Moves a waiting row to the line of another zone, where it keeps its age.
ops['limiter.rezone'] = function(args)
  local limiter = limiters.edit(args.id)
  if not limiter then return end
  local row = limiters.readRow(limiter, args.rowId) or { lane = lanes.DEFAULT }
  local address = lineNames.changed(row.lane, { zone = args.zone and zones.note(limiter, args.zone) or '' })
  local score = address ~= row.lane and leaveLine(limiter, args.rowId, row.lane)
  if not score then return end
  row.lane = address
  limiters.writeRow(limiter, args.rowId, row)
  lanes.enqueue(limiter, address, { score, args.rowId })
end

local function wasInSentBatch(row) return row and row.together and row.together.sentAt end

-- {id, rowId, wasReleased, wasInBatch}: what the row's own record says. A process that dies just after a release has
-- saved nothing, so only the limiter knows that a call may have left.
ops['limiter.isAsSaved'] = function(args)
  local limiter = limiters.read(args.id)
  if not limiter then return true end
  if flights:get(limiters.flightField(limiter, args.rowId)) then return false end
  local row = limiters.readRow(limiter, args.rowId) or {}
  if row.releasedAt and not args.wasReleased then return false end
  return args.wasInBatch or not wasInSentBatch(row)
end

-- {id, rowId}
ops['limiter.hasReturned'] = function(args)
  local limiter = limiters.read(args.id)
  local row = limiter and limiters.readRow(limiter, args.rowId)
  return row and row.releasedAt ~= nil
end

-- {id, rowId}
ops['limiter.wentAlone'] = function(args)
  local limiter = limiters.read(args.id)
  return not wasInSentBatch(limiter and limiters.readRow(limiter, args.rowId))
end

-- {id, rowId, lane, cost?, zone?, isFree?, ahead?}. See `Gate.amend`.
ops['limiter.amend'] = function(args)
  local limiter = limiters.edit(args.id)
  if not limiter then return end
  local rowId = args.rowId
  local row = limiters.readRow(limiter, rowId) or { lane = lanes.DEFAULT }
  local key, name = lineNames.split(row.lane)
  if key == args.lane then
    if row.cost or args.cost then
      row.cost = args.cost
      limiters.writeRow(limiter, rowId, row)
      lanes.poke(limiter, key, lanes.edit(limiter, key))
    end
    return ops['limiter.rezone'](args)
  end
  local since = limiter.rare.maxWaitMs and waits.finish(limiter, rowId)
  remove(limiter, rowId)
  args.line, args.wasReleased, args.goesElsewhere = lineNames.read(name).step, row.releasedAt ~= nil, row.goesElsewhere
  ops['limiter.admit'](args)
  if since then waits.begin(limiter, rowId, since) end
end

-- {id, lane, account?, date}. A row that was released on that date has ended with no call made, so it does not count.
ops['limiter.uncount'] = function(args)
  local limiter = limiters.edit(args.id)
  if not limiter or not lanes.read(limiter, args.lane) then return end
  local lane = lanes.edit(limiter, args.lane)
  budget.uncount(lanes.openAccount(limiter, lane, lanes.line(lane, args.account or lanes.MAIN)), args.date)
  if lanes.totals(lane) > 0 then lanes.poke(limiter, args.lane, lane) end
end

-- {id, cursor}. Replies {cursor, rows: [{rowId, lane, data?}]} with a page of the rows that are kept as given up.
-- False if there is no such limiter.
ops['limiter.givenUp'] = function(args)
  local limiter, found = limiters.read(args.id), {}
  if not limiter then return false end
  if not limiter.rare.givenUp then return { cursor = '0' } end
  local page = call('HSCAN', limiters.key(limiter, 'rows'), args.cursor, 'COUNT', GIVEN_UP_PER_PAGE)
  for index = 1, #page[2], 2 do
    local row = cmsgpack.unpack(page[2][index + 1])
    if row.givenUp then
      found[#found + 1] = { rowId = page[2][index], lane = row.key or lineNames.split(row.lane), data = row.data }
    end
  end
  return { cursor = page[1], rows = found }
end

-- {id, rowId}. Takes a row away from the limiter; false if it is in flight. A row whose line was lost can be taken too.
ops['limiter.withdraw'] = function(args)
  local limiter = limiters.edit(args.id)
  if not limiter then return false end
  if remove(limiter, args.rowId) then return true end
  if flights:get(limiters.flightField(limiter, args.rowId)) then return false end
  limiters.deleteRow(limiter, args.rowId)
  return true
end

-- True if a waiting or given-up row went. A row in flight finishes, but is not tried again.
local function cancel(limiter, rowId)
  if remove(limiter, rowId) then return true end
  local field = limiters.flightField(limiter, rowId)
  local flight = flights:get(field)
  if flight then
    flight.rare.isCancelled = true
    flights:put(field, flight)
    return false
  end
  local row = limiters.readRow(limiter, rowId)
  limiters.deleteRow(limiter, rowId)
  if row and row.givenUp then limiters.countGivenUp(limiter, -1) end
  return row and row.givenUp
end

-- {id, rowIds}. Replies how many went.
ops['limiter.cancel'] = function(args)
  store.runEvenIfFull()
  local limiter, cancelled = limiters.edit(args.id), 0
  for _, rowId in ipairs(limiter and args.rowIds or {}) do
    if cancel(limiter, rowId) then cancelled = cancelled + 1 end
  end
  return cancelled
end

return rows
