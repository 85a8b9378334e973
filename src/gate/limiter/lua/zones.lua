-- Loaded on first use.
-- Sending hours in each row's own time zone. The rows of one zone share a line. Lua knows no zones, so the owner says
-- when each next opens: `limiter.rare.zones` has that time by name, with '' for the limiter's own zone. It is not after
-- now for a zone that is open. The limiter's span ends whenever a zone opens or shuts, and the owner is asked again.

local call, now = redis.call, store.now
local NEVER = packing.NEVER

local zones = {}

-- For a row that is about to join the line of a zone. Gives the zone's name.
function zones.note(limiter, zone)
  local known = limiter.rare.zones or {}
  if not known[zone] then
    known[zone], limiter.rare.zones, limiter.span = 0, known, packing.emptySpan(limiter.span)
    limiters.wake(limiter)
  end
  return zone
end

-- Takes the owner's reading, which is nil if the limiter has no `row_timezone`. Lines of zones may be left from when it
-- had, and they then keep to the limiter's own hours. Tells whether the reading has every zone.
function zones.setHours(limiter, opensAt)
  local known, isWhole = limiter.rare.zones or {}, true
  for zone in pairs(known) do
    known[zone] = opensAt and opensAt[zone] or 0
    isWhole = isWhole and (not opensAt or opensAt[zone] ~= nil)
  end
  known[''], limiter.rare.zones = opensAt and opensAt[''], known
  if not next(known) then limiter.rare.zones = nil end
  if not isWhole then limiter.span = packing.emptySpan(limiter.span) end
  return isWhole
end

function zones.opensAt(limiter, line) return limiter.rare.zones[lineNames.read(line.name).zone] or 0 end

local function holdsNewRows(line)
  local parts = lineNames.read(line.name)
  return line.waiting > 0 and parts.step == lanes.MAIN and not (parts.isFree or parts.isAside)
end

local function keyOf(limiter, key, line) return lanes.lineKey(limiter, lineNames.addressOf(key, line.name)) end

-- Of two lines whose rows may both go now, tells whether the first has the older row.
function zones.isOlder(limiter, key, line, other)
  local function firstOf(one)
    return tonumber(call('ZRANGE', keyOf(limiter, key, one), 0, 0, 'WITHSCORES')[2]) or -NEVER
  end
  return firstOf(line) < firstOf(other)
end

-- How much of the date's count is kept for rows that are older than `score` and whose hours open later on this date.
-- Otherwise the zones that open first would use up every date's count.
function zones.keptBack(limiter, key, lane, score)
  local count = 0
  for _, line in ipairs({ lane, unpack(lanes.namedLines(lane)) }) do
    local opensAt = holdsNewRows(line) and zones.opensAt(limiter, line) or 0
    if opensAt > now and opensAt < limiter.span.dateEndsAt then
      count = count + call('ZCOUNT', keyOf(limiter, key, line), '-inf', '(' .. score)
    end
  end
  return count
end

return zones
