-- Where a sheet's data lives. A record is a revision token followed by JSON, so scripts never decode one.

local layout = { REV_LENGTH = 8, workflowsKey = store.prefix .. 'workflows' }

function layout.key(sheet, name) return store.prefix .. 'sheet:' .. sheet .. ':' .. name end

-- A bitmap, by row number, of the rows whose unique values an import has had too.
function layout.metKey(sheet, import) return layout.key(sheet, 'import-met:' .. import) end

function layout.revOf(record) return record and string.sub(record, 1, layout.REV_LENGTH) or '' end

-- Redis does nothing else while it sends a reply, so a script stops adding rows to one at this size.
local BYTES_PER_REPLY = 500000

-- Attaches the rows' records to the reply, until it is full. Gives how many ids it got to, which is one at least.
-- `onMissing` hears of the place of each id that has no row.
function layout.attachRows(sheet, ids, onMissing)
  local rowsKey, bytes = layout.key(sheet, 'rows'), 0
  for index, id in ipairs(ids) do
    local record = redis.call('HGET', rowsKey, id)
    if record then
      store.attach(record)
      bytes = bytes + #record
    elseif onMissing then
      onMissing(index)
    end
    if bytes >= BYTES_PER_REPLY then return index end
  end
  return #ids
end

return layout
