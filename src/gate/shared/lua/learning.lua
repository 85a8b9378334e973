-- Loaded on first use.
-- Finds the pace that a destination really accepts, as a share of the rules' pace.
-- Traffic is measured in weight: the milliseconds that calls take up at the full pace. `account.sentMs` adds it up.
-- `account.learnt` exists from a refusal until all has been calm for a while:
--   share       the present pace
--   ceiling     the pace that was last refused
--   cutAt       when the pace was last cut
--   runFrom     when the hold after that cut ended, and `sentBefore`, the traffic until then
--   calm        how many steps it has climbed near the ceiling with no refusal; each is a little larger

local now, max, min = store.now, math.max, math.min
local FORGET_MS = 600000
local FIRST_CUT, DEEPEST_CUT, LOWEST_SHARE = 0.93, 0.25, 0.01
-- A refusal within this many periods of the last shows that the pace is too high, and was no stray.
local SOON_PERIODS = 5
local FAST_CLIMB, SLOW_CLIMB, NEAR_CEILING = 1.1, 0.0006, 0.95
-- A first refusal is most often the network's jitter, so the climb back starts as if it had been calm for this long.
local CALM_BEFORE_FIRST = 30

local learning = {}

function learning.share(limit, account)
  local learnt = account.learnt
  if learnt and (learnt.epoch ~= limit.epoch or now - learnt.refusedAt >= FORGET_MS) then account.learnt = nil end
  return account.learnt and account.learnt.share or 1
end

-- The status shows the pace of the key that was last refused. A key comes from a row, so it is not kept for ever.
local function refusedKeyKey(limit) return store.sharedPrefix .. 'refused:' .. limit.uid end

function learning.noteRefusedKey(limit, key) store.setFor(refusedKeyKey(limit), key, FORGET_MS) end
function learning.lastRefusedKey(limit) return redis.call('GET', refusedKeyKey(limit)) or '' end

-- What the destination took between the last hold and this refusal, as a share of the full pace.
local function acceptedShare(limit, learnt, slot, statedMs)
  local acceptedMs, runMs = slot.sentBefore - learnt.sentBefore, slot.at - learnt.runFrom
  -- A stated wait ends the destination's window, but is often rounded up to a whole second.
  if statedMs and runMs + statedMs >= limit.periodMs / 2 then
    return 0.97 * acceptedMs / max(min(limit.periodMs, runMs + statedMs), runMs + statedMs - 1000, 1)
  end
  -- With no sign of a window, the truth lies between the pace that was refused and the mean over the run and its hold.
  return math.sqrt(learnt.share * acceptedMs / max(slot.at - learnt.cutAt, 1))
end

-- Called after the refusal's hold is set. `statedMs` is the wait that it stated.
function learning.refused(limit, account, slot, statedMs)
  if not limit.learns then return end
  local share, learnt = learning.share(limit, account), account.learnt
  -- Calls that were in flight together are refused together, which is one sign and not many.
  if not learnt or slot.at > learnt.cutAt then
    local isSoon = learnt and slot.at - learnt.runFrom < max(SOON_PERIODS * limit.periodMs, 2 * (statedMs or 0))
    local cut = min(share * FIRST_CUT, isSoon and acceptedShare(limit, learnt, slot, statedMs) or 1)
    learnt = {
      share = max(cut, share * DEEPEST_CUT, LOWEST_SHARE), ceiling = share, cutAt = now,
      calm = learnt and 0 or CALM_BEFORE_FIRST, sentBefore = account.sentMs, epoch = limit.epoch,
    }
    account.learnt = learnt
  end
  learnt.refusedAt, learnt.runFrom = now, account.holdUntil
  accounts.keep(account, now + FORGET_MS)
end

-- The refusals since the pace was `share` have turned out to be one party's fault, so their cuts are undone.
function learning.restore(limit, account, share)
  if learning.share(limit, account) >= share then return end
  if share == 1 then account.learnt = nil else account.learnt.share, account.learnt.ceiling = share, share end
end

-- The pace climbs with the calls that are accepted, not with time: an idle account has shown nothing.
function learning.accepted(limit, account, slot)
  local share, learnt = learning.share(limit, account), account.learnt
  if not learnt or slot.at <= learnt.cutAt then return end
  -- A window of a second is one step. A refusal costs about a second whatever the window, so a longer one has several.
  local steps = slot.weightMs / share / math.sqrt(limit.periodMs * 1000)
  if share < learnt.ceiling * NEAR_CEILING then
    share = min(share * FAST_CLIMB ^ steps, learnt.ceiling * NEAR_CEILING)
  else
    learnt.calm = learnt.calm + steps
    share = share * (1 + SLOW_CLIMB * learnt.calm) ^ steps
  end
  learnt.share = min(share, 1)
end

return learning
