-- Format 2 gave each kept reply a key of its own, which outlived its workflow. This moves the replies into their
-- sheets' hashes, and deletes those whose workflow is gone.

local call = redis.call
local KEYS_PER_CALL = 1000
local start = store.prefix .. 'sheet:'

local function keepFor(key, ms)
  if call('PTTL', key) < ms then call('PEXPIRE', key, ms) end
end

local function moveReply(key)
  local sheet, name = string.match(key, '^([^:]+):reply:(.+)$', #start + 1)
  if not sheet then return end
  local leftMs = call('PTTL', key)
  if leftMs > 0 and call('HEXISTS', store.prefix .. 'workflows', sheet) == 1 then
    local repliesKey, endsKey = start .. sheet .. ':replies', start .. sheet .. ':reply-ends'
    call('HSET', repliesKey, name, call('GET', key))
    call('ZADD', endsKey, store.now + leftMs, name)
    keepFor(repliesKey, leftMs)
    keepFor(endsKey, leftMs)
  end
  call('UNLINK', key)
end

migration.step(3, 'kept replies', function(cursor)
  -- Only a server keeps replies, and nothing lists them, so other areas are spared the scan of all keys.
  if migration.area ~= 'workflows' then return end
  local pattern = string.gsub(start, '%p', '\\%0') .. '*:reply:*'
  local page = call('SCAN', cursor or '0', 'MATCH', pattern, 'COUNT', KEYS_PER_CALL)
  for _, key in ipairs(page[2]) do moveReply(key) end
  return page[1] ~= '0' and page[1] or nil
end)
