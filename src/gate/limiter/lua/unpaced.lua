-- Loaded on first use.
-- Rows that leave a limiter with no slot, even while it is paused: those that have waited longer than `max_wait`, and
-- the library's excluded rows.

local call, now = redis.call, store.now
local NEVER = packing.NEVER
local ROWS_PER_TURN = 100

local unpaced = {}

local function expire(turn, limiter, rowId)
  local record = limiters.readRow(limiter, rowId)
  local key, name = lineNames.split(record and record.lane or lanes.DEFAULT)
  local score = call('ZSCORE', lanes.lineKey(limiter, lineNames.addressOf(key, name)), rowId)
  if not score then return waits.finish(limiter, rowId) end
  local lane = lanes.edit(limiter, key)
  local head = heads.at(limiter, key, lane, lanes.line(lane, name), rowId, score)
  head.record = record
  lettingGo.withNoSlot(turn, limiter, head, 'isExpired', true)
  lanes.countIfPaused(limiter, lane, -1)
  lanes.poke(limiter, key, lane)
end

local function serveExpired(turn, limiter)
  if limiter.rare.untimed then
    waits.timeOldRows(limiter)
    if limiter.rare.untimed then return now end
  end
  local oldest = call('ZRANGE', waits.keyOf(limiter), 0, 0, 'WITHSCORES')
  for _ = 1, ROWS_PER_TURN do
    local expiresAt = oldest[1] and oldest[2] + limiter.rare.maxWaitMs or NEVER
    if expiresAt > now then return expiresAt end
    if not release.hasRoomFor(turn, limiter, oldest[1]) then break end
    expire(turn, limiter, oldest[1])
    oldest = call('ZRANGE', waits.keyOf(limiter), 0, 0, 'WITHSCORES')
  end
  return now
end

local function serveExcluded(turn, limiter)
  local lane = limiter.lane
  for _ = 1, ROWS_PER_TURN do
    if lanes.waitingIn(lane, lineNames.EXCLUDED) == 0 then return NEVER end
    local line = lanes.line(lane, lineNames.EXCLUDED)
    if line.notBefore > now then return line.notBefore end
    local head = heads.of(limiter, lanes.DEFAULT, lane, line)
    if head then
      if not release.hasRoomFor(turn, limiter, head.rowId) then break end
      head.record = limiters.readRow(limiter, head.rowId)
      lettingGo.withNoSlot(turn, limiter, head, 'isExcluded', true)
      lanes.countIfPaused(limiter, lane, -1)
    end
  end
  return now
end

-- Gives the time at which the next such row is due, which is now if some are left for the next turn. Also tells whether
-- expired rows are left: the lanes must then wait, or one of those could get a slot.
function unpaced.serve(turn, limiter)
  local expiresAt = limiter.rare.maxWaitMs and serveExpired(turn, limiter) or NEVER
  return math.min(expiresAt, serveExcluded(turn, limiter)), expiresAt <= now
end

return unpaced
