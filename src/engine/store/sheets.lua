-- Workflows, and changes to rows.
-- An effect is {operation, arguments}: another file's operation, run in the same atomic script.

local call, now, ops, prefix = redis.call, store.now, store.ops, store.prefix

local SHEETS_QUEUE = 'sheets'
-- Besides these, a sheet has only the row index, its imports' bitmaps, and the keys that the workflow's effects drop.
local SHEET_KEYS = {
  'rows', 'state', 'agenda', 'taken', 'stopping', 'imports', 'import-order', 'replies', 'reply-ends',
}
local workflowsKey, lastRunsKey, sheetKey, revOf = layout.workflowsKey, prefix .. 'last-runs', layout.key, layout.revOf

local function apply(effect) return ops[effect[1]](effect[2]) end

local function applyAll(effects)
  for _, effect in ipairs(effects or {}) do apply(effect) end
end

-- {effects}. For effects that change no row's record.
ops['effects.apply'] = function(args) applyAll(args.effects) end

-- {guards}. Replies whether each holds.
ops['guards.ask'] = function(args)
  local answers = {}
  for place, guard in ipairs(args.guards) do answers[place] = apply(guard) and true or false end
  return answers
end

-- {guards}. A guard that holds if they all do.
ops['guards.all'] = function(args)
  for _, guard in ipairs(args.guards) do
    if not apply(guard) then return false end
  end
  return true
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

-- {id, from, record?, effects, mustBeEmpty?}. With no record it deletes the workflow and its rows.
-- Replies 'made'; or, with nothing changed, 'lost' if the revision is not `from`, and 'busy' if one of the `RowSet`s
-- in `mustBeEmpty` has a row.
ops['workflow.write'] = function(args)
  local id = args.id
  if revOf(call('HGET', workflowsKey, id)) ~= args.from then return 'lost' end
  local counts = args.mustBeEmpty and rowIndex.counts(id)
  for _, set in ipairs(args.mustBeEmpty or {}) do
    if rowIndex.sizeOf(set, counts) > 0 then return 'busy' end
  end
  if args.from ~= '' then store.runEvenIfFull() end
  if args.record then
    call('HSET', workflowsKey, id, args.record)
  else
    call('HDEL', workflowsKey, id)
    call('HDEL', lastRunsKey, id)
    rowIndex.delete(id)
    for _, import in ipairs(call('LRANGE', sheetKey(id, 'import-order'), 0, -1)) do
      call('UNLINK', layout.metKey(id, import))
    end
    for _, name in ipairs(SHEET_KEYS) do call('UNLINK', sheetKey(id, name)) end
    dueSets.set(SHEETS_QUEUE, id, nil)
  end
  applyAll(args.effects)
  return 'made'
end

-- Rows that are due at the same time go in the order added.
local function agendaEntry(seq, id) return string.format('%012d', seq) .. id end

-- {sheet, id, seq}. A guard: the row is on the agenda, and no process has taken it.
ops['agenda.isWaiting'] = function(args)
  return call('ZSCORE', sheetKey(args.sheet, 'agenda'), agendaEntry(args.seq, args.id))
end

local function wakeSheet(sheet)
  if dueSets.isWoken(SHEETS_QUEUE, sheet) then return end
  dueSets.wake(SHEETS_QUEUE, sheet, call('HEXISTS', sheetKey(sheet, 'state'), 'owner') == 1)
end

local function schedule(change, at)
  call('ZADD', sheetKey(change.sheet, 'agenda'), at, agendaEntry(change.seq, change.id))
  wakeSheet(change.sheet)
end

-- {sheet, id, seq}. If a process has taken the row, it is due again, for that process's next save will be turned down.
ops['agenda.takeBack'] = function(args)
  local takenKey, entry = sheetKey(args.sheet, 'taken'), agendaEntry(args.seq, args.id)
  local dueAt = call('ZSCORE', takenKey, entry)
  if not dueAt then return end
  call('ZREM', takenKey, entry)
  schedule(args, dueAt)
end

-- Only Redis's clock can be trusted with a row's age. A row's first label is its status, and of two keys with one
-- name, a reader of JSON takes the last.
local function withFinishTime(change, record)
  if change.newLabels[1] ~= 'complete' then return record end
  return string.sub(record, 1, -2) .. string.format(',"finishedAtMs":%d}', now)
end

-- A workflow's record is long, and no save of a row changes it, so a script reads it once.
local chainRevs = {}
local function chainRevOf(sheet)
  chainRevs[sheet] = chainRevs[sheet] or revOf(call('HGET', workflowsKey, sheet))
  return chainRevs[sheet]
end

-- See `Change` and `CommitResult` in records.ts.
-- It is made only if the row's revision is `from` and the guard holds. Making it a second time does nothing.
local function commit(change, record)
  local rowsKey = sheetKey(change.sheet, 'rows')
  local stored = call('HGET', rowsKey, change.id)
  local rev = revOf(stored)
  if rev == change.rev then return 'made' end
  if rev ~= change.from then return 'lost' end
  local isStopping = stops.isStopping(change.sheet, change.id, stored)
  if change.ifStopping ~= nil and change.ifStopping ~= isStopping then return 'wrong guess' end
  if change.ifChainRev and change.ifChainRev ~= chainRevOf(change.sheet) then return 'wrong guess' end
  if change.guard and not apply(change.guard) then
    if change.asksToStop then stops.ask(change.sheet, change.id, stored) end
    return 'lost'
  end
  if isStopping then stops.forget(change.sheet, change.id) end

  if change.rev then
    call('HSET', rowsKey, change.id, withFinishTime(change, record))
  else
    call('HDEL', rowsKey, change.id)
    call('HDEL', rowIndex.idsKey(change.sheet), string.format('%d', change.seq))
  end
  rowIndex.remove(change.sheet, change.seq, change.lostLabels)
  rowIndex.add(change.sheet, change.seq, change.newLabels)
  local entry = change.offAgenda and agendaEntry(change.seq, change.id)
  if entry and call('ZREM', sheetKey(change.sheet, 'taken'), entry) == 0 then
    call('ZREM', sheetKey(change.sheet, 'agenda'), entry)
  end
  applyAll(change.effects)
  if change.dueAt then schedule(change, math.max(change.dueAt, now)) end
  -- If the limiter was deleted a moment ago, the row goes on the agenda, from where it follows the new chain.
  if change.admit and not apply(change.admit) then schedule(change, now) end
  return 'made'
end

-- {changes, run?}, and a record for each change. Replies with the result of each, or with none if they start a run
-- that has been stopped since.
ops['rows.commit'] = function(args)
  store.runEvenIfFull()
  local run = args.run
  if run and stops.count(run.sheet) ~= run.stops then return {} end
  local made = {}
  for index, change in ipairs(args.changes) do
    made[index] = commit(change, store.text(index - 1))
    if made[index] == 'made' and run then
      call('HSET', lastRunsKey, run.sheet, now)
      run = nil
    end
  end
  return made
end

-- {sheet, count, bytes}. Hands out the numbers for new rows. Replies {now, lastSeq}, or {refused: why}.
ops['rows.reserve'] = function(args)
  local refused = server.whyNoRows(args.bytes)
  if refused then return { refused = refused } end
  -- A workflow that was deleted a moment ago must not get a key again. `rows.add` turns its rows down.
  if call('HEXISTS', workflowsKey, args.sheet) == 0 then return { now = now, lastSeq = args.count } end
  return { now = now, lastSeq = call('HINCRBY', sheetKey(args.sheet, 'state'), 'seq', args.count) }
end

-- {sheet, groups: [{labels, isRunning, firstSeq, ids}], guard?, effects?}, and a record for each id. Stores new rows,
-- all at once. False if the workflow is gone, or the guard fails.
ops['rows.add'] = function(args)
  local sheet = args.sheet
  if call('HEXISTS', workflowsKey, sheet) == 0 then return false end
  if args.guard and not apply(args.guard) then return false end
  store.runEvenIfFull()
  applyAll(args.effects)
  local added = 0
  for _, group in ipairs(args.groups) do
    local fields, ids, agenda, stamp = {}, {}, {}, string.format('%d', now)
    for place, id in ipairs(group.ids) do
      local seq, pair = group.firstSeq + place - 1, place * 2
      fields[pair - 1], fields[pair] = id, store.text(added)
      added = added + 1
      ids[pair - 1], ids[pair] = string.format('%d', seq), id
      if group.isRunning then agenda[pair - 1], agenda[pair] = stamp, agendaEntry(seq, id) end
    end
    rowIndex.addSpan(sheet, group.firstSeq, group.firstSeq + #group.ids - 1, group.labels)
    store.callInParts('HSET', sheetKey(sheet, 'rows'), fields)
    store.callInParts('HSET', rowIndex.idsKey(sheet), ids)
    if group.isRunning then
      store.callInParts('ZADD', sheetKey(sheet, 'agenda'), agenda)
      call('HSET', lastRunsKey, sheet, now)
      wakeSheet(sheet)
    end
  end
  return true
end

return { QUEUE = SHEETS_QUEUE, wake = wakeSheet }
