-- The Redis side of a process's channel (channel.ts), for limiters and callers alike. A turn, or the reply to it, can
-- be lost, so Redis keeps a record for each process:
--   turn          the number of its last turn
--   granted       what that turn handed out, which is taken back if the process never heard of it
--   updated       how many of its updates have been applied, so that one which is sent again is not applied twice
--   hasForgotten  that turn found this record older than the process knew it, as after a restore from a snapshot

local all = records.open(store.sharedPrefix .. 'channels')
-- No recovery ends a caller's lease, since it has no rows to return. A new process tidies those away.
local TIDY_AFTER_MS = 60000

local channel = {}

function channel.close(process)
  all:put(process, false)
  leases.remove(process)
  redis.call('DEL', nudges.keyOf(process))
end

-- Calls `work(item, turn)` for each item, and gives the results. Damage to one limiter's keys must not stop the others,
-- so an item that fails is reported and gets `fallback`.
function channel.each(turn, items, work, fallback)
  local results, index = {}, 1
  local function workOn()
    while index <= #items do
      results[index] = work(items[index], turn)
      index = index + 1
    end
  end
  while index <= #items do
    local isOk, message = store.try(workOn)
    if not isOk then
      store.reportFault(message)
      results[index], index = fallback, index + 1
    end
  end
  return results
end

local function firstRecord(turn)
  for _, dead in ipairs(leases.ending('caller', '-inf', store.realNow - TIDY_AFTER_MS)) do
    channel.close(dead.process)
  end
  return { turn = 0, granted = {}, updated = turn.updatesSent }
end

-- Begins a turn: renews the lease, takes back what went unheard, and applies the new updates. What the turn hands out
-- must be added to `turn.granted`. Gives the start of the reply, or nil for a turn that a later one has overtaken.
function channel.begin(turn, takeBack, applyUpdate)
  local last = all:get(turn.process) or firstRecord(turn)
  if last.turn >= turn.turn then return nil end
  leases.renew(turn.process, turn.leaseMs)
  for _, alias in ipairs(turn.aliases or {}) do leases.renew(alias, turn.leaseMs) end

  local wasHeard = last.turn <= turn.heard
  local hasForgotten = last.turn < turn.heard or (not wasHeard and last.hasForgotten) or nil
  local updated = turn.updatesBefore + #turn.updates
  turn.granted = {}
  all:put(turn.process, { turn = turn.turn, granted = turn.granted, updated = updated, hasForgotten = hasForgotten })

  if not wasHeard then channel.each(turn, last.granted, takeBack) end
  local applied = last.updated - turn.updatesBefore
  channel.each(turn, applied > 0 and { unpack(turn.updates, applied + 1) } or turn.updates, applyUpdate)
  return { now = store.now, micros = store.micros, hasForgotten = hasForgotten }
end

return channel
