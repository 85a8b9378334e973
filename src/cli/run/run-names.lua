-- The names that runs have had, by their digests. A name's value is the area of its run with `unique_by`, or empty.
-- For runs without `unique_by`, a name also has its files, and for each row those of them that have sent it or may.
-- A file is known by the area of its run.

local key = store.prefix .. 'names'
local function filesKey(args) return store.prefix .. 'files:' .. args.name end
local function rowsKey(args) return store.prefix .. 'rows:' .. args.name end
local function leftOutKey(args) return store.prefix .. 'left-out:' .. args.name end

-- {name, file}. It does not stamp the area, so that a run which is then refused has written nothing.
store.opsOnAnyFormat['name.read'] = function(args)
  local area = redis.call('HGET', key, args.name)
  return area
    and {
      area = area ~= '' and area or nil,
      hasFiles = redis.call('EXISTS', filesKey(args)) == 1,
      choice = redis.call('HGET', filesKey(args), args.file) or nil,
      leftOut = redis.call('HGET', leftOutKey(args), args.file) or nil,
    }
end

-- {name, file, area?, choice?, leftOut?}
store.ops['name.note'] = function(args)
  store.runEvenIfFull()
  redis.call(args.area and 'HSET' or 'HSETNX', key, args.name, args.area or '')
  if args.choice then redis.call('HSET', filesKey(args), args.file, args.choice) end
  if args.leftOut then redis.call('HSET', leftOutKey(args), args.file, args.leftOut) end
end

local function otherFiles(files, own)
  local others = {}
  for file in string.gmatch(files or '', '%S+') do others[#others + 1] = file ~= own and file or nil end
  return others
end

-- {name, file, digests, isSending}. Says whether this file has sent these rows or may yet, or has not and will not.
store.ops['name.noteRows'] = function(args)
  for _, digest in ipairs(args.digests) do
    local files = otherFiles(redis.call('HGET', rowsKey(args), digest), args.file)
    if args.isSending then files[#files + 1] = args.file end
    if #files > 0 then
      redis.call('HSET', rowsKey(args), digest, table.concat(files, ' '))
    else
      redis.call('HDEL', rowsKey(args), digest)
    end
  end
end

-- {name, file, digests}. Gives the places, from 0, of the digests that another file has.
store.opsOnAnyFormat['name.amongOtherFiles'] = function(args)
  local places = {}
  for place, files in ipairs(redis.call('HMGET', rowsKey(args), unpack(args.digests))) do
    if #otherFiles(files, args.file) > 0 then places[#places + 1] = place - 1 end
  end
  return places
end
