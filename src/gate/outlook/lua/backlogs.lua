-- Loaded on first use.
-- Who waits for an account of a shared limit, as expected times need it: see `Competition` in types.ts.
-- The members may be limiters of other areas, so this reads their keys by name. It writes nothing.

local call, max, min = redis.call, math.max, math.min
local NEVER = packing.NEVER
-- However much waits, a look at a member reads no more than this. The rest is taken to be like what was read.
local OWN_LANES, OTHERS_LANES, ROWS_FOR_COST = 200, 200, 20

local backlogs = {}

local function areaKey(member, name) return sharedLimits.base .. member.area .. ':' .. name end
local function keyOf(member, name) return areaKey(member, 'limiter:' .. member.limiter.uid .. ':' .. name) end

local function laneOf(member, key)
  if key == lanes.DEFAULT then return member.limiter.lane end
  return records.open(keyOf(member, 'lanes'), packing.LANES):get(key)
end

-- How many slots a row takes that has yet to pass the limiter.
function backlogs.callsPerRow(limiter)
  local plan, accounts = limiters.planOf(limiter), {}
  local calls = plan.entry == 'sleep' and 0 or 1
  for _, account in pairs(plan.accounts) do
    if not accounts[account] then accounts[account], calls = true, calls + 1 end
  end
  return max(calls, 1)
end

-- The keys of the lanes that go next, in the order of their turns, and how many more there are.
local function nextLanes(member, most)
  local limiter, keys, dueKey = member.limiter, {}, keyOf(member, 'due')
  local due, defaultAt = call('ZRANGE', dueKey, 0, most - 1, 'WITHSCORES'), limiter.lane.dueAt
  local hasDefault = false
  for index = 1, #due, 2 do
    if not hasDefault and defaultAt <= tonumber(due[index + 1]) then
      keys[#keys + 1], hasDefault = lanes.DEFAULT, true
    end
    keys[#keys + 1] = due[index]
  end
  if not hasDefault then keys[#keys + 1] = lanes.DEFAULT end
  return keys, call('ZCARD', dueKey) - #due / 2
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

-- The lane that can send most soonest stands for all in the member's own gap and quota.
local function addLane(view, lane)
  local waiting = lanes.totals(lane)
  view.lanes[#view.lanes + 1] = waiting + lane.waiting * (view.callsPerRow - 1)
  local history, used = view.history, lane.used * view.callsPerRow
  if not history then
    view.holdUntil, view.history = lane.holdUntil, { last = lane.last, date = lane.date, used = used }
    return waiting
  end
  view.holdUntil, history.last = min(view.holdUntil, lane.holdUntil), min(history.last, lane.last)
  if lane.date < history.date or (lane.date == history.date and used < history.used) then
    history.date, history.used = lane.date, used
  end
  return waiting
end

-- A `BacklogView` of a limiter, or nil if it has nothing that can go. With a `key`, it is of that lane alone.
local function limiterView(limit, member, key, mostLanes)
  local limiter, keys, moreLanes = member.limiter, { key }, 0
  if not key then keys, moreLanes = nextLanes(member, mostLanes) end
  local view = { priority = member.priority, callsPerRow = backlogs.callsPerRow(limiter), lanes = {} }
  local busyKeys, unread = {}, limiter.waiting
  for _, laneKey in ipairs(keys) do
    local lane = laneOf(member, laneKey)
    if lane and lanes.totals(lane) > 0 and not feedback.pausedReason(limiter, lane) then
      busyKeys[#busyKeys + 1], unread = laneKey, unread - addLane(view, lane)
    end
  end
  if moreLanes > 0 and unread > 0 then
    view.unread = { lanes = min(moreLanes, unread), calls = unread * view.callsPerRow }
  elseif #busyKeys == 0 then
    return nil
  end
  view.holdUntil, view.history = view.holdUntil or 0, view.history or { last = 0, date = 0, used = 0 }
  view.inputs = call('HGET', areaKey(member, 'limiter-inputs'), member.id)
  view.cost = usualCost(limit, member, busyKeys, min(ROWS_FOR_COST, mostLanes))
  return view, busyKeys
end

local function callerView(limit, member)
  return {
    priority = member.priority, callsPerRow = 1, lanes = { member.waiting }, holdUntil = 0,
    history = { last = 0, date = 0, used = 0 }, cost = usualCost(limit, member, {}, 0),
  }
end

-- See `BudgetView` in types.ts.
local function accountView(limit, account)
  sharedBudget.refresh(limit, account)
  local view, free = { share = learning.share(limit, account), logs = {} }, { [sharedBudget.CALLS] = 1 }
  for _, rule in ipairs(limit.rules) do
    local log = account.logs[rule.id]
    view.logs[rule.id] = { slices = windowLog.numbers(log), sliceStartedAt = log.sliceStartedAt }
    free[rule.unit] = free[rule.unit] or 0
  end
  view.nextAt = sharedBudget.nextSlot(limit, account, free, view.share)
  return view
end

-- Numbers the members in the order in which fair-share.lua would serve them now.
local function numberTurns(views, entries)
  local function isBefore(a, b)
    local first, second = entries[a], entries[b]
    if not (first and second) then return first ~= nil end
    if first.served ~= second.served then return first.served < second.served end
    return (first.since or NEVER) < (second.since or NEVER)
  end
  table.sort(views, isBefore)
  for turn, view in ipairs(views) do view.turn = turn end
end

-- The members whose calls can go before a limiter's own. Under `per_key` callers are left out, as only their processes
-- know which keys they wait for.
function backlogs.othersOf(limit, limiter)
  local others = {}
  for _, member in ipairs(sharedControl.membersOf(limit.name)) do
    local isOwn = member.area == sharedLimits.area and member.id == limiter.id
    local competes = member.waiting > 0 and not member.isPaused and member.priority >= limiter.rare.membership.priority
    if competes and not isOwn and (member.area or not limit.isPerKey) then
      member.limiter = member.area and records.open(areaKey(member, 'limiters'), packing.LIMITERS):get(member.id)
      others[#others + 1] = member
    end
  end
  return others
end

-- Gives a `Competition` for the account of `key`, and the keys of the limiter's lanes in it. Nil if none can go.
function backlogs.competition(limit, limiter, others, key)
  local priority = limiter.rare.membership.priority
  local own = { area = sharedLimits.area, id = limiter.id, priority = priority, limiter = limiter }
  local ownView, keys = limiterView(limit, own, key, OWN_LANES)
  if not ownView then return nil, {} end
  local account = sharedLimits.account(limit, key or '', true)
  local queue = account.queue
  local views, all, entries = {}, { ownView }, { [ownView] = queue[limiter.uid] }
  for _, member in ipairs(others) do
    local view = member.limiter and limiterView(limit, member, key, math.ceil(OTHERS_LANES / #others)) or
      not member.limiter and callerView(limit, member)
    if view then
      views[#views + 1], all[#all + 1], entries[view] = view, view, member.limiter and queue[member.limiter.uid]
    end
  end
  numberTurns(all, entries)
  return { account = accountView(limit, account), own = ownView, others = views }, keys
end

return backlogs
