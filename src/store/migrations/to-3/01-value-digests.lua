-- The digest by which an index of unique values knows a value: the first 22 characters of the SHA-256 of its JSON, in
-- base64url. Redis gives scripts only SHA-1, so the hash is worked out here, as FIPS 180-4 defines it.

local band, bxor, bnot, ror, rshift, tobit = bit.band, bit.bxor, bit.bnot, bit.ror, bit.rshift, bit.tobit
local ALPHABET = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_'
local DIGEST_LENGTH = 22

-- The first 32 bits of the fractions of the square roots of 8 primes, and of the cube roots of 64.
local initial, constants = {}, {}

local function findConstants()
  local function fraction(root) return tobit(math.floor(root % 1 * 2 ^ 32)) end
  local number = 1
  while #constants < 64 do
    number = number + 1
    local divisor = 2
    while number % divisor ~= 0 do divisor = divisor + 1 end
    if divisor == number then
      if #initial < 8 then initial[#initial + 1] = fraction(math.sqrt(number)) end
      constants[#constants + 1] = fraction(number ^ (1 / 3))
    end
  end
end

local function addBlock(state, message, offset)
  local words = { struct.unpack('>' .. string.rep('i4', 16), message, offset) }
  for t = 17, 64 do
    local far, near = words[t - 15], words[t - 2]
    words[t] = tobit(words[t - 16] + bxor(ror(far, 7), ror(far, 18), rshift(far, 3)) + words[t - 7]
      + bxor(ror(near, 17), ror(near, 19), rshift(near, 10)))
  end
  local a, b, c, d, e, f, g, h = unpack(state)
  for t = 1, 64 do
    local first = h + bxor(ror(e, 6), ror(e, 11), ror(e, 25)) + bxor(band(e, f), band(bnot(e), g)) + constants[t]
      + words[t]
    local second = bxor(ror(a, 2), ror(a, 13), ror(a, 22)) + bxor(band(a, b), band(a, c), band(b, c))
    a, b, c, d, e, f, g, h = tobit(first + second), a, b, c, tobit(d + first), e, f, g
  end
  for index, value in ipairs({ a, b, c, d, e, f, g, h }) do state[index] = tobit(state[index] + value) end
end

local valueDigests = {}

function valueDigests.ofJson(json)
  if #constants == 0 then findConstants() end
  local message = json .. '\128' .. string.rep('\0', (55 - #json) % 64 + 4) .. struct.pack('>I4', #json * 8)
  local state, letters = { unpack(initial) }, {}
  for offset = 1, #message, 64 do addBlock(state, message, offset) end
  for index = 1, DIGEST_LENGTH do
    local value = 0
    for place = (index - 1) * 6, index * 6 - 1 do
      value = value * 2 + band(rshift(state[math.floor(place / 32) + 1], 31 - place % 32), 1)
    end
    letters[index] = string.sub(ALPHABET, value + 1, value + 1)
  end
  return table.concat(letters)
end

return valueDigests
