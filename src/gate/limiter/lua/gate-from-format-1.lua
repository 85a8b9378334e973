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

local function isOld(packed) return packed and string.byte(packed) ~= packing.VERSION end

local function readLane(packed, offset)
  local lane = packing.newLane()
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
  local span, rare, laneAt
  l.arrivals, l.waiting, l.flying, l.released, l.keyedLanes, l.backupAt, l.uid, l.rev, l.owner, l.source, span, rare,
    laneAt = unpack(OLD_LIMITER, packed)
  l.span, l.lane = packing.unpackSpan(span), readLane(packed, laneAt)
  l.rare = rare ~= '' and cmsgpack.unpack(rare) or {}
  l.source = string.match(l.source, ':(sheet:[^:]+:rows)$') or ''
  l.hasRecords = call('EXISTS', limiters.key(l, 'rows')) == 1
  l.rare.streaks, l.rare.strikes = l.rare.strikes and { [''] = { count = l.rare.strikes, lanes = {} } }, nil
  return l
end

-- Calls `visit(field, packed)` for the old records in a page of a hash, and gives the next cursor, or nil at the end.
local function eachOld(key, cursor, visit)
  local page = call('HSCAN', key, cursor or '0', 'COUNT', RECORDS_PER_CALL)
  for index = 1, #page[2], 2 do
    if isOld(page[2][index + 1]) then visit(page[2][index], page[2][index + 1]) end
  end
  return page[1] ~= '0' and page[1] or nil
end

migration.step('limiters', function(cursor)
  return eachOld(limiters.all.key, cursor, function(id, packed)
    local limiter = readLimiter(packed)
    if limiter.keyedLanes > 0 then call('SADD', pendingKey, id) end
    limiters.all:put(id, limiter)
  end)
end)

local function repackLane(limiter, address, packed)
  local keyed = lanes.keyed(limiter)
  -- It may have been repacked a moment ago, to take in one of its lines.
  if keyed.changed[address] then return end
  local key, name = lanes.split(limiter, address)
  local old = readLane(packed)
  if name == lanes.MAIN then return keyed:put(address, old) end

  local stored = key ~= lanes.DEFAULT and not keyed.changed[key] and call('HGET', keyed.key, key)
  if isOld(stored) then keyed:put(key, readLane(stored)) end
  local lane = lanes.edit(limiter, key)
  local line = lanes.line(lane, name)
  line.waiting, line.flying, line.last, line.date, line.used = old.waiting, old.flying, old.last, old.date, old.used
  lane.holdUntil = math.max(lane.holdUntil, old.holdUntil)
  lanes.setDue(limiter, key, lane, math.min(lane.dueAt, old.dueAt))
  call('ZREM', lanes.dueKey(limiter), address)
  lanes.forget(limiter, address)
end

migration.step('lanes', function(place)
  local id = place and place.id or call('SRANDMEMBER', pendingKey)
  if not id then return end
  local limiter = limiters.edit(id)
  local cursor = eachOld(lanes.keyed(limiter).key, place and place.cursor, function(address, packed)
    repackLane(limiter, address, packed)
  end)
  if not cursor then call('SREM', pendingKey, id) end
  return cursor and { id = id, cursor = cursor } or {}
end)

-- A removed limiter's lanes are deleted here, as `limiter.purge` could not read them.
migration.step('removed limiters', function(place)
  local uid = place and place.uid or call('SRANDMEMBER', prefix .. 'limiter-trash')
  if not uid then return end
  local limiter = { uid = uid }
  local cursor = eachOld(lanes.keyed(limiter).key, place and place.cursor, function(address)
    call('UNLINK', lanes.lineKey(limiter, address))
  end)
  if cursor then return { uid = uid, cursor = cursor } end
  call('UNLINK', lanes.keyed(limiter).key)
  call('SREM', prefix .. 'limiter-trash', uid)
  return {}
end)

migration.step('flights', function(cursor)
  return eachOld(limiters.flights.key, cursor, function(field, packed)
    local f = {}
    local _, isFreed, isCancelled
    f.arrival, f.turn, f.slotAt, f.slotBefore, _, isFreed, isCancelled, f.worker, f.id, f.address =
      unpack(OLD_FLIGHT, packed)
    local limiter = limiters.read(f.id)
    local name = limiter and select(2, lanes.split(limiter, f.address)) or lanes.MAIN
    f.rare = { isFreed = isFreed == 1 or nil, isCancelled = isCancelled == 1 or nil }
    f.rare.account = name ~= lanes.MAIN and name or nil
    limiters.flights:put(field, f)
  end)
end)

migration.step('due limiters', function()
  if call('EXISTS', prefix .. 'due:lanes') == 1 then call('RENAME', prefix .. 'due:lanes', prefix .. 'due:limiters') end
end)
