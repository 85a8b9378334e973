-- Mends the gate's part of the damage that mend-rows.lua describes. These steps take the lines and the rows for the
-- truth, and bring limiters, lanes and flights into agreement with them. Sound data keeps its counts and its order.

local call, now, prefix = redis.call, store.now, store.prefix
local NEVER = format2.NEVER
local RECORDS_PER_CALL = 200
-- What has been counted so far. HSCAN can give a field twice, so each thing is noted and counts only the first time.
local tallyKey = prefix .. 'migration:tally'

local function isFirstTime(thing) return call('HSETNX', tallyKey, thing, 1) == 1 end
local function add(name, amount) if amount > 0 then call('HINCRBY', tallyKey, name, amount) end end
local function total(name) return tonumber(call('HGET', tallyKey, name)) or 0 end

local function addressOf(key, name) return name ~= '' and key .. '\0' .. name or key end
local function lineKey(limiter, address) return format2.limiterKey(limiter, 'line:' .. address) end

local function presentAddress(id, limiter, address)
  local key, name = format2.split(limiter, address)
  return addressOf(key, storedRows.lineName(id, limiter, name))
end

-- A flight has ended if its row is back in a line, or has moved on from the limiter.
local function hasEnded(flight, limiter, rowId)
  local packed = call('HGET', format2.limiterKey(limiter, 'rows'), rowId)
  local record = packed and cmsgpack.unpack(packed)
  if call('ZSCORE', lineKey(limiter, record and record.lane or ''), rowId) then return true end
  local sheet, step = storedRows.stepOf(flight.id, limiter)
  if not sheet then return record and record.givenUp or (not record and flight.address ~= '') end
  local row = call('HGET', format2.sheetKey(sheet, 'rows'), rowId)
  return not row or storedRows.decode(row).atLimiter ~= step
end

local function mendFlight(field)
  local flights = format2.flights()
  local flight = flights:get(field)
  if not flight then return end
  if flight.rare.slot then migration.needShared() end
  local limiter = format2.limiters():get(flight.id)
  if not limiter or string.find(field, limiter.uid, 1, true) ~= 1 then return end
  if hasEnded(flight, limiter, string.sub(field, #limiter.uid + 2)) then return flights:put(field, false) end

  local key, account = format2.split(limiter, flight.address), flight.rare.account
  flight.address = presentAddress(flight.id, limiter, flight.address)
  flight.rare.account = account and storedRows.lineName(flight.id, limiter, account)
  flights:put(field, flight)
  format2.line(format2.editLane(limiter, key), flight.rare.account or '')
  format2.editLimiter(flight.id)
  if not flight.rare.isFreed and isFirstTime('flight ' .. field) then
    add('flying ' .. limiter.uid .. addressOf(key, flight.rare.account or ''), 1)
  end
end

migration.step(3, 'flights that have ended', function(cursor)
  return migration.walk(format2.flights().key, cursor, mendFlight)
end)

-- Only a row of the default lane's main line can wait without a record, so the records lead to every other line.
local function mendRecord(id, limiter, rowId, record)
  if record.givenUp then return isFirstTime('kept ' .. limiter.uid .. rowId) and add('given up ' .. limiter.uid, 1) end
  local address = presentAddress(id, limiter, record.lane)
  local score = call('ZSCORE', lineKey(limiter, record.lane), rowId)
  -- A row of the library that is neither waiting nor in flight was at the front. A workflow's is mended already.
  local isLost = not score and limiter.source == '' and not format2.flights():get(limiter.uid .. ':' .. rowId)
  if isLost or (score and address ~= record.lane) then call('ZADD', lineKey(limiter, address), score or 0, rowId) end
  if address ~= record.lane then
    call('ZREM', lineKey(limiter, record.lane), rowId)
    record.lane = address
    call('HSET', format2.limiterKey(limiter, 'rows'), rowId, cmsgpack.pack(record))
  end
  local key, name = format2.split(limiter, address)
  local isKnown = name == '' and (key == '' or call('HEXISTS', format2.keyedLanes(limiter).key, key) == 1)
  if (score or isLost) and not isKnown then format2.line(format2.editLane(limiter, key), name) end
end

migration.step(3, 'rows in lines', function(cursor)
  return migration.walk(format2.limiters().key, cursor, function(id, page)
    local limiter = format2.editLimiter(id)
    return migration.eachField(format2.limiterKey(limiter, 'rows'), page, RECORDS_PER_CALL, function(rowId, packed)
      limiter.hasRecords = 1
      mendRecord(id, limiter, rowId, cmsgpack.unpack(packed))
    end)
  end)
end)

-- A line that has a new name takes what it has used along.
local function renameLines(id, limiter, lane)
  local lines = lane.rare.lines or {}
  for index = #lines, 1, -1 do
    local old = lines[index]
    local name = storedRows.lineName(id, limiter, old.name)
    if name ~= old.name then
      table.remove(lines, index)
      local line = format2.line(lane, name)
      if old.date > line.date then line.date, line.used = old.date, 0 end
      if old.date == line.date then line.used = line.used + old.used end
      line.last = math.max(line.last, old.last)
    end
  end
end

local function mendLane(id, limiter, key)
  local lane = format2.editLane(limiter, key)
  renameLines(id, limiter, lane)
  local waiting, flying, wasWrong = 0, 0, false
  for _, line in ipairs({ lane, unpack(lane.rare.lines or {}) }) do
    local address = addressOf(key, line.name or '')
    local inLine, inFlight = call('ZCARD', lineKey(limiter, address)), total('flying ' .. limiter.uid .. address)
    wasWrong = wasWrong or line.waiting ~= inLine or line.flying ~= inFlight
    line.waiting, line.flying, waiting, flying = inLine, inFlight, waiting + inLine, flying + inFlight
    local lastArrival = call('ZRANGE', lineKey(limiter, address), -1, -1, 'WITHSCORES')[2]
    limiter.arrivals = math.max(limiter.arrivals, tonumber(lastArrival) or 0)
  end
  -- A look that comes too early does no harm, so the earliest of the times that are known will do.
  local listedAt = key ~= '' and tonumber(call('ZSCORE', format2.limiterKey(limiter, 'due'), key)) or NEVER
  local dueAt = math.min(lane.dueAt, listedAt)
  if wasWrong or (waiting > 0 and dueAt == NEVER) then dueAt = math.min(dueAt, now) end
  if dueAt ~= lane.dueAt or dueAt ~= listedAt then format2.setDue(limiter, key, lane, dueAt) end
  migration.spend(1)
  return waiting, flying
end

local function mendLimiter(id, cursor)
  local limiter = format2.editLimiter(id)
  local uid, keyedKey = limiter.uid, format2.keyedLanes(limiter).key
  cursor = migration.eachField(keyedKey, cursor, RECORDS_PER_CALL, function(key)
    local waiting, flying = mendLane(id, limiter, key)
    if not isFirstTime('lane ' .. uid .. key) then return end
    add('all waiting ' .. uid, waiting)
    add('all flying ' .. uid, flying)
  end)
  if cursor then return cursor end

  local waiting, flying = mendLane(id, limiter, '')
  limiter.waiting, limiter.flying = waiting + total('all waiting ' .. uid), flying + total('all flying ' .. uid)
  local givenUp = total('given up ' .. uid)
  limiter.keyedLanes, limiter.rare.givenUp = call('HLEN', keyedKey), givenUp > 0 and givenUp or nil
  if limiter.waiting > 0 then call('ZADD', prefix .. 'due:limiters', 'LT', now, id) end
  if limiter.rare.membership then migration.needShared() end
end

migration.step(3, 'counts of limiters', function(cursor)
  return migration.walk(format2.limiters().key, cursor, mendLimiter)
end)

migration.step(3, 'end of the tally', function() call('UNLINK', tallyKey) end)
