-- How limiters, lanes and flights are stored. Every release reads and writes all three, so they are packed structs,
-- which Lua reads faster than MessagePack. A number that is not set is 0, and such a text is ''.

local pack, unpackStruct = struct.pack, struct.unpack
local NEVER = math.huge

-- `dueAt` is when the gate must next look at the lane: NEVER while only an event can move it.
local LANE = '<ddddddddd'

local function packLane(lane)
  return pack(LANE, lane.waiting, lane.flying, lane.last, lane.date, lane.used, lane.holdUntil, lane.backoffMs,
    lane.failures, lane.dueAt)
end

local function laneOf(waiting, flying, last, date, used, holdUntil, backoffMs, failures, dueAt)
  return {
    waiting = waiting, flying = flying, last = last, date = date, used = used, holdUntil = holdUntil,
    backoffMs = backoffMs, failures = failures, dueAt = dueAt,
  }
end

local function unpackLane(packed, offset) return laneOf(unpackStruct(LANE, packed, offset)) end
local function newLane() return laneOf(0, 0, 0, 0, 0, 0, 0, 0, NEVER) end

local LANES = { pack = packLane, unpack = unpackLane }

-- The holder's reading of the settings and the calendar: see `Stretch` in calendar.ts. Many limiters have the same
-- rules, so a script unpacks each once.
local RULES = '<dddddddB'
local knownRules = {}

local function rulesOf(packed)
  if not knownRules[packed] then
    local startsAt, endsAt, date, dateEndsAt, gapMs, dailyLimit, maxInFlight, isOpen = unpackStruct(RULES, packed)
    knownRules[packed] = {
      packed = packed, startsAt = startsAt, endsAt = endsAt, date = date, dateEndsAt = dateEndsAt, gapMs = gapMs,
      dailyLimit = dailyLimit, maxInFlight = maxInFlight, isOpen = isOpen == 1,
    }
  end
  return knownRules[packed]
end

local function rulesFrom(stretch)
  return rulesOf(pack(RULES, stretch.startsAt, stretch.endsAt, stretch.date, stretch.dateEndsAt, stretch.gapMs,
    stretch.dailyLimit or NEVER, stretch.maxInFlight or NEVER, stretch.isOpen and 1 or 0))
end

-- These hold at no time, so the gate asks for new ones.
local function noRules() return rulesOf(pack(RULES, 0, 0, 0, 0, 0, 0, 0, 0)) end

-- A limiter's record ends with its default lane, so that the usual release touches no other. `rare` holds, in
-- MessagePack, the fields that most limiters lack: isIncomplete, isPaused, pausedReason, strikes, givenUp, rescan
-- and notBefore.
local LIMITER = '<ddddddBc0Bc0Bc0Hc0Bc0Hc0'

local LIMITERS = {
  pack = function(l)
    local rules, rare = l.rules.packed, next(l.rare) and cmsgpack.pack(l.rare) or ''
    return pack(LIMITER, l.arrivals, l.waiting, l.flying, l.released, l.keyedLanes, l.backupAt, #l.uid, l.uid,
      #l.rev, l.rev, #l.holder, l.holder, #l.source, l.source, #rules, rules, #rare, rare) .. packLane(l.lane)
  end,
  unpack = function(packed)
    local arrivals, waiting, flying, released, keyedLanes, backupAt, uid, rev, holder, source, rules, rare, laneAt =
      unpackStruct(LIMITER, packed)
    return {
      arrivals = arrivals, waiting = waiting, flying = flying, released = released, keyedLanes = keyedLanes,
      backupAt = backupAt, uid = uid, rev = rev, holder = holder, source = source, rules = rulesOf(rules),
      rare = rare ~= '' and cmsgpack.unpack(rare) or {}, lane = unpackLane(packed, laneAt),
    }
  end,
}

local function newLimiter(uid)
  return {
    arrivals = 0, waiting = 0, flying = 0, released = 0, keyedLanes = 0, backupAt = 0, uid = uid, holder = '',
    rules = noRules(), rare = {}, lane = newLane(),
  }
end

-- A flight is stored under its limiter's uid and its row's id. `isFreed` and `isCancelled` are rare, and kept out of
-- the constructor so that the table stays small.
-- The padding takes it past 64 bytes. Redis keeps a hash of smaller values as a list, which it has to search.
local FLIGHT = '<ddddBBBxxxxxxxxxxxxBc0Hc0Hc0'

local FLIGHTS = {
  pack = function(f)
    return pack(FLIGHT, f.arrival, f.turn, f.slotAt, f.slotBefore, f.hasRecord and 1 or 0, f.isFreed and 1 or 0,
      f.isCancelled and 1 or 0, #f.worker, f.worker, #f.id, f.id, #f.lane, f.lane)
  end,
  unpack = function(packed)
    local arrival, turn, slotAt, slotBefore, hasRecord, isFreed, isCancelled, worker, id, lane =
      unpackStruct(FLIGHT, packed)
    local flight = {
      id = id, lane = lane, arrival = arrival, worker = worker, turn = turn, slotAt = slotAt, slotBefore = slotBefore,
      hasRecord = hasRecord == 1,
    }
    if isFreed == 1 then flight.isFreed = true end
    if isCancelled == 1 then flight.isCancelled = true end
    return flight
  end,
}
