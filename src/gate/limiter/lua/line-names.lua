-- Loaded on first use.
-- A lane's main line has the name ''. The name of any other line says why its rows wait apart:
--   step     they wait for a later call that needs a slot of its own, as one behind a delay does
--   isFree   they do not count towards the date's limit: they have been counted, or only ask about a job
--   zone     they keep to the sending hours of this time zone (zones.lua)
--   isAside  each is to blame for its refusals (refusals.lua), and waits for a time of its own
-- The library's excluded rows wait aside too, in the default lane. In a line that is aside, a row's score is
-- the time at which it may go, and the line's `notBefore` is at or before the first of those.
-- A line's address is its lane's key and, unless it is the main line, a separator and its name.

-- A key in the library may hold a zero byte, but no text holds the byte 255.
local SEPARATOR, LAST_SEPARATOR = '\0', '%z[^%z]*$'
if store.area == 'library' then SEPARATOR, LAST_SEPARATOR = '\255', '\255' end
local EXCLUDED = '*!'

local lineNames, known = { EXCLUDED = EXCLUDED }, {}

function lineNames.write(parts)
  local zone = (parts.zone or '') ~= '' and '@' .. parts.zone or ''
  return parts.step .. (parts.isFree and '+' or '') .. zone .. (parts.isAside and '!' or '')
end

function lineNames.read(name)
  name = name or ''
  if not known[name] then
    local step, free, zone, aside = string.match(name, '^%*?([^+@!]*)(%+?)@?([^!]*)(!?)$')
    known[name] = {
      step = step, isFree = free ~= '', zone = zone, isAside = aside ~= '',
      isExcluded = name == EXCLUDED,
    }
  end
  return known[name]
end

function lineNames.addressOf(key, name) return name and name ~= '' and key .. SEPARATOR .. name or key end

-- Gives the lane's key and the line's name.
function lineNames.split(address)
  local at = string.find(address, LAST_SEPARATOR)
  if at then return string.sub(address, 1, at - 1), string.sub(address, at + 1) end
  return address, ''
end

-- The address of the line that is like this one, but for the parts in `changes`.
function lineNames.changed(address, changes)
  local key, name = lineNames.split(address)
  if name == EXCLUDED then return address end
  return lineNames.addressOf(key, lineNames.write(setmetatable(changes, { __index = lineNames.read(name) })))
end

return lineNames
