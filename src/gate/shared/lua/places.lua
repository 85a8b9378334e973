-- Loaded on first use.
-- An account's calls under way. `account.places` counts them by process and member, so that the places of a process
-- whose lease has ended can be freed.

local places = {}

function places.idOf(member) return member.process .. ' ' .. member.id end

function places.memberOf(id) return string.match(id, ' (.*)$') end

function places.change(account, id, by)
  local count = (account.places[id] or 0) + by
  account.places[id] = count > 0 and count or nil
end

function places.count(account)
  local taken = 0
  for _, count in pairs(account.places) do taken = taken + count end
  return taken
end

-- Whether `most` places are taken, and if so, whether this member has them all.
function places.areTaken(account, member, most)
  local taken, own = places.count(account), places.idOf(member)
  if taken < most then return false end
  for id, count in pairs(account.places) do
    if id ~= own and not leases.isLive(string.match(id, '^%S+')) then
      account.places[id], taken = nil, taken - count
    end
  end
  return taken >= most, taken == account.places[own]
end

return places
