-- Loaded on first use.
-- Under `max_wait`, since when each row has waited: a sorted set of the rows that have never been released. A limiter
-- without it keeps no such times. A flight keeps its row's as `since`, in case its release is undone.

local call, now = redis.call, store.now
local ROWS_PER_PAGE = 300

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
local function sinceOf(limiter, rowId)
  local row = limiter.source ~= '' and call('HGET', store.prefix .. limiter.source, rowId)
  return math.min(tonumber(row and string.match(row, '^.*"sinceMs":(%d+)')) or math.huge, limiter.rare.untimed.at)
end

local function timePage(limiter, untimed)
  local lineKey = lanes.lineKey(limiter, untimed.addresses[1])
  local page = call('ZSCAN', lineKey, untimed.cursor or '0', 'COUNT', ROWS_PER_PAGE)
  for index = 1, #page[2], 2 do
    local rowId = page[2][index]
    local record = limiters.readRow(limiter, rowId)
    local mayExpire = not (record and (record.releasedAt or record.key))
    if mayExpire then call('ZADD', waits.keyOf(limiter), 'NX', sinceOf(limiter, rowId), rowId) end
  end
  untimed.cursor = page[1] ~= '0' and page[1] or nil
  if not untimed.cursor then table.remove(untimed.addresses, 1) end
  return #page[2] / 2 + 1
end

-- Gives times to some of the rows that were waiting when `max_wait` was set. `rare.untimed` says how far that has come.
function waits.timeOldRows(limiter)
  local untimed, left = limiter.rare.untimed, ROWS_PER_PAGE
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
      untimed.lanesCursor, left = page[1] ~= '0' and page[1] or nil, left - 1
    else
      limiter.rare.untimed = nil
      return
    end
  end
end

return waits
