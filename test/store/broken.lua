-- Operations that fail. The test names these lines.
store.ops['broken.lua'] = function(args) return args.missing.field end
store.ops['broken.command'] = function() redis.call('LPUSH', store.formatKey, 'x') end
store.ops['broken.caught'] = function()
  local _, message = store.try(function(key) redis.call('HGET', key, 'x') end, store.formatKey)
  store.reportFault(message)
end
