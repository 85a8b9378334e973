-- Redis runs Lua 5.1, and gives a script these globals.
std = 'lua51'
read_globals = { 'redis', 'cjson', 'cmsgpack', 'struct', 'bit', 'KEYS', 'ARGV' }

-- Files are joined into one script, where each knows the earlier ones by name: see src/store/script.ts.
globals = {}
for path in io.popen('find actions src test -name "*.lua"'):lines() do
  local name = path:match('([^/]+)%.lua$'):gsub('^%d+%-', ''):gsub('%-(.)', string.upper)
  globals[#globals + 1] = name
end

files['src/store/lua/store.lua'] = { read_globals = { 'clock', 'STAMPS' } }
