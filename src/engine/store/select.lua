-- Reading rows: by id, or a page of those that are in all of some `RowSet`s (see labels.ts). Nothing here writes.

local call, ops = redis.call, store.ops
local band, bxor, rshift = bit.band, bit.bxor, bit.rshift

local BLOCK_ROWS, WORD_BITS = rowIndex.BLOCK_ROWS, 32
local BLOCK_WORDS = BLOCK_ROWS / WORD_BITS
local ALL_ROWS = { pending = 1, running = 1, complete = 1, has_failures = 1 }

-- {sheet, ids}. Attaches the records of those that exist, and replies with how many ids it got to.
ops['rows.read'] = function(args) return layout.attachRows(args.sheet, args.ids) end

-- {sheet}. Replies {[label]: number of rows}.
ops['rows.count'] = function(args) return rowIndex.counts(args.sheet) end

local function bitsIn(word)
  word = word - band(rshift(word, 1), 0x55555555)
  word = band(word, 0x33333333) + band(rshift(word, 2), 0x33333333)
  return band(word + rshift(word, 4), 0x0f0f0f0f) % 255
end

-- A set's labels that add rows share none, and the others take away only rows that were added. So a row is in the
-- set exactly if it has an odd number of them.
local function wordsOfSet(block, set)
  local words = {}
  for label in pairs(set) do
    if block.counts[label] then
      local bitmap = call('GET', rowIndex.bitsKey(block.key, label)) .. '\0\0\0'
      local count = math.floor(#bitmap / 4)
      local own = { struct.unpack('>' .. string.rep('i4', count), bitmap) }
      for index = 1, count do words[index] = bxor(words[index] or 0, own[index]) end
    end
  end
  return words
end

-- The rows of the block that are in all its sets, one bit each. A word's highest bit is its first row.
local function wordsOf(block)
  if block.words then return block.words end
  local words = wordsOfSet(block, block.sets[1] or ALL_ROWS)
  for place = 2, #block.sets do
    local others = wordsOfSet(block, block.sets[place])
    for index = 1, #words do words[index] = band(words[index], others[index] or 0) end
  end
  block.words = words
  return words
end

-- Gives a block with `size`, the number of its rows that are in all the sets. Bitmaps are read only if two or more
-- sets each leave some rows out.
local function openBlock(sheet, number, sets, labels)
  local block = { key = rowIndex.countsKey(sheet, number), firstSeq = number * BLOCK_ROWS, counts = {}, sets = {} }
  for index, count in ipairs(call('HMGET', block.key, unpack(labels))) do block.counts[labels[index]] = count end
  local all = rowIndex.sizeOf(ALL_ROWS, block.counts)
  block.size = all
  for _, set in ipairs(sets) do
    local size = rowIndex.sizeOf(set, block.counts)
    if size < all then block.sets[#block.sets + 1], block.size = set, math.min(block.size, size) end
  end
  if block.size > 0 and #block.sets > 1 then
    block.size = 0
    for _, word in ipairs(wordsOf(block)) do block.size = block.size + bitsIn(word) end
  end
  return block
end

local function labelsIn(sets)
  local labels = {}
  for _, set in ipairs({ ALL_ROWS, unpack(sets) }) do
    for label in pairs(set) do labels[#labels + 1] = label end
  end
  return labels
end

-- From 1 to `last`, or back.
local function span(last, step)
  if step > 0 then return 1, last end
  return last, 1
end

-- Adds the block's rows to a page {seqs, count, skip, low, high, step}.
local function collect(page, block)
  local words, seqs = wordsOf(block), page.seqs
  local firstWord, lastWord = span(BLOCK_WORDS, page.step)
  local firstBit, lastBit = span(WORD_BITS, page.step)
  for index = firstWord, lastWord, page.step do
    local word, seqBefore = words[index] or 0, block.firstSeq + (index - 1) * WORD_BITS - 1
    if word ~= 0 and seqBefore + WORD_BITS >= page.low and seqBefore < page.high then
      if page.skip >= WORD_BITS then
        page.skip = page.skip - bitsIn(word)
      else
        for place = firstBit, lastBit, page.step do
          local seq = seqBefore + place
          if band(rshift(word, WORD_BITS - place), 1) == 1 and seq >= page.low and seq <= page.high then
            if page.skip > 0 then page.skip = page.skip - 1 else seqs[#seqs + 1] = string.format('%d', seq) end
            if #seqs == page.count then return end
          end
        end
      end
    end
  end
end

-- {sheet, sets, count, and one of offset, afterSeq, beforeSeq}. Replies {ids, total, read}: the page's ids, from the
-- back with `beforeSeq`. The records of the first `read` are attached. `total` is whole only with `offset`.
-- With `numbersOnly` it replies with the rows' numbers, and reads no row.
ops['rows.select'] = function(args)
  local page = {
    seqs = {}, count = args.count, skip = args.offset or 0, low = (args.afterSeq or 0) + 1,
    high = (args.beforeSeq or math.huge) - 1, step = args.beforeSeq and -1 or 1,
  }
  local blocks, labels, total = rowIndex.blocks(args.sheet), labelsIn(args.sets), 0
  local first, last = span(#blocks, page.step)
  for index = first, last, page.step do
    local number, isFull = tonumber(blocks[index]), #page.seqs == page.count
    if isFull and not args.offset then break end
    if (number + 1) * BLOCK_ROWS > page.low and number * BLOCK_ROWS <= page.high then
      local block = openBlock(args.sheet, number, args.sets, labels)
      total = total + block.size
      if block.size <= page.skip then page.skip = page.skip - block.size elseif not isFull then collect(page, block) end
    end
  end
  if args.numbersOnly then return page.seqs end
  local ids = #page.seqs > 0 and call('HMGET', rowIndex.idsKey(args.sheet), unpack(page.seqs)) or {}
  return { ids = ids, total = total, read = layout.attachRows(args.sheet, ids) }
end
