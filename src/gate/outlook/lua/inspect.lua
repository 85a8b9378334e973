-- Reads for the status and for positions. They write nothing. The replies' types are in outlook.ts.

local call, now, ops = redis.call, store.now, store.ops
local LANES_PER_PAGE = 500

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
      isPaused = rare.isPaused, pausedReason = rare.pausedReason, isMember = rare.membership and true,
    },
  }
  if not limit then return snapshot end
  snapshot.shared = { limit = limit, competitions = {} }
  local others = limiter.waiting > 0 and backlogs.othersOf(limit, limiter) or {}
  return snapshot, { limit = limit, others = others, competitions = snapshot.shared.competitions, accounts = {} }
end

-- Adds an account's `Competition` to the reply, if no line has yet. Gives its number there, and each lane's turn in it.
local function accountFor(shared, limiter, key)
  local name = slots.keyOf(shared.limit, key)
  if not shared.accounts[name] then
    local onlyKey = shared.limit.isPerKey and key or nil
    local competition, keys = backlogs.competition(shared.limit, limiter, shared.others, onlyKey)
    local account = { number = competition and #shared.competitions, lanesAhead = {}, lanesRead = #keys }
    shared.competitions[#shared.competitions + 1] = competition
    for index, laneKey in ipairs(keys) do account.lanesAhead[laneKey] = index - 1 end
    shared.accounts[name] = account
  end
  return shared.accounts[name]
end

-- Where a line stands at its shared limit. Nil if its rows pass with no slot of that.
local function placeOf(shared, limiter, key, lane, line)
  if line.waiting == 0 or (line == lane and limiters.planOf(limiter).entry == 'sleep') then return nil end
  local account = accountFor(shared, limiter, key)
  return account.number and {
    competition = account.number,
    lanesAhead = account.lanesAhead[key] or call('ZRANK', lanes.dueKey(limiter), key) or account.lanesRead,
    callsAhead = line == lane and lanes.totals(lane) - lane.waiting or 0,
    callsPerRow = line == lane and backlogs.callsPerRow(limiter) or 1,
  }
end

-- One line of a lane, with the account that it draws on.
local function lineView(shared, limiter, key, lane, line)
  local account = lanes.openAccount(limiter, lane, line)
  local hold = shared and sharedLimits.account(shared.limit, slots.keyOf(shared.limit, key), true)
  local ownHoldUntil = math.max(lane.holdUntil, account.holdUntil or 0)
  if not hold or hold.holdUntil <= ownHoldUntil then
    hold = { holdUntil = ownHoldUntil, heldReason = lane.rare.heldReason }
  end
  return {
    waiting = line.waiting, flying = account.flying, last = account.last, date = account.date, used = account.used,
    holdUntil = hold.holdUntil, heldReason = hold.heldReason, pausedReason = feedback.pausedReason(limiter, lane),
    isMain = line == lane, place = shared and placeOf(shared, limiter, key, lane, line),
  }
end

local function addLines(views, shared, limiter, key, lane)
  local waiting, flying = lanes.totals(lane)
  if waiting + flying == 0 and lane.holdUntil <= now and not lane.rare.pausedReason then return end
  for _, line in ipairs(lanes.namedLines(lane)) do views[#views + 1] = lineView(shared, limiter, key, lane, line) end
  views[#views + 1] = lineView(shared, limiter, key, lane, lane)
end

-- {id, cursor}. Replies with a snapshot, `cursor`, and `lines`: those of a page of the lanes that are not idle.
-- False if there is no such limiter.
ops['limiter.status'] = function(args)
  local limiter = limiters.read(args.id)
  if not limiter then return false end
  local reply, shared = snapshotOf(limiter)
  -- Under `per_key`, each lane costs a look at its account and at that lane of every other member.
  local count = shared and shared.limit.isPerKey and math.ceil(LANES_PER_PAGE / (4 + #shared.others)) or LANES_PER_PAGE
  local page = call('HSCAN', lanes.keyed(limiter).key, args.cursor, 'COUNT', count)
  reply.cursor, reply.lines = page[1], {}
  if args.cursor == '0' then addLines(reply.lines, shared, limiter, lanes.DEFAULT, limiter.lane) end
  for index = 1, #page[2], 2 do
    addLines(reply.lines, shared, limiter, page[2][index], packing.LANES.unpack(page[2][index + 1]))
  end
  return reply
end

local function locate(shared, limiter, rowId)
  local address = rows.addressOf(limiter, rowId)
  local rank = call('ZRANK', lanes.lineKey(limiter, address), rowId)
  if rank then
    local key, name = lanes.split(limiter, address)
    local lane = lanes.read(limiter, key)
    return { position = rank + 1, line = lineView(shared, limiter, key, lane, lanes.line(lane, name)) }
  end
  local flight, row = limiters.flights:get(limiters.flightField(limiter, rowId)), limiters.readRow(limiter, rowId)
  return { releasedAt = flight and (row and row.releasedAt or flight.slotAt) or nil }
end

-- {id, rowIds}. Replies with a snapshot and `rows`, or false. A row is {position, line}, {releasedAt} or {}.
ops['limiter.locate'] = function(args)
  local limiter = limiters.read(args.id)
  if not limiter then return false end
  local reply, shared = snapshotOf(limiter)
  reply.rows = {}
  for index, rowId in ipairs(args.rowIds) do reply.rows[index] = locate(shared, limiter, rowId) end
  return reply
end

-- {id}. Replies with `GateCounts`, or false.
ops['limiter.counts'] = function(args)
  local limiter = limiters.read(args.id)
  return limiter and {
    waiting = limiter.waiting, inFlight = limiter.flying, released = limiter.released,
    isPaused = limiter.rare.isPaused or false, pausedLanes = limiter.rare.pausedLanes or 0,
  }
end
