-- Work that is owed, and is handed out until it is done. Each outbox has these keys:
--   NAME              its items, by when each is handed out again; 0 if it never was
--   NAME:later        the items whose retries ran out, by when each gets another turn
--   NAME:claim:ITEM   the task that is working on the item
--   NAME:starts       how often each item was started since it last came to an end

local silence = 2 * lease_seconds

local function due(index, latest)
  return call('ZRANGEBYSCORE', index, '-inf', latest, 'LIMIT', 0, 100)
end

-- Returns {outbox, item} for each item that needs a task.
function ops.take_due(queue, ...)
  -- Behind a backlog, an item's earlier message may still be waiting.
  local latest, taken = call('LLEN', queue) > 0 and 0 or after(0), {}
  for _, name in ipairs({...}) do
    for _, item in ipairs(due(key(name, 'later'), after(0))) do
      call('ZREM', key(name, 'later'), item)
      owe(name, item)
    end
    for _, item in ipairs(due(key(name), latest)) do
      call('ZADD', key(name), after(silence), item)
      taken[#taken + 1] = {name, item}
    end
  end
  return taken
end

local function hold(name, item, task)
  call('SET', key(name, 'claim', item), task, 'PX', math.ceil(lease_seconds * 1000))
  call('ZADD', key(name), 'XX', after(lease_seconds), item)
end

-- Returns how often the item was started.
function ops.claim(name, item, task)
  local holder = call('GET', key(name, 'claim', item))
  if not call('ZSCORE', key(name), item) or (holder and holder ~= task) then return nil end
  hold(name, item, task)
  return call('HINCRBY', key(name, 'starts'), item, holder and 0 or 1)
end

function ops.renew(name, item, task)
  if call('GET', key(name, 'claim', item)) ~= task then return nil end
  hold(name, item, task)
  return 1
end

local function release(name, item)
  call('DEL', key(name, 'claim', item))
  call('HDEL', key(name, 'starts'), item)
end

function ops.postpone(name, item, seconds)
  release(name, item)
  call('ZADD', key(name), 'XX', after(tonumber(seconds) + silence), item)
end

function ops.settle(name, item)
  release(name, item)
  call('ZREM', key(name), item)
end

function ops.shelve(name, item, seconds)
  ops.settle(name, item)
  call('ZADD', key(name, 'later'), after(tonumber(seconds)), item)
end
