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

-- The earliest time for a call, going at `share` of the full pace. Also tells whether a cheaper call could go sooner.
function sharedBudget.nextSlot(limit, account, cost, share)
  local forAnyCall, forThisCost = account.holdUntil, 0
  for unit, msEach in pairs(limit.msEach) do
    local at = paceAt(account.paces[unit], msEach, share)
    if unit == CALLS then forAnyCall = max(forAnyCall, at) else forThisCost = max(forThisCost, at) end
  end
  for _, rule in ipairs(limit.rules) do
    local at = windowLog.roomAt(account.logs[rule.id], rule, cost[rule.unit])
    if rule.unit == CALLS then forAnyCall = max(forAnyCall, at) else forThisCost = max(forThisCost, at) end
  end
  return math.ceil(max(forAnyCall, forThisCost)), forThisCost > forAnyCall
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
      sharedLimits.keep(account, windowLog.leavesAt(account.logs[rule.id], rule, time))
    end
  end
end

local function removeFromLogs(limit, account, unit, amount, addedAt)
  for _, rule in ipairs(limit.rules) do
    if rule.unit == unit then windowLog.remove(account.logs[rule.id], rule, amount, addedAt) end
  end
end

local function chargePace(limit, account, unit, amount, share)
  local pace, msEach = account.paces[unit], limit.msEach[unit]
  local dueAt = paceAt(pace, msEach, share)
  local credit = now - dueAt < limit.periodMs and pace.credit or 0
  -- Credit pays half of a cost at most, so that what was given back is not spent in a burst.
  local paid = min(credit, amount / 2)
  local at = now - dueAt > IDLE_MS and now or max(dueAt, now - CATCH_UP_MS)
  account.paces[unit] = { at = at, owed = amount - paid, credit = credit - paid, chargedAt = now }
  sharedLimits.keep(account, paceAt(account.paces[unit], msEach, share))
end

function sharedBudget.charge(limit, account, cost, share)
  local _, gapMs = sharedBudget.weightMs(limit, cost)
  local isCold = now - paceAt(account.paces[CALLS], limit.msEach[CALLS], share) > COLD_AFTER_MS and
    now - account.holdUntil > COLD_AFTER_MS
  for unit, msEach in pairs(limit.msEach) do
    chargePace(limit, account, unit, unit == CALLS and gapMs / msEach or cost[unit], share)
  end
  for unit, amount in pairs(cost) do addToLogs(limit, account, unit, amount, isCold and now + COLD_MS or now) end
end

-- Charges more for a call that was charged at `chargedAt`, or with a negative `amount` gives some back.
function sharedBudget.correct(limit, account, unit, amount, chargedAt, share)
  local pace, msEach = account.paces[unit], limit.msEach[unit]
  if amount > 0 then addToLogs(limit, account, unit, amount, now) end
  if amount < 0 then removeFromLogs(limit, account, unit, -amount, chargedAt) end
  if not (pace and msEach) then return end

  local stillOwed = max(paceAt(pace, msEach, share) - now, 0) * share / msEach
  if unit == CALLS then
    -- Calls stay evenly apart, so only the latest slot can be used again.
    if pace.chargedAt == chargedAt then pace.owed = 0 end
  elseif amount < 0 then
    local cancelled = min(-amount, stillOwed, pace.owed)
    pace.owed, pace.credit = pace.owed - cancelled, pace.credit - amount - cancelled
  else
    local paid = min(pace.credit, amount)
    pace.at, pace.owed, pace.credit = now, stillOwed + amount - paid, pace.credit - paid
    sharedLimits.keep(account, paceAt(pace, msEach, share))
  end
end

-- A call that was charged at `chargedAt` left only at `leftAt`, so the destination counts it from then.
function sharedBudget.postpone(limit, account, cost, chargedAt, leftAt)
  for unit, amount in pairs(cost) do
    removeFromLogs(limit, account, unit, amount, chargedAt)
    addToLogs(limit, account, unit, amount, now)
  end
  local pace = account.paces[CALLS]
  if pace then pace.at = max(pace.at, min(leftAt, now)) end
end

return sharedBudget
