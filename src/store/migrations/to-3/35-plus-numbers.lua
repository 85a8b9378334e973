-- Format 2 compared a unique value such as "+1 555 010 0001" as it was written, and format 3 compares its digits. This
-- enters each stored row under its digits too. The old entries stay: an expired row has left nothing else, and where
-- two rows have the same digits, each is still found by its own spelling.

local call, sheetKey = redis.call, format2.sheetKey
local ENTRIES_PER_PAGE = 50
local RECORDS_PER_HASH = 3

-- The spaces and dashes beyond ASCII that a number may hold, in UTF-8.
local WIDE_SPACES = { '\194\160', '\225\154\128', '\226\128[\128-\138\168\169\175]', '\226\129\159', '\227\128\128',
  '\239\187\191' }
local WIDE_DASHES = '\226\128[\144-\149]'

local function digitsOf(value)
  if type(value) ~= 'string' or not string.find(value, '+', 1, true) then return end
  for _, space in ipairs(WIDE_SPACES) do value = string.gsub(value, space, ' ') end
  local number = string.match(string.gsub(value, WIDE_DASHES, '-'), '^%s*%+([%d%s()./-]+)$')
  return number and (string.gsub(number, '%D', ''))
end

local function enterPage(sheet, index, cursor)
  local key = sheetKey(sheet, 'unique:' .. index.id)
  return migration.eachField(key, cursor, ENTRIES_PER_PAGE, function(_, id)
    local record = call('HGET', sheetKey(sheet, 'rows'), id)
    local hasPlus = record and string.find(record, '+', 9, true)
    local digits = hasPlus and digitsOf(storedRows.decode(record).inputs[index.slug])
    if not digits then return end
    migration.spend(RECORDS_PER_HASH)
    local digest = valueDigests.ofJson('"+' .. digits .. '"')
    local other = call('HGET', key, digest)
    local isTaken = other and (string.sub(other, 1, 1) == '-' or call('HEXISTS', sheetKey(sheet, 'rows'), other) == 1)
    if not isTaken then call('HSET', key, digest, id) end
  end)
end

migration.step(3, 'numbers in unique indexes', function(cursor)
  return migration.walk(storedRows.workflowsKey, cursor, function(sheet, place)
    local indexes = storedRows.workflow(sheet).uniqueIndexes or {}
    place = place or { index = 1 }
    if not indexes[place.index] then return end
    local scan = enterPage(sheet, indexes[place.index], place.scan)
    return { index = scan and place.index or place.index + 1, scan = scan }
  end)
end)
