-- For each BullMQ queue, when each of its subjects (a limiter, a sheet) next needs a job. See job-queue.ts.

local call, now = redis.call, store.now
local dueSets, woken = {}, {}

local function keyOf(queue) return store.prefix .. 'due:' .. queue end

-- With no time, the subject needs no job.
function dueSets.set(queue, subject, at)
  if at then call('ZADD', keyOf(queue), at, subject) else call('ZREM', keyOf(queue), subject) end
end

function dueSets.isWoken(queue, subject) return woken[queue .. subject] ~= nil end

-- Asks for a subject's job now. If it `hasOwner`, that process is only told to look again.
function dueSets.wake(queue, subject, hasOwner)
  local earlier = woken[queue .. subject]
  if earlier == false or earlier == hasOwner then return end
  woken[queue .. subject] = hasOwner
  if not hasOwner then dueSets.set(queue, subject, now) end
  store.wakes[#store.wakes + 1] = { queue, subject, hasOwner }
end

-- Gives the subjects that are due within `leadMs`, and puts them off by `retryMs` in case their job never comes.
store.ops['store.sweep'] = function(args)
  local key = keyOf(args.queue)
  local subjects = call('ZRANGEBYSCORE', key, '-inf', now + args.leadMs, 'LIMIT', 0, args.count)
  if #subjects > 0 then store.runEvenIfFull() end
  for _, subject in ipairs(subjects) do call('ZADD', key, now + args.leadMs + args.retryMs, subject) end
  return subjects
end

return dueSets
