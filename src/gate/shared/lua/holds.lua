-- Loaded on first use.
-- Holds on an account: after a refusal, and after a reply which says that nothing remains.

local now, max = store.now, math.max
local SECOND_MS = 1000
local REMEMBER_MS = 600000

local holds = {}

local function holdUntil(limit, account, time, reason, cause)
  if time <= account.holdUntil then return end
  account.holdUntil, account.heldReason = time, reason
  sharedLimits.keep(account, time)
  local observed = sharedLimits.observed(limit, true)
  observed.holdUntil = max(observed.holdUntil or 0, time)
  if not budget.isNewLongHold(time, observed.longHoldUntil) then return end
  observed.longHoldUntil = time
  store.announce({ event = 'long_hold', sharedLimit = limit.name, ['until'] = time, cause = cause or reason })
end

-- A hold was cut short, and a call was refused for it. Stated times are then obeyed in full, for longer each time.
local function distrustOwnWindows(limit, account)
  local lastMs = now - (account.obeysUntil or 0) < REMEMBER_MS and account.obeysMs or limit.periodMs
  account.obeysMs = math.min(lastMs * 4, REMEMBER_MS)
  account.obeysUntil, account.cutShort = now + account.obeysMs, nil
end

function holds.refused(limit, account, slot, report)
  local cutShort = account.cutShort
  if cutShort and slot.at >= cutShort.from and slot.at < cutShort.to then distrustOwnWindows(limit, account) end
  local holdMs = report.holdMs or budget.backOff(account, account.holdUntil, slot.at, report.backoff)
  holdUntil(limit, account, now + holdMs, report.reason, report.cause)
end

-- "Nothing remains for 1 s" comes with the last call of every window, and is rounded up from perhaps a tenth of that.
-- Obeyed to the letter it would halve the pace. So the hold ends with a window of the account's own, if one ends within
-- the last stated second and there is reason to take it for the destination's.
local function endOfOwnWindow(limit, account, statedEnd)
  if now < (account.obeysUntil or 0) then return end
  local isRecurring = limit.learns and now - (account.usedUpAt or 0) < REMEMBER_MS
  for _, rule in ipairs(limit.rules) do
    local log = account.logs[rule.id]
    local isFull = rule.unit == sharedBudget.CALLS and log.total >= rule.max
    local first = (isFull or isRecurring) and windowLog.firstFrom(log, isFull and 0 or account.holdUntil)
    local endsAt = first and windowLog.leavesAt(log, rule, first)
    if endsAt and endsAt > statedEnd - SECOND_MS and endsAt < statedEnd then return endsAt end
  end
end

function holds.usedUp(limit, account, slot, usedUp)
  -- The reply to a call from before the last hold speaks of the window that the hold was for.
  if usedUp.isWholeSeconds and slot.at < account.holdUntil and usedUp.forMs <= SECOND_MS then return end
  local statedEnd = now + usedUp.forMs
  local ownEnd = usedUp.isWholeSeconds and endOfOwnWindow(limit, account, statedEnd)
  account.cutShort, account.usedUpAt = ownEnd and { from = ownEnd, to = statedEnd } or nil, now
  holdUntil(limit, account, ownEnd or statedEnd, 'The destination says that nothing of its allowance remains.')
end

return holds
