-- The decision: whether a lane's next row goes now. Nothing else releases a row.

local call, now, max = redis.call, store.now, math.max
local NEVER = packing.NEVER
-- A reply that took too long to read would be undone, for ever. So once a turn carries this much, only small rows join.
local TURN_BYTES, SMALL_ROW_BYTES = 256 * 1024, 4096
local LONGEST_GAP_ELSEWHERE_MS = 40
local NO_COST = {}
local ALL_WAIT = true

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
      local at = line.waiting > 0 and max(budget.nextSlot(limiter.span, account, lane.holdUntil), now)
      if at and (not first or at < firstAt) then first, firstAccount, firstAt = line, account, at end
    end
  end
  local mainAt = lane.waiting > 0 and budget.nextSlot(limiter.span, lane, lane.holdUntil)
  if mainAt and (not first or max(mainAt, now) < firstAt) then return lane, lane, mainAt end
  return first, firstAccount, firstAt
end

-- Only looks. A row leaves its line when all that can fail has been done, since Redis undoes nothing after an error.
local function headOf(limiter, key, line)
  local address = line.name and lanes.addressOf(key, line.name) or key
  local lineKey = lanes.lineKey(limiter, address)
  local first = call('ZRANGE', lineKey, '0', '0', 'WITHSCORES')
  if first[1] then return { rowId = first[1], arrival = first[2], address = address, lineKey = lineKey } end
  store.reportFault('The limiter ' .. limiter.id .. ' has lost ' .. line.waiting .. ' waiting rows: their key in ' ..
    'Redis is gone. Add or run them again.')
  lanes.count(limiter, line, -line.waiting)
end

local function isSmall(limiter, rowId)
  local key = limiter.source ~= '' and store.prefix .. limiter.source or limiters.key(limiter, 'rows')
  return call('HSTRLEN', key, rowId) <= SMALL_ROW_BYTES
end

-- Puts a row in flight and into the turn's reply, which carries all that the call needs: if anything were awaited
-- between the gate and the call, calls would bunch. See `ReleaseReply` in turns.ts.
local function letGo(turn, limiter, key, line, account, head, row, limit, problem)
  local rowId, cost = head.rowId, row and row.cost or nil
  local data = limiter.source ~= '' and call('HGET', store.prefix .. limiter.source, rowId) or row and row.data
  call('ZREM', head.lineKey, rowId)

  local field, rare = limiters.flightField(limiter, rowId), { account = account.name }
  limiters.flights:put(field, {
    id = limiter.id, address = head.address, arrival = head.arrival, worker = turn.worker, turn = turn.turn,
    slotAt = now, slotBefore = account.last, rare = rare,
  })
  line.waiting, account.flying = line.waiting - 1, account.flying + 1
  limiter.waiting, limiter.flying = limiter.waiting - 1, limiter.flying + 1
  if not (row and row.releasedAt) then limiter.released = limiter.released + 1 end
  if not problem then budget.charge(limiter.span, account) end

  local more = (row or limit) and {
    account = account.name, problem = problem, cost = cost, releasedAtMs = row and row.releasedAt or nil,
    attemptsSpent = row and row.attempts or nil,
  } or nil
  if limit and not problem then
    rare.slot = slots.take(limit, key, turn.member, cost or NO_COST)
    more.shared = { account = limit.name .. ' ' .. rare.slot.key, gapMs = rare.slot.gapMs, units = limit.units }
    more.shared.capsFlights = limit.maxInFlight ~= nil
  end
  turn.bytes = turn.bytes + (data and #data or 0)
  turn.releases[#turn.releases + 1] =
    { limiter.id, field, key, head.arrival, data and store.attach(data) or false, more }
end

-- An empty lane is remembered for its gap, its hold and its flights, and after that only for its counts.
local function idleUntil(limiter, key, lane)
  local span = limiter.span
  local _, flying, last, date = lanes.totals(lane)
  local at = max(last + span.gapMs, lane.holdUntil)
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

-- Calls to another host gather while it refuses them, and must not then leave in a burst. They may go at twice the
-- shared limit's pace, so that they catch up.
local function gapElsewhere(limit)
  return math.floor(math.min((limit.leastGapMs or limit.msEach[sharedBudget.CALLS]) / 2, LONGEST_GAP_ELSEWHERE_MS))
end

-- A slot of a shared limit is for one call to its destination, at the moment that the call leaves.
local function drawsOnSharedLimit(limiter, line, row)
  if line.name then return not (row and row.goesElsewhere) end
  return limiters.planOf(limiter).entry ~= 'sleep'
end

-- Releases the lane's next row if every budget that applies has a slot for it: the lane's own, and the shared `limit`.
-- Gives the time to look at the lane again and, if the other lanes must wait as well, ALL_WAIT.
function release.serveLane(turn, limiter, key, lane, limit)
  if lane.rare.pausedReason and feedback.pausedReason(limiter, lane) then return NEVER end
  local line, account, at = nextLine(limiter, lane)
  if not line then return idleUntil(limiter, key, lane) end
  -- Under a shared limit the next row is read even before its time, to see whether it can ever be paid for.
  if at > now and not limit then return at end

  local head = headOf(limiter, key, line)
  if not head then return now end
  -- A time in the past puts the limiter first in the next turn.
  if turn.bytes >= TURN_BYTES and not isSmall(limiter, head.rowId) then return now - 1, ALL_WAIT end
  local row = limiters.readRow(limiter, head.rowId)
  if line.name then account.leastGapMs = limit and row and row.goesElsewhere and gapElsewhere(limit) or nil end
  -- From here on, `limit` is set only if this row draws on it.
  limit = limit and drawsOnSharedLimit(limiter, line, row) and limit
  -- A row whose cost can never be paid waits for nothing. It goes with no slot, only to be failed.
  local problem = limit and slots.problemWith(limit, row and row.cost or NO_COST) or nil
  if at > now and not problem then return at end
  if limit and not problem then
    at = slots.request(limit, key, turn.member, row and row.cost or NO_COST)
    if at > now then return at, not limit.isPerKey and ALL_WAIT end
  end

  letGo(turn, limiter, key, line, account, head, row, limit, problem)
  local _, _, nextAt = nextLine(limiter, lane)
  return problem and now or nextAt or idleUntil(limiter, key, lane)
end

return release
