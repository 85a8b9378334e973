-- The steps that bring an area from format 1 to format 2. While the key `migration` exists, store.lua lets no
-- ordinary operation run. It holds JSON of {done = {[name] = true}, cursors = {[name] = cursor}}.

local call = redis.call
local migration, steps = {}, {}

-- `run(cursor)` does a bounded piece of work. It gets nil at first and then what it last returned, and returns nil
-- when it has finished. After an error it gets the same cursor again, so it must be safe to repeat.
function migration.step(name, run) steps[#steps + 1] = { name = name, run = run } end

local function nextStep(progress)
  for _, step in ipairs(steps) do
    if not progress.done[step.name] then return step end
  end
end

-- Runs one piece of one step. Replies whether the area is ready for use.
store.opsOnAnyFormat['migration.advance'] = function()
  if store.formatState() ~= 'old' then return true end
  store.runEvenIfFull()
  local stored = call('GET', store.migrationKey)
  local progress = stored and cjson.decode(stored) or { done = {}, cursors = {} }
  -- The stamp comes before any change, so that a format 1 process that still runs stops at its next script.
  if not stored then call('MSET', store.formatKey, store.FORMAT, store.migrationKey, cjson.encode(progress)) end

  local step = nextStep(progress)
  if not step then
    call('DEL', store.migrationKey)
    return true
  end
  local cursor = step.run(progress.cursors[step.name])
  progress.cursors[step.name], progress.done[step.name] = cursor, cursor == nil or nil
  call('SET', store.migrationKey, cjson.encode(progress))
  return false
end

return migration
