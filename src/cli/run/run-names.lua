-- The names that runs have had, by their digests. A name's value is the area of its run with `unique_by`, or empty.
-- For runs without `unique_by`, a name also has its files, and which of them first had each row.
-- A file is known by the area of its run.

local key = store.prefix .. 'names'
local function filesKey(args) return store.prefix .. 'files:' .. args.name end
local function rowsKey(args) return store.prefix .. 'rows:' .. args.name end

-- {name, file}. It does not stamp the area, so that a run which is then refused has written nothing.
store.opsOnAnyFormat['name.read'] = function(args)
  local area = redis.call('HGET', key, args.name)
  return area
    and {
      area = area ~= '' and area or nil,
      hasFiles = redis.call('EXISTS', filesKey(args)) == 1,
      choice = redis.call('HGET', filesKey(args), args.file) or nil,
    }
end

-- {name, file, area?, choice?}
store.ops['name.note'] = function(args)
  store.runEvenIfFull()
  redis.call(args.area and 'HSET' or 'HSETNX', key, args.name, args.area or '')
  if args.choice then redis.call('HSET', filesKey(args), args.file, args.choice) end
end

-- {name, file, digests}
store.ops['name.noteRows'] = function(args)
  for _, digest in ipairs(args.digests) do redis.call('HSETNX', rowsKey(args), digest, args.file) end
end

-- {name, file, digests}. Gives the places, from 0, of the digests that another file had first.
store.opsOnAnyFormat['name.amongOtherFiles'] = function(args)
  local places = {}
  for place, file in ipairs(redis.call('HMGET', rowsKey(args), unpack(args.digests))) do
    if file and file ~= args.file then places[#places + 1] = place - 1 end
  end
  return places
end
