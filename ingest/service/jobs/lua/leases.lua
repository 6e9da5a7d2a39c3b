-- What a task may do while its unit's lease is good. Each returns nil once it is not.

local steps = {}

local function set(lease, ...)
  call('HSET', key('lease', lease.generation), ...)
end

local function step_aside(lease, seconds)
  call('HDEL', key('lease', lease.generation), 'runner', 'received', 'size')
  extend('leases', lease.generation, seconds)
end

local function end_unit(job, number)
  call('HDEL', key('work', job), number)
  local origin, waiting = string.match(call('HGET', key('next', job), number) or '', '(.*)\n(.*)')
  if not origin then return end
  call('LPUSH', key('line', origin, job), waiting)
  join_turns(origin, job)
end

-- Returns the request, the work, the report of the unit's first file, and its trouble so far.
function steps.claim(lease, step)
  if lease.step ~= step or (lease.runner and lease.runner ~= lease.caller) then return nil end
  set(lease, 'runner', lease.caller)
  extend('leases', lease.generation, 0)
  if lease.stage == 'retrying' then
    set(lease, 'stage', 'downloading')
    call('SADD', key('downloading', lease.host), lease.generation)
    call('SADD', key('connected', lease.origin), lease.generation)
  end
  local trouble = call('HMGET', key('trouble', lease.job), 'lapses:' .. lease.number,
    'crashes:' .. lease.number, 'cause:' .. lease.number)
  return {call('HGET', key('job', lease.job), 'request'),
    call('HGET', key('work', lease.job), lease.number),
    call('HGET', key('files', lease.job), lease.number) or '',
    trouble[1] or '0', trouble[2] or '0', trouble[3] or ''}
end

function steps.renew(lease, received, size)
  if lease.runner ~= lease.caller then return nil end
  set(lease, 'received', received, 'size', size)
  extend('leases', lease.generation, 0)
  return 1
end

function steps.attempt(lease, ...)
  write_files(lease.job, ...)
  count('attempts', 1)
  return 1
end

-- Returns 0 if the bytes do not fit beside the host's other units.
function steps.reserve(lease, bytes, room)
  set(lease, 'bytes', bytes)
  call('HSET', key('held', lease.host), lease.generation, bytes)
  local held, total = call('HVALS', key('held', lease.host)), 0
  for _, each in ipairs(held) do total = total + tonumber(each) end
  return (#held == 1 or total <= tonumber(room)) and 1 or 0
end

function steps.advance(lease, step, last, bytes, ...)
  write_files(lease.job, ...)
  count('bytes', bytes)
  call('DEL', key('down', lease.origin))
  set(lease, 'step', step)
  step_aside(lease, 0)
  if last == '1' then
    leave_download(lease)
    call('SREM', key('fetching', lease.origin), lease.generation)
    call('SADD', key('converting', lease.host), lease.generation)
    set(lease, 'stage', 'converting')
    wake_hosts()
  end
  return 1
end

function steps.postpone(lease, seconds, origin_state, error, ...)
  call('HSET', key('job', lease.job), 'retry_at', after(seconds), 'retry_error', error)
  write_files(lease.job, ...)
  count('retries', 1)
  step_aside(lease, tonumber(seconds))
  if lease.stage == 'converting' then return 1 end
  set(lease, 'stage', 'retrying')
  leave_download(lease)
  if origin_state == 'down' then
    call('SET', key('down', lease.origin), 1, 'EX', math.ceil(seconds + 20 * lease_seconds))
  else
    call('DEL', key('down', lease.origin))
  end
  if origin_state == 'paused' then
    call('SET', key('paused', lease.origin), 1, 'PX', math.ceil(seconds * 1000) + 1)
  end
  wake_hosts()
  return 1
end

function steps.finish(lease, fresh, ...)
  write_files(lease.job, ...)
  if fresh ~= '' then call('RPUSH', key('fresh', lease.job), fresh) end
  end_unit(lease.job, lease.number)
  drop_lease(lease)
  return end_if_done(lease.job)
end

function steps.requeue(lease, work, ...)
  write_files(lease.job, ...)
  call('HSET', key('work', lease.job), lease.number, work)
  requeue(lease)
  return 1
end

function steps.crashed(lease, cause)
  call('HINCRBY', key('trouble', lease.job), 'crashes:' .. lease.number, 1)
  call('HSET', key('trouble', lease.job), 'cause:' .. lease.number, cause)
  count('crashes', 1)
  requeue(lease)
  return 1
end

-- While the origin is down, returns the job's next unit from it, as {place in line, work}.
function steps.peek_line(lease)
  local waiting = call('LINDEX', key('line', lease.origin, lease.job), 0)
  if not waiting or call('EXISTS', key('down', lease.origin)) == 0 then return {} end
  return {waiting, call('HGET', key('work', lease.job), string.match(waiting, '%S+'))}
end

function steps.fail_waiting(lease, waiting, ...)
  local line = key('line', lease.origin, lease.job)
  if call('LREM', line, 1, waiting) == 0 then return 0 end
  write_files(lease.job, ...)
  end_unit(lease.job, string.match(waiting, '%S+'))
  if call('EXISTS', line) == 0 then leave_turns(lease.origin, lease.job) end
  return 1
end

for name, step in pairs(steps) do
  ops[name] = function(generation, caller, ...)
    local lease = read_lease(generation)
    if not lease then return nil end
    lease.caller = caller
    return step(lease, ...)
  end
end
