-- A caller's turn: it says how its calls have ended, and takes the slots that are due. See turn.ts for the shapes.
-- The waiting calls stay in their process.

local now = store.now
-- The last calls of a longer turn would start late.
local SLOTS_PER_TURN = 64
local UNUSED = { how = 'unused' }
local weighed = {}

local function takeBack(slot) settling.update(slot, UNUSED) end

-- A caller gives up after twenty refusals, so its stated waits are never lengthened.
local function applyUpdate(update)
  local refusal = update.refusal
  if refusal then refusal.report, refusal.slotAt, refusal.keepsStatedWait = update.report, update.slot.at, true end
  settling.update(update.slot, update)
  if refusal then weighed[#weighed + 1], refusal.report = refusal, nil end
end

-- Takes slots for a group's first calls. The last cost of a longer group is only there to keep the group's place.
local function serve(limit, member, request, granted)
  local key, answer = request.key, { taken = {} }
  if #request.costs == 0 then slots.withdraw(limit, key, member) end
  for index, cost in ipairs(request.costs) do
    local problem = slots.problemWith(limit, key, cost)
    if not problem then
      local at, waitsForAll = slots.request(limit, key, member, cost)
      if at > now or index > request.most or #granted >= SLOTS_PER_TURN then
        answer.at, answer.waitsForAll = at, waitsForAll
        answer.earliestAt, answer.gapMs = slots.earliest(limit, key, member, cost)
        break
      end
      granted[#granted + 1] = slots.take(limit, key, member, cost)
    end
    answer.taken[index] = problem and { problem = problem } or { slot = granted[#granted] }
  end
  return answer
end

store.ops['caller.turn'] = function(turn)
  -- This comes first, since it fails for a limit that has yet to be migrated.
  local limit, members = sharedLimits.get(turn.name), {}
  store.runEvenIfFull()
  local reply = channel.begin(turn, takeBack, applyUpdate)
  if not reply then return end
  -- Instances that died are still listed as members.
  if turn.turn == 1 then sharedControl.membersOf(turn.name, true) end

  for _, member in ipairs(turn.members) do
    member.process, member.yieldsSince = turn.aliases[1], member.party and blame.yieldsSince(member.party)
    members[member.priority] = member
  end
  reply.answers, reply.weighed = {}, weighed
  reply.limit = limit and {
    rev = limit.uid .. limit.rev, units = limit.units, isPerKey = limit.forKey ~= nil, isPaused = limit.isPaused,
    endsFreeRoom = slots.endsFreeRoom(limit), resumes = limit.resumes, replyRules = limit.replyRules,
    gapMs = (limit.forAll or limit.forKey).msEach[sharedBudget.CALLS],
  } or nil
  local isServed = limit and not limit.isPaused and reply.limit.isPerKey == turn.isPerKey
  for index, request in ipairs(isServed and turn.requests or {}) do
    local member, takenBefore = members[request.priority], #turn.granted
    reply.answers[index] = serve(limit, member, request, turn.granted)
    member.waiting = member.waiting - #reply.answers[index].taken
    member.flying = member.flying + #turn.granted - takenBefore
  end
  for _, member in pairs(members) do
    local isThere = limit and member.waiting + member.flying > 0
    sharedLimits.members(turn.name):put(member.id, isThere and {
      name = member.name, process = member.process, priority = member.priority, waiting = member.waiting,
      flying = member.flying,
    } or false)
  end
  return reply
end
