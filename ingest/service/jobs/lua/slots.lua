-- A fair semaphore for each origin: claims line up, and the first `limit` may connect.

function ops.release(origin, claim)
  call('ZREM', key('slots', origin), claim)
  call('ZREM', key('slot-deadlines', origin), claim)
end

local function drop_lapsed(origin)
  for _, claim in ipairs(call('ZRANGEBYSCORE', key('slot-deadlines', origin), '-inf', after(0))) do
    ops.release(origin, claim)
  end
end

local function current(origin, limit)
  return math.min(tonumber(limit), tonumber(call('GET', key('slot-limit', origin)) or limit))
end

function ops.take(origin, claim, limit)
  local line, deadlines = key('slots', origin), key('slot-deadlines', origin)
  call('ZADD', deadlines, after(lease_seconds), claim)
  drop_lapsed(origin)
  local last = call('ZRANGE', line, -1, -1, 'WITHSCORES')[2] or 0
  call('ZADD', line, 'NX', tonumber(last) + 1, claim)
  for _, each in ipairs({line, deadlines}) do call('EXPIRE', each, math.ceil(lease_seconds) + 1) end
  return call('ZRANK', line, claim) < current(origin, limit) and 1 or 0
end

function ops.wanted(origin, limit)
  drop_lapsed(origin)
  return call('ZCARD', key('slots', origin)) > current(origin, limit) and 1 or 0
end

function ops.shrink(origin, claim, limit, seconds)
  drop_lapsed(origin)
  local others = math.min(call('ZCARD', key('slots', origin)), current(origin, limit))
  local rank = call('ZRANK', key('slots', origin), claim)
  if rank and rank < others then others = others - 1 end
  if others > 0 then call('SET', key('slot-limit', origin), others, 'EX', seconds) end
  return others
end
