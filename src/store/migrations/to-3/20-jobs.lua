-- The queues have a new prefix. In the same ones, an old process that still runs would take jobs that it cannot do.

for _, name in ipairs({ 'limiters', 'sheets' }) do
  migration.step(3, 'old jobs of ' .. name, function() return oldJobs.deleteSome('jobs:' .. name) end)
end
