-- Limiters and their lanes: the records, and the small changes that the other files share.
-- docs/architecture.md lists the keys and the fields of each record.

local LANES_QUEUE = 'lanes'
local DEFAULT_LANE = ''

local limiters = records(prefix .. 'limiters')
local flights = records(prefix .. 'flights')
local workers = records(prefix .. 'workers')
local inputsKey = prefix .. 'limiter-inputs'

-- Keys carry the limiter's `uid`, not its id, so that one made again under the same id starts clean.
local function keyOf(limiter, name) return prefix .. 'limiter:' .. limiter.uid .. ':' .. name end
local function lineKey(limiter, laneKey) return keyOf(limiter, 'line:' .. laneKey) end
local function lanesOf(limiter) return records(keyOf(limiter, 'lanes')) end
local function rowsOf(limiter) return records(keyOf(limiter, 'rows')) end
local function flightField(limiter, rowId) return limiter.uid .. ':' .. rowId end

-- Gives a limiter's record for changing, or false.
local function editLimiter(id)
  local limiter = limiters:get(id)
  if limiter then limiters:put(id, limiter) end
  return limiter
end

-- Gives a lane's record for changing. A lane that was forgotten starts afresh.
local function editLane(limiter, laneKey)
  local lanes = lanesOf(limiter)
  local lane = lanes:get(laneKey) or { waiting = 0, flying = 0, last = 0, date = 0, used = 0, parked = true }
  lanes:put(laneKey, lane)
  return lane
end

local function wakeLimiter(id, limiter) wake(LANES_QUEUE, id, limiter.holder ~= nil) end

-- Has the gate look at a lane now. A lane is `parked`, outside the due set, while only an event can move it.
local function poke(id, limiter, laneKey, lane)
  call('ZADD', keyOf(limiter, 'due'), now, laneKey)
  lane.parked = nil
  wakeLimiter(id, limiter)
end

-- `entries` is a flat list of scores and row ids. The lowest score goes first.
local function enqueue(id, limiter, laneKey, entries)
  local lane = editLane(limiter, laneKey)
  callInParts('ZADD', lineKey(limiter, laneKey), entries)
  if lane.waiting == 0 then poke(id, limiter, laneKey, lane) end
  lane.waiting = lane.waiting + #entries / 2
  limiter.waiting = limiter.waiting + #entries / 2
end

-- The lane that a row is in, if it is in any. A row of the default lane with nothing to remember has no record.
local function laneKeyOf(limiter, rowId)
  local row = rowsOf(limiter):get(rowId)
  return row and row.lane or DEFAULT_LANE
end
