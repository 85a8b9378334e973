-- Rows entering and leaving the lanes, other than through the gate.

local function nextArrival(limiter)
  limiter.arrivals = limiter.arrivals + 1
  return limiter.arrivals
end

-- {id, rowIds, lanes?, data?, roomBytes?}; the lists run in step, and `''` in `data` means none.
-- Replies {added}, or {refused: code} having stored nothing.
ops['limiter.submit'] = function(args)
  local limiter = limiters:get(args.id)
  if not limiter or limiter.rare.isIncomplete then return { refused = 'not_configured' } end
  if args.roomBytes and not hasRoomFor(args.roomBytes) then return { refused = 'store_full' } end
  editLimiter(args.id)

  local defaultLine, hasRecords = lineKey(limiter, DEFAULT_LANE), call('EXISTS', rowsKey(limiter)) == 1
  local hasFlights = limiter.flying > 0
  if hasFlights then
    local fields = {}
    for index, rowId in ipairs(args.rowIds) do fields[index] = flightField(limiter, rowId) end
    flights:prefetch(fields)
  end

  local added, laneOrder, entriesByLane = 0, {}, {}
  for index, rowId in ipairs(args.rowIds) do
    local known = hasRecords and readRow(limiter, rowId)
    local flight = hasFlights and flights:get(flightField(limiter, rowId))
    local isDuplicate
    if known then
      isDuplicate = not known.givenUp
    else
      isDuplicate = flight or (limiter.lane.waiting > 0 and call('ZSCORE', defaultLine, rowId))
    end
    -- A row that was cancelled in flight is wanted again.
    if flight and flight.isCancelled then
      flight.isCancelled = false
      flights:put(flightField(limiter, rowId), flight)
    end
    if not isDuplicate then
      local laneKey = args.lanes and args.lanes[index] or DEFAULT_LANE
      local data = args.data and args.data[index] ~= '' and args.data[index] or nil
      if known then countGivenUp(limiter, -1) end
      if known or data or laneKey ~= DEFAULT_LANE then writeRow(limiter, rowId, { lane = laneKey, data = data }) end
      local entries = entriesByLane[laneKey]
      if not entries then
        entries = {}
        entriesByLane[laneKey] = entries
        laneOrder[#laneOrder + 1] = laneKey
      end
      entries[#entries + 1] = nextArrival(limiter)
      entries[#entries + 1] = rowId
      added = added + 1
    end
  end
  for _, laneKey in ipairs(laneOrder) do enqueue(args.id, limiter, laneKey, entriesByLane[laneKey]) end
  return { added = added }
end

-- {id, rowId, lane, wasReleased}. For the engine, which knows that the row is nowhere else. False if the limiter is gone.
ops['limiter.admit'] = function(args)
  local limiter = editLimiter(args.id)
  if not limiter then return false end
  if args.lane ~= DEFAULT_LANE or args.wasReleased then
    writeRow(limiter, args.rowId, { lane = args.lane, releasedAt = args.wasReleased and now or nil })
  end
  enqueue(args.id, limiter, args.lane, { nextArrival(limiter), args.rowId })
  return true
end

-- {id, rowId}. Takes a waiting row out of its lane; false if it is not waiting.
ops['limiter.withdraw'] = function(args)
  local limiter = editLimiter(args.id)
  if not limiter then return false end
  local laneKey = laneKeyOf(limiter, args.rowId)
  if call('ZREM', lineKey(limiter, laneKey), args.rowId) == 0 then return false end
  local lane = editLane(limiter, laneKey)
  lane.waiting = lane.waiting - 1
  limiter.waiting = limiter.waiting - 1
  writeRow(limiter, args.rowId, false)
  if lane.waiting == 0 then poke(args.id, limiter, laneKey, lane) end
  return true
end

-- {id, rowIds}. Replies how many waiting or given-up rows went. A row in flight finishes, but is not tried again.
ops['limiter.cancel'] = function(args)
  runEvenIfFull()
  local limiter = editLimiter(args.id)
  if not limiter then return 0 end
  local cancelled = 0
  for _, rowId in ipairs(args.rowIds) do
    local row = readRow(limiter, rowId)
    if row and row.givenUp then
      writeRow(limiter, rowId, false)
      countGivenUp(limiter, -1)
      cancelled = cancelled + 1
    elseif ops['limiter.withdraw']({ id = args.id, rowId = rowId }) then
      cancelled = cancelled + 1
    else
      local field = flightField(limiter, rowId)
      local flight = flights:get(field)
      if flight then
        flight.isCancelled = true
        flights:put(field, flight)
      end
    end
  end
  return cancelled
end
