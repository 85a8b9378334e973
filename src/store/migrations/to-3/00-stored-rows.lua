-- Reads the workflows and rows of format 2, for the steps that follow. A record is a revision of 8 characters, a '!'
-- if the row is asked to stop, and then JSON.

local call = redis.call
local BYTES_PER_SMALL_RECORD = 1000

local storedRows, workflows = { workflowsKey = store.prefix .. 'workflows' }, {}

local function withoutBrackets(text) return (string.gsub(text, '[%[%]{}]', '')) end

-- Gives the fields that rowgate itself wrote. Users' data may be left out, because Redis's reader of JSON refuses
-- some that is valid: half of a surrogate pair, and very deep nesting.
function storedRows.decode(record)
  migration.spend(#record / BYTES_PER_SMALL_RECORD)
  local json = string.sub(record, (string.find(record, '{', 9, true)))
  local isOk, value = pcall(cjson.decode, json)
  if isOk then return value end
  json = json:gsub('\\.', ''):gsub('"[^"]*"', withoutBrackets)
  return cjson.decode((json:gsub('"inputs":%b{}', '"inputs":{}'):gsub('"outputs":%b{}', '"outputs":{}')))
end

function storedRows.workflow(sheet)
  if workflows[sheet] == nil then
    local record = call('HGET', storedRows.workflowsKey, sheet)
    workflows[sheet] = record and storedRows.decode(record)
  end
  return workflows[sheet]
end

-- The sheet and the step of a workflow's limiter. Nothing for one of the library.
function storedRows.stepOf(id, limiter)
  if limiter.source ~= '' then return string.match(id, '^([^:]+):(.+)$') end
end

-- Format 1 named the line of a call behind a delay after that delay, and format 2 still served such lines. Gives the
-- name that a line has from now on, which is the call's.
function storedRows.lineName(id, limiter, name)
  local sheet = string.find(name, '^delay_step_') and storedRows.stepOf(id, limiter)
  local workflow, isBehind = sheet and storedRows.workflow(sheet), false
  for _, step in ipairs(workflow and workflow.steps or {}) do
    if isBehind and step.actionId == 'rate_limiter' then break end
    if isBehind and step.actionId == 'http_api_call' then return step.id end
    isBehind = isBehind or step.id == name
  end
  return name
end

return storedRows
