-- Loaded on first use.
-- Whether a refusal is the destination's word to everyone, or the fault of one party: a row, its lane, or its member.
-- One row that is always refused would otherwise keep everyone on hold for good.
--
-- A row that is refused three times is a suspect, and others are let past it. If another row of its lane is refused as
-- well, the lane is a suspect, and likewise the member. A suspect is to blame if somebody else gets through and it is
-- then refused again. From then on its refusals hold only itself, until it has a success.
--
-- A party is a table with what has happened since its last success. Rows and callers store these in their own ways.
--   refusals, firstAt  how often it was refused, and since when
--   refusedAt          for a member, when it was last refused
--   suspectAt          since when it is a suspect
--   suspectPart        the first suspect inside it: a lane's row, or a member's lane
--   shareBefore        the learnt pace before its first refusal
--   isBlamed, holdUntil, rounds  its own holds: see holds.lua

local now = store.now
local REFUSALS_BEFORE_SUSPECT = 3

local blame = {}

local function count(party, share)
  party.refusals, party.firstAt = (party.refusals or 0) + 1, party.firstAt or now
  party.shareBefore = party.shareBefore or share
end

-- A second part that is refused beside a suspect one makes a suspect of the whole.
local function countAround(whole, partName, isPartSuspect, share)
  count(whole, share)
  if whole.suspectPart and whole.suspectPart ~= partName then whole.suspectAt = whole.suspectAt or now end
  if isPartSuspect then whole.suspectPart = whole.suspectPart or partName end
end

local function isToBlame(party, othersAcceptedAt)
  return party.isBlamed or (party.suspectAt and (othersAcceptedAt or 0) >= party.suspectAt)
end

-- Whether a call that left after the party's first refusal has been accepted.
function blame.hasSeenSuccess(party, acceptedAt) return party.firstAt and (acceptedAt or 0) >= party.firstAt end

-- Counts a refusal against its parties. `call` is what holds.lua takes, and:
--   row, lane, member?  the parties. Without a shared account, no other lane or member bears on the call
--   rowId, key          the names of the row and of the lane
--   laneAcceptedAt      when the lane's latest accepted call left
--   isAlone             no other row of the lane can be let past this one
-- `account` is the shared one that the refusal would hold, if any, and `share` is its learnt pace.
-- If a party is to blame, this sets `call.culprit` to 'row', 'lane' or 'member', and that party's `holdUntil`.
function blame.weigh(call, account, share)
  local row, lane, member = call.row, call.lane, call.member
  local othersAt = account and account.acceptedAt
  call.isWeighed = true
  call.culprit = member and isToBlame(member, othersAt) and 'member' or isToBlame(lane, othersAt) and 'lane' or
    isToBlame(row, call.isAlone and othersAt or call.laneAcceptedAt) and 'row' or nil

  count(row, share)
  if row.refusals >= REFUSALS_BEFORE_SUSPECT then row.suspectAt = row.suspectAt or now end
  -- Once other rows of the lane get through, this row's refusals say nothing of the lane, or of a quota that is spent.
  local isRowsOwn = blame.hasSeenSuccess(row, call.laneAcceptedAt)
  if not (isRowsOwn and call.culprit == 'row') then
    countAround(lane, call.rowId, row.suspectAt, share)
    if member then countAround(member, call.key, lane.suspectAt or call.isAlone and row.suspectAt, share) end
  end
  call.keepsStatedWait = call.keepsStatedWait or isRowsOwn
  if not call.culprit then return end

  local culprit = call[call.culprit]
  -- A lane or a member that has had no success must not take a slot after each stated wait for ever.
  if culprit ~= row then call.keepsStatedWait = false end
  if not culprit.isBlamed then call.shareToRestore, culprit.isBlamed = culprit.shareBefore, true end
  culprit.holdUntil = math.max(culprit.holdUntil or 0, now + holds.lengthAfter(call, culprit, culprit))
end

-- When a member was last refused, if that has happened often enough in a row for it to give way to all the others.
function blame.yieldsSince(member)
  return (member.refusals or 0) >= REFUSALS_BEFORE_SUSPECT and member.refusedAt or nil
end

-- Whether a refusal says something about the pace. A row that is refused again, or one that was let past a suspect,
-- left after a hold: it cannot have been too fast.
function blame.showsPace(call)
  return call.row.refusals == 1 and not call.lane.suspectPart and not (call.member and call.member.suspectPart)
end

return blame
