-- Repacks format 1's limiters, lanes and flights. Its lines and its rows' records stay as they are.
-- A record of format 1 has no version, but it starts with a whole number as a double, whose first byte is 0.
-- In format 1 a named line was a keyed lane of its own, stored under its address.

local call, prefix, unpack = redis.call, store.prefix, struct.unpack
local RECORDS_PER_CALL = 500
local OLD_LANE = '<ddddddddd'
local OLD_LIMITER = '<ddddddBc0Bc0Bc0Hc0Bc0Hc0'
local OLD_FLIGHT = '<ddddBBBxxxxxxxxxxxxBc0Hc0Hc0'
-- The limiters whose keyed lanes have yet to be repacked.
local pendingKey = prefix .. 'migration:lanes'

local function isOld(packed) return packed and string.byte(packed) ~= format2.VERSION end

local function readLane(packed, offset)
  local lane = format2.newLane()
  local backoffMs, downs
  lane.waiting, lane.flying, lane.last, lane.date, lane.used, lane.holdUntil, backoffMs, downs, lane.dueAt =
    unpack(OLD_LANE, packed, offset)
  if backoffMs > 0 or downs > 0 then
    lane.rare.trouble = { [''] = { backoffMs = backoffMs > 0 and backoffMs or nil, downs = downs } }
  end
  return lane
end

local function readLimiter(packed)
  local l = {}
  local rare, laneAt
  l.arrivals, l.waiting, l.flying, l.released, l.keyedLanes, l.backupAt, l.uid, l.rev, l.owner, l.source, l.span,
    rare, laneAt = unpack(OLD_LIMITER, packed)
  l.lane = readLane(packed, laneAt)
  l.rare = rare ~= '' and cmsgpack.unpack(rare) or {}
  l.source = string.match(l.source, ':(sheet:[^:]+:rows)$') or ''
  l.hasRecords = call('EXISTS', format2.limiterKey(l, 'rows'))
  l.rare.streaks, l.rare.strikes = l.rare.strikes and { [''] = { count = l.rare.strikes, lanes = {} } }, nil
  return l
end

-- Calls `visit(field, packed)` for the old records in a page of a hash, and gives the next cursor, or nil at the end.
local function eachOld(key, cursor, visit)
  return migration.eachField(key, cursor, RECORDS_PER_CALL, function(field, packed)
    if isOld(packed) then visit(field, packed) end
  end)
end

migration.step(2, 'limiters', function(cursor)
  return eachOld(format2.limiters().key, cursor, function(id, packed)
    local limiter = readLimiter(packed)
    if limiter.keyedLanes > 0 then call('SADD', pendingKey, id) end
    format2.limiters():put(id, limiter)
  end)
end)

local function repackLane(limiter, address, packed)
  local keyed = format2.keyedLanes(limiter)
  -- It may have been repacked a moment ago, to take in one of its lines.
  if keyed.changed[address] then return end
  local key, name = format2.split(limiter, address)
  local old = readLane(packed)
  if name == '' then return keyed:put(address, old) end

  local stored = key ~= '' and not keyed.changed[key] and call('HGET', keyed.key, key)
  if isOld(stored) then keyed:put(key, readLane(stored)) end
  local lane = format2.editLane(limiter, key)
  local line = format2.line(lane, name)
  line.waiting, line.flying, line.last, line.date, line.used = old.waiting, old.flying, old.last, old.date, old.used
  lane.holdUntil = math.max(lane.holdUntil, old.holdUntil)
  format2.setDue(limiter, key, lane, math.min(lane.dueAt, old.dueAt))
  call('ZREM', format2.limiterKey(limiter, 'due'), address)
  keyed:put(address, false)
  limiter.keyedLanes = limiter.keyedLanes - 1
end

migration.step(2, 'lanes', function(place)
  local id = place and place.id or call('SRANDMEMBER', pendingKey)
  if not id then return end
  local limiter = format2.editLimiter(id)
  local cursor = eachOld(format2.keyedLanes(limiter).key, place and place.cursor, function(address, packed)
    repackLane(limiter, address, packed)
  end)
  if not cursor then call('SREM', pendingKey, id) end
  return cursor and { id = id, cursor = cursor } or {}
end)

-- A removed limiter's lanes are deleted here, as `limiter.purge` could not read them.
migration.step(2, 'removed limiters', function(place)
  local uid = place and place.uid or call('SRANDMEMBER', prefix .. 'limiter-trash')
  if not uid then return end
  local limiter = { uid = uid }
  local cursor = eachOld(format2.keyedLanes(limiter).key, place and place.cursor, function(address)
    call('UNLINK', format2.limiterKey(limiter, 'line:' .. address))
  end)
  if cursor then return { uid = uid, cursor = cursor } end
  call('UNLINK', format2.keyedLanes(limiter).key)
  call('SREM', prefix .. 'limiter-trash', uid)
  return {}
end)

migration.step(2, 'flights', function(cursor)
  return eachOld(format2.flights().key, cursor, function(field, packed)
    local f = {}
    local _, isFreed, isCancelled
    f.arrival, f.turn, f.slotAt, f.slotBefore, _, isFreed, isCancelled, f.worker, f.id, f.address =
      unpack(OLD_FLIGHT, packed)
    local limiter = format2.limiters():get(f.id)
    local name = limiter and select(2, format2.split(limiter, f.address)) or ''
    f.rare = { isFreed = isFreed == 1 or nil, isCancelled = isCancelled == 1 or nil }
    f.rare.account = name ~= '' and name or nil
    format2.flights():put(field, f)
  end)
end)

migration.step(2, 'due limiters', function()
  if call('EXISTS', prefix .. 'due:lanes') == 1 then call('RENAME', prefix .. 'due:lanes', prefix .. 'due:limiters') end
end)
