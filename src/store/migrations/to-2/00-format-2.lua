-- How format 2 stores limiters, lanes, flights and the row index, for the steps that write it and those that read it.
-- This describes a release, so it stays as it is when the live code changes.

local call, prefix = redis.call, store.prefix
local VERSION = 2

local format2 = { VERSION = VERSION, NEVER = math.huge, BLOCK_ROWS = 16384 }

-- Packs a record as a struct of its version, its `numbers`, its `texts` and its table `rare`, in that order.
local function codec(layout, numbers, texts)
  local function pack(record)
    local values = { VERSION }
    for _, name in ipairs(numbers) do values[#values + 1] = record[name] end
    for _, name in ipairs(texts) do values[#values + 1], values[#values + 2] = #record[name], record[name] end
    local rare = next(record.rare) and cmsgpack.pack(record.rare) or ''
    values[#values + 1], values[#values + 2] = #rare, rare
    return struct.pack(layout, unpack(values))
  end
  -- Also gives the offset of what follows the record.
  local function read(packed, offset)
    local values, record = { struct.unpack(layout, packed, offset) }, {}
    for index, name in ipairs(numbers) do record[name] = values[1 + index] end
    for index, name in ipairs(texts) do record[name] = values[1 + #numbers + index] end
    local rare = values[#values - 1]
    record.rare = rare ~= '' and cmsgpack.unpack(rare) or {}
    return record, values[#values]
  end
  return { pack = pack, unpack = read }
end

local LANE = codec('<BdddddddI4c0', { 'waiting', 'flying', 'last', 'date', 'used', 'holdUntil', 'dueAt' }, {})
local FLIGHT = codec('<BddddxxxxxxxxxxxxBc0Hc0Hc0I4c0', { 'arrival', 'turn', 'slotAt', 'slotBefore' },
  { 'worker', 'id', 'address' })
local LIMITER_HEAD = codec('<BddddddBBc0Bc0Bc0Hc0Bc0I4c0',
  { 'arrivals', 'waiting', 'flying', 'released', 'keyedLanes', 'backupAt', 'hasRecords' },
  { 'uid', 'rev', 'owner', 'source', 'span' })

-- A limiter's record ends with its default lane.
local LIMITER = {
  pack = function(limiter) return LIMITER_HEAD.pack(limiter) .. LANE.pack(limiter.lane) end,
  unpack = function(packed)
    local limiter, laneAt = LIMITER_HEAD.unpack(packed)
    limiter.lane = LANE.unpack(packed, laneAt)
    return limiter
  end,
}

function format2.limiterKey(limiter, name) return prefix .. 'limiter:' .. limiter.uid .. ':' .. name end
function format2.sheetKey(sheet, name) return prefix .. 'sheet:' .. sheet .. ':' .. name end

function format2.limiters() return records.open(prefix .. 'limiters', LIMITER) end
function format2.flights() return records.open(prefix .. 'flights', FLIGHT) end
function format2.keyedLanes(limiter) return records.open(format2.limiterKey(limiter, 'lanes'), LANE) end

function format2.editLimiter(id)
  local limiter = format2.limiters():get(id)
  if limiter then format2.limiters():put(id, limiter) end
  return limiter
end

function format2.newLane()
  return { waiting = 0, flying = 0, last = 0, date = 0, used = 0, holdUntil = 0, dueAt = format2.NEVER, rare = {} }
end

-- Gives the lane's key and the line's name. Both are '' by default, and only a workflow's limiter has named lines.
function format2.split(limiter, address)
  local at = limiter.source ~= '' and string.find(address, '%z[^%z]*$')
  if at then return string.sub(address, 1, at - 1), string.sub(address, at + 1) end
  return address, ''
end

-- Gives a lane for changing, and makes it if it is new.
function format2.editLane(limiter, key)
  if key == '' then return limiter.lane end
  local keyed = format2.keyedLanes(limiter)
  local lane = keyed:get(key)
  if not lane then lane, limiter.keyedLanes = format2.newLane(), limiter.keyedLanes + 1 end
  keyed:put(key, lane)
  return lane
end

-- Gives a line of a lane, and makes it if it is new. The lane's own table is that of its main line.
function format2.line(lane, name)
  if name == '' then return lane end
  lane.rare.lines = lane.rare.lines or {}
  for _, line in ipairs(lane.rare.lines) do
    if line.name == name then return line end
  end
  local line = { name = name, waiting = 0, flying = 0, last = 0, date = 0, used = 0 }
  table.insert(lane.rare.lines, line)
  return line
end

function format2.setDue(limiter, key, lane, at)
  lane.dueAt = at
  if key == '' then return end
  local dueKey = format2.limiterKey(limiter, 'due')
  if at == format2.NEVER then call('ZREM', dueKey, key) else call('ZADD', dueKey, at, key) end
end

return format2
