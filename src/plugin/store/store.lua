-- The start of every script. A script is this file, the files of its program, and a call of `run`.
--   KEYS[1]  the namespace's format key; every other key shares its prefix, and so its hash tag
--   ARGV     the name of an operation, and its arguments as JSON
--   reply    JSON: {result, wakes}
-- `clock(ms)` is defined before this file. It maps Redis's time to `now`, which all pacing reads.

local FORMAT = 1
local MEMORY_SHARE = 0.8
local ARGUMENTS_PER_COMMAND = 1000

local call = redis.call
local prefix = string.sub(KEYS[1], 1, -#'format' - 1)
local time = call('TIME')
local realNow = time[1] * 1000 + math.floor(time[2] / 1000)
local now = clock(realNow)
local ops, wakes, caches = {}, {}, {}

local format = tonumber(call('GET', KEYS[1]))
if format and format > FORMAT then
  return redis.error_reply('ROWGATE format_too_new This namespace holds data of format version ' .. format ..
    ', and this rowgate reads up to version ' .. FORMAT .. '. Upgrade rowgate.')
end

local function stampFormat()
  if not format then call('SET', KEYS[1], FORMAT) end
end

-- Redis stops a script for lack of memory only at its first write. Work that drains a backlog starts with this one.
local function runEvenIfFull()
  call('DEL', prefix .. 'nothing')
end

-- Runs a command over any number of arguments. Lua's stack takes only a few thousand at once.
local function callInParts(command, key, args)
  for first = 1, #args, ARGUMENTS_PER_COMMAND do
    call(command, key, unpack(args, first, math.min(first + ARGUMENTS_PER_COMMAND - 1, #args)))
  end
end

local function info(section)
  local text = redis.pcall('INFO', section)
  return function(name) return type(text) == 'string' and string.match(text, '\n' .. name .. ':(%S+)') or nil end
end

-- New rows are refused well before Redis's limit, so that the rows it has can finish.
local function hasRoomFor(bytes)
  local memory = info('memory')
  local limit = tonumber(memory('maxmemory')) or 0
  return limit == 0 or tonumber(memory('used_memory')) + bytes <= limit * MEMORY_SHARE
end

-- A hash of records, in MessagePack unless a `codec` is given. Each is read at most once, and what was `put` is
-- written when the script ends.
local Records = {}
Records.__index = Records

local function records(key, codec)
  local cache = caches[key]
  if not cache then
    cache = setmetatable({ key = key, codec = codec or cmsgpack, read = {}, changed = {} }, Records)
    caches[key] = cache
  end
  return cache
end

function Records:get(field)
  local record = self.read[field]
  if record == nil then
    local packed = call('HGET', self.key, field)
    record = packed and self.codec.unpack(packed)
    self.read[field] = record
  end
  return record
end

function Records:prefetch(fields)
  if #fields == 0 then return end
  for index, packed in ipairs(call('HMGET', self.key, unpack(fields))) do
    if self.read[fields[index]] == nil then self.read[fields[index]] = packed and self.codec.unpack(packed) end
  end
end

-- A record of `false` deletes the field.
function Records:put(field, record)
  self.read[field] = record
  self.changed[field] = true
end

function Records:flush()
  local set, deleted = {}, {}
  for field in pairs(self.changed) do
    local record = self.read[field]
    if record then
      set[#set + 1] = field
      set[#set + 1] = self.codec.pack(record)
    else
      deleted[#deleted + 1] = field
    end
  end
  callInParts('HSET', self.key, set)
  callInParts('HDEL', self.key, deleted)
end

-- Due sets: for each BullMQ queue, when each of its subjects next needs a job. See job-queue.ts.
local function setDue(queue, subject, at)
  if at then call('ZADD', prefix .. 'due:' .. queue, at, subject) else call('ZREM', prefix .. 'due:' .. queue, subject) end
end

local woken = {}

-- Asks for a subject's job now. If a job `isHeld` already, it only needs a nudge.
local function wake(queue, subject, isHeld)
  if woken[queue .. subject] then return end
  woken[queue .. subject] = true
  if not isHeld then setDue(queue, subject, now) end
  wakes[#wakes + 1] = { queue, subject, isHeld }
end

-- Gives the subjects that are due within `leadMs`, and puts them off by `retryMs` in case their job never comes.
ops['store.sweep'] = function(args)
  local key = prefix .. 'due:' .. args.queue
  local subjects = call('ZRANGEBYSCORE', key, '-inf', now + args.leadMs, 'LIMIT', 0, args.count)
  if #subjects > 0 then runEvenIfFull() end
  for _, subject in ipairs(subjects) do call('ZADD', key, now + args.leadMs + args.retryMs, subject) end
  return subjects
end

ops['store.now'] = function() return now end

ops['store.durability'] = function()
  return { policy = info('memory')('maxmemory_policy'), appendOnly = info('persistence')('aof_enabled') }
end

local function run()
  local result = ops[ARGV[1]](cjson.decode(ARGV[2]))
  for _, cache in pairs(caches) do cache:flush() end
  return cjson.encode({ result = result, wakes = wakes })
end
