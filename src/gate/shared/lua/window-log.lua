-- Loaded on first use.
-- What was used within one rule's window: {slices, total, sliceStartedAt, dateEndsAt?}.
-- `slices` is a packed list of (time, amount), oldest first. Calls that are close together share a slice, which has the
-- time of its last call. So a log stays small at any rate, and an amount can leave the window late, but never early.

local now = store.now
local SLICE, SLICE_BYTES = '<dd', 16
local SLICES_PER_WINDOW = 160
local DAY_MS = 86400000

local windowLog = {}

function windowLog.new() return { slices = '', total = 0, sliceStartedAt = 0 } end

local function sliceAt(log, offset) return struct.unpack(SLICE, log.slices, offset) end

local function replaceSlice(log, offset, time, amount)
  log.slices = string.sub(log.slices, 1, offset - 1) .. struct.pack(SLICE, time, amount) ..
    string.sub(log.slices, offset + SLICE_BYTES)
end

-- The start and the end of today in a zone. Lua knows no zones, so it is given the first midnight after each change of
-- the clocks, and counts whole days from there.
local function today(zone)
  local midnights = cjson.decode(redis.call('HGET', store.sharedPrefix .. 'midnights', zone))
  local index = 1
  while midnights[index + 1] and midnights[index + 1] <= now do index = index + 1 end
  local nextChange = midnights[index + 1] or math.huge
  local startsAt = now - (now - midnights[index]) % DAY_MS
  -- The day on which the clocks change is longer or shorter than the others.
  if nextChange - startsAt < DAY_MS / 2 then startsAt = startsAt - DAY_MS end
  return startsAt, nextChange - startsAt < DAY_MS * 1.5 and nextChange or startsAt + DAY_MS
end

-- Drops what has left the rule's window.
function windowLog.trim(log, rule)
  local from = now - rule.paddedMs + 1
  if rule.timezone then
    if now < (log.dateEndsAt or 0) then return end
    from, log.dateEndsAt = today(rule.timezone)
  end
  local offset = 1
  while offset < #log.slices do
    local time, amount = sliceAt(log, offset)
    if time >= from then break end
    log.total, offset = log.total - amount, offset + SLICE_BYTES
  end
  if offset > 1 then log.slices = string.sub(log.slices, offset) end
  -- Sums of fractions leave a rest.
  if log.slices == '' then log.total = 0 end
end

-- When an amount that was used at `time` leaves the window.
function windowLog.leavesAt(log, rule, time) return log.dateEndsAt or time + rule.paddedMs end

-- The earliest time at which the window has room for `amount`.
function windowLog.roomAt(log, rule, amount)
  local excess, at, offset = log.total + amount - rule.max, 0, 1
  while excess > 1e-6 and offset < #log.slices do
    local time, used = sliceAt(log, offset)
    excess, at, offset = excess - used, windowLog.leavesAt(log, rule, time), offset + SLICE_BYTES
  end
  return at
end

-- `time` is now, or a little later. An amount never gets an earlier time than the one before it.
function windowLog.add(log, rule, amount, time)
  local last = #log.slices - SLICE_BYTES + 1
  local lastTime, used = 0, 0
  if last > 0 then lastTime, used = sliceAt(log, last) end
  if last > 0 and (now - log.sliceStartedAt < rule.windowMs / SLICES_PER_WINDOW or time <= lastTime) then
    replaceSlice(log, last, math.max(lastTime, time), used + amount)
  else
    log.slices, log.sliceStartedAt = log.slices .. struct.pack(SLICE, time, amount), now
  end
  log.total = log.total + amount
end

-- Takes back an amount that was added at `addedAt`, unless it has left the window.
function windowLog.remove(log, rule, amount, addedAt)
  local hasLeft = addedAt + rule.paddedMs <= now or (rule.timezone and addedAt < today(rule.timezone))
  if hasLeft then return end
  local offset = #log.slices + 1
  while offset > 1 and sliceAt(log, offset - SLICE_BYTES) >= addedAt do offset = offset - SLICE_BYTES end
  if offset > #log.slices then return end
  local time, used = sliceAt(log, offset)
  local removed = math.min(amount, used)
  replaceSlice(log, offset, time, used - removed)
  log.total = log.total - removed
end

-- The time of the first call from `from` on.
function windowLog.firstFrom(log, from)
  for offset = 1, #log.slices, SLICE_BYTES do
    local time, used = sliceAt(log, offset)
    if time >= from and used > 0 then return time end
  end
end

-- The slices as one list: time, amount, time, amount.
function windowLog.numbers(log)
  local numbers = {}
  for offset = 1, #log.slices, SLICE_BYTES do numbers[#numbers + 1], numbers[#numbers + 2] = sliceAt(log, offset) end
  return numbers
end

return windowLog
