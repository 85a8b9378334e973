-- {name, calls}. Takes and finishes so many slots, as a member does, without waiting for the pace.
store.ops['bench.call'] = function(args)
  local limit, member = sharedLimits.get(args.name), { id = 'bench', process = 'bench', priority = 1 }
  for _ = 1, args.calls do
    slots.request(limit, '', member, {})
    settling.update(slots.take(limit, '', member, {}), { how = 'ended', report = { verdict = 'ok' } })
  end
  return true
end
