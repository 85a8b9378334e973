-- Loaded on first use.
-- What a call is charged before its true cost is known. For each unit a limit keeps {mean, count} of the recent true
-- costs or, until it has read one, {misses}. The guess is the plain mean: what a guess is too high by takes up the
-- window until the reply comes, so a margin of half a deviation would cost 3% of the limit.

local RECENT = 10
local MISSES_BEFORE_WARNING = 3

local estimates = {}

function estimates.isUnreadable(limit, unit)
  local estimate = sharedLimits.observed(limit).estimates[unit]
  return estimate and (estimate.misses or 0) >= MISSES_BEFORE_WARNING
end

-- Gives the cost to charge for a call that states `stated`, and whether calls must go one at a time to find one out.
function estimates.costOf(limit, stated)
  local cost, isBlind = { [sharedBudget.CALLS] = 1 }, false
  for unit, about in pairs(limit.units) do
    local estimate = not stated[unit] and sharedLimits.observed(limit).estimates[unit]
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

-- After a success. `amount` is nil if the reply did not state the cost.
function estimates.observe(limit, unit, amount)
  local all = sharedLimits.observed(limit, true).estimates
  local estimate = all[unit] or {}
  if amount then
    local count = math.min((estimate.count or 0) + 1, RECENT)
    local mean = estimate.mean or amount
    all[unit] = { mean = mean + (amount - mean) / count, count = count }
  elseif not estimate.mean then
    all[unit] = { misses = (estimate.misses or 0) + 1 }
  end
end

return estimates
