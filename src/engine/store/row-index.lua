-- Which rows have which labels (see labels.ts). Rows are grouped by their numbers into blocks. A block has a bitmap
-- for each label that is in use there, and a hash of their counts, by which a reader skips most blocks unread.

local call = redis.call
local rowIndex = { BLOCK_ROWS = 16384 }
local BITS_PER_COMMAND = 64

local function blocksKey(sheet) return layout.key(sheet, 'blocks') end

function rowIndex.countsKey(sheet, block) return layout.key(sheet, 'block:' .. block) end
function rowIndex.bitsKey(countsKey, label) return countsKey .. ':' .. label end

-- Row ids by their numbers.
function rowIndex.idsKey(sheet) return layout.key(sheet, 'ids') end

-- The blocks that have rows, in order.
function rowIndex.blocks(sheet) return call('ZRANGE', blocksKey(sheet), 0, -1) end

-- What this script adds to the counts, by the key of their hash: {sheet, block, byLabel}.
local pending = {}

-- Gives the key of the counts of a row's block, the row's place in it, and what this script adds to those counts.
local function placeOf(sheet, seq)
  local block = math.floor(seq / rowIndex.BLOCK_ROWS)
  local key = rowIndex.countsKey(sheet, block)
  pending[key] = pending[key] or { sheet = sheet, block = block, byLabel = {} }
  return key, seq % rowIndex.BLOCK_ROWS, pending[key].byLabel
end

local function setBits(sheet, seq, labels, value)
  local key, offset, byLabel = placeOf(sheet, seq)
  -- Given a number, Redis would format it as a fraction for each command, which is slow.
  local offsetText, valueText = string.format('%d', offset), value == 1 and '1' or '0'
  for _, label in ipairs(labels) do
    local before = call('SETBIT', rowIndex.bitsKey(key, label), offsetText, valueText)
    byLabel[label] = (byLabel[label] or 0) + value - before
  end
end

function rowIndex.add(sheet, seq, labels) setBits(sheet, seq, labels, 1) end
function rowIndex.remove(sheet, seq, labels) setBits(sheet, seq, labels, 0) end

-- For new rows, which have no bit set yet. One command sets the bits of many.
function rowIndex.addSpan(sheet, firstSeq, lastSeq, labels)
  local seq = firstSeq
  while seq <= lastSeq do
    local key, offset, byLabel = placeOf(sheet, seq)
    local count = math.min(BITS_PER_COMMAND, lastSeq - seq + 1, rowIndex.BLOCK_ROWS - offset)
    for _, label in ipairs(labels) do
      -- A signed -1 is all ones.
      call('BITFIELD', rowIndex.bitsKey(key, label), 'SET', 'i' .. count, offset, -1)
      byLabel[label] = (byLabel[label] or 0) + count
    end
    seq = seq + count
  end
end

-- Two commands change all of a block's counts. A label that no row has any more is deleted, and so is an empty block.
local function writeCounts(key, counts)
  local labels, changed, hadRows, hasRows = {}, {}, false, false
  for label in pairs(counts.byLabel) do labels[#labels + 1] = label end
  if #labels == 0 then return end
  for index, stored in ipairs(call('HMGET', key, unpack(labels))) do
    local label = labels[index]
    local count = (tonumber(stored) or 0) + counts.byLabel[label]
    hadRows, hasRows = hadRows or stored, hasRows or count ~= 0
    if count == 0 then
      call('HDEL', key, label)
      call('DEL', rowIndex.bitsKey(key, label))
    elseif counts.byLabel[label] ~= 0 then
      changed[#changed + 1], changed[#changed + 2] = label, string.format('%d', count)
    end
  end
  store.callInParts('HSET', key, changed)
  if hasRows and not hadRows then call('ZADD', blocksKey(counts.sheet), counts.block, counts.block) end
  if not hasRows and call('EXISTS', key) == 0 then call('ZREM', blocksKey(counts.sheet), counts.block) end
end

store.atEnd(function()
  for key, counts in pairs(pending) do writeCounts(key, counts) end
end)

-- How many of the sheet's rows have each label.
function rowIndex.counts(sheet)
  local counts = {}
  for _, block in ipairs(rowIndex.blocks(sheet)) do
    local fields = call('HGETALL', rowIndex.countsKey(sheet, block))
    for index = 1, #fields, 2 do counts[fields[index]] = (counts[fields[index]] or 0) + fields[index + 1] end
  end
  return counts
end

-- The number of rows in a `RowSet`.
function rowIndex.sizeOf(set, counts)
  local size = 0
  for label, sign in pairs(set) do size = size + sign * (counts[label] or 0) end
  return size
end

function rowIndex.delete(sheet)
  for _, block in ipairs(rowIndex.blocks(sheet)) do
    local key = rowIndex.countsKey(sheet, block)
    for _, label in ipairs(call('HKEYS', key)) do call('UNLINK', rowIndex.bitsKey(key, label)) end
    call('UNLINK', key)
  end
  call('UNLINK', blocksKey(sheet), rowIndex.idsKey(sheet))
end

return rowIndex
