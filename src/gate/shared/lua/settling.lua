-- Loaded on first use.
-- What becomes of a slot that a member has taken: its call left late, was never made, or has been answered.

local now = store.now
local KEYS_BEFORE_HOLDING_ALL = 3

local settling = {}

-- Gives the accounts that a slot was charged to, the key's first: a list of {scope, account, share, charge}.
-- `charge` is what learning.lua needs of the slot. One whose rules have been removed since is left out.
local function chargedBy(limit, slot)
  local charged = {}
  for _, scope in ipairs(accounts.scopesOf(limit, slot.key)) do
    local charge = slot[scope.key and 'forKey' or 'forAll']
    if charge then
      local account, share = slots.open(scope)
      charge.at = slot.at
      charged[#charged + 1] = { scope = scope, account = account, share = share, charge = charge }
    end
  end
  return charged
end

local function freePlaces(limit, slot)
  if slot.forKey then places.change(accounts.load(limit, slot.key), slot.placeId, -1) end
  if slot.forAll then places.change(accounts.load(limit), slot.placeId, -1) end
end

local function correct(charged, slot, unit, amount)
  for _, one in ipairs(charged) do sharedBudget.correct(one.scope, one.account, slot, unit, amount, one.share) end
end

local function giveBack(charged, slot)
  for unit, amount in pairs(slot.cost) do correct(charged, slot, unit, -amount) end
  for _, one in ipairs(charged) do one.account.sentMs = one.account.sentMs - one.charge.weightMs end
end

-- The same lateness can be told twice, by a turn and by a row's save. It counts once.
local function postpone(charged, slot, leftAt)
  if leftAt <= (slot.chargedAt or slot.at) then return end
  for _, one in ipairs(charged) do sharedBudget.postpone(one.scope, one.account, slot, leftAt) end
  slot.chargedAt = now
end

-- A reply can state any number. None counts for more than a whole window, or the debt could last for ever.
local function settleCosts(limit, charged, slot, report)
  local isRefused = report.verdict == 'refused' or report.verdict == 'pause'
  for unit, about in pairs(limit.units) do
    local stated = isRefused and 0 or (report.costs or {})[unit]
    local amount = stated and math.min(stated, slots.highestCost(limit, slot.key, unit))
    local isOverstated = amount ~= stated
    if amount then
      local extra = amount - (slot.cost[unit] or 0)
      correct(charged, slot, unit, extra)
      for _, one in ipairs(isOverstated and charged or {}) do sharedBudget.noteDoubtful(one.account, unit, extra) end
    end
    if report.verdict == 'ok' and about.readFrom then estimates.observe(limit, unit, amount, isOverstated) end
  end
end

local function holdAndTeach(one, refusal)
  refusal.gapMs = one.charge.weightMs
  sharedHolds.refused(one.scope, one.account, refusal)
  if blame.showsPace(refusal) then learning.refused(one.scope, one.account, one.charge, refusal.report.holdMs) end
end

-- One key's refusal is that key's affair. Several keys' refusals, with no success between them, are everyone's.
-- A key comes from a row, and the account of all never expires, so it keeps only digests.
local function isEveryones(account, key)
  local keys, count = account.refusedKeys or {}, 0
  for _ in pairs(keys) do count = count + 1 end
  local digest = string.sub(redis.sha1hex(key), 1, 8)
  if count < KEYS_BEFORE_HOLDING_ALL and not keys[digest] then keys[digest], count = true, count + 1 end
  account.refusedKeys = keys
  return count >= KEYS_BEFORE_HOLDING_ALL
end

-- `refusal` is a `call` of blame.lua.
local function refused(limit, charged, slot, refusal)
  local own, all = charged[1], charged[2]
  -- Under rules for each key, one key's refusals say nothing of a member's other keys.
  if own.scope.key then refusal.member = nil end
  refusal.gapMs = own.charge.weightMs
  blame.weigh(refusal, own.account, own.share)
  if refusal.shareToRestore then learning.restore(own.scope, own.account, refusal.shareToRestore) end
  if refusal.culprit then return end
  holdAndTeach(own, refusal)
  if not refusal.row.suspectAt then fairShare.goesFirst(own.account, places.memberOf(slot.placeId)) end
  if all and isEveryones(all.account, slot.key) then holdAndTeach(all, refusal) end
  if own.scope.key then learning.noteRefusedKey(limit, slot.key) end
end

local function accepted(charged, slot)
  for _, one in ipairs(charged) do
    local account = one.account
    account.rounds, account.refusedKeys, account.acceptedAt = nil, nil, math.max(account.acceptedAt or 0, slot.at)
    learning.accepted(one.scope, account, one.charge)
  end
end

-- Some rows have left a slot's batch before its call. `cost` is what they had stated.
function settling.reduce(slot, cost)
  local limit = sharedLimits.get(slot.name)
  if not limit or limit.uid ~= slot.uid then return end
  for unit, amount in pairs(cost) do
    amount = math.min(amount, slot.cost[unit] or 0)
    if limit.units[unit] and amount > 0 then
      correct(chargedBy(limit, slot), slot, unit, -amount)
      slot.cost[unit] = slot.cost[unit] - amount
    end
  end
end

-- Tells the accounts what has become of a slot. `news` has any of:
--   leftAt   the call left late, at this time
--   usedUp   the reply says that nothing of the allowance remains
--   how      'unused' if the call was never made, or 'ended', with its `report` (reports.ts) if one is known
--   refusal  with a report of one: its parties, as blame.lua takes them
-- Tells whether another call may now be able to go sooner.
function settling.update(slot, news)
  local limit = sharedLimits.get(slot.name)
  if not limit or limit.uid ~= slot.uid then return false end
  if news.how then freePlaces(limit, slot) end
  local charged, report = chargedBy(limit, slot), news.report
  if #charged == 0 then return false end
  if news.leftAt then postpone(charged, slot, news.leftAt) end
  if news.how == 'unused' then
    giveBack(charged, slot)
    return true
  end
  if report then settleCosts(limit, charged, slot, report) end
  if news.refusal then refused(limit, charged, slot, news.refusal) end
  if report and report.verdict == 'ok' then accepted(charged, slot) end
  local usedUp = news.usedUp or report and report.usedUp
  if usedUp then sharedHolds.usedUp(charged[1].scope, charged[1].account, slot, usedUp) end
  return news.how ~= nil and slots.endsFreeRoom(limit)
end

return settling
