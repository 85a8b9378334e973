-- Format 1 kept a sorted set of rows for each shape, 'status,limiter,step=status,...'. This moves them to the index.

local call = redis.call
local BITS_PER_CALL, SHEETS_PER_CALL = 2000, 20

local function labelsOf(shape)
  local status, limiter, cells = string.match(shape, '^([^,]*),([^,]*)(.*)$')
  local labels = { status, limiter ~= '' and 'at:' .. limiter or nil }
  for cell in string.gmatch(cells, '[^,]+') do labels[#labels + 1] = status .. ':' .. cell end
  return labels
end

local function addToIndex(sheet, seq, labels)
  local block = math.floor(seq / format2.BLOCK_ROWS)
  local countsKey = format2.sheetKey(sheet, 'block:' .. block)
  for _, label in ipairs(labels) do
    local isNew = call('SETBIT', countsKey .. ':' .. label, seq % format2.BLOCK_ROWS, 1) == 0
    if isNew and call('HINCRBY', countsKey, label, 1) == 1 then
      call('ZADD', format2.sheetKey(sheet, 'blocks'), block, block)
    end
  end
end

-- Moves rows of the sheet until it has set about `budget` bits. Gives what is left of that.
local function moveRows(sheet, budget)
  local shapesKey = format2.sheetKey(sheet, 'shapes')
  call('HDEL', format2.sheetKey(sheet, 'state'), 'holder')
  while budget > 0 do
    local shape = call('SRANDMEMBER', shapesKey)
    if not shape then break end
    local key, labels, ids = format2.sheetKey(sheet, 'shape:' .. shape), labelsOf(shape), {}
    local count = math.ceil(budget / #labels)
    local rows = call('ZRANGE', key, 0, count - 1, 'WITHSCORES')
    for index = 1, #rows, 2 do
      ids[index], ids[index + 1] = rows[index + 1], rows[index]
      addToIndex(sheet, tonumber(rows[index + 1]), labels)
    end
    store.callInParts('HSET', format2.sheetKey(sheet, 'ids'), ids)
    call('ZREMRANGEBYRANK', key, 0, count - 1)
    if call('EXISTS', key) == 0 then call('SREM', shapesKey, shape) end
    budget = budget - #rows / 2 * #labels
  end
  return budget
end

migration.step(2, 'row index', function(cursor)
  cursor = cursor or '0'
  local page, budget = call('HSCAN', store.prefix .. 'workflows', cursor, 'COUNT', SHEETS_PER_CALL), BITS_PER_CALL
  for index = 1, #page[2], 2 do
    budget = moveRows(page[2][index], budget)
    if budget <= 0 then return cursor end
  end
  return page[1] ~= '0' and page[1] or nil
end)
