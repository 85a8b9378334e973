-- Saving, pausing, removing and describing shared limits.
-- A member is stored as {name, area, id} if it is a limiter, and as {name, process, waiting, flying} if it is a caller.

local call, now, realNow, ops = redis.call, store.now, store.realNow, store.ops
local NORMAL_PRIORITY = 1
local KEYS_PER_PAGE = 1000
local OVERSTATED_SHOWS_MS = 3600000
local ROWS_SAMPLED = 20
-- For so long, the live programs that declare a limit can tell that it was removed on purpose, and not lost.
local REMOVAL_SHOWS_MS = 31 * 86400000
local settingsKey = store.sharedPrefix .. 'settings'

local function removedKey(name) return store.sharedPrefix .. 'removed:' .. name end

local function areaKey(member, name) return store.namespacePrefix .. member.area .. ':' .. name end

-- A `rowgate run` that has stopped keeps its limiters for when it goes on, but meanwhile it is no member.
local function isAbandoned(member)
  return string.find(member.area, '^run%-') and #leases.ending(member.area, realNow, '+inf') == 0
end

-- Areas are migrated one by one, and the records of one that is of another format cannot be read.
local function isUnreadable(member)
  local stamp = call('MGET', areaKey(member, 'format'), areaKey(member, 'migration'))
  return (tonumber(stamp[1]) or store.FORMAT) ~= store.FORMAT or stamp[2]
end

-- Gives the members that are there: [{name, area?, id?, priority, waiting, flying}]. With `prunes` it forgets the rest.
local function membersOf(name, prunes)
  local all, found = sharedLimits.members(name), {}
  for _, field in ipairs(call('HKEYS', all.key)) do
    local member = all:get(field)
    local isUnread = member.area and isUnreadable(member)
    local limiter = member.area and not isUnread and
      records.open(areaKey(member, 'limiters'), packing.LIMITERS):get(member.id)
    local membership = limiter and limiter.rare.membership
    if isUnread then
      -- It can take no slot until it is migrated, but it still keeps the limit from being removed.
      found[#found + 1] = not isAbandoned(member) and {
        name = member.name, area = member.area, id = member.id, priority = NORMAL_PRIORITY, waiting = 0, flying = 0,
      } or nil
    elseif membership and membership.name == name then
      found[#found + 1] = not isAbandoned(member) and {
        name = member.name, area = member.area, id = member.id, uid = limiter.uid, priority = membership.priority,
        waiting = limiter.waiting, flying = limiter.flying, isPaused = limiter.rare.isPaused, owner = limiter.owner,
      } or nil
    elseif member.process and leases.isLive(member.process) then
      found[#found + 1] = member
    elseif prunes then
      all:put(field, false)
    end
  end
  return found
end

-- Limiters of any area may be asleep until a time that no longer holds.
local function put(limit)
  limit.rev = limit.rev + 1
  sharedLimits.all():put(limit.name, limit)
  local members, lowest = membersOf(limit.name, true), math.huge
  for _, member in ipairs(members) do lowest = math.min(lowest, member.priority) end
  for _, member in ipairs(members) do
    if member.area and member.waiting > 0 and not member.isPaused then
      call('ZADD', areaKey(member, 'due:limiters'), now, member.id)
      nudges.send(member.owner, member.id)
      if member.priority > lowest and limit.forAll then
        fairShare.expect(accounts.load(limit), member.uid, member.priority)
      end
    end
  end
end

-- A limiter joins a limit by one of these names. Reading each has an old limit migrated before that, and not half way
-- through the script that joins it.
ops['shared.names'] = function()
  local names = call('HKEYS', sharedLimits.all().key)
  for _, name in ipairs(names) do sharedLimits.get(name) end
  return names
end

-- {name}. Replies {rev, stored}, or {wasRemoved?} if there is no such limit.
ops['shared.read'] = function(args)
  local limit = sharedLimits.get(args.name)
  return limit and { rev = limit.uid .. limit.rev, stored = call('HGET', settingsKey, args.name) } or
    { wasRemoved = call('EXISTS', removedKey(args.name)) == 1 or nil }
end

-- {name}. Replies with the limiters at which rows wait: [{name, inputs?, costs}]. A step comes with its inputs, and a
-- limiter of the library with the costs of some of its rows.
ops['shared.waiting'] = function(args)
  local found = {}
  for _, member in ipairs(membersOf(args.name)) do
    if member.uid and member.waiting > 0 then
      local one, rowsKey = { name = member.name, costs = {} }, areaKey(member, 'limiter:' .. member.uid .. ':rows')
      if member.area ~= 'library' then
        one.inputs = call('HGET', areaKey(member, 'limiter-inputs'), member.id)
      elseif call('HLEN', rowsKey) >= member.waiting then
        local page = call('HSCAN', rowsKey, 0, 'COUNT', ROWS_SAMPLED)[2]
        for index = 2, #page, 2 do table.insert(one.costs, cmsgpack.unpack(page[index]).cost or {}) end
      end
      found[#found + 1] = one
    end
  end
  return found
end

local function rulesRevOf(limit)
  return (limit.forAll and limit.forAll.rulesRev or '') .. ' ' .. (limit.forKey and limit.forKey.rulesRev or '')
end

local function pathsOf(limit, unit) return table.concat((limit.units[unit] or {}).readFrom or {}, ' ') end

-- {name, ifRev, stored, limit, plans, midnights}. False, with nothing changed, if someone else has saved since `ifRev`.
ops['shared.save'] = function(args)
  local old, limit = sharedLimits.get(args.name), args.limit
  if args.ifRev ~= (old and old.uid .. old.rev or '') then return false end
  for zone, midnights in pairs(args.midnights) do call('HSET', store.sharedPrefix .. 'midnights', zone, midnights) end
  call('HSET', settingsKey, args.name, args.stored)
  limit.version, limit.name, limit.rev, limit.epoch, limit.resumes = sharedLimits.VERSION, args.name, 0, 0, 0
  if old then
    limit.uid, limit.rev, limit.isPaused, limit.resumes = old.uid, old.rev, old.isPaused, old.resumes
    -- What was learnt in an earlier epoch no longer counts.
    limit.epoch = old.epoch + ((rulesRevOf(limit) ~= rulesRevOf(old) or not limit.learns) and 1 or 0)
    local known = sharedLimits.observed(limit, true).estimates
    for unit in pairs(known) do
      if pathsOf(limit, unit) ~= pathsOf(old, unit) then known[unit] = nil end
    end
  end
  local plans = accounts.plans(limit)
  call('UNLINK', plans.key)
  for key, ruleSet in pairs(args.plans) do plans:put(key, ruleSet) end
  limit.hasPlans = next(args.plans) and true
  put(limit)
  -- The count of a rule that is gone goes now, or it would come back with that rule.
  local scopes = accounts.scopesOf(limit, '')
  if limit.forAll then slots.open(scopes[#scopes]) else call('UNLINK', accounts.redisKey(limit)) end
  return true
end

-- {name, cursor, forMs}. A key's account expires with its windows, so when one of those has grown, this keeps a page
-- of the accounts for longer. Replies with the next cursor.
ops['shared.prolong'] = function(args)
  local limit = sharedLimits.get(args.name)
  if not limit then return '0' end
  local pattern = string.gsub(accounts.redisKey(limit, ''), '[\\*?%[%]]', '\\%0') .. '*'
  local page = call('SCAN', args.cursor, 'MATCH', pattern, 'COUNT', KEYS_PER_PAGE)
  for _, key in ipairs(page[2]) do
    if call('PTTL', key) < args.forMs then call('PEXPIRE', key, string.format('%d', args.forMs)) end
  end
  return page[1]
end

local function endHolds(limit)
  limit.resumes, sharedLimits.observed(limit, true).holdUntil = limit.resumes + 1, nil
end

-- {name}. For the resume of one member.
ops['shared.endHolds'] = function(args)
  store.runEvenIfFull()
  local limit = sharedLimits.get(args.name)
  if not limit or (sharedLimits.observed(limit).holdUntil or 0) <= now then return end
  endHolds(limit)
  put(limit)
end

-- {name, paused}. False if there is no such limit.
ops['shared.pause'] = function(args)
  store.runEvenIfFull()
  local limit = sharedLimits.get(args.name)
  if not limit then return false end
  limit.isPaused, limit.epoch = args.paused or nil, limit.epoch + (args.paused and 0 or 1)
  if not args.paused then
    endHolds(limit)
    estimates.forgetOverstated(limit)
  end
  put(limit)
  return true
end

-- {name}. Replies with the names of the limiters that forbid it, or false if there is no such limit.
ops['shared.remove'] = function(args)
  store.runEvenIfFull()
  local limit, names = sharedLimits.get(args.name), {}
  if not limit then return false end
  for _, member in ipairs(membersOf(args.name, true)) do names[#names + 1] = member.area and member.name or nil end
  if #names > 0 then return names end
  sharedLimits.all():put(args.name, false)
  call('HDEL', settingsKey, args.name)
  store.setFor(removedKey(args.name), '1', REMOVAL_SHOWS_MS)
  call('HDEL', store.sharedPrefix .. 'observed', limit.uid)
  call('UNLINK', accounts.redisKey(limit), accounts.plans(limit).key)
  return names
end

-- {name}. Replies with a `StatusReply` (shared-limits.ts), or false. With no rules for all, the pace that it gives is
-- that of the key which was last refused.
ops['shared.status'] = function(args)
  local limit = sharedLimits.get(args.name)
  if not limit then return false end
  local observed, scopes = sharedLimits.observed(limit), accounts.scopesOf(limit, learning.lastRefusedKey(limit))
  local account, share = slots.open(scopes[#scopes], true)
  local reply = {
    now = now, stored = call('HGET', settingsKey, args.name), isPaused = limit.isPaused, holdUntil = observed.holdUntil,
    heldReason = sharedHolds.latestReason(limit), share = share, used = {}, members = membersOf(args.name),
    unreadable = {}, overstated = {},
  }
  if limit.forAll then
    for _, rule in ipairs(limit.forAll.rules) do reply.used[rule.id] = account.logs[rule.id].total end
    local usual = { cost = estimates.costOf(limit, {}), share = share, priority = 0 }
    reply.nextSlotAt = sharedBudget.nextSlot(scopes[#scopes], account, usual)
  end
  for unit, estimate in pairs(observed.estimates) do
    if estimates.isUnreadable(limit, unit) then table.insert(reply.unreadable, unit) end
    if now - (estimate.overstatedAt or 0) < OVERSTATED_SHOWS_MS then table.insert(reply.overstated, unit) end
  end
  return reply
end

return { membersOf = membersOf }
