-- The decision: whether a lane's next row goes now. Nothing else releases a row. Start at `serveLane`, at the end.

local call, now, min, max = redis.call, store.now, math.min, math.max
local NEVER = packing.NEVER
-- A reply that took too long to read would be undone, for ever. So once a turn carries this much, only small rows join.
local TURN_BYTES, SMALL_ROW_BYTES = 256 * 1024, 4096
local LONGEST_GAP_ELSEWHERE_MS = 40
local NO_COST = {}
local ALL_LANES_WAIT = true

local release = {}

function release.hasRoomFor(turn, limiter, rowId)
  if turn.bytes < TURN_BYTES then return true end
  if limiters.planOf(limiter).batchSize then return false end
  local key = limiter.source ~= '' and store.prefix .. limiter.source or limiters.key(limiter, 'rows')
  return call('HSTRLEN', key, rowId) <= SMALL_ROW_BYTES
end

-- Gives the shared limit that the row's next call draws on, if any. A slot of a shared limit is for one call to its
-- destination, at the moment that the call leaves. So a row takes none for a call to another host, or before a delay.
local function sharedLimitFor(turn, limiter, head)
  if head.step == lanes.MAIN then return limiters.planOf(limiter).entry ~= 'sleep' and turn.sharedLimit end
  return not (head.record and head.record.goesElsewhere) and turn.sharedLimit
end

-- Calls to another host gather while it refuses them, and must not then leave in a burst. They may go at twice the
-- shared limit's pace, so that they catch up.
local function gapElsewhere(limit)
  local rules = limit.forAll or limit.forKey
  return math.floor(min((rules.leastGapMs or rules.msEach[sharedBudget.CALLS]) / 2, LONGEST_GAP_ELSEWHERE_MS))
end

-- How many new rows may go now under the date's limit, if `head` is the newest of them.
local function countLeft(limiter, account, head)
  local left = budget.left(limiter.span, account)
  if left == NEVER or not limiter.rare.zones or head.step ~= lanes.MAIN then return left end
  return left - zones.keptBack(limiter, head.key, head.lane, head.arrival)
end

-- Gives the rows that go on the slot, and what they cost. That is the head alone, unless its call takes a batch.
local function rowsFor(limiter, head, limit)
  local size = limiter.rare.plan and head.step == lanes.MAIN and limiters.planOf(limiter).batchSize
  if not size then return { head }, head.record and head.record.cost or NO_COST end
  local function countLeftFor(row) return countLeft(limiter, head.account, row) end
  local batch = batches.gather(limiter, head, size, limit, countLeftFor)
  return batch, batch.cost
end

-- Puts the rows of a slot in flight, and charges the lane's own account. Gives the first row's flight and reply.
local function letGo(turn, limiter, rows)
  local account, span = rows[1].account, limiter.span
  local marginMs, counted, flights, replies = budget.marginMs(span, account), 0, {}, {}
  for index, head in ipairs(rows) do
    local rare = { hasNoSlot = index > 1 or nil, isFree = head.isFree or nil }
    if span.dailyLimit ~= NEVER then rare.date = span.date end
    flights[index], replies[index] = lettingGo.row(turn, limiter, head, account, rare)
    if not head.isFree then counted = counted + 1 end
  end
  budget.charge(span, account, counted)
  local reply = table.remove(replies, 1)
  if marginMs > 0 then lettingGo.detailsOf(reply).marginMs = marginMs end
  if rows.cost then
    batches.mark(rows[1].lane, rows, flights)
    lettingGo.detailsOf(reply).followers = replies
  end
  turn.releases[#turn.releases + 1] = reply
  return flights[1], reply
end

-- An empty lane is remembered for its gap, its hold and its flights, and after that only for its counts.
local function idleUntil(limiter, key, lane)
  local span = limiter.span
  local waiting, flying, last, date = lanes.totals(lane)
  local at = max(budget.idleFrom(span, last), lane.holdUntil)
  if at > now then return at end
  -- Only excluded rows can be waiting here.
  if flying + waiting > 0 then return NEVER end
  local isCounted = date == span.date and (span.dailyLimit ~= NEVER or key == lanes.DEFAULT)
  at = max(isCounted and span.dateEndsAt or 0, lane.rare.trouble and feedback.neededUntil(lane) or 0)
  if at > now then
    -- Its last slot is forgotten like any idle lane's, or a slower rate set later would count from it.
    lane.last = 0
    return at
  end
  lanes.forget(limiter, key)
  return NEVER
end

-- Releases the lane's next row if each budget that applies has a slot for it: the lane's own, and the shared limit's.
-- It charges both or neither. Gives the time at which to look at the lane again, and ALL_LANES_WAIT if no other lane
-- could go before then either.
function release.serveLane(turn, limiter, key, lane)
  -- 1. Is there a row, and may the lane send at all?
  if lane.rare.pausedReason and feedback.pausedReason(limiter, lane) then return NEVER end
  if limiter.rare.lifts then lanes.liftOldHolds(limiter, lane) end
  local line, account, ownSlotAt, otherLineAt = heads.nextLine(limiter, key, lane)
  if not line then return idleUntil(limiter, key, lane) end
  -- Only a shared limit has a reason to read the row before its time, in step 2.
  if ownSlotAt > now and not turn.sharedLimit then return ownSlotAt end
  local head = heads.of(limiter, key, lane, line)
  if not head then return now end
  -- A time in the past puts the limiter first in the next turn.
  if not release.hasRoomFor(turn, limiter, head.rowId) then return now - 1, ALL_LANES_WAIT end
  head.account, head.record = account, limiters.readRow(limiter, head.rowId)
  local limit = turn.sharedLimit and sharedLimitFor(turn, limiter, head)
  -- A call to another host takes no shared slot, so its account gets a gap of its own. feedback.lua knows it by that.
  if head.step ~= lanes.MAIN then
    account.leastGapMs = turn.sharedLimit and not limit and gapElsewhere(turn.sharedLimit) or nil
  end

  -- 2. A row whose cost can never be paid waits for nothing. It goes with no slot, only to be failed.
  local problem = limit and slots.problemWith(limit, key, head.record and head.record.cost or NO_COST)
  if problem then
    lettingGo.withNoSlot(turn, limiter, head, 'problem', problem)
    return now
  end

  -- 3. Has each budget a slot? Under zones, the rest of the date's count may be kept for older rows until theirs open.
  if ownSlotAt > now then return ownSlotAt end
  -- What keeps this row back need not keep the lane's other lines.
  local lookAgainBy = otherLineAt or NEVER
  if limiter.rare.zones and not head.isFree and countLeft(limiter, account, head) < 1 then
    return min(limiter.span.endsAt, lookAgainBy)
  end
  local rows, cost = rowsFor(limiter, head, limit)
  if limit then
    local sharedSlotAt, isForAllKeys = slots.request(limit, key, turn.member, cost)
    if sharedSlotAt > now then return min(sharedSlotAt, lookAgainBy), isForAllKeys and ALL_LANES_WAIT end
  end

  -- 4. The rows go, and both budgets are charged.
  local flight, reply = letGo(turn, limiter, rows)
  if limit then
    flight.rare.slot = slots.take(limit, key, turn.member, cost)
    lettingGo.detailsOf(reply).shared = slots.describe(limit, flight.rare.slot)
  end
  local _, _, nextAt = heads.nextLine(limiter, key, lane)
  return nextAt or idleUntil(limiter, key, lane)
end

return release
