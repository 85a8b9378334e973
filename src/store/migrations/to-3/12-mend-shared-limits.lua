-- Format 2 believed any cost that a reply stated, such as an id of 19 digits. Where the account could be written at
-- all, it then owed for years. Such an amount now counts as the most that its rule allows, so it fills one window.

local call, now = redis.call, store.now
local KEYS_PER_CALL = 500
-- One call can truly cost more than a rule allows, but not this many times more.
local ABSURD_FACTOR = 100
-- No window is longer than 31 days.
local LONGEST_NEED_MS = 32 * 86400000
local LEARNT_FOR_MS = 600000
local SLICE, SLICE_BYTES = '<dd', 16
local accountsStart = migration.sharedPrefix .. 'account:'

-- What is not a number fails the comparison too.
local function sane(amount, max) return amount <= max * ABSURD_FACTOR and amount or max end

-- The total is added up afresh, because a huge amount has rounded the others away.
local function mendLog(log, max)
  local slices = {}
  log.total = 0
  for offset = 1, #log.slices, SLICE_BYTES do
    local time, amount = struct.unpack(SLICE, log.slices, offset)
    slices[#slices + 1], log.total = struct.pack(SLICE, time, sane(amount, max)), log.total + sane(amount, max)
  end
  log.slices = table.concat(slices)
end

local function mendAccount(limit, key)
  local packed = call('GET', key)
  if not packed then return end
  local account = cmsgpack.unpack(packed)
  for _, rule in ipairs(limit.rules) do
    if account.logs[rule.id] then mendLog(account.logs[rule.id], rule.max) end
  end
  for unit, about in pairs(limit.units) do
    local pace = account.paces[unit]
    if pace then pace.owed, pace.credit = sane(pace.owed, about.max), sane(pace.credit, about.max) end
  end
  -- A hold's reason can quote a row, so it moves to a key that expires with the hold.
  if account.heldReason and account.holdUntil > now then
    store.setFor(migration.sharedPrefix .. 'held:' .. string.sub(key, #accountsStart + 1), account.heldReason,
      account.holdUntil - now)
  end
  account.heldReason, account.backoffMs = nil, nil
  account.keepUntil = math.min(account.keepUntil, math.max(now + LONGEST_NEED_MS, account.holdUntil))
  call('SET', key, cmsgpack.pack(account), 'KEEPTTL')
  local keepMs = math.ceil(account.keepUntil - now)
  if keepMs >= LONGEST_NEED_MS and call('PTTL', key) > keepMs then call('PEXPIRE', key, string.format('%d', keepMs)) end
end

migration.sharedStep(3, 'absurd estimates and accounts', function(cursor)
  local limits, observed = migration.oldLimits(), records.open(migration.sharedPrefix .. 'observed')
  return migration.walk(migration.sharedPrefix .. 'limits', cursor, function(name)
    local limit = limits[name]
    if not limit then return end
    mendAccount(limit, accountsStart .. limit.uid .. ':')
    migration.spend(10)
    local known = observed:get(limit.uid)
    if not known then return end
    if known.lastRefusedKey then
      store.setFor(migration.sharedPrefix .. 'refused:' .. limit.uid, known.lastRefusedKey, LEARNT_FOR_MS)
    end
    known.lastRefusedKey = nil
    -- With no estimate, the next reply gives a new one.
    for unit, about in pairs(limit.units) do
      local mean = (known.estimates[unit] or {}).mean
      if mean and sane(mean, about.max) ~= mean then known.estimates[unit] = nil end
    end
    observed:put(limit.uid, known)
  end)
end)

-- Nothing lists the accounts of keys, so this walks all of the Redis, but only if a limit has them.
migration.sharedStep(3, 'absurd accounts of keys', function(cursor)
  local byUid = {}
  for _, limit in pairs(migration.oldLimits()) do byUid[limit.uid] = limit.isPerKey and limit or nil end
  if not next(byUid) then return end
  local pattern = string.gsub(accountsStart, '[\\*?%[%]]', '\\%0') .. '*'
  local page = call('SCAN', cursor or '0', 'MATCH', pattern, 'COUNT', KEYS_PER_CALL)
  for _, key in ipairs(page[2]) do
    local limit = byUid[string.match(key, '^[^:]+', #accountsStart + 1)]
    if limit then mendAccount(limit, key) end
  end
  return page[1] ~= '0' and page[1] or nil
end)
