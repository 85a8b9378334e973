-- Loaded on first use.
-- Which of a lane's rows is next. This only looks: a row leaves its line when all that can fail has been done, since
-- Redis undoes nothing after an error.
-- A head is a row with where it stands: {rowId, arrival, key, lane, line, lineKey, step, isFree}.

local call, now, max = redis.call, store.now, math.max

local heads = {}

-- Rows that are under way go before new ones.
local function isUnderWay(line)
  local parts = lineNames.read(line.name)
  return parts.step ~= lanes.MAIN or parts.isFree or parts.isAside
end

local function goesBefore(limiter, key, line, other)
  if isUnderWay(line) ~= isUnderWay(other) then return isUnderWay(line) end
  return limiter.rare.zones ~= nil and zones.isOlder(limiter, key, line, other)
end

local function nextOfLines(limiter, key, lane)
  local first, firstAccount, firstAt
  local laterAt = packing.NEVER
  -- Opening an account can add a line, which is empty. The list is fixed before that.
  for _, line in ipairs({ lane, unpack(lanes.namedLines(lane)) }) do
    local parts, account = lineNames.read(line.name), lanes.openAccount(limiter, lane, line)
    if line.waiting > 0 and not parts.isExcluded then
      local at = max(budget.nextSlot(limiter.span, account, lane.holdUntil, parts.isFree), line.notBefore or 0, now)
      if limiter.rare.zones then at = max(at, zones.opensAt(limiter, line)) end
      if at > now then laterAt = math.min(laterAt, at) end
      if not first or at < firstAt or (at == now and goesBefore(limiter, key, line, first)) then
        first, firstAccount, firstAt = line, account, at
      end
    end
  end
  return first, firstAccount, firstAt, laterAt
end

-- Gives the line that can go first by the limiter's own budget, the account that it draws on, and the time.
-- A lane of several lines also gives the next time at which one that is not yet due will be.
function heads.nextLine(limiter, key, lane)
  if lane.rare.lines or limiter.rare.zones then return nextOfLines(limiter, key, lane) end
  if lane.waiting > 0 then return lane, lane, budget.nextSlot(limiter.span, lane, lane.holdUntil) end
end

function heads.at(limiter, key, lane, line, rowId, score)
  local head = { rowId = rowId, arrival = score, key = key, lane = lane, line = line, step = lanes.MAIN, address = key }
  if line.name then
    local parts = lineNames.read(line.name)
    head.step, head.isFree, head.address = parts.step, parts.isFree, lineNames.addressOf(key, line.name)
  end
  head.lineKey = lanes.lineKey(limiter, head.address)
  return head
end

-- Gives the row that is next in a line, or nil if the lane must be looked at again. It is the first, unless the rows at
-- the front are being let past (refusals.lua).
function heads.of(limiter, key, lane, line)
  local head, passed = heads.at(limiter, key, lane, line), lane.rare.passed
  if line.isLifted then
    call('ZUNIONSTORE', head.lineKey, 1, head.lineKey, 'WEIGHTS', 0)
    line.isLifted = nil
  end
  local found = passed and passed.address == head.address and
    call('ZRANGEBYSCORE', head.lineKey, string.format('(%.17g', passed.arrival), '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
  if not (found and found[1]) then found = call('ZRANGE', head.lineKey, '0', '0', 'WITHSCORES') end
  head.rowId, head.arrival = found[1], found[2]
  if not head.rowId then
    store.reportFault('The limiter ' .. limiter.id .. ' has lost ' .. line.waiting .. ' waiting rows: their key in ' ..
      'Redis is gone. Add or run them again.')
    lanes.count(limiter, line, -line.waiting)
  elseif line.notBefore and tonumber(head.arrival) > max(now, line.notBefore) then
    line.notBefore = tonumber(head.arrival)
  else
    return head
  end
end

-- Gives up to `count` rows that stand behind a head. Behind the last of a free line come the new rows of its zone.
function heads.behind(limiter, first, count)
  local found, key, lane = {}, first.key, first.lane
  local function addFrom(line, after)
    local lineKey = lanes.lineKey(limiter, lineNames.addressOf(key, line.name))
    local rows = call('ZRANGEBYSCORE', lineKey, after, '+inf', 'WITHSCORES', 'LIMIT', 0, count - #found)
    for index = 1, #rows, 2 do found[#found + 1] = heads.at(limiter, key, lane, line, rows[index], rows[index + 1]) end
  end
  local parts = lineNames.read(first.line.name)
  if parts.isAside then return found end
  addFrom(first.line, '(' .. first.arrival)
  local newRows = parts.isFree and lineNames.write({ step = parts.step, zone = parts.zone })
  if newRows and #found < count and lanes.waitingIn(lane, newRows) > 0 then
    addFrom(lanes.line(lane, newRows), '-inf')
  end
  return found
end

return heads
