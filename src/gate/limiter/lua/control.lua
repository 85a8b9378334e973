-- A limiter's settings, pausing and removal.

local call, ops = redis.call, store.ops
local LANES_PER_PAGE = 500
local inputsKey, trashKey = limiters.inputsKey, store.prefix .. 'limiter-trash'

-- `membership` is {name, priority}, or nil to leave the shared limit. `title` is the member's name in its status.
local function setMembership(limiter, membership, title)
  local field, old = store.area .. ':' .. limiter.id, limiter.rare.membership
  if old then sharedLimits.members(old.name):put(field, false) end
  if membership then
    sharedLimits.members(membership.name):put(field, { name = title, area = store.area, id = limiter.id })
  end
  limiter.rare.membership = membership
end

-- {id, uid, rev, inputs, isComplete, title, membership?, maxWaitMs?, source?, batchSize?, ifRev?}. `uid` is for a new
-- limiter. `batchSize` is for expected times, which cannot wait for the plan: a paused limiter has no owner.
-- With `ifRev` ('' for a new limiter) it replies false, and changes nothing, if someone else got there first.
ops['limiter.configure'] = function(args)
  local limiter = limiters.read(args.id)
  if args.ifRev and args.ifRev ~= (limiter and limiter.rev or '') then return false end
  limiter = limiters.edit(args.id) or limiters.create(args.id, args.uid)
  limiter.rev, limiter.source, limiter.rare.isIncomplete = args.rev, args.source or '', not args.isComplete or nil
  limiter.rare.batchSize = args.batchSize
  setMembership(limiter, args.membership, args.title)
  if args.maxWaitMs ~= limiter.rare.maxWaitMs then waits.setLimit(limiter, args.maxWaitMs) end
  call('HSET', inputsKey, args.id, args.inputs)
  -- With no span, nothing goes until the owner has sent a new one, and the plan with it. An edit of the chain can
  -- change the plan even if the inputs stay the same.
  limiter.span = packing.emptySpan(limiter.span)
  lanes.reconsider(limiter)
  if limiter.arrivals > 0 or limiter.waiting > 0 then limiters.wake(limiter) end
  return true
end

-- {id}. Replies {rev, inputs}, or {} if there is no such limiter.
ops['limiter.settings'] = function(args)
  local limiter = limiters.read(args.id)
  return limiter and { rev = limiter.rev, inputs = call('HGET', inputsKey, args.id) } or {}
end

-- {id, paused, reason?, keepsHolds?}. Pausing one that has paused itself keeps its reason. Replies {sharedLimit?}, or
-- false if there is no such limiter.
ops['limiter.pause'] = function(args)
  store.runEvenIfFull()
  local limiter = limiters.edit(args.id)
  if not limiter then return false end
  local rare = limiter.rare
  if args.paused then
    if args.reason and not rare.isPaused then
      store.announce({ event = 'limiter_paused', limiterId = args.id, cause = args.reason })
    end
    rare.isPaused, rare.pausedReason = true, args.reason or rare.pausedReason
  else
    rare.isPaused, rare.pausedReason, rare.streaks = nil, nil, nil
    rare.pausedLanes, rare.pausedRows, rare.laneReason = nil, nil, nil
    rare.resumes = (rare.resumes or 0) + 1
    if not args.keepsHolds then
      rare.lifts, rare.holdUntil, rare.latestHold, rare.refused = (rare.lifts or 0) + 1, nil, nil, nil
    end
    lanes.reconsider(limiter)
    limiters.wake(limiter)
  end
  return { sharedLimit = rare.membership and rare.membership.name }
end

local function deleteLines(limiter, key, lane)
  call('UNLINK', lanes.lineKey(limiter, key))
  for _, line in ipairs(lanes.namedLines(lane)) do
    call('UNLINK', lanes.lineKey(limiter, lineNames.addressOf(key, line.name)))
  end
end

-- {id}. The limiter is gone at once; `limiter.purge` deletes its keyed lanes. Replies how many rows it had.
ops['limiter.remove'] = function(args)
  local limiter = limiters.read(args.id)
  if not limiter then return 0 end
  call('HDEL', inputsKey, args.id)
  call('UNLINK', lanes.dueKey(limiter), limiters.key(limiter, 'rows'), waits.keyOf(limiter))
  deleteLines(limiter, lanes.DEFAULT, limiter.lane)
  call('SADD', trashKey, limiter.uid)
  setMembership(limiter, nil)
  limiters.all:put(args.id, false)
  dueSets.set(limiters.QUEUE, args.id, nil)
  return limiter.waiting + (limiter.rare.givenUp or 0)
end

-- {uid?, cursor?}. Deletes a page of a removed limiter's lanes, also of one whose remover died.
-- Replies with the arguments for the next call, or false when no trash is left.
ops['limiter.purge'] = function(args)
  local uid = args.uid or call('SRANDMEMBER', trashKey)
  if not uid then return false end
  local limiter = { uid = uid }
  local page = call('HSCAN', lanes.keyed(limiter).key, args.cursor or '0', 'COUNT', LANES_PER_PAGE)
  for index = 1, #page[2], 2 do deleteLines(limiter, page[2][index], packing.LANES.unpack(page[2][index + 1])) end
  if page[1] ~= '0' then return { uid = uid, cursor = page[1] } end
  call('UNLINK', lanes.keyed(limiter).key)
  call('SREM', trashKey, uid)
  return {}
end
