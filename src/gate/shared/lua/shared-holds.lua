-- Loaded on first use.
-- When a shared limit's account is held: after a refusal, and after a reply which says that nothing remains.

local now = store.now
local SECOND_MS = 1000
local REMEMBER_MS = 600000
-- One odd reply must not stop everyone for long. If nothing truly remains, the next call is refused and says so.
local LONGEST_UNREFUSED_MS = 60000

local sharedHolds = {}

-- A reason may quote a reply, and so a row. It has a key of its own, which expires with the hold.
local function reasonKey(scope) return store.sharedPrefix .. 'held:' .. accounts.nameOf(scope, scope.key) end

function sharedHolds.reasonOf(scope) return redis.call('GET', reasonKey(scope)) or nil end

-- The reason for the hold that ends last, over all of a limit's accounts.
local function latestKey(limit) return store.sharedPrefix .. 'latest-hold:' .. limit.uid end

function sharedHolds.latestReason(limit) return redis.call('GET', latestKey(limit)) or nil end

local function holdUntil(scope, account, time, reason, cause)
  local observed = sharedLimits.observed(scope, true)
  if not holds.extend(account, time, observed, { sharedLimit = scope.name, cause = cause or reason }) then return end
  accounts.keep(account, time)
  store.setFor(reasonKey(scope), reason or cause, time - now)
  if time <= (observed.holdUntil or 0) then return end
  observed.holdUntil = time
  store.setFor(latestKey(scope), reason or cause, time - now)
end

-- A resume cannot visit every key's account, so each catches up with it when it is next opened.
function sharedHolds.lift(scope, account)
  account.holdUntil, account.rounds, account.refusedKeys, account.resumes = 0, nil, nil, scope.resumes
  sharedBudget.forgive(scope, account)
end

-- A hold was cut short, and a call was refused for it. Stated times are then obeyed in full, for longer each time.
local function distrustOwnWindows(limit, account)
  local lastMs = now - (account.obeysUntil or 0) < REMEMBER_MS and account.obeysMs or limit.periodMs
  account.obeysMs = math.min(lastMs * 4, REMEMBER_MS)
  account.obeysUntil, account.cutShort = now + account.obeysMs, nil
end

-- `call` is as holds.lua takes it.
function sharedHolds.refused(limit, account, call)
  local cutShort = account.cutShort
  if cutShort and call.slotAt >= cutShort.from and call.slotAt < cutShort.to then distrustOwnWindows(limit, account) end
  holdUntil(limit, account, now + holds.lengthAfter(call, account, account), call.report.reason, call.report.cause)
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
  local statedEnd = now + math.min(usedUp.forMs, LONGEST_UNREFUSED_MS)
  local ownEnd = usedUp.isWholeSeconds and endOfOwnWindow(limit, account, statedEnd)
  account.cutShort, account.usedUpAt = ownEnd and { from = ownEnd, to = statedEnd } or nil, now
  holdUntil(limit, account, ownEnd or statedEnd, 'The destination says that nothing of its allowance remains.')
end

return sharedHolds
