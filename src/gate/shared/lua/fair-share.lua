-- Loaded on first use.
-- Whose call goes next, among the members that wait for one account. They live in different processes, so each has an
-- entry in `account.queue`:
--   priority   higher goes first
--   served     its count of slots; among equals in priority the lowest goes first
--   since      when it began to wait, which breaks ties; nil while it has no call ready
--   dueAt      when it was told to come back
-- A member that does not come back in time is passed over, so a dead or slow one leaves no slot unused.

local now, max, min = store.now, math.max, math.min
local GRACE_MS, GRACE_FOR_PRIORITY_MS = 20, 250
local FORGET_MS = 1000
-- One that was told to come back later than this waits for something that has since passed.
local AWAY_MS = 1300
-- At a high pace, members take their slots in batches of this long, as each change of member costs a trip to Redis.
local BATCH_MS = 20
-- Slots that are closer than this are taken several at a time.
local LEAST_GAP_MS = 3

local fairShare = { LEAST_GAP_MS = LEAST_GAP_MS }

-- A member that was idle has saved nothing up: it starts level with the least served of those that wait.
local function levelFor(queue, priority)
  local least, most = nil, 0
  for _, other in pairs(queue) do
    if other.priority == priority then
      most = max(most, other.served)
      if other.since then least = min(least or other.served, other.served) end
    end
  end
  return least or most
end

local function join(queue, memberId, priority, lead)
  for id, other in pairs(queue) do
    if now - other.dueAt > FORGET_MS then queue[id] = nil end
  end
  local entry = queue[memberId]
  if not entry or entry.priority ~= priority then
    entry = { priority = priority, served = levelFor(queue, priority), dueAt = now }
    queue[memberId] = entry
  elseif not entry.since and entry.dueAt < now then
    -- One that takes less than its share, as its own pace is slower, goes next.
    entry.served = max(entry.served, levelFor(queue, priority) - lead - 1)
  end
  entry.since = entry.since or now
  return entry
end

local function isAhead(other, entry, lead)
  if not other.since or other.dueAt - now > AWAY_MS or other.priority < entry.priority then return false end
  if other.priority > entry.priority then return now < other.dueAt + GRACE_FOR_PRIORITY_MS end
  if now >= other.dueAt + GRACE_MS then return false end
  if lead == 0 and other.served == entry.served then return other.since < entry.since end
  return other.served + lead < entry.served
end

local function countAhead(queue, entry, lead)
  local count = 0
  for _, other in pairs(queue) do
    if isAhead(other, entry, lead) then count = count + 1 end
  end
  return count
end

-- For a member whose call the account can pay from `at` on. Gives the time at which it should come back, which is not
-- after now if the slot is its own. `gapMs` is about the time between two slots.
function fairShare.wait(account, memberId, priority, at, gapMs)
  -- A member that finds a slot free may get so many slots ahead of its equals, so that a late one wastes none.
  local lead = math.floor(BATCH_MS / gapMs)
  local entry = join(account.queue, memberId, priority, lead)
  local goesNow = at <= now and countAhead(account.queue, entry, lead) == 0
  -- One that has to wait comes back after all who are ahead of it, so that it does not come in vain.
  local ahead = goesNow and 0 or countAhead(account.queue, entry, gapMs < LEAST_GAP_MS and lead or 0)
  entry.dueAt = max(at, now) + math.ceil(min(ahead * min(max(gapMs, LEAST_GAP_MS), GRACE_MS), GRACE_FOR_PRIORITY_MS))
  accounts.keep(account, entry.dueAt)
  return entry.dueAt
end

-- The member has taken a slot. One that was passed over may make up for about a second's slots, and no more.
function fairShare.served(account, member, gapMs)
  local entry = account.queue[member.id]
  entry.served, entry.since, entry.dueAt = entry.served + 1, nil, now
  local floor = entry.served - max(FORGET_MS / gapMs, 8)
  for _, other in pairs(account.queue) do
    if other.priority == entry.priority then other.served = max(other.served, math.floor(floor)) end
  end
end

-- The member's call was refused, and goes first after the hold. If it came later it could be refused for the pace once
-- more, and its row would look guilty.
function fairShare.goesFirst(account, memberId)
  local entry = account.queue[memberId]
  if not entry then return end
  for _, other in pairs(account.queue) do
    if other ~= entry and other.priority == entry.priority then entry.served = min(entry.served, other.served - 1) end
  end
  entry.since, entry.dueAt = 0, max(entry.dueAt, now)
end

-- A sleeping member is being woken. Until it comes, no lower priority takes its slot.
function fairShare.expect(account, memberId, priority)
  join(account.queue, memberId, priority, 0).dueAt = now + GRACE_FOR_PRIORITY_MS
end

-- The member no longer has a call ready.
function fairShare.leave(account, member)
  local entry = account.queue[member.id]
  if entry then entry.since, entry.dueAt = nil, now end
end

return fairShare
