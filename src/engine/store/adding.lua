-- What keeps a row from being added twice: unique values, kept replies, and imports.
-- A process looks at these, decides, and then adds its rows under the guard `adding.isAsSeen`.

local call, ops = redis.call, store.ops

local REPLY_KEPT_MS = 24 * 3600 * 1000
local OLD_REPLIES_PER_SCRIPT = 100
local IMPORTS_KEPT = 50
-- Before a row's id in an index: the row is gone or has another value now, and this one stays taken.
local KEPT = '-'

local function indexKey(sheet, index) return layout.key(sheet, 'unique:' .. index) end

-- The id of the row that has a value. A deletion that began before the index did leaves its entry, which is void.
local function rowWith(sheet, index, digest)
  local entry = call('HGET', indexKey(sheet, index), digest)
  if not entry then return false end
  if string.sub(entry, 1, 1) == KEPT then return string.sub(entry, 2) end
  return call('HEXISTS', layout.key(sheet, 'rows'), entry) == 1 and entry
end

-- {sheet, index, digests}. Replies with a row's id, or false, for each.
ops['unique.find'] = function(args)
  local ids = {}
  for place, digest in ipairs(args.digests) do ids[place] = rowWith(args.sheet, args.index, digest) end
  return ids
end

-- {sheet, index, entries: [digest, id, ...]}
ops['unique.take'] = function(args) store.callInParts('HSET', indexKey(args.sheet, args.index), args.entries) end

-- {sheet, rev, index, entries: [digest, id, ...]}. Enters rows that are already stored. Replies with the ids of those
-- whose value another row has, or with false if the workflow's revision is not `rev`.
ops['unique.enter'] = function(args)
  local sheet, repeats = args.sheet, {}
  if layout.revOf(call('HGET', layout.workflowsKey, sheet)) ~= args.rev then return false end
  for place = 1, #args.entries, 2 do
    local digest, id = args.entries[place], args.entries[place + 1]
    if call('HEXISTS', layout.key(sheet, 'rows'), id) == 1 then
      local other = rowWith(sheet, args.index, digest)
      if not other then call('HSET', indexKey(sheet, args.index), digest, id) end
      if other and other ~= id then repeats[#repeats + 1] = id end
    end
  end
  return repeats
end

-- {sheet, index, digests, id}. A guard: no other row has any of these values.
ops['unique.isFreeFor'] = function(args)
  for _, digest in ipairs(args.digests) do
    if (rowWith(args.sheet, args.index, digest) or args.id) ~= args.id then return false end
  end
  return true
end

-- {sheet, index, digests, id, staysTaken, isUnsent?}. The row no longer has this value. It stays taken too if the
-- guard `isUnsent` fails.
ops['unique.leave'] = function(args)
  local key, guard = indexKey(args.sheet, args.index), args.isUnsent
  local staysTaken = args.staysTaken or guard and not ops[guard[1]](guard[2])
  for _, digest in ipairs(args.digests) do
    if call('HGET', key, digest) == args.id then
      if staysTaken then call('HSET', key, digest, KEPT .. args.id) else call('HDEL', key, digest) end
    end
  end
end

-- {sheet, index, cursor}. Replies true if a value is kept with no row, or else with the next cursor.
ops['unique.findKept'] = function(args)
  local page = call('HSCAN', indexKey(args.sheet, args.index), args.cursor, 'COUNT', 1000)
  for place = 2, #page[2], 2 do
    if string.sub(page[2][place], 1, 1) == KEPT then return true end
  end
  return page[1]
end

-- {sheet, index}
ops['unique.drop'] = function(args) call('UNLINK', indexKey(args.sheet, args.index)) end

-- A kept reply quotes rejected values, so it must go when its workflow does. That is why a sheet's replies share one
-- hash, and do not each have a key that expires. The sorted set `reply-ends` says until when each is kept.
local function isReplyKept(sheet, name)
  return (tonumber(call('ZSCORE', layout.key(sheet, 'reply-ends'), name)) or 0) > store.now
end

-- {sheet, name}
ops['reply.read'] = function(args)
  return isReplyKept(args.sheet, args.name) and call('HGET', layout.key(args.sheet, 'replies'), args.name)
end

-- {sheet, name, reply}
ops['reply.keep'] = function(args)
  local repliesKey, endsKey = layout.key(args.sheet, 'replies'), layout.key(args.sheet, 'reply-ends')
  local old = call('ZRANGEBYSCORE', endsKey, '-inf', store.now, 'LIMIT', 0, OLD_REPLIES_PER_SCRIPT)
  store.callInParts('HDEL', repliesKey, old)
  store.callInParts('ZREM', endsKey, old)
  call('HSET', repliesKey, args.name, args.reply)
  call('ZADD', endsKey, store.now + REPLY_KEPT_MS, args.name)
  call('PEXPIRE', repliesKey, REPLY_KEPT_MS)
  call('PEXPIRE', endsKey, REPLY_KEPT_MS)
end

local function readImport(sheet, id) return call('HGET', layout.key(sheet, 'imports'), id) end

local function forgetImport(sheet, id)
  call('HDEL', layout.key(sheet, 'imports'), id)
  call('LREM', layout.key(sheet, 'import-order'), 0, id)
  call('UNLINK', layout.metKey(sheet, id))
end

-- {sheet, id}
ops['import.read'] = function(args) return readImport(args.sheet, args.id) end

-- {sheet}. The one that was last added to comes first.
ops['import.list'] = function(args)
  local ids = call('LRANGE', layout.key(args.sheet, 'import-order'), 0, -1)
  return #ids > 0 and call('HMGET', layout.key(args.sheet, 'imports'), unpack(ids)) or {}
end

-- {sheet, id, record, met}. `met` has the numbers of the stored rows whose unique values this batch had too.
ops['import.save'] = function(args)
  local sheet, orderKey = args.sheet, layout.key(args.sheet, 'import-order')
  call('LREM', orderKey, 0, args.id)
  call('HSET', layout.key(sheet, 'imports'), args.id, args.record)
  for _, seq in ipairs(args.met) do call('SETBIT', layout.metKey(sheet, args.id), string.format('%d', seq), 1) end
  if call('LPUSH', orderKey, args.id) > IMPORTS_KEPT then forgetImport(sheet, call('LINDEX', orderKey, -1)) end
end

-- {sheet, id, from, record}. False, with nothing changed, if its revision is not `from`.
ops['import.replace'] = function(args)
  if layout.revOf(readImport(args.sheet, args.id)) ~= args.from then return false end
  call('HSET', layout.key(args.sheet, 'imports'), args.id, args.record)
  return true
end

-- {sheet, id, seqs}. Replies with those of these rows that the import has met.
ops['import.met'] = function(args)
  local key, met = layout.metKey(args.sheet, args.id), {}
  for _, seq in ipairs(call('EXISTS', key) == 1 and args.seqs or {}) do
    if call('GETBIT', key, string.format('%d', seq)) == 1 then met[#met + 1] = seq end
  end
  return met
end

-- {sheet, id, from}. False if it has grown since its revision was `from`.
ops['import.forget'] = function(args)
  local record = readImport(args.sheet, args.id)
  if record and layout.revOf(record) ~= args.from then return false end
  forgetImport(args.sheet, args.id)
  return true
end

-- {sheet, rev, values: [{index, entries}], reply?, import?: {id, from}}. A guard: the workflow and the import have
-- these revisions, the values are free, and no reply is kept under that name.
ops['adding.isAsSeen'] = function(args)
  local sheet = args.sheet
  if layout.revOf(call('HGET', layout.workflowsKey, sheet)) ~= args.rev then return false end
  if args.reply and isReplyKept(sheet, args.reply) then return false end
  if args.import and layout.revOf(readImport(sheet, args.import.id)) ~= args.import.from then return false end
  for _, values in ipairs(args.values) do
    for place = 1, #values.entries, 2 do
      if rowWith(sheet, values.index, values.entries[place]) then return false end
    end
  end
  return true
end
