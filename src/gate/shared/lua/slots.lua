-- Loaded on first use.
-- How a member draws on a shared limit: it requests a slot until the time has come, and takes it. settling.lua has
-- what follows. A member is {id, process, priority, yieldsSince?}. `stated` is the cost that it states, by unit.
-- A slot is a plain table that the member keeps while its call is under way.

local now, max, min = store.now, math.max, math.min
-- Nothing tells a member that another's call has ended, or has cost less than was charged, so it looks again.
local PLACE_POLL_MS, COST_POLL_MS = 10, 1000
-- Until a true cost is known calls go one at a time, but a slow one must not stop the rest.
local LONGEST_BLIND_WAIT_MS = 10000
local BELOW_EVERY_PRIORITY = -1

local slots = {}

-- Gives a scope's account, brought up to the present, and its learnt pace.
function slots.open(scope, isOnlyRead)
  local account = accounts.load(scope, scope.key, isOnlyRead)
  sharedBudget.refresh(scope, account)
  if (account.resumes or 0) ~= scope.resumes then sharedHolds.lift(scope, account) end
  return account, learning.share(scope, account)
end

-- The most that one call can cost in a unit. It differs between keys under `max_by_key`.
function slots.highestCost(limit, key, unit)
  local most = math.huge
  for _, scope in ipairs(accounts.scopesOf(limit, key)) do
    for _, rule in ipairs(scope.rules) do
      if rule.unit == unit then most = min(most, rule.max) end
    end
  end
  return most
end

-- The most that a batch should cost in a unit: what one call can cost, and what a long window has left.
function slots.roomFor(limit, key, unit)
  local room = slots.highestCost(limit, key, unit)
  for _, scope in ipairs(accounts.scopesOf(limit, key)) do
    room = min(room, sharedBudget.leftOfLongWindows(scope, (slots.open(scope)), unit))
  end
  return room
end

-- Why a call can never have a slot: {code, unit, max, amount?}. Nil if it can.
function slots.problemWith(limit, key, stated)
  for unit, about in pairs(limit.units) do
    local most = slots.highestCost(limit, key, unit)
    if not (stated[unit] or about.readFrom) then return { code = 'missing_cost', unit = unit, max = most } end
    if (stated[unit] or 0) > most then
      return { code = 'cost_too_high', unit = unit, max = most, amount = stated[unit] }
    end
  end
end

-- Gives the time at which to look again if no place in flight is free.
local function waitForPlace(limit, account, member, isBlind)
  local blindUntil = isBlind and (account.takenAt or 0) + LONGEST_BLIND_WAIT_MS or 0
  local most = blindUntil > now and 1 or limit.maxInFlight
  if not most then return nil end
  local areTaken, areOwn = places.areTaken(account, member, most)
  if not areTaken then return nil end
  return min(now + (areOwn and COST_POLL_MS or PLACE_POLL_MS), blindUntil > now and blindUntil or math.huge)
end

-- A member that keeps being refused lets all others go first, until a call of theirs shows whose fault that is.
local function priorityIn(account, member)
  return (account.acceptedAt or 0) < (member.yieldsSince or 0) and BELOW_EVERY_PRIORITY or member.priority
end

local function requestIn(scope, member, stated, countsPlaces)
  local account, share = slots.open(scope)
  local cost, isBlind = estimates.costOf(scope, stated)
  local at, waitsFor = sharedBudget.nextSlot(scope, account, {
    cost = cost, share = share, priority = member.priority, reserve = estimates.reserveFor(scope, account, stated),
  })
  if waitsFor then at = min(at, now + COST_POLL_MS) end
  -- It keeps no place in the queue, or cheaper calls that do fit would wait with it until the window ends.
  if waitsFor == 'long window' then
    fairShare.leave(account, member)
    return at
  end
  if countsPlaces and at <= now then at = waitForPlace(scope, account, member, isBlind) or at end
  local gapMs = sharedBudget.weightMs(scope, cost) / share
  if at > now and gapMs < fairShare.LEAST_GAP_MS then at = max(at, now + fairShare.LEAST_GAP_MS) end
  return fairShare.wait(account, member.id, priorityIn(account, member), at, gapMs)
end

-- Gives the time at which to request again. If that is not after now, the member may take the slot. Otherwise it also
-- tells whether the wait is for the rules for all, and so one that every other key would have too.
function slots.request(limit, key, member, stated)
  local scopes = accounts.scopesOf(limit, key)
  for index, scope in ipairs(scopes) do
    local at = requestIn(scope, member, stated, index == #scopes)
    if at > now then return at, scope.key == nil end
  end
  return now
end

-- The time before which a call plainly gets no slot, and the least time between any two slots of its key.
function slots.earliest(limit, key, member, stated)
  local earliest, gapMs = 0, 0
  for _, scope in ipairs(accounts.scopesOf(limit, key)) do
    local account, share = slots.open(scope)
    local call = { cost = estimates.costOf(scope, stated), share = share, priority = member.priority }
    local at, waitsFor = sharedBudget.nextSlot(scope, account, call)
    -- A call under way may turn out to cost less than it was charged.
    for _, about in pairs(waitsFor and next(account.places) and scope.units or {}) do
      if about.readFrom then at = max(account.holdUntil, now) end
    end
    earliest = max(earliest, at)
    gapMs = max(gapMs, next(scope.units) and scope.leastGapMs or scope.msEach[sharedBudget.CALLS])
  end
  return earliest, gapMs
end

-- The member no longer waits with this key.
function slots.withdraw(limit, key, member)
  for _, scope in ipairs(accounts.scopesOf(limit, key)) do fairShare.leave((slots.open(scope)), member) end
end

function slots.take(limit, key, member, stated)
  local cost = estimates.costOf(limit, stated)
  local slot = {
    name = limit.name, uid = limit.uid, key = limit.forKey and key or '', placeId = places.idOf(member), at = now,
    cost = cost, priority = member.priority,
  }
  for _, scope in ipairs(accounts.scopesOf(limit, key)) do
    local account, share = slots.open(scope)
    local weightMs = sharedBudget.weightMs(scope, cost)
    slot[scope.key and 'forKey' or 'forAll'] = { weightMs = weightMs, sentBefore = account.sentMs }
    slot.gapMs = weightMs / share
    sharedBudget.charge(scope, account, slot, share)
    fairShare.served(account, member, slot.gapMs)
    places.change(account, slot.placeId, 1)
    account.sentMs, account.takenAt = account.sentMs + weightMs, now
  end
  return slot
end

-- Whether the end of a call can let another go sooner: it frees a place, or its true cost is lower than was charged.
function slots.endsFreeRoom(limit) return limit.maxInFlight ~= nil or next(limit.units) ~= nil end

-- What a row's process must know of its slot: see `Release` in limiter/turn.ts.
function slots.describe(limit, slot)
  return {
    account = slot.forAll and limit.name or limit.name .. ' ' .. slot.key, gapMs = slot.gapMs, units = limit.units,
    endsFreeRoom = slots.endsFreeRoom(limit), replyRules = limit.replyRules,
  }
end

return slots
