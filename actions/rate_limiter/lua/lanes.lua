-- Limiters and their lanes: where they are, and the small changes that the other files share.

local LANES_QUEUE = 'lanes'
local DEFAULT_LANE = ''

local limiters = records(prefix .. 'limiters', LIMITERS)
local flights = records(prefix .. 'flights', FLIGHTS)
local workers = records(prefix .. 'workers')
local inputsKey, limiterPrefix = prefix .. 'limiter-inputs', prefix .. 'limiter:'

-- Keys carry the limiter's `uid`, not its id, so that one made again under the same id starts clean.
local function lineKey(limiter, laneKey) return limiterPrefix .. limiter.uid .. ':line:' .. laneKey end
local function dueKey(limiter) return limiterPrefix .. limiter.uid .. ':due' end
local function rowsKey(limiter) return limiterPrefix .. limiter.uid .. ':rows' end
local function keyedLanes(limiter) return records(limiterPrefix .. limiter.uid .. ':lanes', LANES) end
local function flightField(limiter, rowId) return limiter.uid .. ':' .. rowId end
local function isFlightOf(limiter, field) return string.find(field, limiter.uid, 1, true) == 1 end

-- A row has a record only if there is something to keep: {lane, data?, releasedAt?, attempts?, givenUp?}.
local function readRow(limiter, rowId)
  local packed = call('HGET', rowsKey(limiter), rowId)
  return packed and cmsgpack.unpack(packed)
end

local function writeRow(limiter, rowId, row)
  if row then call('HSET', rowsKey(limiter), rowId, cmsgpack.pack(row)) else call('HDEL', rowsKey(limiter), rowId) end
end

-- Gives a limiter's record for changing, or false.
local function editLimiter(id)
  local limiter = limiters:get(id)
  if limiter then limiters.changed[id] = true end
  return limiter
end

local function readLane(limiter, laneKey)
  if laneKey == DEFAULT_LANE then return limiter.lane end
  return keyedLanes(limiter):get(laneKey)
end

-- Gives a lane of a limiter that is being edited, for changing. A lane that was forgotten starts afresh.
local function editLane(limiter, laneKey)
  if laneKey == DEFAULT_LANE then return limiter.lane end
  local lanes = keyedLanes(limiter)
  local lane = lanes:get(laneKey)
  if not lane then lane, limiter.keyedLanes = newLane(), limiter.keyedLanes + 1 end
  lanes:put(laneKey, lane)
  return lane
end

local function forgetLane(limiter, laneKey)
  if laneKey == DEFAULT_LANE then
    limiter.lane = newLane()
  else
    keyedLanes(limiter):put(laneKey, false)
    limiter.keyedLanes = limiter.keyedLanes - 1
  end
end

-- Keyed lanes are also in a sorted set, so that the gate finds the due ones among any number.
local function setLaneDue(limiter, laneKey, lane, at)
  lane.dueAt = at
  if laneKey == DEFAULT_LANE then return end
  if at == NEVER then call('ZREM', dueKey(limiter), laneKey) else call('ZADD', dueKey(limiter), at, laneKey) end
end

local function wakeLimiter(id, limiter) wake(LANES_QUEUE, id, limiter.holder ~= '') end

-- Has the gate look at a lane now.
local function poke(id, limiter, laneKey, lane)
  setLaneDue(limiter, laneKey, lane, now)
  wakeLimiter(id, limiter)
end

-- After a change of rules, the gate looks at every lane again. `rescan` is its cursor in the keyed ones.
local function reconsiderLanes(limiter)
  limiter.lane.dueAt = now
  if limiter.keyedLanes > 0 then limiter.rare.rescan = '0' end
end

-- `entries` is a flat list of scores and row ids. The lowest score goes first.
local function enqueue(id, limiter, laneKey, entries)
  local lane = editLane(limiter, laneKey)
  callInParts('ZADD', lineKey(limiter, laneKey), entries)
  if lane.waiting == 0 then poke(id, limiter, laneKey, lane) end
  lane.waiting = lane.waiting + #entries / 2
  limiter.waiting = limiter.waiting + #entries / 2
end

local function countGivenUp(limiter, change)
  local count = (limiter.rare.givenUp or 0) + change
  limiter.rare.givenUp = count > 0 and count or nil
end

-- The lane that a row is in, if it is in any.
local function laneKeyOf(limiter, rowId)
  local row = readRow(limiter, rowId)
  return row and row.lane or DEFAULT_LANE
end
