-- The decision: whether a lane's next row goes now. Nothing else releases a row. Start at `serveLane`, at the end.

local call, now, max = redis.call, store.now, math.max
local NEVER = packing.NEVER
-- A reply that took too long to read would be undone, for ever. So once a turn carries this much, only small rows join.
local TURN_BYTES, SMALL_ROW_BYTES = 256 * 1024, 4096
local LONGEST_GAP_ELSEWHERE_MS = 40
local NO_COST = {}
local ALL_LANES_WAIT = true

local release = {}

-- Gives the line that can go first by the limiter's own budget, its account, and the time. Rows in named lines are
-- under way, so they go before new ones.
local function nextLine(limiter, lane)
  local first, firstAccount, firstAt
  if lane.rare.lines then
    -- Opening an account can add a line, which is empty. The bound is fixed before that.
    for index = 1, #lane.rare.lines do
      local line = lane.rare.lines[index]
      local account = lanes.openAccount(limiter, lane, line)
      local at = line.waiting > 0 and
        max(budget.nextSlot(limiter.span, account, lane.holdUntil), line.notBefore or 0, now)
      if at and (not first or at < firstAt) then first, firstAccount, firstAt = line, account, at end
    end
  end
  local mainAt = lane.waiting > 0 and budget.nextSlot(limiter.span, lane, lane.holdUntil)
  if mainAt and (not first or max(mainAt, now) < firstAt) then return lane, lane, mainAt end
  return first, firstAccount, firstAt
end

-- Gives the id and the score of the row that is next in a line: the first, unless the rows at the front are let past.
local function nextRow(lane, line, address, lineKey)
  if line.isLifted then
    call('ZUNIONSTORE', lineKey, 1, lineKey, 'WEIGHTS', 0)
    line.isLifted = nil
  end
  local passed = lane.rare.passed
  local found = passed and passed.address == address and
    call('ZRANGEBYSCORE', lineKey, '(' .. passed.arrival, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
  if not (found and found[1]) then found = call('ZRANGE', lineKey, '0', '0', 'WITHSCORES') end
  return found[1], found[2]
end

-- Gives the row that is next in a line, with where it stands, or nil if the line must be looked at again.
-- It only looks. A row leaves its line when all that can fail has been done, since Redis undoes nothing after an error.
local function headOf(limiter, key, lane, line)
  local address = line.name and lanes.addressOf(key, line.name) or key
  local lineKey = lanes.lineKey(limiter, address)
  local rowId, score = nextRow(lane, line, address, lineKey)
  if rowId and line.notBefore and tonumber(score) > max(now, line.notBefore) then
    line.notBefore = tonumber(score)
    return nil
  end
  if rowId then
    local step = line.name and lanes.usualName(line.name) or lanes.MAIN
    return { rowId = rowId, arrival = score, key = key, lane = lane, line = line, step = step, lineKey = lineKey }
  end
  store.reportFault('The limiter ' .. limiter.id .. ' has lost ' .. line.waiting .. ' waiting rows: their key in ' ..
    'Redis is gone. Add or run them again.')
  lanes.count(limiter, line, -line.waiting)
end

local function hasRoomFor(turn, limiter, rowId)
  if turn.bytes < TURN_BYTES then return true end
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
  return math.floor(math.min((limit.leastGapMs or limit.msEach[sharedBudget.CALLS]) / 2, LONGEST_GAP_ELSEWHERE_MS))
end

-- Puts a row in flight and into the turn's reply, which carries all that the call needs: if anything were awaited
-- between the gate and the call, calls would bunch. Gives the flight, and the `details` of its `ReleaseReply`.
local function letGo(turn, limiter, head)
  local rowId, record, account = head.rowId, head.record, head.account
  local arrival = record and record.arrival and tostring(record.arrival) or head.arrival
  local data = limiter.source ~= '' and call('HGET', store.prefix .. limiter.source, rowId) or record and record.data
  call('ZREM', head.lineKey, rowId)

  local field = limiters.flightField(limiter, rowId)
  local flight = {
    id = limiter.id, address = lanes.addressOf(head.key, head.step), arrival = arrival, process = turn.process,
    turn = turn.turn, slotAt = now, slotBefore = account.last, rare = { account = account.name },
  }
  limiters.flights:put(field, flight)
  lanes.count(limiter, head.line, -1)
  account.flying, limiter.flying = account.flying + 1, limiter.flying + 1
  if not (record and record.releasedAt) then limiter.released = limiter.released + 1 end

  local marginMs = budget.marginMs(limiter.span, account)
  local hasDetails = record or turn.sharedLimit or marginMs > 0
  local details = hasDetails and { account = account.name, marginMs = marginMs } or nil
  if record then
    details.cost, details.releasedAtMs, details.attemptsSpent = record.cost, record.releasedAt, record.attempts
    details.lastChanceAt = record.refused and refusals.lastChanceAt(head.lane, record.refused)
  end
  turn.bytes = turn.bytes + (data and #data or 0)
  turn.granted[#turn.granted + 1] = field
  turn.releases[#turn.releases + 1] =
    { limiter.id, field, head.key, arrival, data and store.attach(data) or false, details }
  return flight, details
end

-- An empty lane is remembered for its gap, its hold and its flights, and after that only for its counts.
local function idleUntil(limiter, key, lane)
  local span = limiter.span
  local _, flying, last, date = lanes.totals(lane)
  local at = max(budget.idleFrom(span, last), lane.holdUntil)
  if at > now then return at end
  if flying > 0 then return NEVER end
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
  local line, account, ownSlotAt = nextLine(limiter, lane)
  if not line then return idleUntil(limiter, key, lane) end
  -- Only a shared limit has a reason to read the row before its time, in step 2.
  if ownSlotAt > now and not turn.sharedLimit then return ownSlotAt end
  local head = headOf(limiter, key, lane, line)
  if not head then return now end
  -- A time in the past puts the limiter first in the next turn.
  if not hasRoomFor(turn, limiter, head.rowId) then return now - 1, ALL_LANES_WAIT end
  head.account, head.record = account, limiters.readRow(limiter, head.rowId)
  local limit, cost = turn.sharedLimit and sharedLimitFor(turn, limiter, head), head.record and head.record.cost
  if head.step ~= lanes.MAIN then
    account.leastGapMs = turn.sharedLimit and not limit and gapElsewhere(turn.sharedLimit) or nil
  end

  -- 2. A row whose cost can never be paid waits for nothing. It goes with no slot, only to be failed.
  local problem = limit and slots.problemWith(limit, key, cost or NO_COST)
  if problem then
    local _, details = letGo(turn, limiter, head)
    details.problem = problem
    return now
  end

  -- 3. Has each budget a slot?
  if ownSlotAt > now then return ownSlotAt end
  if limit then
    local sharedSlotAt, isForAllKeys = slots.request(limit, key, turn.member, cost or NO_COST)
    if sharedSlotAt > now then return sharedSlotAt, isForAllKeys and ALL_LANES_WAIT end
  end

  -- 4. The row goes, and is charged.
  local flight, details = letGo(turn, limiter, head)
  budget.charge(limiter.span, account)
  if limit then
    flight.rare.slot = slots.take(limit, key, turn.member, cost or NO_COST)
    details.shared = slots.describe(limit, flight.rare.slot)
  end
  local _, _, nextAt = nextLine(limiter, lane)
  return nextAt or idleUntil(limiter, key, lane)
end

return release
