-- Rows entering and leaving the lanes, other than through the gate.

local call, now, ops = redis.call, store.now, store.ops
local flights = limiters.flights
-- Added to a row's score, to put it before all rows of the usual kind.
local AHEAD, UNDER_WAY, UNPAYABLE = -2 ^ 40, -2 ^ 41, -2 ^ 42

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

-- Stores a new row's record, and gives its lane's key and its score. Nil for a duplicate.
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
  if known or data or cost or key ~= lanes.DEFAULT then
    limiters.writeRow(limiter, rowId, { lane = key, data = data, cost = cost })
  end
  if known and known.givenUp then limiters.countGivenUp(limiter, -1) end
  return key, nextArrival(limiter) + (isUnpayable(limiter, key, cost) and UNPAYABLE or 0)
end

-- {id, rowIds, lanes?, data?, costs?, roomBytes?}. The lists run in step: '' means no data, and false no cost.
-- Replies {added}, or {refused: why} having stored nothing.
ops['limiter.submit'] = function(args)
  local limiter = limiters.read(args.id)
  if not limiter or limiter.rare.isIncomplete then return { refused = 'not_configured' } end
  local refused = args.roomBytes and server.whyNoRows(args.roomBytes)
  if refused then return { refused = refused } end
  limiters.edit(args.id)
  if limiter.flying > 0 then
    local fields = {}
    for index, rowId in ipairs(args.rowIds) do fields[index] = limiters.flightField(limiter, rowId) end
    flights:prefetch(fields)
  end

  local added, keys, entriesByKey = 0, {}, {}
  for index, rowId in ipairs(args.rowIds) do
    local key, score = accept(limiter, rowId, args, index)
    if key then
      if not entriesByKey[key] then keys[#keys + 1], entriesByKey[key] = key, {} end
      local entries = entriesByKey[key]
      entries[#entries + 1] = score
      entries[#entries + 1] = rowId
      entries.isUrgent = entries.isUrgent or score < 0
      added = added + 1
    end
  end
  for _, key in ipairs(keys) do lanes.enqueue(limiter, key, entriesByKey[key], entriesByKey[key].isUrgent) end
  return { added = added }
end

-- {id, rowId} and an `Admission`. For the engine, which knows that the row is nowhere else.
-- False if the limiter is gone.
ops['limiter.admit'] = function(args)
  local limiter = limiters.edit(args.id)
  if not limiter then return false end
  local address = lanes.addressOf(args.lane, args.line)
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

-- Takes a row out of its line. False if it is not there.
local function remove(limiter, rowId)
  local address = rows.addressOf(limiter, rowId)
  if call('ZREM', lanes.lineKey(limiter, address), rowId) == 0 then return false end
  local key, name = lanes.split(address)
  local lane = lanes.edit(limiter, key)
  local line = lanes.line(lane, name)
  lanes.count(limiter, line, -1)
  lanes.countIfPaused(limiter, lane, -1)
  limiters.deleteRow(limiter, rowId)
  -- Under a shared limit the next row may be cheaper, and so able to go sooner.
  if line.waiting == 0 or limiter.rare.membership then lanes.poke(limiter, key, lane) end
  return true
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
