-- Reads for the status and for positions. They write nothing. The replies' types are in outlook.ts.

local call, now, ops = redis.call, store.now, store.ops
-- The status reads every lane up to this many, and beyond that a sample of this size.
local MOST_LANES = 500

local function sharedLimitOf(limiter)
  return limiter.rare.membership and sharedLimits.get(limiter.rare.membership.name)
end

-- Starts a reply with a `Snapshot`. Also gives what `lineView` needs of a shared limit, which is read only once.
local function snapshotOf(limiter)
  local rare, limit = limiter.rare, sharedLimitOf(limiter)
  local snapshot = {
    now = now,
    inputs = call('HGET', limiters.inputsKey, limiter.id),
    limiter = {
      waiting = limiter.waiting, flying = limiter.flying, released = limiter.released, givenUp = rare.givenUp,
      isPaused = rare.isPaused, isMember = rare.membership and true,
      isBlocked = rare.plan and limiters.planOf(limiter).isBlocked,
    },
  }
  if not limit then return snapshot end
  snapshot.shared = { isPaused = limit.isPaused, competitions = {} }
  local others = limiter.waiting > 0 and backlogs.othersOf(limit, limiter) or {}
  return snapshot, { limit = limit, others = others, competitions = snapshot.shared.competitions, known = {} }
end

-- Adds the `Competition` for a scope's account to the reply, if no line has yet. Gives its number there, and each
-- lane's turn in it.
local function competitionFor(shared, limiter, scope)
  local name = accounts.redisKey(scope, scope.key)
  if not shared.known[name] then
    local competition, keys = backlogs.competition(scope, limiter, shared.others)
    local found = { number = competition and #shared.competitions, lanesAhead = {}, lanesRead = #keys }
    shared.competitions[#shared.competitions + 1] = competition
    for index, laneKey in ipairs(keys) do found.lanesAhead[laneKey] = index - 1 end
    shared.known[name] = found
  end
  return shared.known[name]
end

-- Where a line stands at each account of its shared limit. There are none if its rows pass with no slot of that.
local function standingsOf(shared, limiter, key, lane, line)
  local standings, isNew = {}, line == lane or queues.holds(line)
  if line.waiting == 0 or (isNew and limiters.planOf(limiter).entry == 'sleep') then return standings end
  for _, scope in ipairs(accounts.scopesOf(shared.limit, key)) do
    local found = competitionFor(shared, limiter, scope)
    standings[#standings + 1] = found.number and {
      competition = found.number,
      lanesAhead = found.lanesAhead[key] or call('ZRANK', lanes.dueKey(limiter), key) or found.lanesRead,
      callsAhead = isNew and lanes.totals(lane) - queues.lengthOf(lane) or 0,
      callsPerSlot = isNew and shared.competitions[found.number + 1].own.callsPerSlot or 1,
    }
  end
  return standings
end

-- The end of the longest hold on a line, and its reason.
local function holdOf(shared, limiter, key, lane, line, account)
  local holdUntil = math.max(lane.holdUntil, account.holdUntil or 0, line.waiting > 0 and line.notBefore or 0)
  local reason = lane.rare.heldReason
  if shared and (limiter.rare.holdUntil or 0) > holdUntil then
    holdUntil, reason = limiter.rare.holdUntil, limiter.rare.latestHold.heldReason
  end
  for _, scope in ipairs(shared and accounts.scopesOf(shared.limit, key) or {}) do
    local sharedUntil = slots.open(scope, true).holdUntil
    if sharedUntil > math.max(holdUntil, now) then holdUntil, reason = sharedUntil, sharedHolds.reasonOf(scope) end
  end
  return holdUntil, reason
end

-- Only a limiter's first call takes a batch, and a row that waits aside goes alone. A shared limit may cut the batch.
local function rowsPerSlotOf(shared, limiter, line, standings)
  local size = limiter.rare.batchSize
  if not size or line.notBefore or lineNames.read(line.name).step ~= lanes.MAIN then return nil end
  for _, standing in ipairs(standings or {}) do
    size = math.min(size, shared.competitions[standing.competition + 1].own.rowsPerSlot)
  end
  return size
end

-- One line of a lane, with the account that it draws on.
local function lineView(shared, limiter, key, lane, line)
  lanes.liftOldHolds(limiter, lane)
  local account = lanes.openAccount(limiter, lane, line)
  local holdUntil, heldReason = holdOf(shared, limiter, key, lane, line, account)
  local standings = shared and standingsOf(shared, limiter, key, lane, line)
  return {
    waiting = line.waiting, flying = account.flying, last = account.last, run = account.run, date = account.date,
    used = account.used, holdUntil = holdUntil, heldReason = heldReason, isAside = line.notBefore and true,
    pausedReason = feedback.pausedReason(limiter, lane), zone = line.name and lineNames.read(line.name).zone,
    standings = standings, rowsPerSlot = rowsPerSlotOf(shared, limiter, line, standings),
  }
end

-- Adds a lane's queue to the reply, and has the views of its lines point to it. Each of `found` is {line, view, rank?}.
local function addQueue(reply, limiter, key, lane, found)
  local wanted = {}
  for _, one in ipairs(found) do
    if one.rank and queues.holds(one.line) then
      wanted[#wanted + 1] = { name = one.line.name or lanes.MAIN, rank = one.rank }
    end
  end
  local queue = queues.describe(limiter, key, lane, wanted)
  if not queue then return end
  reply.queues = reply.queues or {}
  for _, one in ipairs(found) do one.view.queue = queues.holds(one.line) and #reply.queues or nil end
  table.insert(reply.queues, queue)
end

local function hasQueues(limiter) return limiter.rare.zones or limiter.rare.maxWaitMs end

-- Gives the keys of all lanes. If there are too many, it gives those that are due first, as they go next, those that
-- are due last, as they are held longest, and some others, as a paused lane soon is not due. If that leaves out lanes
-- which are due, the second result is the key of the lane that is due just before them.
local function keysToRead(limiter)
  local lanesKey, dueKey = lanes.keyed(limiter).key, lanes.dueKey(limiter)
  if limiter.keyedLanes <= MOST_LANES then return call('HKEYS', lanesKey) end
  local third = math.ceil(MOST_LANES / 3)
  local keys = call('ZRANGE', dueKey, 0, third - 1)
  local lastOfFirst = call('ZCARD', dueKey) > 2 * third and keys[third] or nil
  for _, key in ipairs(call('ZRANGE', dueKey, -third, -1)) do keys[#keys + 1] = key end
  local page = call('HSCAN', lanesKey, '0', 'COUNT', third)[2]
  for index = 1, #page, 2 do keys[#keys + 1] = page[index] end
  return keys, lastOfFirst
end

-- Reads a bounded number of lanes. Gives {read, unread, pausedReason, isPaused}: `read` lists {key, lane}, and `unread`
-- has the counts that those lanes do not account for. This is the one place that says whether a limiter shows as
-- paused: it does if it is paused as a whole, or if a lane is paused and no other lane has work.
local function survey(limiter)
  local rare, keys, lastOfFirst = limiter.rare, keysToRead(limiter)
  local unread = {
    lanes = limiter.keyedLanes + 1, waiting = limiter.waiting, flying = limiter.flying, paused = rare.pausedLanes or 0,
    afterKey = lastOfFirst,
  }
  local read, isRead, reason, canMove = {}, {}, rare.pausedReason or rare.laneReason, false
  table.insert(keys, 1, lanes.DEFAULT)
  for _, key in ipairs(keys) do
    local lane = not isRead[key] and lanes.read(limiter, key)
    if lane then
      local laneReason, waiting, flying = feedback.pausedReason(limiter, lane), lanes.totals(lane)
      read[#read + 1], isRead[key], reason = { key = key, lane = lane }, true, reason or laneReason
      unread.lanes, unread.waiting, unread.flying = unread.lanes - 1, unread.waiting - waiting, unread.flying - flying
      if laneReason then unread.paused = unread.paused - 1 elseif waiting + flying > 0 then canMove = true end
    end
  end
  -- Rows that were not found are taken to move, unless they can only be in paused lanes. A wrong "paused" would stop a
  -- run that could go on. A lane that is not paused and has rows is either due or waits for a flight.
  local hasUnpausedRows = unread.waiting > 0 and limiter.waiting > (rare.pausedRows or 0)
  local mayBeDue = hasUnpausedRows and (unread.paused <= 0 or lastOfFirst ~= nil)
  unread.canMove = unread.paused < unread.lanes and (unread.flying > 0 or mayBeDue)
  local isPaused = rare.isPaused or (rare.pausedLanes or 0) > 0 and not canMove and not unread.canMove
  -- A reason says that it paused itself. While a user's pause stands, that of a lane is not why the rows wait.
  if rare.isPaused and not rare.pausedReason then reason = nil end
  return { read = read, unread = unread, pausedReason = reason, isPaused = isPaused }
end

-- One line that stands for the lanes which were not read. Their rows are taken to be spread evenly over them.
local function unreadView(shared, limiter, unread)
  local lane, key = packing.newLane(), unread.afterKey
  lane.waiting = math.ceil(unread.waiting / math.max(unread.lanes, 1))
  local view = lineView(shared, limiter, key or lanes.DEFAULT, lane, lane)
  view.notBefore = key and math.floor(call('ZSCORE', lanes.dueKey(limiter), key))
  return view
end

-- {id}. Replies with a `StatusSnapshot`, or false if there is no such limiter.
ops['limiter.status'] = function(args)
  local limiter = limiters.read(args.id)
  if not limiter then return false end
  local reply, shared = snapshotOf(limiter)
  local found, views, pausedKeys = survey(limiter), {}, {}
  for _, one in ipairs(found.read) do
    local key, lane = one.key, one.lane
    if key ~= lanes.DEFAULT and feedback.pausedReason(limiter, lane) then pausedKeys[#pausedKeys + 1] = key end
    local waiting, flying = lanes.totals(lane)
    if waiting + flying > 0 or lane.holdUntil > now then
      local ofLane = {}
      for index, line in ipairs(lanes.namedLines(lane)) do ofLane[index] = { line = line } end
      table.insert(ofLane, { line = lane })
      for _, each in ipairs(ofLane) do
        each.view = lineView(shared, limiter, key, lane, each.line)
        views[#views + 1] = each.view
      end
      if hasQueues(limiter) then addQueue(reply, limiter, key, lane, ofLane) end
    end
  end
  local unread = found.unread
  reply.lines, reply.latestHold = views, limiter.rare.latestHold
  reply.pause = { isShown = found.isPaused, reason = found.pausedReason, lanes = limiter.rare.pausedLanes or 0 }
  reply.pause.keys = #pausedKeys > 0 and pausedKeys or nil
  if unread.waiting > 0 then
    local line = unread.canMove and unreadView(shared, limiter, unread) or nil
    reply.unread = { mayBePaused = unread.paused > 0, line = line }
  end
  return reply
end

-- A waiting row is also noted in `byLane`, for `addQueue`.
local function locate(shared, limiter, rowId, byLane)
  local address = rows.addressOf(limiter, rowId)
  local rank = call('ZRANK', lanes.lineKey(limiter, address), rowId)
  if rank then
    local key, name = lineNames.split(address)
    local lane = lanes.read(limiter, key)
    local line = lanes.line(lane, name)
    local view = lineView(shared, limiter, key, lane, line)
    byLane[key] = byLane[key] or {}
    table.insert(byLane[key], { line = line, view = view, rank = rank })
    return { position = rank + 1, line = view }
  end
  local flight, row = limiters.flights:get(limiters.flightField(limiter, rowId)), limiters.readRow(limiter, rowId)
  return { releasedAt = flight and not flight.rare.isExpired and (row and row.releasedAt or flight.slotAt) or nil }
end

-- {id, rowIds}. Replies with a snapshot and `rows`, or false. A row is {position, line}, {releasedAt} or {}.
ops['limiter.locate'] = function(args)
  local limiter = limiters.read(args.id)
  if not limiter then return false end
  local reply, shared = snapshotOf(limiter)
  local byLane = {}
  reply.rows = {}
  for index, rowId in ipairs(args.rowIds) do reply.rows[index] = locate(shared, limiter, rowId, byLane) end
  for key, found in pairs(hasQueues(limiter) and byLane or {}) do
    addQueue(reply, limiter, key, lanes.read(limiter, key), found)
  end
  return reply
end

-- {id}. Replies with `GateCounts`, or false.
ops['limiter.counts'] = function(args)
  local limiter = limiters.read(args.id)
  if not limiter then return false end
  local pausedLanes = limiter.rare.pausedLanes or 0
  return {
    waiting = limiter.waiting, inFlight = limiter.flying, released = limiter.released, pausedLanes = pausedLanes,
    -- With no paused lane, the answer needs no look at the lanes.
    isPaused = limiter.rare.isPaused or pausedLanes > 0 and survey(limiter).isPaused,
  }
end
