-- The start of every script: its arguments, its clock, and the running of one operation.
--   KEYS[1]  the area's format key; every other key shares its hash tag
--   ARGV     the name of an operation, its arguments as JSON, and any long texts
--   reply    JSON of {result, wakes, faults?, events?}, and any long texts
-- Defined before this file: `clock(ms)`, which maps Redis's time to the `now` that all pacing reads, and `STAMPS`,
-- which is false for a store that must leave the format key alone.

local FORMAT = 3
local ARGUMENTS_PER_COMMAND = 1000
local LONGEST_EXPIRY_MS = 10 * 366 * 86400000
local REFUSALS = { 'OOM command', 'READONLY ', 'MISCONF ', 'NOREPLICAS ' }

local call = redis.call
local time = call('TIME')
local realNow = time[1] * 1000 + math.floor(time[2] / 1000)

local prefix, namespacePrefix, area = string.match(KEYS[1], '^((.*:)([^:]+):)format$')

local store = {
  FORMAT = FORMAT,
  keepsFormat = not STAMPS,
  prefix = prefix,
  area = area,
  namespacePrefix = namespacePrefix,
  -- What all areas have in common lies in the area `shared`.
  sharedPrefix = namespacePrefix .. 'shared:',
  formatKey = KEYS[1],
  migrationKey = prefix .. 'migration',
  realNow = realNow,
  now = clock(realNow),
  micros = time[2] % 1000,
  ops = {},
  -- Operations that touch nothing that a migration changes. They neither stamp an area nor wait for its migration.
  opsOnAnyFormat = {},
  wakes = {},
}

-- While a Cluster slot moves, each of its two nodes has only some of the keys, and refuses a command on several keys
-- unless it has them all. The key `nothing` never exists, so the script then ends here, before it has done anything.
local stamp = call('MGET', store.formatKey, store.migrationKey, prefix .. 'nothing')
local format, isMigrating = tonumber(stamp[1]), stamp[2]
local reply, faults, events, refusal, finishers = { '' }, nil, nil, nil, {}

-- An area is 'old' until the last step of its migration is done.
function store.formatState()
  if not format then return 'empty' end
  return (format < FORMAT or isMigrating) and 'old' or 'current'
end

-- Redis stops a script for lack of memory only at its first write. Work that drains a backlog starts with this one.
function store.runEvenIfFull()
  call('DEL', store.prefix .. 'nothing')
end

-- Runs a command over any number of arguments. Lua's stack takes only a few thousand at once.
function store.callInParts(command, key, args)
  for first = 1, #args, ARGUMENTS_PER_COMMAND do
    call(command, key, unpack(args, first, math.min(first + ARGUMENTS_PER_COMMAND - 1, #args)))
  end
end

-- Sets a key that expires. Redis refuses a time that is not a whole number in its range, so any number is made one.
function store.setFor(key, value, ms)
  call('SET', key, value, 'PX', string.format('%d', math.max(1, math.min(LONGEST_EXPIRY_MS, math.ceil(ms)))))
end

-- Long texts, by their index from 0: see `TextProgram` in store.ts.
function store.text(index) return ARGV[index + 3] end

function store.attach(text)
  reply[#reply + 1] = text
  return #reply - 2
end

-- Tells the process of damage that the script has worked around. It goes to the log, or to `onError`.
-- Redis refusing a write is no such damage: nothing has been written, so the whole operation fails.
function store.reportFault(message)
  for _, text in ipairs(REFUSALS) do
    if string.find(message, text, 1, true) then refusal = message end
  end
  faults = faults or {}
  faults[#faults + 1] = message
end

-- Tells the process of something that needs an operator: a `StoreEvent` (events.ts).
function store.announce(event)
  events = events or {}
  events[#events + 1] = event
end

-- A command that fails says nothing of where it was called. Scripts have no `debug`, but `error` starts its message
-- with the line at a level of the stack, or with nothing where that level is not Lua.
local function withLine(problem)
  local message = type(problem) == 'table' and problem.err or tostring(problem)
  if string.find(message, 'user_script:', 1, true) then return message end
  for level = 3, 6 do
    local line = string.match(select(2, pcall(error, '', level)), 'user_script:%d+')
    if line then return message .. ' (' .. line .. ')' end
  end
  return message
end

-- Calls `work`, and gives true and its result, or false and an error message that names its line.
function store.try(work, ...)
  local args, count = { ... }, select('#', ...)
  return xpcall(function() return work(unpack(args, 1, count)) end, withLine)
end

-- `finish` runs after the operation, even one that failed: Redis keeps what a failed script has written, so what was
-- put off must be written too, or the two would disagree.
function store.atEnd(finish) finishers[#finishers + 1] = finish end

store.opsOnAnyFormat['store.now'] = function() return store.now end
store.opsOnAnyFormat['store.ping'] = store.runEvenIfFull
store.opsOnAnyFormat['store.formatState'] = store.formatState

function store.run()
  if format and format > FORMAT then
    return redis.error_reply('ROWGATE format_too_new This namespace holds data of format version ' .. format ..
      ', and this rowgate reads up to version ' .. FORMAT .. '. Upgrade rowgate.')
  end
  local operation = store.opsOnAnyFormat[ARGV[1]]
  if not operation then
    if store.formatState() == 'old' then
      return redis.error_reply('ROWGATE format_too_old This namespace holds data that has yet to be migrated.')
    end
    if not format and STAMPS then
      store.runEvenIfFull()
      call('SET', store.formatKey, FORMAT)
    end
    operation = store.ops[ARGV[1]]
  end
  local isOk, result = store.try(operation, cjson.decode(ARGV[2]))
  for index = #finishers, 1, -1 do
    -- One that fails must not keep the others from writing.
    local hasFinished, message = xpcall(finishers[index], withLine)
    if not hasFinished then store.reportFault(message) end
  end
  if refusal or not isOk then return redis.error_reply(refusal or result) end
  reply[1] = cjson.encode({ result = result, wakes = store.wakes, faults = faults, events = events })
  return reply
end

return store
