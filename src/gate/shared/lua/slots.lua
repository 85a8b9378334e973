-- Loaded on first use.
-- How a member draws on a shared limit: it requests a slot until the time has come, takes it, and finishes it.
-- A member is {id, process, priority}, and `stated` is the cost that it states: {[unit] = amount}.
-- A slot is a plain table that the member keeps while its call is under way.

local now = store.now
-- Nothing tells a member that another's call has ended, or has cost less than was charged, so it looks again.
local PLACE_POLL_MS, COST_POLL_MS = 10, 1000

local slots = {}

function slots.keyOf(limit, key) return limit.isPerKey and key or '' end

local function open(limit, key)
  local account = sharedLimits.account(limit, slots.keyOf(limit, key))
  sharedBudget.refresh(limit, account)
  return account, learning.share(limit, account)
end

-- Why a call can never have a slot: {code, unit, max, amount?}. Nil if it can.
function slots.problemWith(limit, stated)
  for unit, about in pairs(limit.units) do
    if not (stated[unit] or about.readFrom) then return { code = 'missing_cost', unit = unit, max = about.max } end
    if (stated[unit] or 0) > about.max then
      return { code = 'cost_too_high', unit = unit, max = about.max, amount = stated[unit] }
    end
  end
end

-- Gives the time at which to request again. If that is not after now, the member may take the slot.
function slots.request(limit, key, member, stated)
  local account, share = open(limit, key)
  local cost, isBlind = estimates.costOf(limit, stated)
  local at, dependsOnCost = sharedBudget.nextSlot(limit, account, cost, share)
  if dependsOnCost then at = math.min(at, now + COST_POLL_MS) end
  local most = isBlind and 1 or limit.maxInFlight
  if most and at <= now then
    local areTaken, areOwn = places.areTaken(account, member, most)
    if areTaken then at = now + (areOwn and COST_POLL_MS or PLACE_POLL_MS) end
  end
  local gapMs = sharedBudget.weightMs(limit, cost) / share
  if at > now and gapMs < fairShare.LEAST_GAP_MS then at = math.max(at, now + fairShare.LEAST_GAP_MS) end
  return fairShare.wait(account, member, at, gapMs)
end

-- The time before which a call plainly gets no slot, and the least time between any two slots.
function slots.earliest(limit, key, stated)
  local account, share = open(limit, key)
  local cost = estimates.costOf(limit, stated)
  local at, dependsOnCost = sharedBudget.nextSlot(limit, account, cost, share)
  -- A call under way may turn out to cost less than it was charged.
  for _, about in pairs(dependsOnCost and next(account.places) and limit.units or {}) do
    if about.readFrom then at = math.max(account.holdUntil, now) end
  end
  return at, next(limit.units) and limit.leastGapMs or limit.msEach[sharedBudget.CALLS]
end

-- The member no longer waits.
function slots.withdraw(limit, key, member) fairShare.leave(open(limit, key), member) end

function slots.take(limit, key, member, stated)
  local account, share = open(limit, key)
  local cost = estimates.costOf(limit, stated)
  local weightMs = sharedBudget.weightMs(limit, cost)
  local slot = {
    name = limit.name, uid = limit.uid, key = slots.keyOf(limit, key), placeId = places.idOf(member),
    at = now, cost = cost, weightMs = weightMs, gapMs = weightMs / share, sentBefore = account.sentMs,
  }
  sharedBudget.charge(limit, account, cost, share)
  fairShare.served(account, member, slot.gapMs)
  places.change(account, slot.placeId, 1)
  account.sentMs = account.sentMs + weightMs
  return slot
end

-- Whether the end of a call can let another go sooner: it frees a place, or its true cost is lower than was charged.
function slots.endsFreeRoom(limit) return limit.maxInFlight ~= nil or next(limit.units) ~= nil end

-- What a row's process must know of its slot: see `Release` in limiter/turn.ts.
function slots.describe(limit, slot)
  return {
    account = limit.name .. ' ' .. slot.key, gapMs = slot.gapMs, units = limit.units,
    endsFreeRoom = slots.endsFreeRoom(limit),
  }
end

-- Gives nothing if the slot's limit has been removed.
local function accountOf(slot)
  local limit = sharedLimits.get(slot.name)
  if not limit or limit.uid ~= slot.uid then return end
  local account = sharedLimits.account(limit, slot.key)
  sharedBudget.refresh(limit, account)
  return limit, account, learning.share(limit, account)
end

local function giveBack(limit, account, slot, share)
  for unit, amount in pairs(slot.cost) do sharedBudget.correct(limit, account, unit, -amount, slot.at, share) end
  account.sentMs = account.sentMs - slot.weightMs
end

-- The same lateness can be told twice, by a turn and by a row's save. It counts once.
local function postpone(limit, account, slot, leftAt)
  local chargedAt = slot.chargedAt or slot.at
  if leftAt <= chargedAt then return end
  sharedBudget.postpone(limit, account, slot.cost, chargedAt, leftAt)
  slot.chargedAt = now
end

-- A reply can state any number. None counts for more than a whole window, or the debt could last for ever.
local function settleCosts(limit, account, slot, report, share)
  local isRefused = report.verdict == 'refused' or report.verdict == 'pause'
  for unit, about in pairs(limit.units) do
    local amount = isRefused and 0 or (report.costs or {})[unit]
    if amount then
      amount = math.min(amount, about.max)
      sharedBudget.correct(limit, account, unit, amount - (slot.cost[unit] or 0), slot.chargedAt or slot.at, share)
    end
    if report.verdict == 'ok' and about.readFrom then estimates.observe(limit, unit, amount) end
  end
end

local function heed(limit, account, slot, report, share)
  settleCosts(limit, account, slot, report, share)
  if report.verdict == 'refused' then
    sharedHolds.refused(limit, account, slot, report)
    learning.refused(limit, account, slot, report.holdMs)
    learning.noteRefusedKey(limit, slot.key)
  elseif report.verdict == 'ok' then
    account.backoffMs = nil
    learning.accepted(limit, account, slot)
  end
end

-- Tells the account what has become of a slot. `news` has any of:
--   leftAt  the call left late, at this time
--   usedUp  the reply says that nothing of the allowance remains
--   how     'unused' if the call was never made, or 'ended', with its `report` (reports.ts) if one is known
-- Tells whether another call may now be able to go sooner.
function slots.update(slot, news)
  local limit, account, share = accountOf(slot)
  if not limit then return false end
  if news.leftAt then postpone(limit, account, slot, news.leftAt) end
  if news.how then places.change(account, slot.placeId, -1) end
  if news.how == 'unused' then
    giveBack(limit, account, slot, share)
    return true
  end
  if news.report then heed(limit, account, slot, news.report, share) end
  local usedUp = news.usedUp or news.report and news.report.usedUp
  if usedUp then sharedHolds.usedUp(limit, account, slot, usedUp) end
  return news.how ~= nil and slots.endsFreeRoom(limit)
end

return slots
