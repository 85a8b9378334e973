-- How limiters, lanes and flights are stored. Every release reads and writes all three, so they are packed structs,
-- which Lua reads faster than MessagePack. A number that is not set is 0, and such a text is ''.
-- Each starts with its format version, and has a table `rare`, in MessagePack, for what most records lack.

local pack, unpack, next = struct.pack, struct.unpack, next
local VERSION = 3
local NEVER = math.huge

local packing = { VERSION = VERSION, NEVER = NEVER }

local function packRare(rare) return next(rare) and cmsgpack.pack(rare) or '' end
local function unpackRare(packed) return packed ~= '' and cmsgpack.unpack(packed) or {} end

-- `dueAt` is when the gate must next look at the lane: NEVER while only an event can move it.
local LANE = '<BddddddddI4c0'

local function packLane(lane)
  local rare = packRare(lane.rare)
  return pack(LANE, VERSION, lane.waiting, lane.flying, lane.last, lane.run, lane.date, lane.used, lane.holdUntil,
    lane.dueAt, #rare, rare)
end

local function unpackLane(packed, offset)
  local _, waiting, flying, last, run, date, used, holdUntil, dueAt, rare = unpack(LANE, packed, offset)
  return {
    waiting = waiting, flying = flying, last = last, run = run, date = date, used = used, holdUntil = holdUntil,
    dueAt = dueAt, rare = unpackRare(rare),
  }
end

packing.LANES = { pack = packLane, unpack = unpackLane }

function packing.newLane()
  return { waiting = 0, flying = 0, last = 0, run = 0, date = 0, used = 0, holdUntil = 0, dueAt = NEVER, rare = {} }
end

-- See `Span` in calendar.ts. Many limiters have the same one, so a script unpacks each once.
local SPAN = '<ddddddddB'
local knownSpans = {}

function packing.unpackSpan(packed)
  if not knownSpans[packed] then
    local startsAt, endsAt, date, dateEndsAt, gapMs, slotsPerPeriod, dailyLimit, maxInFlight, isOpen =
      unpack(SPAN, packed)
    knownSpans[packed] = {
      packed = packed, startsAt = startsAt, endsAt = endsAt, date = date, dateEndsAt = dateEndsAt, gapMs = gapMs,
      slotsPerPeriod = slotsPerPeriod, dailyLimit = dailyLimit, maxInFlight = maxInFlight, isOpen = isOpen == 1,
    }
  end
  return knownSpans[packed]
end

function packing.spanFrom(span)
  return packing.unpackSpan(pack(SPAN, span.startsAt, span.endsAt, span.date, span.dateEndsAt, span.gapMs,
    span.slotsPerPeriod, span.dailyLimit or NEVER, span.maxInFlight or NEVER, span.isOpen and 1 or 0))
end

-- A span that covers no time, so that the gate asks for a new one. It keeps what a refusal of a call that is still in
-- flight needs of the span `before`.
function packing.emptySpan(before)
  return packing.spanFrom({
    startsAt = 0, endsAt = 0, date = 0, dateEndsAt = 0, slotsPerPeriod = 0,
    gapMs = before and before.gapMs or 0, maxInFlight = before and before.maxInFlight,
  })
end

-- A limiter's record ends with its default lane, so that the usual release touches no other.
local LIMITER = '<BddddddBBc0Bc0Bc0Hc0Bc0I4c0'

packing.LIMITERS = {
  pack = function(l)
    local span, rare = l.span.packed, packRare(l.rare)
    return pack(LIMITER, VERSION, l.arrivals, l.waiting, l.flying, l.released, l.keyedLanes, l.backupAt,
      l.hasRecords and 1 or 0, #l.uid, l.uid, #l.rev, l.rev, #l.owner, l.owner, #l.source, l.source, #span, span,
      #rare, rare) .. packLane(l.lane)
  end,
  unpack = function(packed)
    local _, arrivals, waiting, flying, released, keyedLanes, backupAt, hasRecords, uid, rev, owner, source, span, rare,
      laneAt = unpack(LIMITER, packed)
    return {
      arrivals = arrivals, waiting = waiting, flying = flying, released = released, keyedLanes = keyedLanes,
      backupAt = backupAt, hasRecords = hasRecords == 1, uid = uid, rev = rev, owner = owner, source = source,
      span = packing.unpackSpan(span), rare = unpackRare(rare), lane = unpackLane(packed, laneAt),
    }
  end,
}

-- The padding takes a flight past 64 bytes. Redis keeps a hash of smaller values as a list, which it has to search.
local FLIGHT = '<BddddxxxxxxxxxxxxBc0Hc0Hc0I4c0'

packing.FLIGHTS = {
  pack = function(f)
    local rare = packRare(f.rare)
    return pack(FLIGHT, VERSION, f.arrival, f.turn, f.slotAt, f.slotBefore, #f.process, f.process, #f.id, f.id,
      #f.address, f.address, #rare, rare)
  end,
  unpack = function(packed)
    local _, arrival, turn, slotAt, slotBefore, process, id, address, rare = unpack(FLIGHT, packed)
    return {
      id = id, address = address, arrival = arrival, process = process, turn = turn, slotAt = slotAt,
      slotBefore = slotBefore, rare = unpackRare(rare),
    }
  end,
}

return packing
