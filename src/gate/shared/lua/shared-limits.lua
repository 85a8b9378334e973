-- Loaded on first use.
-- Where shared limits are stored. Their keys lie beside the areas of a namespace, so every area's scripts reach them.
--   A limit    is the settings as the gate reads them: see `CompiledLimit` in rules.ts.
--   An account is what has been used of a limit. There is one, or one for each key under `per_key`.

local call, now = redis.call, store.now
local VERSION = store.FORMAT
-- An account with calls under way outlives its windows, or their places in flight would be forgotten.
local KEEP_BUSY_MS = 3600000

local root = store.sharedPrefix
local sharedLimits = { VERSION = VERSION }
local accounts = {}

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

-- Keys carry the limit's `uid`, not its name, so that one made again under the same name starts clean.
function sharedLimits.accountKey(limit, key) return root .. 'account:' .. limit.uid .. ':' .. key end

-- Gives an account. It is written when the script ends, unless this is only a look at it.
function sharedLimits.account(limit, key, isOnlyRead)
  local redisKey = sharedLimits.accountKey(limit, key)
  local open = accounts[redisKey]
  if not open then
    local packed = call('GET', redisKey)
    local account = packed and cmsgpack.unpack(packed) or
      { paces = {}, logs = {}, queue = {}, places = {}, holdUntil = 0, sentMs = 0, keepUntil = 0 }
    open = { account = account, expires = key ~= '' }
    accounts[redisKey] = open
  end
  open.isChanged = open.isChanged or not isOnlyRead
  return open.account
end

-- A key's account expires, so that idle keys cost nothing. Each part says how long it needs the account.
function sharedLimits.keep(account, time) account.keepUntil = math.max(account.keepUntil, time) end

store.atEnd(function()
  for redisKey, open in pairs(accounts) do
    local account = open.account
    if open.isChanged and open.expires then
      local keepMs = math.max(account.keepUntil - now, next(account.places) and KEEP_BUSY_MS or 0)
      store.setFor(redisKey, cmsgpack.pack(account), keepMs + 1000)
    elseif open.isChanged then
      call('SET', redisKey, cmsgpack.pack(account))
    end
  end
end)

return sharedLimits
