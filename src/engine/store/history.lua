-- What a sheet keeps of the past: each limiter's latest releases, and complete rows until they expire.

local call, ops = redis.call, store.ops

local function releasesKey(args) return layout.key(args.sheet, 'releases:' .. args.step) end
local function batchesKey(args) return layout.key(args.sheet, 'batch-calls:' .. args.step) end

-- {sheet, step, at, keep, isBatch?}
ops['releases.note'] = function(args)
  local key = releasesKey(args)
  if args.isBatch then call('INCR', batchesKey(args)) end
  if call('RPUSH', key, string.format('%d', args.at)) > args.keep then call('LPOP', key) end
end

-- {sheet, step}
ops['releases.read'] = function(args)
  return { times = call('LRANGE', releasesKey(args), 0, -1), batchCalls = tonumber(call('GET', batchesKey(args)) or 0) }
end

-- {sheet, step}
ops['releases.drop'] = function(args) call('UNLINK', releasesKey(args), batchesKey(args)) end

-- {sheet, at?, afterRev?}. When to look for expired rows next; with no time, never. An edit of the workflow since
-- `afterRev` has cut the last look short, so the next is not put off.
ops['expiry.plan'] = function(args)
  local rev, at = layout.revOf(call('HGET', layout.workflowsKey, args.sheet)), args.at
  if args.afterRev and args.afterRev ~= rev then at = rev ~= '' and store.now or nil end
  store.runEvenIfFull()
  dueSets.set('expiry', args.sheet, at)
end
