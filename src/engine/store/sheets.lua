-- Workflows, and changes to rows. A record is a revision token followed by JSON, so scripts never decode one.
-- An effect is {operation, arguments}: another file's operation, run in the same atomic script.

local SHEETS_QUEUE = 'sheets'
local REV_LENGTH = 8
local workflowsKey, lastRunsKey = prefix .. 'workflows', prefix .. 'last-runs'

local function sheetKey(sheet, name) return prefix .. 'sheet:' .. sheet .. ':' .. name end
local function shapeKey(sheet, shape) return sheetKey(sheet, 'shape:' .. shape) end
local function shapesOf(sheet) return call('SMEMBERS', sheetKey(sheet, 'shapes')) end
local function revOf(record) return record and string.sub(record, 1, REV_LENGTH) or '' end
local function apply(effect) return ops[effect[1]](effect[2]) end

local function applyAll(effects)
  for _, effect in ipairs(effects or {}) do apply(effect) end
end

-- {id}. Replies {record, lastRunAt?}, or false.
ops['workflow.read'] = function(args)
  local record = call('HGET', workflowsKey, args.id)
  return record and { record = record, lastRunAt = tonumber(call('HGET', lastRunsKey, args.id)) }
end

-- {cursor}. Replies {cursor, workflows: [{record, lastRunAt?}]}.
ops['workflow.scan'] = function(args)
  local page, workflows = call('HSCAN', workflowsKey, args.cursor, 'COUNT', 200), {}
  for index = 1, #page[2], 2 do
    workflows[#workflows + 1] = {
      record = page[2][index + 1], lastRunAt = tonumber(call('HGET', lastRunsKey, page[2][index])),
    }
  end
  return { cursor = page[1], workflows = workflows }
end

-- {id, from, record?, effects, knownShapes?}. With no record it deletes the workflow and its rows.
-- False, with nothing changed, if the revision is not `from` or a row has a shape that the caller has not seen.
ops['workflow.write'] = function(args)
  local id = args.id
  if revOf(call('HGET', workflowsKey, id)) ~= args.from then return false end
  for _, shape in ipairs(args.knownShapes and shapesOf(id) or {}) do
    if not args.knownShapes[shape] then return false end
  end
  if args.from ~= '' then runEvenIfFull() end
  stampFormat()
  if args.record then
    call('HSET', workflowsKey, id, args.record)
  else
    call('HDEL', workflowsKey, id)
    call('HDEL', lastRunsKey, id)
    for _, shape in ipairs(shapesOf(id)) do call('UNLINK', shapeKey(id, shape)) end
    for _, name in ipairs({ 'rows', 'shapes', 'state', 'agenda', 'taken' }) do call('UNLINK', sheetKey(id, name)) end
    setDue(SHEETS_QUEUE, id, nil)
  end
  applyAll(args.effects)
  return true
end

-- Rows that are due at the same time go in the order added.
local function agendaEntry(change) return string.format('%012d', change.seq) .. change.id end

local function schedule(change, at)
  call('ZADD', sheetKey(change.sheet, 'agenda'), at, agendaEntry(change))
  if not woken[SHEETS_QUEUE .. change.sheet] then
    wake(SHEETS_QUEUE, change.sheet, call('HEXISTS', sheetKey(change.sheet, 'state'), 'holder') == 1)
  end
end

local function reindex(change)
  local sheet, old, new = change.sheet, change.oldShape, change.shape
  if old == new then return end
  if new then
    call('ZADD', shapeKey(sheet, new), change.seq, change.id)
    call('SADD', sheetKey(sheet, 'shapes'), new)
  end
  if old then
    call('ZREM', shapeKey(sheet, old), change.id)
    if call('EXISTS', shapeKey(sheet, old)) == 0 then call('SREM', sheetKey(sheet, 'shapes'), old) end
  end
end

-- A change is {sheet, id, seq, from, record?, oldShape?, shape?, guard?, effects?, offAgenda?, dueAt?, admit?}.
-- It is made only if the row's revision is `from` and the guard holds. Making it a second time does nothing.
local function commit(change)
  local rowsKey = sheetKey(change.sheet, 'rows')
  local rev = revOf(call('HGET', rowsKey, change.id))
  if change.record and rev == revOf(change.record) then return true end
  if rev ~= change.from or (change.guard and not apply(change.guard)) then return false end

  if change.record then call('HSET', rowsKey, change.id, change.record) else call('HDEL', rowsKey, change.id) end
  reindex(change)
  if change.offAgenda and call('ZREM', sheetKey(change.sheet, 'taken'), agendaEntry(change)) == 0 then
    call('ZREM', sheetKey(change.sheet, 'agenda'), agendaEntry(change))
  end
  applyAll(change.effects)
  if change.dueAt then schedule(change, math.max(change.dueAt, now)) end
  -- A limiter that was deleted a moment ago takes no rows. The agenda does.
  if change.admit and not apply(change.admit) then schedule(change, now) end
  return true
end

-- {changes, startsRunOf?}. Replies whether each was made.
ops['rows.commit'] = function(args)
  runEvenIfFull()
  local made = {}
  for index, change in ipairs(args.changes) do
    made[index] = commit(change)
    if made[index] and args.startsRunOf then
      call('HSET', lastRunsKey, args.startsRunOf, now)
      args.startsRunOf = nil
    end
  end
  return made
end

-- {sheet, count, bytes}. Hands out the numbers for new rows. Replies {now, lastSeq}, or {} if Redis has no room.
ops['rows.reserve'] = function(args)
  if not hasRoomFor(args.bytes) then return {} end
  -- A workflow that was deleted a moment ago must not get a key again. `rows.add` turns its rows down.
  if call('HEXISTS', workflowsKey, args.sheet) == 0 then return { now = now, lastSeq = args.count } end
  return { now = now, lastSeq = call('HINCRBY', sheetKey(args.sheet, 'state'), 'seq', args.count) }
end

-- As `rows.commit`, for new rows of one {sheet}. False if the workflow is gone.
ops['rows.add'] = function(args)
  return call('HEXISTS', workflowsKey, args.sheet) == 1 and ops['rows.commit'](args)
end
