-- A turn: one script in which a process ends its finished flights and has all its due limiters served.

local call, now, realNow, min = redis.call, store.now, store.realNow, math.min
local NEVER = packing.NEVER
-- While a limiter has an owner, its entry in the due set stays this far ahead, in case both owner and job vanish.
local BACKUP_MS = 4000
local MAX_FLYING = 10000
local RESCAN_LANES = 200
local RETRY_AFTER_FAULT_MS = 1000
-- Lanes that are due again at once are numbered in fractions of a millisecond, so that they take turns.
local ORDER_STEP_MS = 1 / 1024

-- Makes a page of the keyed lanes due. One that has been due for longer keeps its place.
local function rescan(limiter)
  local page = call('HSCAN', lanes.keyed(limiter).key, limiter.rare.rescan, 'COUNT', RESCAN_LANES)
  for index = 1, #page[2], 2 do call('ZADD', lanes.dueKey(limiter), 'LT', now, page[2][index]) end
  limiter.rare.rescan = page[1] ~= '0' and page[1] or nil
end

-- Gives the key of the lane that is due first, and its time.
local function firstLane(limiter)
  local first = limiter.keyedLanes > 0 and call('ZRANGE', lanes.dueKey(limiter), '0', '0', 'WITHSCORES')
  local at = first and tonumber(first[2]) or NEVER
  if at < limiter.lane.dueAt then return first[1], at end
  return lanes.DEFAULT, limiter.lane.dueAt
end

-- Makes at most `visitsEach` visits, so that a flood of keys holds up no other limiter. Gives the next due time.
local function serveLanes(turn, limiter)
  if limiter.rare.rescan then rescan(limiter) end
  local nextAt = now
  for visit = 0, turn.visitsEach do
    local key, dueAt = firstLane(limiter)
    if dueAt >= now + 1 then nextAt = dueAt end
    if dueAt >= now + 1 or visit == turn.visitsEach then break end
    local lane = lanes.edit(limiter, key)
    local laneAt, mustAllWait = release.serveLane(turn, limiter, key, lane)
    -- The lane then stays due, and so keeps its place before the others.
    if mustAllWait then
      nextAt = laneAt
      break
    end
    lanes.setDue(limiter, key, lane, laneAt > now and laneAt or now + (visit + 1) * ORDER_STEP_MS)
  end
  return limiter.rare.rescan and min(nextAt, now) or nextAt
end

local function disown(limiter, nextAt)
  limiter.owner, limiter.backupAt = '', 0
  dueSets.set(limiters.QUEUE, limiter.id, nextAt ~= NEVER and nextAt or nil)
  return 'ended'
end

-- One process owns a limiter at a time, so that its calls leave from one place in one order. An owner that has been
-- silent for long may be dead with rows in hand. Its limiters wait until those are back, which keeps the order.
local function claim(turn, limiter)
  local leaseEnd = limiter.owner ~= '' and leases.endOf(limiter.owner)
  if leaseEnd and leaseEnd ~= leases.LONG_OVER then
    local silentForMs = realNow - (leaseEnd - turn.leaseMs)
    if silentForMs > turn.overdueMs then return false end
    limiter.rare.notBefore = realNow + turn.staleMs
  end
  limiter.owner = turn.process
  return true
end

-- Lua knows neither time zones nor chains, so the owner reads them for it. Tells whether that reading is up to date.
local function takeReading(limiter, request)
  if request.rev ~= limiter.rev then return false end
  if request.span then
    if limiter.span.gapMs ~= request.span.gapMs or limiter.rare.plan ~= request.plan then lanes.reconsider(limiter) end
    limiter.span, limiter.rare.plan = packing.spanFrom(request.span), request.plan
    if (request.zones or limiter.rare.zones) and not zones.setHours(limiter, request.zones) then return false end
  end
  return now >= limiter.span.startsAt and now < limiter.span.endsAt
end

-- Gives the limiter's shared limit, or false if that lets nothing go.
local function sharedLimitOf(turn, limiter)
  local membership = limiter.rare.membership
  local limit = sharedLimits.get(membership.name)
  if not limit or limit.isPaused then return false end
  if limiter.rare.sharedRev ~= limit.uid .. limit.rev then
    limiter.rare.sharedRev = limit.uid .. limit.rev
    lanes.reconsider(limiter)
  end
  turn.member = { id = limiter.uid, process = turn.process, priority = membership.priority }
  if limiter.rare.refused then turn.member.yieldsSince = refusals.yieldsSince(limiter) end
  return limit
end

-- Answers a `LimiterRequest` with an `Answer`: see turn.ts.
local function answer(turn, request)
  local limiter = limiters.edit(request.id)
  if not limiter then
    dueSets.set(limiters.QUEUE, request.id, nil)
    return 'ended'
  end
  if limiter.owner ~= turn.process then
    if request.leave or not request.claim then return 'ended' end
    if not claim(turn, limiter) then return 'blocked' end
  end
  if request.leave then
    disown(limiter, now)
    limiters.wake(limiter)
    return 'ended'
  end
  local rare = limiter.rare
  turn.sharedLimit = rare.membership and sharedLimitOf(turn, limiter)
  local isStopped = rare.isPaused or rare.isIncomplete or turn.sharedLimit == false
  local hasUnpaced = rare.maxWaitMs or (limiter.source == '' and limiter.lane.rare.lines)
  if isStopped and not hasUnpaced then return disown(limiter, NEVER) end
  if now + BACKUP_MS / 2 > limiter.backupAt then
    limiter.backupAt = now + BACKUP_MS
    dueSets.set(limiters.QUEUE, limiter.id, limiter.backupAt)
  end
  if not takeReading(limiter, request) then
    return { rev = limiter.rev, inputs = call('HGET', limiters.inputsKey, limiter.id), zones = rare.zones }
  end
  if rare.notBefore then
    if realNow < rare.notBefore then return now + rare.notBefore - realNow end
    rare.notBefore = nil
  end
  if limiter.flying >= MAX_FLYING then return now + 10 end

  local nextAt, hasExpiredRows = NEVER, false
  if hasUnpaced then nextAt, hasExpiredRows = unpaced.serve(turn, limiter) end
  if not hasExpiredRows and not isStopped and not (rare.plan and limiters.planOf(limiter).isBlocked) then
    if rare.holdUntil and (rare.holdUntil <= now or not turn.sharedLimit) then rare.holdUntil = nil end
    nextAt = min(nextAt, rare.holdUntil or serveLanes(turn, limiter))
  end
  if nextAt ~= NEVER then nextAt = min(nextAt, limiter.span.endsAt) end
  if nextAt <= now + turn.keepWithinMs then return nextAt end
  if limiter.flying > 0 and limiter.waiting > 0 then return now + turn.keepWithinMs end
  return disown(limiter, nextAt)
end

-- An answer allows for all that has happened to its limiter so far, so it settles any nudge.
local function serve(request, turn)
  local result = answer(turn, request)
  turn.nudged[request.id] = nil
  return result
end

local function takeBack(field, turn)
  local flight = limiters.flights:get(field)
  local isUnheard = flight and flight.process == turn.process and flight.turn > turn.heard
  if isUnheard then flights.endFor(field, flight, 'undo') end
end

-- Takes what `LimiterTurns` (turn.ts) sends, and gives its `Reply`.
store.ops['limiter.turn'] = function(turn)
  local fields, ids = {}, {}
  for index, update in ipairs(turn.updates) do fields[index] = update.field end
  for index, request in ipairs(turn.requests) do ids[index] = request.id end
  limiters.flights:prefetch(fields)
  limiters.all:prefetch(ids)

  store.runEvenIfFull()
  turn.nudged = nudges.collect(turn.process)
  local reply = channel.begin(turn, takeBack, flights.update)
  if not reply then return end
  turn.releases, turn.bytes = {}, 0
  reply.answers, reply.releases = channel.each(turn, turn.requests, serve, now + RETRY_AFTER_FAULT_MS), turn.releases
  for id in pairs(turn.nudged) do
    reply.nudged = reply.nudged or {}
    table.insert(reply.nudged, id)
  end
  if turn.watchMs then reply.ending = leases.ending(store.area, '-inf', realNow + turn.watchMs) end
  return reply
end
