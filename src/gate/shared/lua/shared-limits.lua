-- Loaded on first use.
-- Where shared limits are stored. Their keys lie beside the areas of a namespace, so every area's scripts reach them.
-- A limit is the settings as the gate reads them: see `CompiledLimit` in rules.ts. Lua adds its `uid`, `rev`, pause,
-- `resumes`, which counts how often its holds were ended, and `epoch`, which grows when its learnt pace is forgotten.

local VERSION = store.FORMAT
local root = store.sharedPrefix
local sharedLimits = { VERSION = VERSION }

function sharedLimits.all() return records.open(root .. 'limits') end

-- By the id of each limiter or caller that names the limit.
function sharedLimits.members(name) return records.open(root .. 'members:' .. name) end

function sharedLimits.get(name)
  local limit = sharedLimits.all():get(name)
  if limit and limit.version > VERSION then
    error('ROWGATE format_too_new The shared limit ' .. name .. ' is of format version ' .. limit.version ..
      ', and this rowgate reads up to version ' .. VERSION .. '. Upgrade rowgate.', 0)
  end
  -- The process then runs the migration, and sends its operation again. A dry run migrates nothing, and reads only a
  -- limit's settings.
  if limit and not store.keepsFormat and (limit.version < VERSION or limit.migratesFrom) then
    error('ROWGATE shared_limit_too_old The shared limit ' .. name .. ' has yet to be migrated.', 0)
  end
  return limit
end

-- What all of a limit's accounts have in common: {estimates, holdUntil?, longHoldUntil?}.
function sharedLimits.observed(limit, isForChange)
  local all = records.open(root .. 'observed')
  local observed = all:get(limit.uid) or { estimates = {} }
  if isForChange then all:put(limit.uid, observed) end
  return observed
end

return sharedLimits
