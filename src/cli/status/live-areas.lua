-- Replies with the areas in which a live process releases rows, as a set: `workflows` for a server, and its own for
-- each `rowgate run`.
store.opsOnAnyFormat['areas.live'] = function()
  local areas = {}
  for _, process in ipairs(leases.live()) do areas[string.match(process, '^[^:]*')] = true end
  return areas
end
