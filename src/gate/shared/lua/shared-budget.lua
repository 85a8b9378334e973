-- Loaded on first use.
-- The budget of a shared limit: when an account can pay a cost, charging it, and correcting the charge.
-- A cost is {[unit] = amount}, and calls are the unit ''. Every rule is a ceiling, kept in a window log. For each unit,
-- one rule also sets an even pace: {at, owed, credit} means that `owed` units were charged at the time `at`.
-- `credit` is units that were given back after the wait for them had passed. It shortens later waits.

local now, max, min = store.now, math.max, math.min
local CALLS = ''
-- A slot that is taken late by up to this much does not put off the next, so timers need not be exact.
local CATCH_UP_MS = 9
-- A slot that is later than this follows idle time, which saves nothing up.
local IDLE_MS = 50
-- The first call after this much idle time stays in each window for longer: see calendar/margin.ts.
local COLD_AFTER_MS, COLD_MS = 1000, 50
local LONG_WINDOW_MS = 60000
local MOST_DOUBTFUL = 20

local sharedBudget = { CALLS = CALLS }

-- A new rule starts from what an old one of its unit has counted: the shortest that covers it, or else the longest.
local function inheritedLog(logs, rule)
  local best
  local function distance(log)
    return log.windowMs >= rule.windowMs and -1 / log.windowMs or rule.windowMs - log.windowMs
  end
  for _, log in pairs(logs) do
    if log.unit == rule.unit and (not best or distance(log) < distance(best)) then best = log end
  end
  local log = windowLog.new()
  log.unit, log.windowMs = rule.unit, rule.windowMs
  if best then log.slices, log.total = best.slices, best.total end
  return log
end

-- Brings an account up to the present time and rules. Every other function here expects that.
function sharedBudget.refresh(limit, account)
  if account.rulesRev ~= limit.rulesRev then
    local logs = {}
    for _, rule in ipairs(limit.rules) do logs[rule.id] = account.logs[rule.id] or inheritedLog(account.logs, rule) end
    account.logs, account.rulesRev = logs, limit.rulesRev
  end
  for _, rule in ipairs(limit.rules) do windowLog.trim(account.logs[rule.id], rule) end
end

local function paceAt(pace, msEach, share) return pace and pace.at + pace.owed * msEach / share or 0 end

-- A call does not wait out the cost of a lower priority's. So a unit has a pace for each priority, which counts the
-- calls of that priority and above. Calls themselves have one pace, since they must stay evenly apart.
local function paceName(unit, priority) return (unit == CALLS or priority == 0) and unit or unit .. '=' .. priority end
local function highestPace(unit, slot) return unit == CALLS and 0 or slot.priority end

-- The earliest time for a `call`: {cost, share, priority, reserve?}. It goes at `share` of the full pace, and needs the
-- room of `reserve` beyond its cost. If a cheaper call could go sooner, the second result is 'cost' or 'long window'.
function sharedBudget.nextSlot(limit, account, call)
  local forAnyCall, forThisCost, forLongWindow = account.holdUntil, 0, 0
  for unit, msEach in pairs(limit.msEach) do
    local at = paceAt(account.paces[paceName(unit, call.priority)], msEach, call.share)
    if unit == CALLS then forAnyCall = max(forAnyCall, at) else forThisCost = max(forThisCost, at) end
  end
  for _, rule in ipairs(limit.rules) do
    local reserve = call.reserve and call.reserve[rule.unit] or 0
    local at = windowLog.roomAt(account.logs[rule.id], rule, call.cost[rule.unit] + reserve)
    if rule.unit == CALLS then forAnyCall = max(forAnyCall, at) else forThisCost = max(forThisCost, at) end
    if rule.unit ~= CALLS and rule.windowMs > LONG_WINDOW_MS then forLongWindow = max(forLongWindow, at) end
  end
  if forThisCost <= max(forAnyCall, now) then return math.ceil(max(forAnyCall, forThisCost)) end
  return math.ceil(forThisCost), forLongWindow > now and 'long window' or 'cost'
end

function sharedBudget.leftOfLongWindows(limit, account, unit)
  local left = math.huge
  for _, rule in ipairs(limit.rules) do
    local isLong = rule.unit == unit and rule.windowMs > LONG_WINDOW_MS
    if isLong then left = min(left, rule.max - account.logs[rule.id].total) end
  end
  return left
end

-- How long a call takes up at the full pace.
function sharedBudget.weightMs(limit, cost)
  local weightMs = 0
  for unit, msEach in pairs(limit.msEach) do
    if unit ~= CALLS then weightMs = max(weightMs, (cost[unit] or 0) * msEach) end
  end
  -- The pace for a limit that sets none on calls is not for a call that another unit paces.
  if weightMs > 0 and limit.leastGapMs then return max(weightMs, limit.leastGapMs), limit.leastGapMs end
  return max(weightMs, limit.msEach[CALLS]), limit.msEach[CALLS]
end

local function addToLogs(limit, account, unit, amount, time)
  for _, rule in ipairs(limit.rules) do
    if rule.unit == unit and amount > 0 then
      windowLog.add(account.logs[rule.id], rule, amount, rule.timezone and now or time)
      accounts.keep(account, windowLog.leavesAt(account.logs[rule.id], rule, time))
    end
  end
end

local function removeFromLogs(limit, account, unit, amount, addedAt)
  for _, rule in ipairs(limit.rules) do
    if rule.unit == unit then windowLog.remove(account.logs[rule.id], rule, amount, addedAt) end
  end
end

local function chargePace(limit, account, name, msEach, amount, share)
  local pace = account.paces[name]
  local dueAt = paceAt(pace, msEach, share)
  local credit = pace and now - dueAt < limit.periodMs and pace.credit or 0
  -- Credit pays half of a cost at most, so that what was given back is not spent in a burst.
  local paid = min(credit, amount / 2)
  -- A key's slot is also late by its wait for the rules for all. It may make up half a gap of that.
  local catchUpMs = limit.key and limit.forAll and max(amount * msEach / 2, CATCH_UP_MS) or CATCH_UP_MS
  local at = now - dueAt > max(IDLE_MS, 2 * catchUpMs) and now or max(dueAt, now - catchUpMs)
  account.paces[name] = { at = at, owed = amount - paid, credit = credit - paid, chargedAt = now }
  accounts.keep(account, paceAt(account.paces[name], msEach, share))
end

function sharedBudget.charge(limit, account, slot, share)
  local _, gapMs = sharedBudget.weightMs(limit, slot.cost)
  local isCold = now - max(paceAt(account.paces[CALLS], limit.msEach[CALLS], share), account.holdUntil) > COLD_AFTER_MS
  for unit, msEach in pairs(limit.msEach) do
    local amount = unit == CALLS and gapMs / msEach or slot.cost[unit]
    for priority = 0, highestPace(unit, slot) do
      chargePace(limit, account, paceName(unit, priority), msEach, amount, share)
    end
  end
  for unit, amount in pairs(slot.cost) do addToLogs(limit, account, unit, amount, isCold and now + COLD_MS or now) end
end

local function correctPace(account, pace, msEach, amount, share)
  local stillOwed = max(paceAt(pace, msEach, share) - now, 0) * share / msEach
  if amount < 0 then
    local cancelled = min(-amount, stillOwed, pace.owed)
    pace.owed, pace.credit = pace.owed - cancelled, pace.credit - amount - cancelled
  else
    local paid = min(pace.credit, amount)
    pace.at, pace.owed, pace.credit = now, stillOwed + amount - paid, pace.credit - paid
    accounts.keep(account, paceAt(pace, msEach, share))
  end
end

-- Charges more for a slot or, with a negative `amount`, gives some back.
function sharedBudget.correct(limit, account, slot, unit, amount, share)
  if amount > 0 then addToLogs(limit, account, unit, amount, now) end
  if amount < 0 then removeFromLogs(limit, account, unit, -amount, slot.chargedAt or slot.at) end
  for priority = 0, limit.msEach[unit] and highestPace(unit, slot) or -1 do
    local pace = account.paces[paceName(unit, priority)]
    if pace and unit ~= CALLS then correctPace(account, pace, limit.msEach[unit], amount, share) end
    -- Calls stay evenly apart, so only the latest slot can be used again.
    if pace and unit == CALLS and pace.chargedAt == slot.at then pace.owed = 0 end
  end
end

-- A slot's call left only at `leftAt`, so the destination counts it from then.
function sharedBudget.postpone(limit, account, slot, leftAt)
  for unit, amount in pairs(slot.cost) do
    removeFromLogs(limit, account, unit, amount, slot.chargedAt or slot.at)
    addToLogs(limit, account, unit, amount, now)
  end
  local pace = account.paces[CALLS]
  if pace then pace.at = max(pace.at, min(leftAt, now)) end
end

-- Notes an amount that was just charged for a reply which stated more than a rule allows. That is more likely a
-- `read_from` that names the wrong field than a true cost, so a resume takes it back.
function sharedBudget.noteDoubtful(account, unit, amount)
  account.doubtful = account.doubtful or {}
  table.insert(account.doubtful, { unit = unit, amount = amount, at = now })
  if #account.doubtful > MOST_DOUBTFUL then table.remove(account.doubtful, 1) end
end

-- Forgives the debt of cost. What was truly used stays in the windows.
function sharedBudget.forgive(limit, account)
  for _, one in ipairs(account.doubtful or {}) do removeFromLogs(limit, account, one.unit, one.amount, one.at) end
  account.paces, account.doubtful = { [CALLS] = account.paces[CALLS] }, nil
end

return sharedBudget
