-- Settings, pausing and removal.

local trashKey = prefix .. 'limiter-trash'

-- {id, uid, rev, inputs, isComplete, source?, ifRev?}. `uid` is used if the limiter is new.
-- With `ifRev` (`''` for a new limiter) it replies false, and changes nothing, if someone else got there first.
ops['limiter.configure'] = function(args)
  local limiter = limiters:get(args.id)
  if args.ifRev and args.ifRev ~= (limiter and limiter.rev or '') then return false end
  stampFormat()
  limiter = limiter or newLimiter(args.uid)
  limiters:put(args.id, limiter)
  limiter.rev, limiter.source, limiter.rare.isIncomplete = args.rev, args.source or '', not args.isComplete or nil
  if call('HGET', inputsKey, args.id) ~= args.inputs then
    call('HSET', inputsKey, args.id, args.inputs)
    limiter.rules = noRules()
    reconsiderLanes(limiter)
    if limiter.arrivals > 0 then wakeLimiter(args.id, limiter) end
  end
  return true
end

-- {id}. Replies {rev, inputs}, or {} if there is no such limiter.
ops['limiter.settings'] = function(args)
  local limiter = limiters:get(args.id)
  return limiter and { rev = limiter.rev, inputs = call('HGET', inputsKey, args.id) } or {}
end

-- {id, paused}. False if there is no such limiter. Pausing a limiter that has paused itself keeps its reason.
ops['limiter.pause'] = function(args)
  runEvenIfFull()
  local limiter = editLimiter(args.id)
  if not limiter then return false end
  limiter.rare.isPaused = args.paused or nil
  if not args.paused then
    limiter.rare.pausedReason, limiter.rare.strikes = nil, nil
    wakeLimiter(args.id, limiter)
  end
  return true
end

-- {id}. The limiter is gone at once; `limiter.purge` deletes its lanes. Replies how many rows it had.
ops['limiter.remove'] = function(args)
  local limiter = limiters:get(args.id)
  if not limiter then return 0 end
  call('HDEL', inputsKey, args.id)
  call('UNLINK', dueKey(limiter), rowsKey(limiter), lineKey(limiter, DEFAULT_LANE))
  call('SADD', trashKey, limiter.uid)
  limiters:put(args.id, false)
  setDue(LANES_QUEUE, args.id, nil)
  return limiter.waiting + (limiter.rare.givenUp or 0)
end

-- {uid?, cursor?}. Deletes a page of a removed limiter's lanes, also of one whose remover died.
-- Replies with the arguments for the next call, or false when no trash is left.
ops['limiter.purge'] = function(args)
  local uid = args.uid or call('SRANDMEMBER', trashKey)
  if not uid then return false end
  local limiter = { uid = uid }
  local page = call('HSCAN', keyedLanes(limiter).key, args.cursor or '0', 'COUNT', 500)
  for index = 1, #page[2], 2 do call('UNLINK', lineKey(limiter, page[2][index])) end
  if page[1] ~= '0' then return { uid = uid, cursor = page[1] } end
  call('UNLINK', keyedLanes(limiter).key)
  call('SREM', trashKey, uid)
  return {}
end
