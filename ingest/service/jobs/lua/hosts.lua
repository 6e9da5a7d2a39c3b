-- Handing units to hosts that have room, and taking back those of hosts that went silent.

local function size(...)
  return call('SCARD', key(...))
end

-- Returns 'free' if the origin has a connection for the host, and 'next' if the host itself keeps
-- them all busy. One more unit may then get ready, so that no connection idles between files.
local function origin_room(host, origin, connections)
  if call('EXISTS', key('paused', origin)) == 1 then return nil end
  -- While a host is down, the retries of the units already out are the only probes.
  local most = call('EXISTS', key('down', origin)) == 1 and 1 or connections * 8
  local connected = size('connected', origin)
  if size('fetching', origin) >= most or connected > connections then return nil end
  if connected < connections then return 'free' end
  return #call('SINTER', key('connected', origin), key('downloading', host)) == connected and 'next'
end

local function grant(generation, host, origin, job, number, lock, bytes)
  call('HSET', key('lease', generation), 'job', job, 'number', number, 'lock', lock,
    'origin', origin, 'host', host, 'bytes', bytes, 'step', 0, 'stage', 'downloading')
  call('ZADD', key('leases'), after(lease_seconds), generation)
  call('HSET', key('locks'), lock, generation)
  call('HSET', key('held', host), generation, bytes)
  call('SADD', key('downloading', host), generation)
  call('SADD', key('connected', origin), generation)
  call('SADD', key('fetching', origin), generation)
  call('SADD', key('active', job), generation)
  call('ZADD', key('turns'), after(0), origin)
  return {job, number, generation, call('HGET', key('work', job), number)}
end

local function admit_one(host, generation, downloads, backlog, leases, room, connections)
  local held = call('HVALS', key('held', host))
  if size('downloading', host) >= tonumber(downloads) or #held >= tonumber(leases)
    or size('converting', host) >= tonumber(backlog) then return nil end
  room = tonumber(room)
  for _, bytes in ipairs(held) do room = room - tonumber(bytes) end
  for _, origin in ipairs(call('ZRANGE', key('turns'), 0, -1)) do
    local turn = origin_room(host, origin, tonumber(connections))
    -- A few tries get past units that other jobs are working on.
    for _ = 1, turn and 16 or 0 do
      local job = call('ZRANGE', key('turns', origin), 0, 0)[1]
      local line = key('line', origin, job)
      local next_unit = call('LINDEX', line, 0)
      local number, lock, bytes, early = string.match(next_unit, '(%S+) (%S+) (%S+) ?(%S*)')
      if turn == 'next' and early == '' then break end
      -- Letting smaller units pass would starve this one.
      if #held > 0 and tonumber(bytes) > room then return nil end
      call('LPOP', line)
      call('ZADD', key('turns', origin), after(0), job)
      if call('HEXISTS', key('locks'), lock) == 0 then
        local granted = grant(generation, host, origin, job, number, lock, bytes)
        if call('EXISTS', line) == 0 then leave_turns(origin, job) end
        return granted
      end
      call('RPUSH', line, next_unit)
    end
  end
end

-- Returns how many of the host's units are downloaded and not yet done, and the new leases.
function ops.admit(host, stem, ...)
  local granted = {}
  while true do
    local one = admit_one(host, stem .. #granted, ...)
    if not one then return {size('converting', host), granted} end
    granted[#granted + 1] = one
  end
end

function ops.hand_back(host, converting)
  for _, generation in ipairs(call('HKEYS', key('held', host))) do
    local lease = read_lease(generation)
    if (lease.stage == 'converting') == (converting == '1') then requeue(lease) end
  end
end

-- Returns the stages in which a lease of this host lapsed since its last heartbeat.
function ops.heartbeat(host, converters)
  call('ZADD', key('hosts'), after(lease_seconds), host)
  local busy, waiting = 0, {}
  for _, generation in ipairs(call('SMEMBERS', key('converting', host))) do
    if call('HEXISTS', key('lease', generation), 'runner') == 1 then
      busy = busy + 1
    else
      waiting[#waiting + 1] = generation
    end
  end
  -- A message that waits behind busy converters is not lost.
  for _, generation in ipairs(busy >= tonumber(converters) and waiting or {}) do
    if tonumber(call('ZSCORE', key('leases'), generation)) < now + lease_seconds then
      call('ZADD', key('leases'), after(lease_seconds), generation)
    end
  end
  local lapsed = call('SMEMBERS', key('lapsed', host))
  call('DEL', key('lapsed', host))
  return lapsed
end

-- Returns the hosts that went silent.
function ops.reap()
  for _, generation in ipairs(call('ZRANGEBYSCORE', key('leases'), '-inf', after(0))) do
    local lease = read_lease(generation)
    call('HINCRBY', key('trouble', lease.job), 'lapses:' .. lease.number, 1)
    call('SADD', key('lapsed', lease.host), lease.stage)
    call('EXPIRE', key('lapsed', lease.host), math.ceil(lease_seconds))
    count('lapses', 1)
    requeue(lease)
  end
  for _, job in ipairs(call('ZRANGEBYSCORE', key('expiry'), '-inf', after(0), 'LIMIT', 0, 500)) do
    for _, index in ipairs({'expiry', 'jobs'}) do call('ZREM', key(index), job) end
  end
  local silent = call('ZRANGEBYSCORE', key('hosts'), '-inf', after(0))
  for _, host in ipairs(silent) do call('ZREM', key('hosts'), host) end
  return silent
end
