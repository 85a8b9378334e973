-- Loaded on first use.
-- An account is what has been used of a shared limit. There is one for its rules for all, and one for each key under
-- its rules for each key. A `scope` is the limit as it applies to one account: it reads like the limit, and has that
-- account's `RuleSet` (rules.ts) and its `key`, which is nil for the account of all.

local call, now = redis.call, store.now
-- An account with calls under way outlives its windows, or their places in flight would be forgotten.
local KEEP_BUSY_MS = 3600000

local accounts, opened, scopes = {}, {}, {}

-- Keys carry the limit's `uid`, not its name, so that one made again under the same name starts clean.
function accounts.nameOf(limit, key) return key and limit.uid .. ':' .. key or limit.uid end
function accounts.redisKey(limit, key) return store.sharedPrefix .. 'account:' .. accounts.nameOf(limit, key) end

-- The rule sets of the keys that `max_by_key` names. They are kept apart, so that a turn reads only what it needs.
function accounts.plans(limit) return records.open(store.sharedPrefix .. 'plans:' .. limit.uid) end

local function makeScope(limit, ruleSet, key)
  local scope = { key = key }
  for name, value in pairs(ruleSet) do scope[name] = value end
  return setmetatable(scope, { __index = limit })
end

-- The scopes that a call with this key draws on: the key's own first, and then that of all. A limit may lack either.
function accounts.scopesOf(limit, key)
  local name = limit.uid .. limit.rev .. (limit.forKey and ':' .. key or '')
  if not scopes[name] then
    local found = {}
    local ownRules = limit.hasPlans and accounts.plans(limit):get(key) or limit.forKey
    if ownRules then found[1] = makeScope(limit, ownRules, key) end
    if limit.forAll then found[#found + 1] = makeScope(limit, limit.forAll) end
    scopes[name] = found
  end
  return scopes[name]
end

-- Gives an account as it is stored. It is written when the script ends, unless this is only a look at it.
function accounts.load(limit, key, isOnlyRead)
  local redisKey = accounts.redisKey(limit, key)
  local open = opened[redisKey]
  if not open then
    local packed = call('GET', redisKey)
    local account = packed and cmsgpack.unpack(packed) or {
      paces = {}, logs = {}, queue = {}, places = {}, holdUntil = 0, sentMs = 0, keepUntil = 0, resumes = limit.resumes,
    }
    open = { account = account, expires = key ~= nil }
    opened[redisKey] = open
  end
  open.isChanged = open.isChanged or not isOnlyRead
  return open.account
end

-- A key's account expires, so that idle keys cost nothing. Each part says how long it needs the account.
function accounts.keep(account, time) account.keepUntil = math.max(account.keepUntil, time) end

store.atEnd(function()
  for redisKey, open in pairs(opened) do
    local account = open.account
    if open.isChanged and open.expires then
      local keepMs = math.max(account.keepUntil - now, next(account.places) and KEEP_BUSY_MS or 0)
      store.setFor(redisKey, cmsgpack.pack(account), keepMs + 1000)
    elseif open.isChanged then
      call('SET', redisKey, cmsgpack.pack(account))
    end
  end
end)

return accounts
