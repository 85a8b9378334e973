-- Loaded on first use.
-- Under `max_wait`, since when each row has waited: a sorted set of the rows that have never been released. A limiter
-- without it keeps no such times. A flight keeps its row's as `since`, in case its release is undone.

local call, now = redis.call, store.now
local ROWS_PER_PAGE, BYTES_PER_TURN = 300, 1024 * 1024

local waits = {}

function waits.keyOf(limiter) return limiters.key(limiter, 'since') end

function waits.begin(limiter, rowId, since)
  call('ZADD', waits.keyOf(limiter), since or now, rowId)
  -- The limiter may be asleep, with no row that could expire.
  if since or call('ZCARD', waits.keyOf(limiter)) == 1 then limiters.wake(limiter) end
end

-- Gives the time at which the wait began.
function waits.finish(limiter, rowId)
  local since = tonumber(call('ZSCORE', waits.keyOf(limiter), rowId))
  if since then call('ZREM', waits.keyOf(limiter), rowId) end
  return since
end

-- With nil, rows may wait for ever.
function waits.setLimit(limiter, maxWaitMs)
  local rare = limiter.rare
  if not maxWaitMs then
    call('UNLINK', waits.keyOf(limiter))
    rare.untimed = nil
  elseif not rare.maxWaitMs and limiter.waiting > 0 then
    rare.untimed = { keys = { lanes.DEFAULT }, lanesCursor = '0', addresses = {}, at = now }
  end
  rare.maxWaitMs = maxWaitMs
end

-- A workflow's row says when it began to wait, in the last field of that name. One of the library counts from the edit.
-- Also gives how many bytes it has read.
local function sinceOf(limiter, rowId)
  local row = limiter.source ~= '' and call('HGET', store.prefix .. limiter.source, rowId) or ''
  return math.min(tonumber(string.match(row, '^.*"sinceMs":(%d+)')) or math.huge, limiter.rare.untimed.at), #row
end

-- Gives the share of a turn's work that it has done. If large rows use that up, the next turn reads the page again.
local function timePage(limiter, untimed)
  local lineKey, bytes = lanes.lineKey(limiter, untimed.addresses[1]), 0
  local page = call('ZSCAN', lineKey, untimed.cursor or '0', 'COUNT', ROWS_PER_PAGE)
  for index = 1, #page[2], 2 do
    if bytes > BYTES_PER_TURN then return 1 end
    local rowId = page[2][index]
    local record = limiters.readRow(limiter, rowId)
    local mayExpire = not (record and (record.releasedAt or record.key))
    if mayExpire and not call('ZSCORE', waits.keyOf(limiter), rowId) then
      local since, size = sinceOf(limiter, rowId)
      call('ZADD', waits.keyOf(limiter), since, rowId)
      bytes = bytes + size
    end
  end
  untimed.cursor = page[1] ~= '0' and page[1] or nil
  if not untimed.cursor then table.remove(untimed.addresses, 1) end
  return math.max((#page[2] / 2 + 1) / ROWS_PER_PAGE, bytes / BYTES_PER_TURN)
end

-- Gives times to some of the rows that were waiting when `max_wait` was set. `rare.untimed` says how far that has come.
function waits.timeOldRows(limiter)
  local untimed, left = limiter.rare.untimed, 1
  while left > 0 do
    if untimed.addresses[1] then
      left = left - timePage(limiter, untimed)
    elseif untimed.keys[1] then
      local key = table.remove(untimed.keys)
      local lane = lanes.read(limiter, key)
      untimed.addresses = { key }
      for _, line in ipairs(lane and lanes.namedLines(lane) or {}) do
        table.insert(untimed.addresses, lineNames.addressOf(key, line.name))
      end
    elseif untimed.lanesCursor then
      local page = call('HSCAN', lanes.keyed(limiter).key, untimed.lanesCursor, 'COUNT', 50)
      for index = 1, #page[2], 2 do table.insert(untimed.keys, page[2][index]) end
      untimed.lanesCursor, left = page[1] ~= '0' and page[1] or nil, left - 1 / ROWS_PER_PAGE
    else
      limiter.rare.untimed = nil
      return
    end
  end
end

return waits
