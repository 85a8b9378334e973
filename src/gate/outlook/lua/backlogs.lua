-- Loaded on first use.
-- Who waits for an account of a shared limit, as expected times need it: see `Competition` in types.ts.
-- The members may be limiters of other areas, so this reads their keys by name. It writes nothing.

local call, max, min = redis.call, math.max, math.min
-- However much waits, a look at a member reads no more than this. The rest is taken to be like what was read.
local OWN_LANES, OTHERS_LANES, ROWS_FOR_COST = 200, 200, 20

local backlogs = {}

local function areaKey(member, name) return store.namespacePrefix .. member.area .. ':' .. name end
local function keyOf(member, name) return areaKey(member, 'limiter:' .. member.limiter.uid .. ':' .. name) end

local function laneOf(member, key)
  if key == lanes.DEFAULT then return member.limiter.lane end
  return records.open(keyOf(member, 'lanes'), packing.LANES):get(key)
end

-- How many calls the rows on one slot of the limiter make: one together, and each later call for itself.
local function callsPerSlot(limiter, rowsPerSlot)
  local plan, accounts = limiters.planOf(limiter), {}
  local calls = plan.entry == 'sleep' and 0 or 1
  for _, account in pairs(plan.accounts) do
    if not accounts[account] then accounts[account], calls = true, calls + rowsPerSlot end
  end
  return max(calls, 1)
end

-- Gives the keys of the lanes that go next, in the order of their turns, and how many more there are.
local function nextLanes(member, most)
  local dueKey, defaultAt = keyOf(member, 'due'), member.limiter.lane.dueAt
  local keys = call('ZRANGE', dueKey, 0, most - 1)
  local more = call('ZCARD', dueKey) - #keys
  local beforeDefault = defaultAt < packing.NEVER and call('ZCOUNT', dueKey, '-inf', '(' .. defaultAt) or #keys
  table.insert(keys, min(beforeDefault, #keys) + 1, lanes.DEFAULT)
  return keys, more
end

-- The mean cost of the next rows of some lanes. Where a row states none, it is the mean of the recent replies.
local function usualCost(limit, member, keys, rowCount)
  local stated, cost = {}, {}
  for _, key in ipairs(next(limit.units) and keys or {}) do
    if #stated >= rowCount then break end
    for _, rowId in ipairs(call('ZRANGE', keyOf(member, 'line:' .. key), 0, math.ceil(rowCount / #keys) - 1)) do
      local packed = call('HGET', keyOf(member, 'rows'), rowId)
      stated[#stated + 1] = packed and cmsgpack.unpack(packed).cost or {}
    end
  end
  for unit, about in pairs(limit.units) do
    local estimate = sharedLimits.observed(limit).estimates[unit]
    local mean, sum = estimate and estimate.mean or 0, 0
    for _, one in ipairs(stated) do sum = sum + (one[unit] or mean) end
    cost[unit] = min(#stated > 0 and sum / #stated or mean, about.max)
  end
  return cost
end

-- Gives how many rows of this usual cost go on one slot, since a batch is cut to what its shared limit can pay for.
local function rowsPerSlotOf(limit, limiter, cost)
  local rows = limiter.rare.batchSize or 1
  for unit, amount in pairs(cost) do
    if amount > 0 then rows = min(rows, math.floor(limit.units[unit].max / amount)) end
  end
  return max(rows, 1)
end

-- Gives a limiter's `BacklogView` and the keys of the lanes in it, or nil if it has nothing that can go.
-- With a `key`, the view is of that lane alone.
local function limiterView(limit, member, key, mostLanes)
  local limiter, keys, moreLanes = member.limiter, { key }, 0
  if not key then keys, moreLanes = nextLanes(member, mostLanes) end
  local busyLanes, busyKeys, unread = {}, {}, limiter.waiting
  local holdUntil, last, freest
  for _, laneKey in ipairs(keys) do
    local lane = laneOf(member, laneKey)
    local waiting = lane and lanes.totals(lane) or 0
    unread = unread - waiting
    if waiting > 0 and not feedback.pausedReason(limiter, lane) then
      busyKeys[#busyKeys + 1], busyLanes[#busyLanes + 1] = laneKey, lane
      holdUntil, last = min(holdUntil or lane.holdUntil, lane.holdUntil), min(last or lane.last, lane.last)
      if not freest or lane.date < freest.date or (lane.date == freest.date and lane.used < freest.used) then
        freest = lane
      end
    end
  end
  if moreLanes == 0 then unread = 0 end
  if #busyKeys + unread == 0 then return nil end
  local cost, calls = usualCost(limit, member, busyKeys, min(ROWS_FOR_COST, mostLanes)), {}
  local rowsPerSlot = rowsPerSlotOf(limit, limiter, cost)
  local perSlot = callsPerSlot(limiter, rowsPerSlot)
  local function callsFor(rows) return math.ceil(rows / rowsPerSlot) + rows * (perSlot - 1) / rowsPerSlot end
  for index, lane in ipairs(busyLanes) do
    local new = queues.lengthOf(lane)
    calls[index] = lanes.totals(lane) - new + callsFor(new)
  end
  -- One of a slot's calls is the batch, which costs as much as all its rows.
  for unit, amount in pairs(cost) do cost[unit] = amount * (rowsPerSlot + perSlot - 1) / perSlot end
  local unreadLanes = min(moreLanes, unread)
  return {
    inputs = call('HGET', areaKey(member, 'limiter-inputs'), member.id), priority = member.priority,
    cost = cost, rowsPerSlot = rowsPerSlot, callsPerSlot = perSlot,
    lanes = calls, unread = { lanes = unreadLanes, calls = max(callsFor(unread), unreadLanes) },
    holdUntil = holdUntil or 0,
    history = { last = last or 0, date = freest and freest.date or 0, used = freest and freest.used or 0 },
  }, busyKeys
end

local function callerView(limit, member)
  return {
    priority = member.priority, cost = usualCost(limit, member, {}, 0), rowsPerSlot = 1, callsPerSlot = 1,
    lanes = { member.waiting }, unread = { lanes = 0, calls = 0 }, holdUntil = 0,
    history = { last = 0, date = 0, used = 0 },
  }
end

-- See `BudgetView` in types.ts.
local function budgetView(scope)
  local account, share = slots.open(scope, true)
  local view, free = { share = share, logs = {} }, { [sharedBudget.CALLS] = 1 }
  for _, rule in ipairs(scope.rules) do
    view.logs[rule.id], free[rule.unit] = windowLog.numbers(account.logs[rule.id]), free[rule.unit] or 0
  end
  view.nextAt = sharedBudget.nextSlot(scope, account, { cost = free, share = share, priority = 0 })
  return view
end

-- The members whose calls can go before a limiter's own.
function backlogs.othersOf(limit, limiter)
  local others = {}
  for _, member in ipairs(sharedControl.membersOf(limit.name)) do
    local isOwn = member.area == store.area and member.id == limiter.id
    local competes = member.waiting > 0 and not member.isPaused and member.priority >= limiter.rare.membership.priority
    if competes and not isOwn then
      member.limiter = member.area and records.open(areaKey(member, 'limiters'), packing.LIMITERS):get(member.id)
      others[#others + 1] = member
    end
  end
  return others
end

-- Gives a `Competition` for a scope's account, and the keys of the limiter's lanes in it. Nil if none can go.
-- Callers are left out of a key's, as only their processes know which keys they wait for.
function backlogs.competition(limit, limiter, others)
  local priority, key = limiter.rare.membership.priority, limit.key
  local own = { area = store.area, id = limiter.id, priority = priority, limiter = limiter }
  local ownView, keys = limiterView(limit, own, key, OWN_LANES)
  if not ownView then return nil, {} end
  local views = {}
  for _, member in ipairs(others) do
    views[#views + 1] = member.limiter and limiterView(limit, member, key, math.ceil(OTHERS_LANES / #others)) or
      not member.limiter and not key and callerView(limit, member) or nil
  end
  local ruleSet = { rules = limit.rules, msEach = limit.msEach, leastGapMs = limit.leastGapMs }
  return { ruleSet = ruleSet, account = budgetView(limit), own = ownView, others = views }, keys
end

return backlogs
