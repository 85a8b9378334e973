-- A limit of format 2 was for all or for each key as a whole. Its rules become one of format 3's two rule sets.

local call = redis.call

local function migrate(limit)
  local ruleSet = {}
  for _, name in ipairs({ 'rules', 'rulesRev', 'msEach', 'leastGapMs', 'periodMs' }) do
    ruleSet[name], limit[name] = limit[name], nil
  end
  -- The account of all was stored as that of the empty key, which can now be there beside it.
  local accountKey = migration.sharedPrefix .. 'account:' .. limit.uid
  local heldKey = migration.sharedPrefix .. 'held:' .. limit.uid
  for _, key in ipairs(not limit.isPerKey and { accountKey, heldKey } or {}) do
    if call('EXISTS', key .. ':') == 1 then call('RENAME', key .. ':', key) end
  end
  call('COPY', heldKey, migration.sharedPrefix .. 'latest-hold:' .. limit.uid)
  limit[limit.isPerKey and 'forKey' or 'forAll'], limit.isPerKey, limit.resumes = ruleSet, nil, 0
  for _, unit in pairs(limit.units) do unit.readFrom = unit.readFrom and { unit.readFrom } end
end

migration.sharedStep(3, 'rule sets', function()
  for name, limit in pairs(migration.oldLimits()) do
    if limit.rules then
      migrate(limit)
      records.open(migration.sharedPrefix .. 'limits'):put(name, limit)
    end
  end
end)
