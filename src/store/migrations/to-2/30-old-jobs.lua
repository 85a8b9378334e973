-- Deletes old BullMQ queues. No work goes with them: every subject that has any is in a due set, and the sweep
-- gives it a job in the new queues. The keys are found by name, as SCAN would walk all of a shared Redis.

local call = redis.call
local JOBS_PER_CALL = 200
-- Finished jobs were removed at once, and none was ever delayed or given a priority.
local JOB_LISTS = { 'wait', 'active', 'paused' }
local OTHER_KEYS = { 'meta', 'id', 'events', 'marker', 'stalled', 'stalled-check' }

local function deleteJob(queue, id)
  local subject = call('HGET', queue .. id, 'deid')
  if subject then call('DEL', queue .. 'de:' .. subject, queue .. 'dn:' .. subject) end
  call('DEL', queue .. id, queue .. id .. ':lock')
end

local oldJobs = {}

-- One piece of a step.
function oldJobs.deleteSome(queueName)
  local queue = store.prefix .. queueName .. ':'
  for _, list in ipairs(JOB_LISTS) do
    local ids = call('LPOP', queue .. list, JOBS_PER_CALL)
    if ids then
      for _, id in ipairs(ids) do deleteJob(queue, id) end
      return 'more'
    end
  end
  for _, key in ipairs(OTHER_KEYS) do call('UNLINK', queue .. key) end
end

for _, name in ipairs({ 'lanes', 'sheets' }) do
  migration.step(2, 'old jobs of ' .. name, function() return oldJobs.deleteSome('bull:' .. name) end)
end

return oldJobs
