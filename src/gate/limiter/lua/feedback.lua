-- Loaded on first use.
-- What the destination's answers do to a lane and its limiter. Each call step of a chain is counted apart, so that one
-- step's successes do not hide another's failures. The library's only step is ''.
--   lane.rare.trouble      by step: {downs?, rounds?, failedRows?, failedAt?}
--   lane.rare.pausedReason, and `resumes`: the limiter's count of resumes when the lane was last in trouble
--   limiter.rare.streaks   by step: {count, lanes}, the rows that have failed in a row and the first of their lanes
-- `at` says where a flight's row is from: {limiter, key, lane, account, rowId}.

local now = store.now
local DOWNS_BEFORE_BACKOFF = 4
local FAILED_ROWS_BEFORE_PAUSE = 10
local LANES_BEFORE_PAUSING_ALL = 3
-- An idle key keeps its count of failed rows for so long, or one that gets a row now and then would never pause.
local KEEP_FAILURES_MS = 3600000

local feedback = {}

-- A resume cannot visit every lane, so each lane catches up with it when it is next looked at.
local function catchUp(limiter, lane)
  local rare = lane.rare
  if not rare.resumes or rare.resumes == (limiter.rare.resumes or 0) then return end
  for _, trouble in pairs(rare.trouble or {}) do trouble.failedRows, trouble.failedAt = nil, nil end
  rare.pausedReason, rare.resumes = nil, nil
end

function feedback.pausedReason(limiter, lane)
  catchUp(limiter, lane)
  return lane.rare.pausedReason
end

-- Until when an idle lane must be kept for its failed rows.
function feedback.neededUntil(lane)
  local at = 0
  for _, trouble in pairs(lane.rare.trouble or {}) do at = math.max(at, trouble.failedAt or 0) end
  return at > 0 and at + KEEP_FAILURES_MS or 0
end

-- `reason` is for the status, and may quote a reply. `cause` is for logs and alerts, and must not.
local function pauseLimiter(limiter, reason, cause)
  if limiter.rare.isPaused then return end
  limiter.rare.isPaused, limiter.rare.pausedReason = true, reason
  store.announce({ event = 'limiter_paused', limiterId = limiter.id, cause = cause or reason })
end

-- Where there are keys, one key's dead token must stop no other.
function feedback.pause(at, reason, cause)
  local limiter, lane = at.limiter, at.lane
  if feedback.pausedReason(limiter, lane) then return end
  if limiter.keyedLanes == 0 then return pauseLimiter(limiter, reason, cause) end
  lane.rare.pausedReason, lane.rare.resumes = reason, limiter.rare.resumes or 0
  limiter.rare.pausedLanes = (limiter.rare.pausedLanes or 0) + 1
  lanes.countIfPaused(limiter, lane, (lanes.totals(lane)))
  -- Only the first is announced, or a thousand dead tokens would be a thousand alerts.
  if limiter.rare.pausedLanes > 1 then return end
  limiter.rare.laneReason = reason
  store.announce({ event = 'lane_paused', limiterId = limiter.id, cause = cause or reason })
end

local function failedInARow(count, report) return count .. ' rows in a row failed. The last: ' .. report.failure end

local function countInLane(at, trouble, report)
  local limiter, lane = at.limiter, at.lane
  trouble.failedRows, trouble.failedAt = (trouble.failedRows or 0) + 1, now
  lane.rare.resumes = limiter.rare.resumes or 0
  if trouble.failedRows < FAILED_ROWS_BEFORE_PAUSE or limiter.rare.isPaused then return end
  feedback.pause(at, failedInARow(trouble.failedRows, report))
end

local function countInLimiter(limiter, key, report)
  limiter.rare.streaks = limiter.rare.streaks or {}
  local streak = limiter.rare.streaks[report.step] or { count = 0, lanes = {} }
  limiter.rare.streaks[report.step] = streak
  streak.count = streak.count + 1
  local isNew = #streak.lanes < LANES_BEFORE_PAUSING_ALL and streak.lanes[1] ~= key and streak.lanes[2] ~= key
  if isNew then table.insert(streak.lanes, key) end

  -- With no keys the limiter's count stands, as it is never forgotten.
  local isWidespread = #streak.lanes >= LANES_BEFORE_PAUSING_ALL or limiter.keyedLanes == 0
  if streak.count >= FAILED_ROWS_BEFORE_PAUSE and isWidespread then
    pauseLimiter(limiter, failedInARow(streak.count, report))
  end
end

local function endStreak(limiter, step)
  local streaks = limiter.rare.streaks
  if not streaks then return end
  streaks[step] = nil
  if not next(streaks) then limiter.rare.streaks = nil end
end

local function troubleOf(lane, step)
  lane.rare.trouble = lane.rare.trouble or {}
  lane.rare.trouble[step] = lane.rare.trouble[step] or {}
  return lane.rare.trouble[step]
end

-- `held` is the lane, one of its accounts, or the limiter's `rare`.
function feedback.holdUntil(at, held, time, report)
  local limiter, rare = at.limiter, at.limiter.rare
  if not holds.extend(held, time, rare, { limiterId = limiter.id, cause = report.cause }) then return end
  at.lane.rare.heldReason = report.reason
  lanes.noteHold(limiter, at.lane)
  if time > (rare.latestHold and rare.latestHold.holdUntil or 0) then
    rare.latestHold = { holdUntil = time, heldReason = report.reason }
  end
end

-- Another host than a shared limit's holds only the calls to that host. Only their account has a `leastGapMs`.
local function heldBy(at) return at.account.leastGapMs and at.account or at.lane end

-- Holds the lane after a call that went wrong. `call` is as holds.lua takes it.
function feedback.hold(at, call)
  local held = heldBy(at)
  feedback.holdUntil(at, held, now + holds.lengthAfter(call, held, troubleOf(at.lane, call.report.step)), call.report)
end

-- `report` is a `Report` (reports.ts) of a call that had its slot at `slotAt`. refusals.lua has held for a refusal.
function feedback.apply(at, report, slotAt)
  local limiter, lane, verdict, step = at.limiter, at.lane, report.verdict, report.step
  if verdict == 'ok' and not lane.rare.trouble then return endStreak(limiter, step) end
  catchUp(limiter, lane)
  local trouble, call = troubleOf(lane, step), { report = report, slotAt = slotAt }

  if verdict == 'pause' then
    feedback.pause(at, report.reason or report.cause, report.cause)
  elseif verdict == 'held' then
    feedback.holdUntil(at, heldBy(at), now + report.holdMs, report)
  elseif verdict == 'unknown' then
    -- An outage fails all the calls that are in flight, in every lane, and must still end with no operator. So only a
    -- call that left after its lane's last hold counts towards a pause, and only towards its own lane's.
    if report.failure and slotAt >= (heldBy(at).holdUntil or 0) then countInLane(at, trouble, report) end
    feedback.hold(at, call)
  elseif verdict == 'down' then
    trouble.downs = (trouble.downs or 0) + 1
    if trouble.downs >= DOWNS_BEFORE_BACKOFF then feedback.hold(at, call) end
  elseif verdict ~= 'refused' then
    trouble.downs = nil
    if verdict == 'ok' then trouble.rounds = nil end
    if not report.failure then
      trouble.failedRows, trouble.failedAt = nil, nil
      endStreak(limiter, step)
    end
  end
  if report.failure and report.failure ~= '' and verdict ~= 'unknown' then
    countInLimiter(limiter, at.key, report)
    countInLane(at, trouble, report)
  end

  if not next(trouble) then lane.rare.trouble[step] = nil end
  if not next(lane.rare.trouble) then lane.rare.trouble = nil end
end

return feedback
