-- Where limiters and their rows are stored. A limiter's `source` names the hash that holds its workflow's rows, and is
-- '' in the library. Its `rare` fields:
--   isIncomplete, isPaused, pausedReason, pausedLanes, givenUp, longHoldUntil
--   pausedRows   how many rows wait in paused lanes
--   laneReason   why the first of its paused lanes is paused
--   latestHold   {holdUntil, heldReason} of the lane whose hold ends last
--   membership   {name, priority}, if it names a shared limit, and `sharedRev`, the revision that it last saw of that
--   plan         JSON of a `Plan` (src/gate/gate.ts)
--   refused      see refusals.lua; `holdUntil` holds it alone among the members of its shared limit
--   lifts        how often a resume has ended its holds
--   zones        see zones.lua
--   maxWaitMs    see waits.lua, which also has `untimed`
--   streaks      see feedback.lua; `resumes` counts how often it was resumed
--   rescan       the gate's cursor while it looks at every keyed lane again
--   notBefore    after a take-over, when the last owner can no longer start a call

local call, prefix = redis.call, store.prefix

local limiters = {
  QUEUE = 'limiters',
  KEY_START = prefix .. 'limiter:',
  all = records.open(prefix .. 'limiters', packing.LIMITERS),
  flights = records.open(prefix .. 'flights', packing.FLIGHTS),
  inputsKey = prefix .. 'limiter-inputs',
}
local all = limiters.all

-- Keys carry the limiter's `uid`, not its id, so that one made again under the same id starts clean.
function limiters.key(limiter, name) return limiters.KEY_START .. limiter.uid .. ':' .. name end
function limiters.flightField(limiter, rowId) return limiter.uid .. ':' .. rowId end

-- Gives a limiter, or false.
function limiters.read(id)
  local limiter = all:get(id)
  if limiter then limiter.id = id end
  return limiter
end

-- The same, for changing.
function limiters.edit(id)
  local limiter = limiters.read(id)
  if limiter then all.changed[id] = true end
  return limiter
end

function limiters.create(id, uid)
  all:put(id, {
    arrivals = 0, waiting = 0, flying = 0, released = 0, keyedLanes = 0, backupAt = 0, uid = uid, owner = '',
    rev = '', source = '', span = packing.emptySpan(), rare = {}, lane = packing.newLane(),
  })
  return limiters.edit(id)
end

-- Has the limiter's owner look at it now or, if it has none, asks for its job.
function limiters.wake(limiter)
  local hasOwner = limiter.owner ~= ''
  if hasOwner and (dueSets.isWoken(limiters.QUEUE, limiter.id) or nudges.send(limiter.owner, limiter.id)) then
    return
  end
  dueSets.wake(limiters.QUEUE, limiter.id, hasOwner)
end

local NO_PLAN, plans = { accounts = {} }, {}

function limiters.planOf(limiter)
  local text = limiter.rare.plan
  if text and not plans[text] then plans[text] = cjson.decode(text) end
  return text and plans[text] or NO_PLAN
end

-- A row has a record only if there is something to keep:
--   lane                the address of its line
--   data, key           in the library, what was submitted. Only an excluded row's key is not its lane's
--   cost, goesElsewhere what it asks of a shared limit
--   releasedAt, attempts, givenUp
--   arrival             its score in its usual line, while it waits aside
--   refused             see refusals.lua
--   together            see batches.lua
function limiters.readRow(limiter, rowId)
  local packed = limiter.hasRecords and call('HGET', limiters.key(limiter, 'rows'), rowId)
  return packed and cmsgpack.unpack(packed)
end

function limiters.writeRow(limiter, rowId, row)
  limiter.hasRecords = true
  call('HSET', limiters.key(limiter, 'rows'), rowId, cmsgpack.pack(row))
end

function limiters.deleteRow(limiter, rowId)
  if limiter.hasRecords then call('HDEL', limiters.key(limiter, 'rows'), rowId) end
end

function limiters.countGivenUp(limiter, change)
  local count = (limiter.rare.givenUp or 0) + change
  limiter.rare.givenUp = count > 0 and count or nil
end

return limiters
