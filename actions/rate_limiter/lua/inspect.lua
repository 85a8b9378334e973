-- Reads for the status and for positions. They write nothing.

local function describe(id, limiter)
  return { now = now, limiter = limiter, inputs = call('HGET', inputsKey, id) }
end

-- {id, cursor}. Replies {now, limiter, inputs, lanes, cursor} with a page of lanes, or false.
ops['limiter.status'] = function(args)
  local limiter = limiters:get(args.id)
  if not limiter then return false end
  local reply = describe(args.id, limiter)
  local page = call('HSCAN', lanesOf(limiter).key, args.cursor, 'COUNT', 500)
  reply.cursor, reply.lanes = page[1], {}
  for index = 2, #page[2], 2 do
    local lane = cmsgpack.unpack(page[2][index])
    if lane.waiting > 0 or lane.holdUntil then reply.lanes[#reply.lanes + 1] = lane end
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
      reply.rows[index] = { position = rank + 1, lane = lanesOf(limiter):get(laneKey) }
    else
      local flight, row = flights:get(flightField(limiter, rowId)), rowsOf(limiter):get(rowId)
      reply.rows[index] = { releasedAt = flight and (row and row.releasedAt or flight.slotAt) or nil }
    end
  end
  return reply
end
