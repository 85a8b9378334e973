-- The gate. It alone decides when a row goes. One call, a turn, serves all the limiters that a process has due.

-- A holder that has been silent this long may be dead with rows in hand. Its limiters wait, which keeps the order.
local OVERDUE_MS = 1000
-- While a limiter is held, its entry in the due set stays this far ahead, in case both holder and job vanish.
local BACKUP_MS = 4000
local MAX_FLYING = 10000
local RESCAN_LANES = 200

local max, min = math.max, math.min

-- The earliest time for a lane's next slot, or NEVER if that waits for a flight to land.
local function nextSlot(rules, lane)
  if lane.flying >= rules.maxInFlight then return NEVER end
  local at = max(lane.last + rules.gapMs, lane.holdUntil)
  if not rules.isOpen then at = max(at, rules.endsAt) end
  if lane.date == rules.date and lane.used >= rules.dailyLimit then at = max(at, rules.dateEndsAt) end
  return at
end

local function release(turn, id, limiter, laneKey, lane)
  local head = call('ZPOPMIN', lineKey(limiter, laneKey))
  local rowId, arrival = head[1], head[2]
  local row = readRow(limiter, rowId)
  local field = flightField(limiter, rowId)
  flights:put(field, {
    id = id, lane = laneKey, arrival = arrival, worker = turn.worker, turn = turn.turn, slotAt = now,
    slotBefore = lane.last, hasRecord = row,
  })

  if lane.date ~= limiter.rules.date then lane.date, lane.used = limiter.rules.date, 0 end
  lane.last, lane.used = now, lane.used + 1
  lane.waiting, lane.flying = lane.waiting - 1, lane.flying + 1
  limiter.waiting, limiter.flying = limiter.waiting - 1, limiter.flying + 1
  if not (row and row.releasedAt) then limiter.released = limiter.released + 1 end

  -- The reply carries all that the call needs, so that nothing is awaited between the gate and the call.
  local data = limiter.source ~= '' and call('HGET', limiter.source, rowId) or row and row.data
  turn.releases[#turn.releases + 1] = {
    id, field, laneKey, arrival, data or '', row and row.releasedAt or false, row and row.attempts or false,
  }
end

-- An empty lane is remembered for its gap, its hold and its flights, and after that only for today's count.
local function idleUntil(limiter, laneKey, lane)
  local rules = limiter.rules
  local at = max(lane.last + rules.gapMs, lane.holdUntil)
  if at > now then return at end
  if lane.flying > 0 then return NEVER end
  if lane.date == rules.date and (rules.dailyLimit ~= NEVER or laneKey == DEFAULT_LANE) then
    lane.last = 0
    return rules.dateEndsAt
  end
  forgetLane(limiter, laneKey)
  return NEVER
end

-- Releases a lane's head row if its slot has come. Gives the time to look at the lane again.
local function visit(turn, id, limiter, laneKey)
  local lane = editLane(limiter, laneKey)
  if lane.waiting > 0 and nextSlot(limiter.rules, lane) <= now then release(turn, id, limiter, laneKey, lane) end
  local at = lane.waiting > 0 and nextSlot(limiter.rules, lane) or idleUntil(limiter, laneKey, lane)
  setLaneDue(limiter, laneKey, lane, at)
  return at
end

-- Makes a page of the keyed lanes due.
local function rescan(limiter)
  local page = call('HSCAN', keyedLanes(limiter).key, limiter.rare.rescan, 'COUNT', RESCAN_LANES)
  for index = 1, #page[2], 2 do call('ZADD', dueKey(limiter), now, page[2][index]) end
  limiter.rare.rescan = page[1] ~= '0' and page[1] or nil
end

-- Visits at most `lanesEach` keyed lanes, so that a flood of keys holds up no other limiter. Gives the next due time.
local function serveLanes(turn, id, limiter)
  local nextAt = limiter.lane.dueAt
  if nextAt <= now then nextAt = visit(turn, id, limiter, DEFAULT_LANE) end
  if limiter.keyedLanes == 0 then return nextAt end

  if limiter.rare.rescan then rescan(limiter) end
  if limiter.rare.rescan then nextAt = now end
  local due = call('ZRANGE', dueKey(limiter), 0, turn.lanesEach, 'WITHSCORES')
  for index = 1, #due, 2 do
    local at = tonumber(due[index + 1])
    if at > now or index > turn.lanesEach * 2 then return min(nextAt, at) end
    nextAt = min(nextAt, visit(turn, id, limiter, due[index]))
  end
  return nextAt
end

local function letGo(id, limiter, nextAt)
  limiter.holder, limiter.backupAt = '', 0
  setDue(LANES_QUEUE, id, nextAt ~= NEVER and nextAt or nil)
  return 'ended'
end

-- One process holds a limiter at a time, so that its calls leave from one place in one order.
local function claim(turn, limiter)
  local holder = workers:get(limiter.holder)
  if holder then
    if realNow - holder.seenAt > OVERDUE_MS then return false end
    limiter.rare.notBefore = realNow + turn.staleMs
  end
  limiter.holder = turn.worker
  return true
end

-- Answers an ask {id, rev?, rules?, claim?, leave?} with one of:
--   a time         ask again then
--   'ended'        the limiter is no longer this process's
--   'blocked'      its last holder is overdue
--   {rev, inputs}  ask again with this `rev` and with `rules` for these inputs
local function serve(turn, ask)
  local id = ask.id
  local limiter = editLimiter(id)
  if not limiter then
    setDue(LANES_QUEUE, id, nil)
    return 'ended'
  end
  if limiter.holder ~= turn.worker then
    if ask.leave or not ask.claim then return 'ended' end
    if not claim(turn, limiter) then return 'blocked' end
  end
  if ask.leave then
    letGo(id, limiter, now)
    woken[LANES_QUEUE .. id] = nil
    wakeLimiter(id, limiter)
    return 'ended'
  end
  if limiter.rare.isPaused or limiter.rare.isIncomplete then return letGo(id, limiter, NEVER) end
  if now + BACKUP_MS / 2 > limiter.backupAt then
    limiter.backupAt = now + BACKUP_MS
    setDue(LANES_QUEUE, id, limiter.backupAt)
  end

  if ask.rules and ask.rev == limiter.rev then
    if limiter.rules.gapMs ~= ask.rules.gapMs then reconsiderLanes(limiter) end
    limiter.rules = rulesFrom(ask.rules)
  end
  local rules = limiter.rules
  if ask.rev ~= limiter.rev or now < rules.startsAt or now >= rules.endsAt then
    return { rev = limiter.rev, inputs = call('HGET', inputsKey, id) }
  end
  if limiter.rare.notBefore then
    if realNow < limiter.rare.notBefore then return now + limiter.rare.notBefore - realNow end
    limiter.rare.notBefore = nil
  end
  if limiter.flying >= MAX_FLYING then return now + 10 end

  local nextAt = serveLanes(turn, id, limiter)
  if nextAt ~= NEVER then nextAt = min(nextAt, rules.endsAt) end
  if nextAt <= now + turn.holdWithinMs then return nextAt end
  if limiter.flying > 0 and limiter.waiting > 0 then return now + turn.holdWithinMs end
  return letGo(id, limiter, nextAt)
end

-- {worker, turn, landings, lates, asks, lanesEach, holdWithinMs, staleMs}. Replies {now, micros, answers, releases}.
-- A turn's number only grows, so one that arrives twice or late does nothing and replies {}.
ops['limiter.turn'] = function(turn)
  runEvenIfFull()
  local worker = renewLease(turn.worker)
  if turn.turn <= worker.turn then return {} end
  worker.turn = turn.turn

  local fields, ids = {}, {}
  for index, landing in ipairs(turn.landings) do fields[index] = landing.field end
  for index, ask in ipairs(turn.asks) do ids[index] = ask.id end
  flights:prefetch(fields)
  limiters:prefetch(ids)

  for _, landing in ipairs(turn.landings) do ops['limiter.land'](landing, turn.worker) end
  -- A call that left late: the next gap counts from when it left.
  for _, late in ipairs(turn.lates) do
    local limiter = editLimiter(late.id)
    local lane = limiter and readLane(limiter, late.lane)
    if lane and late.at > lane.last then editLane(limiter, late.lane).last = min(late.at, now) end
  end

  turn.releases = {}
  local answers = {}
  for index, ask in ipairs(turn.asks) do answers[index] = serve(turn, ask) end
  return { now = now, micros = time[2] % 1000, answers = answers, releases = turn.releases }
end
