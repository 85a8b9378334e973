-- Loaded on first use.
-- When a shared limit's account is held: after a refusal, and after a reply which says that nothing remains.

local now, max = store.now, math.max
local SECOND_MS = 1000
local REMEMBER_MS = 600000

local sharedHolds = {}

-- A reason may quote a reply, and so a row. It has a key of its own, which expires with the hold.
local function reasonKey(limit, key) return store.sharedPrefix .. 'held:' .. limit.uid .. ':' .. key end

function sharedHolds.reasonOf(limit, key) return redis.call('GET', reasonKey(limit, key)) or nil end

local function holdUntil(limit, account, slot, time, reason, cause)
  local observed = sharedLimits.observed(limit, true)
  if not holds.extend(account, time, observed, { sharedLimit = limit.name, cause = cause or reason }) then return end
  observed.holdUntil = max(observed.holdUntil or 0, time)
  sharedLimits.keep(account, time)
  store.setFor(reasonKey(limit, slot.key), reason or cause, time - now)
end

-- A hold was cut short, and a call was refused for it. Stated times are then obeyed in full, for longer each time.
local function distrustOwnWindows(limit, account)
  local lastMs = now - (account.obeysUntil or 0) < REMEMBER_MS and account.obeysMs or limit.periodMs
  account.obeysMs = math.min(lastMs * 4, REMEMBER_MS)
  account.obeysUntil, account.cutShort = now + account.obeysMs, nil
end

function sharedHolds.refused(limit, account, slot, report)
  local cutShort = account.cutShort
  if cutShort and slot.at >= cutShort.from and slot.at < cutShort.to then distrustOwnWindows(limit, account) end
  local holdMs = holds.lengthAfter(report, slot.at, account, account)
  holdUntil(limit, account, slot, now + holdMs, report.reason, report.cause)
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

function sharedHolds.usedUp(limit, account, slot, usedUp)
  -- The reply to a call from before the last hold speaks of the window that the hold was for.
  if usedUp.isWholeSeconds and slot.at < account.holdUntil and usedUp.forMs <= SECOND_MS then return end
  local statedEnd = now + usedUp.forMs
  local ownEnd = usedUp.isWholeSeconds and endOfOwnWindow(limit, account, statedEnd)
  account.cutShort, account.usedUpAt = ownEnd and { from = ownEnd, to = statedEnd } or nil, now
  holdUntil(limit, account, slot, ownEnd or statedEnd, 'The destination says that nothing of its allowance remains.')
end

return sharedHolds
