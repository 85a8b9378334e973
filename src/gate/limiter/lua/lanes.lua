-- A limiter's lanes: one for each key, and the default lane ''. A lane holds and pauses as a whole.
-- Rows wait in a lane's lines, each a sorted set. A line's table is {name, waiting} and also an account (budget.lua).
-- Most lanes have only the main line. So that they cost one table, the lane's own table is that line's, with no `name`.
-- line-names.lua says what other lines there are.

local call, now, max = redis.call, store.now, math.max
local NEVER = packing.NEVER
local KEY_START = limiters.KEY_START
local NONE = {}

local lanes = { DEFAULT = '', MAIN = '' }

function lanes.keyed(limiter) return records.open(limiters.key(limiter, 'lanes'), packing.LANES) end
function lanes.dueKey(limiter) return limiters.key(limiter, 'due') end
function lanes.lineKey(limiter, address) return KEY_START .. limiter.uid .. ':line:' .. address end

function lanes.read(limiter, key)
  if key == lanes.DEFAULT then return limiter.lane end
  return lanes.keyed(limiter):get(key)
end

-- Gives a lane of a limiter that is being edited, for changing. A lane that was forgotten starts afresh.
function lanes.edit(limiter, key)
  if key == lanes.DEFAULT then return limiter.lane end
  local keyed = lanes.keyed(limiter)
  local lane = keyed:get(key)
  if not lane then lane, limiter.keyedLanes = packing.newLane(), limiter.keyedLanes + 1 end
  keyed:put(key, lane)
  return lane
end

function lanes.forget(limiter, key)
  if key == lanes.DEFAULT then
    limiter.lane = packing.newLane()
  else
    lanes.keyed(limiter):put(key, false)
    limiter.keyedLanes = limiter.keyedLanes - 1
  end
end

function lanes.namedLines(lane) return lane.rare.lines or NONE end

-- Makes the line if it is new.
function lanes.line(lane, name)
  if name == lanes.MAIN then return lane end
  for _, line in ipairs(lanes.namedLines(lane)) do
    if line.name == name then return line end
  end
  local line = { name = name, waiting = 0, flying = 0, last = 0, run = 0, date = 0, used = 0 }
  lane.rare.lines = lane.rare.lines or {}
  table.insert(lane.rare.lines, line)
  return line
end

function lanes.waitingIn(lane, name)
  for _, line in ipairs(lanes.namedLines(lane)) do
    if line.name == name then return line.waiting end
  end
  return name == lanes.MAIN and lane.waiting or 0
end

-- An empty line that is no account is dropped, so that a lane which has met every zone does not stay large.
function lanes.dropIfSpare(lane, line)
  if line.waiting > 0 or not line.name or lineNames.read(line.name).step == line.name then return end
  for index, other in ipairs(lane.rare.lines) do
    if other == line then table.remove(lane.rare.lines, index) end
  end
  if #lane.rare.lines == 0 then lane.rare.lines = nil end
end

-- Gives the account that a line draws on, and moves into it what the line's own has used. The limiter's plan names it,
-- so it follows each edit of the chain: when a delay is deleted, the calls behind it join the main account.
function lanes.openAccount(limiter, lane, line)
  if line == lane then return line end
  local name = lineNames.read(line.name).step
  if limiter.rare.plan then name = limiters.planOf(limiter).accounts[name] or lanes.MAIN end
  local account = lanes.line(lane, name)
  if account ~= line and line.date ~= 0 then budget.merge(line, account) end
  return account
end

-- The sums over all of a lane's lines: waiting, flying, and the latest slot and its date.
function lanes.totals(lane)
  local waiting, flying, last, date = lane.waiting, lane.flying, lane.last, lane.date
  for _, line in ipairs(lanes.namedLines(lane)) do
    waiting, flying = waiting + line.waiting, flying + line.flying
    last, date = max(last, line.last), max(date, line.date)
  end
  return waiting, flying, last, date
end

-- A resume ends every hold, but cannot visit every lane. So a lane notes how many there had been when it was last
-- held, and catches up when it is next looked at.
function lanes.noteHold(limiter, lane) lane.rare.lifts = limiter.rare.lifts end

function lanes.liftOldHolds(limiter, lane)
  if lane.rare.lifts == limiter.rare.lifts or (lane.holdUntil <= now and not lane.rare.lines) then return end
  lane.holdUntil, lane.rare.lifts = 0, limiter.rare.lifts
  for _, trouble in pairs(lane.rare.trouble or NONE) do trouble.rounds = nil end
  for _, known in pairs(lane.rare.refused or NONE) do known.party = {} end
  for _, line in ipairs(lanes.namedLines(lane)) do
    line.holdUntil = nil
    if line.notBefore then line.notBefore, line.isLifted = 0, true end
  end
end

-- Keyed lanes are also in a sorted set, so that the gate finds the due ones among any number.
function lanes.setDue(limiter, key, lane, at)
  lane.dueAt = at
  if key == lanes.DEFAULT then return end
  if at == NEVER then call('ZREM', lanes.dueKey(limiter), key) else call('ZADD', lanes.dueKey(limiter), at, key) end
end

-- Has the gate look at a lane now. The lane that has been due longest is served first, so an earlier time is kept.
function lanes.poke(limiter, key, lane, at)
  if (at or now) < lane.dueAt then lanes.setDue(limiter, key, lane, at or now) end
  limiters.wake(limiter)
end

-- After a change of settings, the gate looks at every lane again.
function lanes.reconsider(limiter)
  limiter.lane.dueAt = math.min(limiter.lane.dueAt, now)
  if limiter.keyedLanes > 0 then limiter.rare.rescan = '0' end
end

function lanes.count(limiter, line, change)
  line.waiting, limiter.waiting = line.waiting + change, limiter.waiting + change
end

-- Keeps `pausedRows` true when rows join or leave a lane. A pause from before the limiter's last resume is over.
function lanes.countIfPaused(limiter, lane, change)
  local rare = limiter.rare
  if lane.rare.pausedReason and lane.rare.resumes == (rare.resumes or 0) then
    rare.pausedRows = (rare.pausedRows or 0) + change
  end
end

-- `entries` is a flat list of scores and row ids. The lowest score goes first.
-- With `isUrgent`, the lane also goes before the other lanes that wait for a shared limit.
function lanes.enqueue(limiter, address, entries, isUrgent)
  store.callInParts('ZADD', lanes.lineKey(limiter, address), entries)
  local key, name = lineNames.split(address)
  local lane = lanes.edit(limiter, key)
  local line = lanes.line(lane, name)
  lanes.count(limiter, line, #entries / 2)
  lanes.countIfPaused(limiter, lane, #entries / 2)
  if name ~= lanes.MAIN and lineNames.read(name).isAside then
    line.notBefore = math.min(line.waiting > #entries / 2 and line.notBefore or NEVER, entries[1])
    lanes.poke(limiter, key, lane)
  elseif isUrgent and limiter.rare.membership then
    lanes.poke(limiter, key, lane, 0)
  elseif line.waiting == #entries / 2 then
    lanes.poke(limiter, key, lane)
  end
end

return lanes
