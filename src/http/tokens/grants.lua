-- OAuth tokens, which all areas share, and the lease that lets one process at a time renew them. Tokens arrive here
-- encrypted. Their times are the provider's, so they run on Redis's own clock.
--   grant:<name>     refreshToken?  the latest, once it is no longer the seed
--                    renewal?       the last renewal that gave a token or a refresh token
--                    lease?, leaseUntil?  the renewal that is under way
--                    lost?          how many replies to this refresh token were lost
--                    downs?, downUntil?, downReason?
--   token:<name>     {askedAt, content?, renewal?, gotAt?, renewAt?, spentAt?, isAccepted?}
--   token-refusals   by token: {reason, endsAt}
--   grants-in-doubt  the grants whose refresh token is not sent again until a user asks for that

local call, now = redis.call, store.realNow
local REFUSALS, IN_DOUBT = store.sharedPrefix .. 'token-refusals', store.sharedPrefix .. 'grants-in-doubt'
local DAY_MS = 86400000
local LEAST_GAP_MS = 500
local REFUSAL_STANDS_MS = 60000
local LONGEST_BACKOFF_MS = 60000
local YOUNG_MS = 60000

local function decode(text) return text and cjson.decode(text) or {} end

local function load(kind, args) return decode(call('GET', store.sharedPrefix .. kind .. ':' .. args[kind])) end

-- A grant with a seed never expires. If it were forgotten, a seed that is spent would be sent again.
local function saveGrant(args, grant)
  local key, text = store.sharedPrefix .. 'grant:' .. args.grant, cjson.encode(grant)
  if args.hasSeed then call('SET', key, text) else store.setFor(key, text, 2 * DAY_MS) end
end

local function saveToken(args, token)
  local forMs = token.spentAt and token.spentAt - now + YOUNG_MS or 30 * DAY_MS
  store.setFor(store.sharedPrefix .. 'token:' .. args.token, cjson.encode(token), forMs)
end

-- A lost reply may have rotated the refresh token, which then gets one more try. A provider that has renewed
-- without ever rotating can be asked any number of times.
local function noteLost(args, grant)
  if not args.hasSeed or (grant.renewal and not grant.refreshToken) then return end
  if grant.lost then call('SADD', IN_DOUBT, args.grant) end
  grant.lost = (grant.lost or 0) + 1
end

local function decide(args, grant, token)
  if grant.lease and grant.lease ~= args.renewal then
    if now < grant.leaseUntil then return { state = 'busy' } end
    grant.lease, grant.leaseUntil = nil, nil
    noteLost(args, grant)
    saveGrant(args, grant)
  end
  if call('SISMEMBER', IN_DOUBT, args.grant) == 1 then return { state = 'in doubt' } end
  local refusal = decode(call('HGET', REFUSALS, args.token))
  if now < (refusal.endsAt or 0) then return { state = 'refused', reason = refusal.reason } end
  if now < (grant.downUntil or 0) then
    return { state = 'down', reason = grant.downReason, waitMs = grant.downUntil - now }
  end
  if now < (token.askedAt or 0) + LEAST_GAP_MS then return { state = 'busy' } end
  grant.lease, grant.leaseUntil = args.renewal, now + args.leaseMs
  saveGrant(args, grant)
  return { state = 'yours', refreshToken = grant.refreshToken, after = grant.renewal }
end

-- Gives the stored token, if there is one. If a new one is due, it says who is to get it, or why nobody is.
-- `unwanted` is the renewal whose token the caller wants replaced, though it is not due.
store.ops['token.look'] = function(args)
  store.runEvenIfFull()
  local token = load('token', args)
  local isDue = not token.content or token.renewal == args.unwanted or now >= (token.renewAt or math.huge)
  local reply = isDue and decide(args, load('grant', args), token) or { state = 'fresh' }
  reply.token = token.content and {
    content = token.content, renewal = token.renewal,
    renewInMs = token.renewAt and token.renewAt - now, spentInMs = token.spentAt and token.spentAt - now,
  }
  return reply
end

local function noteFailure(args, grant)
  if args.type == 'refused' then
    call('HSET', REFUSALS, args.token, cjson.encode({ reason = args.reason, endsAt = now + REFUSAL_STANDS_MS }))
    call('PEXPIRE', REFUSALS, REFUSAL_STANDS_MS)
    return
  end
  if args.type == 'lost' then noteLost(args, grant) end
  grant.downs = (grant.downs or 0) + 1
  local backoffMs = math.min(args.backoffStartMs * 2 ^ (grant.downs - 1), LONGEST_BACKOFF_MS)
  grant.downUntil, grant.downReason = now + math.max(backoffMs, args.waitMs or 0), args.reason
end

-- Ends a renewal. Tokens are taken even after its lease has run out, unless a later renewal has stored its own.
store.ops['token.settle'] = function(args)
  store.runEvenIfFull()
  local grant, token = load('grant', args), load('token', args)
  local hasLease = grant.lease == args.renewal
  local hasNews = (args.content or args.refreshToken) and (hasLease or grant.renewal == args.after)
  if not (hasLease or hasNews) then return end
  if hasLease then grant.lease, grant.leaseUntil = nil, nil end
  if hasNews then
    grant.renewal, grant.refreshToken, grant.lost = args.renewal, args.refreshToken or grant.refreshToken, nil
    call('SREM', IN_DOUBT, args.grant)
  end
  if args.content then
    grant.downs, grant.downUntil, grant.downReason = nil, nil, nil
    token = {
      content = args.content, renewal = args.renewal, gotAt = now,
      renewAt = args.renewInMs and now + args.renewInMs, spentAt = args.spentInMs and now + args.spentInMs,
    }
  elseif hasLease then
    noteFailure(args, grant)
  end
  token.askedAt = now - args.sinceAskedMs
  saveGrant(args, grant)
  saveToken(args, token)
end

store.ops['token.accepted'] = function(args)
  local token = load('token', args)
  if token.renewal ~= args.renewal then return end
  token.isAccepted = true
  saveToken(args, token)
end

-- After a 401. Tells whether another token may do better. A young one that no call got through with has not run
-- out, so the next would fare the same.
store.ops['token.rejected'] = function(args)
  store.runEvenIfFull()
  local token = load('token', args)
  if token.renewal ~= args.renewal or not token.content then return true end
  local isDue = now >= (token.renewAt or math.huge)
  if not (args.isAccepted or token.isAccepted or isDue or now - token.gotAt > YOUNG_MS) then return false end
  token.content = nil
  saveToken(args, token)
  return true
end

-- A user has asked for another try: with these credentials, or with any if none are named.
store.ops['token.forgive'] = function(args)
  if not args.token then return call('DEL', REFUSALS, IN_DOUBT) end
  call('HDEL', REFUSALS, args.token)
  call('SREM', IN_DOUBT, args.grant)
end

return {}
