-- Repacks limiters, lanes and flights for format 3. This comes last, as the steps before it read format 2's records.
-- An account gains `run`, a span gains `slotsPerPeriod`, and a process's name begins with its area.

local call, prefix, area = redis.call, store.prefix, migration.area
local VERSION = 3
local RECORDS_PER_CALL = 300
local LEASE_MS = 4000
local limitersKey, flightsKey = prefix .. 'limiters', prefix .. 'flights'

local function isOld(packed) return packed and string.byte(packed) == format2.VERSION end
local function nameOf(worker) return worker ~= '' and area .. ':' .. worker or '' end
local function packRare(rare) return next(rare) and cmsgpack.pack(rare) or '' end

local function packLane(lane)
  for _, line in ipairs(lane.rare.lines or {}) do line.run = 0 end
  -- A wait that doubled from a second is now kept as the number of its rounds.
  for _, trouble in pairs(lane.rare.trouble or {}) do
    local doublings = trouble.backoffMs and math.ceil(math.log(trouble.backoffMs / 1000) / math.log(2) - 1e-9)
    trouble.rounds, trouble.backoffMs = doublings and math.max(doublings, 0) + 1, nil
  end
  local rare = packRare(lane.rare)
  return struct.pack('<BddddddddI4c0', VERSION, lane.waiting, lane.flying, lane.last, 0, lane.date, lane.used,
    lane.holdUntil, lane.dueAt, #rare, rare)
end

local function packLimiter(l)
  local span = string.sub(l.span, 1, 40) .. struct.pack('<d', 0) .. string.sub(l.span, 41)
  local owner, rare = nameOf(l.owner), packRare(l.rare)
  return struct.pack('<BddddddBBc0Bc0Bc0Hc0Bc0I4c0', VERSION, l.arrivals, l.waiting, l.flying, l.released, l.keyedLanes,
    l.backupAt, l.hasRecords, #l.uid, l.uid, #l.rev, l.rev, #owner, owner, #l.source, l.source, #span, span, #rare,
    rare) .. packLane(l.lane)
end

-- A status no longer reads every lane, so the limiter keeps what it must show of them.
local function noteLane(rare, lane)
  if lane.holdUntil > (rare.latestHold and rare.latestHold.holdUntil or store.now) then
    rare.latestHold = { holdUntil = lane.holdUntil, heldReason = lane.rare.heldReason }
  end
  if not lane.rare.pausedReason or lane.rare.resumes ~= (rare.resumes or 0) then return end
  rare.laneReason, rare.pausedRows = rare.laneReason or lane.rare.pausedReason, (rare.pausedRows or 0) + lane.waiting
  for _, line in ipairs(lane.rare.lines or {}) do rare.pausedRows = rare.pausedRows + line.waiting end
end

local function repackLimiter(id, cursor)
  local limiters = format2.limiters()
  local stored = call('HGET', limitersKey, id)
  if not isOld(stored) then return end
  local limiter = limiters.codec.unpack(stored)
  local keyed = format2.keyedLanes(limiter)
  cursor = migration.eachField(keyed.key, cursor, RECORDS_PER_CALL, function(key, packed)
    if not isOld(packed) then return end
    local lane = keyed.codec.unpack(packed)
    noteLane(limiter.rare, lane)
    call('HSET', keyed.key, key, packLane(lane))
    migration.spend(1)
  end)
  if not cursor then noteLane(limiter.rare, limiter.lane) end
  call('HSET', limitersKey, id, cursor and limiters.codec.pack(limiter) or packLimiter(limiter))
  return cursor
end

migration.step(3, 'records of limiters', function(cursor) return migration.walk(limitersKey, cursor, repackLimiter) end)

-- Only a removed limiter's lanes are left, and `limiter.purge` must be able to read them.
migration.step(3, 'records of removed lanes', function(place)
  local uids = call('SMEMBERS', prefix .. 'limiter-trash')
  table.sort(uids)
  place = place or { index = 1 }
  if not uids[place.index] then return end
  local keyed = format2.keyedLanes({ uid = uids[place.index] })
  local cursor = migration.eachField(keyed.key, place.cursor, RECORDS_PER_CALL, function(key, packed)
    if isOld(packed) then call('HSET', keyed.key, key, packLane((keyed.codec.unpack(packed)))) end
  end)
  return { index = cursor and place.index or place.index + 1, cursor = cursor }
end)

migration.step(3, 'records of flights', function(cursor)
  return migration.eachField(flightsKey, cursor, RECORDS_PER_CALL, function(field, packed)
    if not isOld(packed) then return end
    local f = format2.flights().codec.unpack(packed)
    -- Its process has stopped, so nothing more will be heard of its slot. What that was charged stays charged.
    f.rare.slot = nil
    local process, rare = nameOf(f.worker), packRare(f.rare)
    call('HSET', flightsKey, field, struct.pack('<BddddxxxxxxxxxxxxBc0Hc0Hc0I4c0', VERSION, f.arrival, f.turn, f.slotAt,
      f.slotBefore, #process, process, #f.id, f.id, #f.address, f.address, #rare, rare))
    -- A flight returns to its lane when its process's lease ends, so that process must have one.
    call('ZADD', migration.sharedPrefix .. 'leases', 'NX', store.realNow, process)
  end)
end)

migration.step(3, 'leases', function(cursor)
  cursor = migration.eachField(prefix .. 'workers', cursor, RECORDS_PER_CALL, function(worker, packed)
    call('ZADD', migration.sharedPrefix .. 'leases', cmsgpack.unpack(packed).seenAt + LEASE_MS, nameOf(worker))
  end)
  if not cursor then call('UNLINK', prefix .. 'workers') end
  return cursor
end)

migration.sharedStep(3, 'processes', function() call('UNLINK', migration.sharedPrefix .. 'processes') end)
