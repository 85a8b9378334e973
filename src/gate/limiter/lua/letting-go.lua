-- Takes a row out of its line and puts it in flight. The turn's reply carries all that its call needs, because if
-- anything were awaited between the gate and the call, calls would bunch.

local call, now = redis.call, store.now

local lettingGo = {}

-- The address to which a row returns: that of its line, or of its usual line if it was aside.
local function homeOf(head)
  if not (head.line.name and lineNames.read(head.line.name).isAside) then return head.address end
  return lineNames.changed(head.address, { isAside = false })
end

-- `head` is as heads.lua gives it, with the row's `record`. `rare` becomes the flight's: see flights.lua.
-- Gives the flight, and the row's `ReleaseReply` (turn.ts).
function lettingGo.row(turn, limiter, head, account, rare)
  local rowId, record = head.rowId, head.record
  local arrival = record and record.arrival and string.format('%.17g', record.arrival) or head.arrival
  local data = limiter.source ~= '' and call('HGET', store.prefix .. limiter.source, rowId) or record and record.data
  call('ZREM', head.lineKey, rowId)

  local field = limiters.flightField(limiter, rowId)
  local flight = {
    id = limiter.id, address = homeOf(head), arrival = arrival, process = turn.process, turn = turn.turn,
    slotAt = now, slotBefore = account.last, rare = rare,
  }
  limiters.flights:put(field, flight)
  rare.account = account.name
  if limiter.rare.maxWaitMs then rare.since = waits.finish(limiter, rowId) end
  lanes.count(limiter, head.line, -1)
  if head.line.name then lanes.dropIfSpare(head.lane, head.line) end
  limiter.flying = limiter.flying + 1
  if not rare.hasNoSlot then account.flying = account.flying + 1 end
  if not (record and record.releasedAt or rare.isExpired) then limiter.released = limiter.released + 1 end

  local reply = { limiter.id, field, record and record.key or head.key, arrival, data and store.attach(data) or false }
  if record then
    reply[6] = {
      account = account.name, cost = record.cost, releasedAtMs = record.releasedAt, attemptsSpent = record.attempts,
      together = record.together, lastChanceAt = record.refused and refusals.lastChanceAt(head.lane, record.refused),
      zone = head.line.name and lineNames.read(head.line.name).zone, isFree = head.isFree or nil,
    }
  end
  turn.bytes = turn.bytes + (data and #data or 0)
  turn.granted[#turn.granted + 1] = field
  return flight, reply
end

-- The details of a row's reply, for adding to.
function lettingGo.detailsOf(reply)
  reply[6] = reply[6] or {}
  return reply[6]
end

-- Lets a row go that gets no slot and is not counted. `why` is the field of its `Release` that says why.
function lettingGo.withNoSlot(turn, limiter, head, why, value)
  local rare = { hasNoSlot = true, isFree = true, isExpired = why == 'isExpired' or nil }
  rare.isExcluded = why == 'isExcluded' or nil
  local _, reply = lettingGo.row(turn, limiter, head, head.account or head.lane, rare)
  lettingGo.detailsOf(reply)[why] = value
  turn.releases[#turn.releases + 1] = reply
end

return lettingGo
