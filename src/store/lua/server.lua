-- What the Redis server says of itself.

local MEMORY_SHARE = 0.8
local server = {}

local function info(section)
  local text = redis.pcall('INFO', section)
  return function(name) return type(text) == 'string' and string.match(text, '\n' .. name .. ':(%S+)') or nil end
end

-- New rows are refused well before Redis's limit, so that the rows it has can finish.
function server.hasRoomFor(bytes)
  local memory = info('memory')
  local limit = tonumber(memory('maxmemory')) or 0
  return limit == 0 or tonumber(memory('used_memory')) + bytes <= limit * MEMORY_SHARE
end

store.opsOnAnyFormat['store.durability'] = function()
  return { policy = info('memory')('maxmemory_policy'), appendOnly = info('persistence')('aof_enabled') }
end

return server
