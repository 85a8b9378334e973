-- Loaded on first use.
-- Under `row_timezone` or `max_wait`, a row's rank in its line does not say when it goes: rows of other zones come
-- between, and rows ahead of it may expire. This describes a lane's queue by a few of its rows, so that the cost does
-- not grow with its length. See `QueueView` in queue.ts. It writes nothing.

local call = redis.call
-- Rows that began to wait within one such part of `max_wait` are taken to expire together.
local PARTS_OF_WAIT = 24
-- A script describes no further queue once it has spent about this many commands on them.
local MOST_COMMANDS = 10000

local queues, commands = {}, 0

-- The lines of a queue are those whose rows take turns by age: one for each zone.
function queues.holds(line)
  local parts = lineNames.read(line.name)
  return line.waiting > 0 and parts.step == lanes.MAIN and not (parts.isFree or parts.isAside)
end

function queues.lengthOf(lane)
  local length = lane.waiting
  for _, line in ipairs(lanes.namedLines(lane)) do length = length + (queues.holds(line) and line.waiting or 0) end
  return length
end

local function markAt(limiter, line, rank)
  commands = commands + 2
  local found = call('ZRANGE', line.key, rank, rank, 'WITHSCORES')
  local since = found[1] and limiter.rare.maxWaitMs and tonumber(call('ZSCORE', waits.keyOf(limiter), found[1]))
  local expiresAt = since and since + limiter.rare.maxWaitMs or nil
  return { line = line.number, rank = rank, score = found[2], expiresAt = expiresAt }
end

-- Marks the last row of each group that expires together, from among those between two marks.
local function markGroups(limiter, line, first, last, marks)
  local function partOf(mark) return math.floor((mark.expiresAt or 0) * PARTS_OF_WAIT / limiter.rare.maxWaitMs) end
  if partOf(first) == partOf(last) or commands > MOST_COMMANDS then return end
  if last.rank == first.rank + 1 then return table.insert(marks, first) end
  local middle = markAt(limiter, line, math.floor((first.rank + last.rank) / 2))
  markGroups(limiter, line, first, middle, marks)
  markGroups(limiter, line, middle, last, marks)
end

local function countBefore(mark, line)
  if mark.line == line.number then return mark.rank end
  local score = tonumber(mark.score)
  if score <= tonumber(line.first.score) then return 0 end
  if score > tonumber(line.last.score) then return line.last.rank + 1 end
  commands = commands + 1
  return call('ZCOUNT', line.key, '-inf', '(' .. mark.score)
end

-- Gives a lane's `QueueView`, or nil if it has no such rows or the script has done enough. `wanted` lists more rows to
-- mark, as {name, rank}: the name of a line, and a rank in it from 0.
function queues.describe(limiter, key, lane, wanted)
  if commands > MOST_COMMANDS then return nil end
  local view, lines, byName, longest, newest = { zones = {}, marks = {} }, {}, {}, nil, nil
  for _, line in ipairs({ lane, unpack(lanes.namedLines(lane)) }) do
    if queues.holds(line) then
      local one = { number = #lines, key = lanes.lineKey(limiter, lineNames.addressOf(key, line.name)) }
      one.first, one.last = markAt(limiter, one, 0), markAt(limiter, one, line.waiting - 1)
      -- The line's key has been lost, which the gate will report.
      if not one.last.score then return nil end
      lines[#lines + 1], byName[line.name or lanes.MAIN] = one, one
      view.zones[#lines] = lineNames.read(line.name).zone
      table.insert(view.marks, one.first)
      if not longest or one.last.rank > longest.last.rank then longest = one end
      if not newest or tonumber(one.last.score) > tonumber(newest.score) then newest = one.last end
    end
  end
  if not newest then return nil end
  table.insert(view.marks, newest)
  if limiter.rare.maxWaitMs then markGroups(limiter, longest, longest.first, longest.last, view.marks) end
  for _, row in ipairs(wanted) do table.insert(view.marks, markAt(limiter, byName[row.name], row.rank)) end
  for index, mark in ipairs(view.marks) do
    local before = {}
    for number, line in ipairs(lines) do before[number] = countBefore(mark, line) end
    view.marks[index] = { line = mark.line, before = before, expiresAt = mark.expiresAt }
  end
  return view
end

return queues
