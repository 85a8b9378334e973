-- Loaded on first use.
-- Several rows on one slot. Each row has a flight of its own, so that each can be saved, stopped or sent again. The
-- first row's flight has the slot, the place in flight, and until its call is reported the ids of its `followers`.
--   flight.rare.batch  {id, index, size, firstScore}
--   record.together    {id, size, sentAt?} on a waiting row that must go with the others of that id, and no more.
--                      With `sentAt` they have left in one call at that time, and it may have arrived.
--   lane.rare.batchHint  how many rows to take next, for a while after a batch was cut short

local call = redis.call
-- The rows travel in the turn's reply, and one that took too long to read would be undone for ever.
local MOST_BYTES = 4 * 1024 * 1024
-- Rows that return together get scores this far apart, so that no other row comes between them.
local SCORE_STEP = 1 / 2048

local batches = {}

local function add(total, cost)
  for unit in pairs(total) do total[unit] = total[unit] + (cost and cost[unit] or 0) end
end

local function fitsCost(room, total, cost)
  for unit, amount in pairs(total) do
    if not (cost and cost[unit]) or amount + cost[unit] > room[unit] then return false end
  end
  return true
end

-- Gives a function that tells whether a row may join the batch, and if so adds its cost to `batch.cost`.
local function joiner(limiter, batch, limit, countLeft)
  local first = batch[1]
  local together, room, sourceKey = first.record and first.record.together, {}, store.prefix .. limiter.source
  local bytes, counted = call('HSTRLEN', sourceKey, first.rowId), first.isFree and 0 or 1
  for unit, amount in pairs(limit and first.record and first.record.cost or {}) do
    if limit.units[unit] then batch.cost[unit], room[unit] = amount, slots.roomFor(limit, first.key, unit) end
  end
  return function(head)
    local record = head.record or {}
    if (together and together.id or '') ~= (record.together and record.together.id or '') then return false end
    if not together then
      bytes, counted = bytes + call('HSTRLEN', sourceKey, head.rowId), counted + (head.isFree and 0 or 1)
      local isCountable = head.isFree or counted <= countLeft(head)
      if bytes > MOST_BYTES or not isCountable or not fitsCost(room, batch.cost, record.cost) then return false end
    end
    add(batch.cost, record.cost)
    return true
  end
end

-- Gives the rows that go on `first`'s slot, with their `cost`: those behind it, up to the first that cannot join.
-- `countLeft(head)` gives how many rows the date's limit allows in a batch that ends with that one.
function batches.gather(limiter, first, size, limit, countLeft)
  local batch, together = { first, cost = {} }, first.record and first.record.together
  size = together and together.size or math.min(size, first.lane.rare.batchHint or size)
  local joins = joiner(limiter, batch, limit, countLeft)
  for _, head in ipairs(heads.behind(limiter, first, size - 1)) do
    head.record = limiters.readRow(limiter, head.rowId)
    if not joins(head) then break end
    batch[#batch + 1] = head
  end
  return batch
end

-- Notes the batch on the flights of its rows.
function batches.mark(lane, batch, flights)
  local followers, id = {}, flights[1].process .. ':' .. flights[1].turn .. ':' .. batch[1].rowId
  for index, flight in ipairs(flights) do
    flight.rare.batch = { id = id, index = index - 1, size = #batch, firstScore = tonumber(flights[1].arrival) }
    followers[index - 1] = index > 1 and batch[index].rowId or nil
  end
  flights[1].rare.followers = followers[1] and followers or nil
  local hint = lane.rare.batchHint
  lane.rare.batchHint = hint and hint < 1000 and hint * 2 or nil
end

-- The process could put only the first `count` rows in one call. Gives the ids of the others.
function batches.cut(at, flight, count)
  local followers, rest, cost = flight.rare.followers, {}, {}
  for index, rowId in ipairs(followers) do
    local field = limiters.flightField(at.limiter, rowId)
    local follower = limiters.flights:get(field)
    if index >= count then
      rest[#rest + 1] = rowId
      for unit, amount in pairs((limiters.readRow(at.limiter, rowId) or {}).cost or {}) do
        cost[unit] = (cost[unit] or 0) + amount
      end
    elseif follower then
      follower.rare.batch.size = count
      limiters.flights:put(field, follower)
    end
  end
  if #rest == 0 then return rest end
  flight.rare.batch.size, flight.rare.followers = count, count > 1 and { unpack(followers, 1, count - 1) } or nil
  if flight.rare.slot then settling.reduce(flight.rare.slot, cost) end
  -- Rows that all differ would otherwise be released and sent back by the hundred for each call.
  at.lane.rare.batchHint = 2 * count
  return rest
end

-- Gives the address and the score with which a row of a batch returns. It has been counted, so it returns free.
-- `update.together` is false if it may go with any rows. With no word from its process, its call may have arrived.
function batches.wayBack(flight, update, row, address)
  local batch, together = flight.rare.batch, update.together
  if together == nil then
    local before = row.together
    together = before and before.sentAt and before or { id = batch.id, size = batch.size, sentAt = flight.slotAt }
  end
  row.together = together or nil
  local score = together and batch.firstScore + batch.index * SCORE_STEP or flight.arrival
  return lineNames.changed(address, { isFree = true }), score
end

return batches
