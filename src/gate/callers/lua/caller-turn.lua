-- A caller's turn: it says how its calls have ended, and takes the slots that are due. See turns.ts for the shapes.
-- The waiting calls stay in their process. Redis keeps one record for an instance, so that a lost reply does no harm:
--   turn          the number of its last turn
--   slots         what that turn took, to be given back if its reply was never heard
--   updated       how many of its updates have been applied
--   hasForgotten  that turn found this record older than the instance knew it

local call, now = redis.call, store.now
local KEEP_RECORD_MS = 60000
-- The last calls of a longer turn would start late.
local SLOTS_PER_TURN = 64

-- Gives nothing for a turn that a later one has overtaken.
local function openRecord(args)
  local key = sharedLimits.root .. 'caller:' .. args.id
  local packed = call('GET', key)
  local last = packed and cmsgpack.unpack(packed) or { turn = 0, slots = {}, updated = args.updatesSent }
  if last.turn >= args.turn then return end
  local wasHeard = last.turn <= args.heard
  local hasForgotten = last.turn < args.heard or (not wasHeard and last.hasForgotten)
  local record = { turn = args.turn, slots = {}, updated = last.updated, hasForgotten = hasForgotten }
  store.atEnd(function() call('SET', key, cmsgpack.pack(record), 'PX', KEEP_RECORD_MS) end)
  for _, slot in ipairs(wasHeard and {} or last.slots) do slots.giveBack(slot) end
  -- Instances that died are still listed as members.
  if not packed then sharedControl.membersOf(args.name, true) end
  return record
end

local function apply(update)
  local slot = update.slot
  if update.leftAt then slots.postpone(slot, update.leftAt) end
  if update.usedUp then slots.usedUp(slot, update.usedUp) end
  if update.how == 'unused' then slots.giveBack(slot) end
  if update.how == 'ended' then slots.finish(slot, update.report) end
end

-- Takes slots for a line's first calls. The last cost of a longer line is only there to keep the line's place.
local function serve(limit, member, request, record)
  local key, answer = request.key, { taken = {} }
  if #request.costs == 0 then slots.withdraw(limit, key, member) end
  for index, cost in ipairs(request.costs) do
    local problem = slots.problemWith(limit, cost)
    if not problem then
      local at = slots.request(limit, key, member, cost)
      if at > now or index > request.most or #record.slots >= SLOTS_PER_TURN then
        answer.at, answer.earliestAt, answer.gapMs = at, slots.earliest(limit, key, cost)
        break
      end
      record.slots[#record.slots + 1] = slots.take(limit, key, member, cost)
    end
    answer.taken[index] = problem and { problem = problem } or { slot = record.slots[#record.slots] }
  end
  return answer
end

store.ops['caller.turn'] = function(args)
  store.runEvenIfFull()
  local record = openRecord(args)
  if not record then return {} end
  for index, update in ipairs(args.updates) do
    if args.updatesBefore + index > record.updated then
      record.updated = args.updatesBefore + index
      apply(update)
    end
  end

  local limit, members = sharedLimits.get(args.name), {}
  local reply = { now = now, micros = store.micros, hasForgotten = record.hasForgotten, answers = {} }
  for _, process in ipairs(args.processes) do places.list(process) end
  for _, member in ipairs(args.members) do
    member.process = args.processes[1]
    members[member.priority] = member
  end
  if limit then
    reply.limit = {
      rev = limit.uid .. limit.rev, units = limit.units, isPerKey = limit.isPerKey, isPaused = limit.isPaused,
      capsFlights = limit.maxInFlight ~= nil,
    }
  end
  local isServed = limit and not limit.isPaused and limit.isPerKey == args.isPerKey
  for index, request in ipairs(isServed and args.requests or {}) do
    local member, takenBefore = members[request.priority], #record.slots
    reply.answers[index] = serve(limit, member, request, record)
    member.waiting = member.waiting - #reply.answers[index].taken
    member.flying = member.flying + #record.slots - takenBefore
  end
  for _, member in pairs(members) do
    local isThere = limit and member.waiting + member.flying > 0
    sharedLimits.members(args.name):put(member.id, isThere and {
      name = member.name, process = member.process, priority = member.priority, waiting = member.waiting,
      flying = member.flying,
    } or false)
  end
  return reply
end
