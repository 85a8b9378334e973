-- Hashes of records. Each record is read at most once, and what was `put` is written when the script ends.

local call = redis.call
local records, opened = {}, {}
local Hash = {}
Hash.__index = Hash

-- Records are in MessagePack, unless a `codec` with `pack` and `unpack` is given.
function records.open(key, codec)
  local hash = opened[key]
  if not hash then
    hash = setmetatable({ key = key, codec = codec or cmsgpack, read = {}, changed = {} }, Hash)
    opened[key] = hash
  end
  return hash
end

function Hash:get(field)
  local record = self.read[field]
  if record == nil then
    local packed = call('HGET', self.key, field)
    record = packed and self.codec.unpack(packed)
    self.read[field] = record
  end
  return record
end

function Hash:prefetch(fields)
  if #fields == 0 then return end
  for index, packed in ipairs(call('HMGET', self.key, unpack(fields))) do
    if self.read[fields[index]] == nil then self.read[fields[index]] = packed and self.codec.unpack(packed) end
  end
end

-- A record of `false` deletes the field.
function Hash:put(field, record)
  self.read[field] = record
  self.changed[field] = true
end

local function write(hash)
  local set, deleted = {}, {}
  for field in pairs(hash.changed) do
    local record = hash.read[field]
    if record then
      set[#set + 1] = field
      set[#set + 1] = hash.codec.pack(record)
    else
      deleted[#deleted + 1] = field
    end
  end
  store.callInParts('HSET', hash.key, set)
  store.callInParts('HDEL', hash.key, deleted)
end

-- One hash that cannot be written must not keep the others from being written.
store.atEnd(function()
  for _, hash in pairs(opened) do
    if next(hash.changed) then
      local isOk, message = store.try(write, hash)
      if not isOk then store.reportFault(message) end
    end
  end
end)

return records
