-- Runs the chain of migrations: all steps that lead to format 2, then all that lead to format 3, and so on.
--
-- To add a step, put a Lua file in the folder of the format that it leads to, and call `migration.step` there. Files
-- run in the order of their names, and each step finds the data as the steps before it left it. A step must mean the
-- same in every later version, so it uses only `store`, `records` and the files in these folders, never the live code.
--
-- While an area's key `migration` exists, store.lua lets no ordinary operation run there. The key holds JSON of
-- {to, done = {[name] = true}, cursors = {[name] = cursor}, needsShared?}, where `to` is the format being reached.
--
-- Shared limits are migrated apart, in the area `shared`. The scripts of every area reach them without a look at that
-- area's stamp, so each limit has a `version` of its own, and has `migratesFrom` until the last step is done.

local call = redis.call
local base, area = string.match(store.prefix, '^(.*:)([^:]+):$')
local isShared = area == 'shared'
local limits = records.open(base .. 'shared:limits')
local steps, progress = {}, nil
-- A piece of work ends after about this many small records, so that other users of the Redis go on.
local RECORDS_PER_PIECE = 500
local spent = 0

local migration = { area = area, sharedPrefix = base .. 'shared:' }

-- A step for every area but `shared`. `to` is the format that it leads to, and `name` is unique within that format.
-- `run(cursor)` does a bounded piece of work. It gets nil at first and then what it last returned, and returns nil
-- when it has finished. After an error it gets the same cursor again, so it must be safe to repeat.
function migration.step(to, name, run)
  if not isShared then steps[#steps + 1] = { to = to, name = name, run = run } end
end

-- The same for the area `shared`. It should change only the limits that `migration.oldLimits` gives: a process of an
-- earlier version can make a new limit after the others were migrated, and the steps then run again.
function migration.sharedStep(to, name, run)
  if isShared then steps[#steps + 1] = { to = to, name = name, run = run } end
end

-- The shared limits that are not yet of the format `to`, by name.
local function limitsBefore(to)
  local found = {}
  for _, name in ipairs(call('HKEYS', limits.key)) do
    local limit = limits:get(name)
    if (limit.migratesFrom or limit.version) < to then found[name] = limit end
  end
  return found
end

function migration.oldLimits() return limitsBefore(progress.to) end

-- For a step that finds that the area draws on shared limits. They are then migrated before the area is used.
function migration.needShared() progress.needsShared = true end

-- Calls `visit(field, value)` for about `count` fields of a hash. Gives the next cursor, or nil at the end.
function migration.eachField(key, cursor, count, visit)
  local page = call('HSCAN', key, cursor or '0', 'COUNT', count)
  for index = 1, #page[2], 2 do visit(page[2][index], page[2][index + 1]) end
  spent = spent + #page[2] / 2
  return page[1] ~= '0' and page[1] or nil
end

-- Counts work against this piece, in small records. Gives whether the piece has room for more.
function migration.spend(count)
  spent = spent + count
  return spent < RECORDS_PER_PIECE
end

-- Walks the fields of a hash, such as the limiters, where one field can be more work than fits in a piece.
-- `work(field, cursor)` is called like a step, until it returns nil. Gives the walk's own cursor, or nil at the end.
function migration.walk(key, cursor, work)
  cursor = cursor or { fields = {}, scan = '0' }
  local fields = cursor.fields
  while migration.spend(1) do
    if #fields > 0 then
      cursor.inner = work(fields[#fields], cursor.inner)
      if cursor.inner then break end
      fields[#fields] = nil
    elseif cursor.scan then
      cursor.scan = migration.eachField(key, cursor.scan, 20, function(field) fields[#fields + 1] = field end)
    else
      return nil
    end
  end
  return cursor
end

local function startOf(to) return { to = to, done = {}, cursors = {} } end

-- Stamps what is to be migrated before any change, so that an old process that still runs stops at its next script.
-- Gives nil if all is up to date.
local function begin()
  local from = tonumber(call('GET', store.formatKey)) or store.FORMAT
  local stored = call('GET', store.migrationKey)
  local begun = stored and cjson.decode(stored)
  -- The release of format 2 wrote no `to`. It had stamped the format that it was on its way to.
  if begun then begun.to = begun.to or from end
  if begun and from == store.FORMAT then return begun end

  for name, limit in pairs(isShared and limitsBefore(store.FORMAT) or {}) do
    limit.version, limit.migratesFrom = store.FORMAT, limit.migratesFrom or limit.version
    limits:put(name, limit)
    from = math.min(from, limit.migratesFrom)
  end
  if from >= store.FORMAT then return end
  begun = begun or startOf(from + 1)
  call('MSET', store.formatKey, store.FORMAT, store.migrationKey, cjson.encode(begun))
  return begun
end

local function nextStep()
  for _, step in ipairs(steps) do
    if step.to == progress.to and not progress.done[step.name] then return step end
  end
  if progress.to == store.FORMAT then return end
  progress.to, progress.done, progress.cursors = progress.to + 1, {}, {}
  return nextStep()
end

local function finish()
  local oldLimits = (isShared or progress.needsShared) and limitsBefore(store.FORMAT) or {}
  if not isShared and next(oldLimits) then return 'shared first' end
  for name, limit in pairs(oldLimits) do
    limit.migratesFrom = nil
    limits:put(name, limit)
  end
  call('DEL', store.migrationKey)
  return 'done'
end

-- Runs one piece of one step. Replies 'more', 'done', or 'shared first' if only the shared limits are left to do.
store.opsOnAnyFormat['migration.advance'] = function()
  store.runEvenIfFull()
  progress = begin()
  if not progress then return 'done' end
  local step = nextStep()
  if not step then return finish() end
  local cursor = step.run(progress.cursors[step.name])
  progress.cursors[step.name], progress.done[step.name] = cursor, cursor == nil or nil
  call('SET', store.migrationKey, cjson.encode(progress))
  return 'more'
end

return migration
