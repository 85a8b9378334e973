-- What the Redis server says of itself.

local MEMORY_SHARE = 0.8
local server = {}

local function info(section)
  local text = redis.pcall('INFO', section)
  return function(name) return type(text) == 'string' and string.match(text, '\n' .. name .. ':(%S+)') or nil end
end

-- Why new rows cannot be taken, if so: 'full', or the policy under which Redis would delete them to make room.
-- They are refused well before Redis's limit, so that the rows it has can finish.
function server.whyNoRows(bytes)
  local memory = info('memory')
  local limit = tonumber(memory('maxmemory')) or 0
  if limit == 0 then return nil end
  local policy = memory('maxmemory_policy') or ''
  if string.find(policy, '^allkeys') then return policy end
  return tonumber(memory('used_memory')) + bytes > limit * MEMORY_SHARE and 'full' or nil
end

store.opsOnAnyFormat['store.durability'] = function()
  return { policy = info('memory')('maxmemory_policy'), appendOnly = info('persistence')('aof_enabled') }
end

return server
