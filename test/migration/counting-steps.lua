-- Two steps that write down each piece of work that they do.
local log = store.prefix .. 'log'

for _, name in ipairs({ 'first', 'second' }) do
  migration.step(name == 'first' and 2 or 3, name, function(cursor)
    local piece = cursor and cursor.piece or 1
    if redis.call('GET', store.prefix .. 'fail-at') == name .. piece then error('a broken step') end
    redis.call('RPUSH', log, name .. piece .. ' at stamp ' .. redis.call('GET', store.formatKey))
    if piece < 3 then return { piece = piece + 1 } end
  end)
end
