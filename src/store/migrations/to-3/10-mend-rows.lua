-- Visits every row of every sheet, to give it the fields of format 3 and to mend damage.
-- In format 2, an absurd cost in a reply could make a script fail as it wrote its records back. What it had done to
-- lines and rows stayed, and what it had done to limiters, lanes, flights and the counts of the index was lost. So a
-- running row can be in no place, and a row that has moved on can still be in a line.

local call, now, sheetKey = redis.call, store.now, format2.sheetKey
local ROWS_PER_PAGE = 200

local function withField(record, name, json) return string.sub(record, 1, -2) .. ',"' .. name .. '":' .. json .. '}' end

-- Puts `text` in the place of the row's own `heldBy`. That comes after the inputs and the cells, in which users' data
-- may have a field of the same name.
local function replaceHeldBy(record, text)
  local before, after = string.match(record, '^(.*),"heldBy":"[^"]*"(.*)$')
  return before .. text .. after
end

local function lineKeyOf(limiter, row)
  local packed = call('HGET', format2.limiterKey(limiter, 'rows'), row.id)
  return format2.limiterKey(limiter, 'line:' .. (packed and cmsgpack.unpack(packed).lane or ''))
end

local function dropRecord(limiter, row) call('HDEL', format2.limiterKey(limiter, 'rows'), row.id) end

local function isAtLimiter(sheet, row)
  local limiter = row.heldBy and format2.limiters():get(sheet .. ':' .. row.heldBy)
  if not limiter then return false end
  if call('ZSCORE', lineKeyOf(limiter, row), row.id) then return true end
  if format2.flights():get(limiter.uid .. ':' .. row.id) then return true end
  dropRecord(limiter, row)
  return false
end

local function leavePassedLines(sheet, row)
  for step in pairs(row.cells) do
    local limiter = step ~= row.heldBy and format2.limiters():get(sheet .. ':' .. step)
    if limiter then
      call('ZREM', lineKeyOf(limiter, row), row.id)
      dropRecord(limiter, row)
    end
  end
end

-- From the agenda, a row finds its own way to where it belongs. One that is in a delay goes on when that ends.
local function keepOnAgenda(sheet, row)
  local entry = string.format('%012d', row.seq) .. row.id
  if call('ZSCORE', sheetKey(sheet, 'taken'), entry) then return end
  local dueAt = now
  for _, cell in pairs(row.cells) do dueAt = math.max(dueAt, cell.wakeAtMs or 0) end
  if call('ZADD', sheetKey(sheet, 'agenda'), 'NX', dueAt, entry) == 0 then return end
  call('ZADD', store.prefix .. 'due:sheets', 'LT', dueAt, sheet)
end

-- Earlier formats did not note that a row has been sent. A rerun left no results, only a count, and is taken for sent.
local function wasSent(row)
  if row.run or row.failedRequests and next(row.failedRequests) then return true end
  for step, cell in pairs(row.cells) do
    local hasLeft = cell.status == 'complete' or cell.status == 'running' or cell.mayHaveArrived
    if hasLeft and string.find(step, '^http_api_call_') then return true end
  end
  return false
end

local MAY_HAVE_ACTED = { '500', '502', '504', '52[0-4]' }

local function mayHaveActed(step, cell)
  local isUnsafe = step.inputs.method == 'POST' or step.inputs.method == 'PATCH'
  for _, status in ipairs(isUnsafe and cell.status == 'failed' and MAY_HAVE_ACTED or {}) do
    if string.find(cell.error, '^Failed[^:]*: the destination answered HTTP ' .. status) then return true end
  end
end

-- Earlier formats took a POST that failed on such a status for one that had no effect, so a retry would repeat it.
-- Users' data may hold text that looks like the cell, so each place is tried until the cell itself has the mark.
local function markUnknownOutcome(record, stepId)
  local opening, at = '"' .. stepId .. '":{', 0
  while true do
    at = select(2, string.find(record, opening, at + 1, true))
    local marked = string.sub(record, 1, at) .. '"mayHaveArrived":true,' .. string.sub(record, at + 1)
    if string.sub(record, at + 1, at + 1) == '"' and storedRows.decode(marked).cells[stepId].mayHaveArrived then
      return marked
    end
  end
end

local function labelsOf(row, status)
  local labels = { status, row.heldBy and 'at:' .. row.heldBy }
  if row.wasSent then labels[#labels + 1] = 'sent' end
  for step, cell in pairs(row.cells) do
    labels[#labels + 1] = status .. ':' .. step .. '=' .. cell.status
    if cell.warning then labels[#labels + 1] = 'warning:' .. step end
    if cell.needsSetUp then labels[#labels + 1] = 'set-up:' .. step end
  end
  return labels
end

-- A count that wrongly fell to 0 took its bitmap with it. The next step gives each label that is listed its count.
local listed = {}

local function setBit(sheet, seq, label, value)
  local block = math.floor(seq / format2.BLOCK_ROWS)
  local countsKey = sheetKey(sheet, 'block:' .. block)
  local bitsKey = countsKey .. ':' .. label
  call('SETBIT', bitsKey, seq % format2.BLOCK_ROWS, value)
  if listed[bitsKey] then return end
  listed[bitsKey] = true
  call('HSETNX', countsKey, label, 0)
  call('ZADD', sheetKey(sheet, 'blocks'), block, block)
end

local function mendRow(sheet, id)
  local stored = call('HGET', sheetKey(sheet, 'rows'), id)
  if not stored then return end
  local row, record = storedRows.decode(stored), stored
  local status = row.status or 'running'
  -- A row that is visited a second time has its new field already.
  row.heldBy = row.heldBy or row.atLimiter
  leavePassedLines(sheet, row)
  if status == 'running' and not isAtLimiter(sheet, row) then
    keepOnAgenda(sheet, row)
    if row.heldBy then
      setBit(sheet, row.seq, 'at:' .. row.heldBy, 0)
      record, row.heldBy = withField(replaceHeldBy(record, ''), 'goesFirst', 'true'), nil
    end
  end
  if row.heldBy and not row.atLimiter then record = replaceHeldBy(record, ',"atLimiter":"' .. row.heldBy .. '"') end
  -- Format 1 kept no time of finishing. Such a row had finished by now, and by the time that its expiry was set up.
  if status == 'complete' and not row.finishedAtMs then
    local expiry = storedRows.workflow(sheet).expiry
    record = withField(record, 'finishedAtMs', string.format('%d', expiry and expiry.sinceMs or now))
  end
  for _, step in ipairs(status ~= 'complete' and storedRows.workflow(sheet).steps or {}) do
    local cell = row.cells[step.id]
    if cell and cell.mayHaveArrived == nil and mayHaveActed(step, cell) then
      record, cell.mayHaveArrived = markUnknownOutcome(record, step.id), true
    end
  end
  if not row.wasSent and wasSent(row) then record, row.wasSent = withField(record, 'wasSent', 'true'), true end
  for _, label in ipairs(labelsOf(row, status)) do setBit(sheet, row.seq, label, 1) end
  if record ~= stored then call('HSET', sheetKey(sheet, 'rows'), id, record) end
end

-- A row can be megabytes long, so a page is of ids, and the cursor keeps those that the piece had no room for.
local function mendRows(sheet, cursor)
  cursor = cursor or { ids = {}, scan = '0' }
  local ids = cursor.ids
  if #ids == 0 then
    cursor.scan = migration.eachField(sheetKey(sheet, 'ids'), cursor.scan, ROWS_PER_PAGE, function(_, id)
      ids[#ids + 1] = id
    end)
  end
  while #ids > 0 and migration.spend(1) do mendRow(sheet, table.remove(ids)) end
  return (#ids > 0 or cursor.scan) and cursor or nil
end

migration.step(3, 'rows of sheets', function(cursor)
  return migration.walk(storedRows.workflowsKey, cursor, mendRows)
end)

-- Counts one block of the sheet, the first after the block `last`.
local function countBlock(sheet, last)
  local blocksKey = sheetKey(sheet, 'blocks')
  local block = call('ZRANGEBYSCORE', blocksKey, '(' .. (last or -1), '+inf', 'LIMIT', 0, 1)[1]
  if not block then return end
  local countsKey = sheetKey(sheet, 'block:' .. block)
  for _, label in ipairs(call('HKEYS', countsKey)) do
    local count = call('BITCOUNT', countsKey .. ':' .. label)
    if count > 0 then
      call('HSET', countsKey, label, count)
    else
      call('DEL', countsKey .. ':' .. label)
      call('HDEL', countsKey, label)
    end
    migration.spend(1)
  end
  if call('EXISTS', countsKey) == 0 then call('ZREM', blocksKey, block) end
  return call('ZCOUNT', blocksKey, '(' .. block, '+inf') > 0 and block or nil
end

migration.step(3, 'counts of rows', function(cursor)
  return migration.walk(storedRows.workflowsKey, cursor, countBlock)
end)
