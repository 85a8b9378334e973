-- Saving, pausing, removing and describing shared limits.
-- A member is stored as {name, area, id} if it is a limiter, and as {name, process, waiting, flying} if it is a caller.

local call, now, realNow, ops = redis.call, store.now, store.realNow, store.ops
local NORMAL_PRIORITY = 1
local settingsKey = store.sharedPrefix .. 'settings'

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
      if member.priority > lowest and not limit.isPerKey then
        fairShare.expect(sharedLimits.account(limit, ''), { id = member.uid, priority = member.priority })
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

-- {name}. Replies {rev, stored}, or {} if there is no such limit.
ops['shared.read'] = function(args)
  local limit = sharedLimits.get(args.name)
  return limit and { rev = limit.uid .. limit.rev, stored = call('HGET', settingsKey, args.name) } or {}
end

-- {name, ifRev, stored, limit, midnights}. False, with nothing changed, if someone else has saved since `ifRev`.
ops['shared.save'] = function(args)
  local old, limit = sharedLimits.get(args.name), args.limit
  if args.ifRev ~= (old and old.uid .. old.rev or '') then return false end
  for zone, midnights in pairs(args.midnights) do call('HSET', store.sharedPrefix .. 'midnights', zone, midnights) end
  call('HSET', settingsKey, args.name, args.stored)
  limit.version, limit.name, limit.rev, limit.epoch = sharedLimits.VERSION, args.name, 0, 0
  if old then
    limit.uid, limit.rev, limit.isPaused = old.uid, old.rev, old.isPaused
    -- What was learnt in an earlier epoch no longer counts.
    limit.epoch = old.epoch + ((limit.rulesRev ~= old.rulesRev or not limit.learns) and 1 or 0)
    local known = sharedLimits.observed(limit, true).estimates
    for unit in pairs(known) do
      if (limit.units[unit] or {}).readFrom ~= (old.units[unit] or {}).readFrom then known[unit] = nil end
    end
  end
  put(limit)
  return true
end

-- {name, paused}. False if there is no such limit.
ops['shared.pause'] = function(args)
  store.runEvenIfFull()
  local limit = sharedLimits.get(args.name)
  if not limit then return false end
  limit.isPaused, limit.epoch = args.paused or nil, limit.epoch + (args.paused and 0 or 1)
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
  call('HDEL', store.sharedPrefix .. 'observed', limit.uid)
  call('UNLINK', sharedLimits.accountKey(limit, ''))
  return names
end

local sharedControl = { membersOf = membersOf }

-- An account as a status shows it: see `AccountView` in types.ts.
function sharedControl.viewOf(limit, key)
  local account = sharedLimits.account(limit, slots.keyOf(limit, key), true)
  sharedBudget.refresh(limit, account)
  local view = { share = learning.share(limit, account), used = {} }
  for _, rule in ipairs(limit.rules) do view.used[rule.id] = account.logs[rule.id].total end
  return view
end

-- {name}. Replies {now, stored, isPaused?, holdUntil?, account, members, unreadable}, or false.
-- Under `per_key` the account is that of the key that was last refused.
ops['shared.status'] = function(args)
  local limit = sharedLimits.get(args.name)
  if not limit then return false end
  local observed, unreadable = sharedLimits.observed(limit), {}
  for unit in pairs(limit.units) do
    if estimates.isUnreadable(limit, unit) then unreadable[#unreadable + 1] = unit end
  end
  return {
    now = now, stored = call('HGET', settingsKey, args.name), isPaused = limit.isPaused, holdUntil = observed.holdUntil,
    account = sharedControl.viewOf(limit, learning.lastRefusedKey(limit)), members = membersOf(args.name),
    unreadable = unreadable,
  }
end

return sharedControl
