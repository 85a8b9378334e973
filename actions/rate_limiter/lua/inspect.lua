-- Reads for the status and for positions. They write nothing.

-- JSON has no NEVER.
local function laneView(lane)
  return {
    waiting = lane.waiting, flying = lane.flying, last = lane.last, date = lane.date, used = lane.used,
    holdUntil = lane.holdUntil,
  }
end

local function describe(id, limiter)
  local view = limiter.rare
  view.waiting, view.flying, view.released = limiter.waiting, limiter.flying, limiter.released
  return { now = now, limiter = view, inputs = call('HGET', inputsKey, id) }
end

-- {id, cursor}. Replies {now, limiter, inputs, lanes, cursor} with the default lane and a page of the others, or false.
ops['limiter.status'] = function(args)
  local limiter = limiters:get(args.id)
  if not limiter then return false end
  local reply = describe(args.id, limiter)
  local page = call('HSCAN', keyedLanes(limiter).key, args.cursor, 'COUNT', 500)
  reply.cursor, reply.lanes = page[1], { laneView(limiter.lane) }
  for index = 2, #page[2], 2 do
    local lane = unpackLane(page[2][index])
    if lane.waiting > 0 or lane.holdUntil > now then reply.lanes[#reply.lanes + 1] = laneView(lane) end
  end
  return reply
end

-- {id, rowIds}. Replies {now, limiter, inputs, rows}, or false. A row is {position, lane}, {releasedAt} or {}.
ops['limiter.locate'] = function(args)
  local limiter = limiters:get(args.id)
  if not limiter then return false end
  local reply = describe(args.id, limiter)
  reply.rows = {}
  for index, rowId in ipairs(args.rowIds) do
    local laneKey = laneKeyOf(limiter, rowId)
    local rank = call('ZRANK', lineKey(limiter, laneKey), rowId)
    if rank then
      reply.rows[index] = { position = rank + 1, lane = laneView(readLane(limiter, laneKey)) }
    else
      local flight, row = flights:get(flightField(limiter, rowId)), readRow(limiter, rowId)
      reply.rows[index] = { releasedAt = flight and (row and row.releasedAt or flight.slotAt) or nil }
    end
  end
  return reply
end
