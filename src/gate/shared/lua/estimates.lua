-- Loaded on first use.
-- What a call is charged before its true cost is known. For each unit a limit keeps:
--   mean, variance, count  of the recent true costs
--   misses                 how many replies in a row have stated none
--   overstatedAt           when a reply last stated more than a rule allows
-- The guess is the plain mean, because what a guess is too high by takes up the window until the reply comes. The
-- spread is allowed for once, over all the calls in flight: see `reserveFor`.

local RECENT = 20
local MISSES_BEFORE_WARNING = 3
-- The true costs of the calls in flight pass their guesses by more than this many deviations about once in 700 times.
local DEVIATIONS = 3

local estimates = {}

local function estimateOf(limit, unit) return sharedLimits.observed(limit).estimates[unit] end

function estimates.isUnreadable(limit, unit)
  local estimate = estimateOf(limit, unit)
  return estimate and (estimate.misses or 0) >= MISSES_BEFORE_WARNING
end

-- Gives the cost to charge for a call that states `stated`, and whether calls must go one at a time to find one out.
function estimates.costOf(limit, stated)
  local cost, isBlind = { [sharedBudget.CALLS] = 1 }, false
  for unit, about in pairs(limit.units) do
    local estimate = not stated[unit] and estimateOf(limit, unit)
    if stated[unit] then
      cost[unit] = stated[unit]
    elseif estimate and estimate.mean then
      cost[unit] = math.min(math.ceil(estimate.mean), about.max)
    elseif estimates.isUnreadable(limit, unit) then
      cost[unit] = 0
    else
      cost[unit], isBlind = 1, true
    end
  end
  return cost, isBlind
end

-- The destination counts true costs as the calls arrive, while this side still goes by guesses. Gives the room, by
-- unit, that an account's windows must have beyond a call's cost, or nil if they need none.
function estimates.reserveFor(limit, account, stated)
  local reserve
  for unit in pairs(limit.units) do
    local estimate = not stated[unit] and estimateOf(limit, unit)
    if estimate and (estimate.variance or 0) > 0 then
      reserve = reserve or {}
      reserve[unit] = DEVIATIONS * math.sqrt(estimate.variance * (places.count(account) + 1))
    end
  end
  return reserve
end

-- An estimate that an overstated cost has gone into would be a debt of its own, so it starts afresh.
function estimates.forgetOverstated(limit)
  local all = sharedLimits.observed(limit, true).estimates
  for unit, estimate in pairs(all) do
    if estimate.overstatedAt then all[unit] = nil end
  end
end

-- After a success. `amount` is nil if the reply did not state the cost.
function estimates.observe(limit, unit, amount, wasOverstated)
  local all = sharedLimits.observed(limit, true).estimates
  local estimate = all[unit] or {}
  all[unit] = estimate
  estimate.misses = not amount and (estimate.misses or 0) + 1 or nil
  if wasOverstated then estimate.overstatedAt = store.now end
  if not amount then return end
  estimate.count = math.min((estimate.count or 0) + 1, RECENT)
  local weight, off = 1 / estimate.count, amount - (estimate.mean or amount)
  estimate.mean = (estimate.mean or amount) + weight * off
  estimate.variance = (1 - weight) * ((estimate.variance or 0) + weight * off * off)
end

return estimates
