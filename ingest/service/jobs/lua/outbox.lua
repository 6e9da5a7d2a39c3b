-- Handing out what is owed until it is done. Its lease is in common.lua, since jobs.lua uses it too.

local function due(index, latest)
  return call('ZRANGEBYSCORE', index, '-inf', latest, 'LIMIT', 0, 500)
end

-- Returns {outbox, item} for each item that needs a task.
function ops.take_due(queue, with_lapsed, ...)
  local is_backlogged, taken = call('LLEN', queue) > 0, {}
  for _, name in ipairs({...}) do
    for _, item in ipairs(due(key(name, 'later'), after(0))) do
      call('ZREM', key(name, 'later'), item)
      owe(name, item)
    end
    for _, item in ipairs(due(key(name), with_lapsed == '1' and after(0) or 0)) do
      local is_new = tonumber(call('ZSCORE', key(name), item)) == 0
      local was_held = call('HDEL', key(name, 'holders'), item) == 1
      extend(name, item, 0)
      -- Behind a backlog, an item's earlier message may still be waiting.
      if is_new or was_held or not is_backlogged then taken[#taken + 1] = {name, item} end
    end
  end
  return taken
end

-- The holder's name starts with its host's.
function ops.hand_back(name, host)
  for _, item in ipairs(call('HKEYS', key(name, 'holders'))) do
    if string.sub(holder_of(name, item), 1, #host + 1) == host .. ':' then
      call('ZADD', key(name), 0, item)
    end
  end
end

ops.claim = claim

-- What the holder may do. Each returns nil to any other task.
local steps = {postpone = postpone, settle = settle}

function steps.renew(name, item)
  extend(name, item, 0)
end

function steps.shelve(name, item, seconds)
  settle(name, item)
  call('ZADD', key(name, 'later'), after(tonumber(seconds)), item)
end

for operation, step in pairs(steps) do
  ops[operation] = function(name, item, task, ...)
    if holder_of(name, item) ~= task then return nil end
    step(name, item, ...)
    return 1
  end
end
