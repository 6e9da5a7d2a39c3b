-- A job's record, and the lease on its planning.

-- Returns the id that stands for this request: its own, or that of an unfinished run of the same
-- mirror or retry of the same job.
function ops.create(job, request, mirror, retried)
  if call('EXISTS', key('job', job)) == 1 then return {job, 0} end
  local retry = call('HGET', key('job', retried), 'retried_by')
  if retry and is_open(retry) then return {retry, 0} end
  if mirror ~= '' then
    local previous = call('HGET', key('mirror', mirror), 'job')
    if previous and is_open(previous) then return {previous, 0} end
    call('HSET', key('mirror', mirror), 'job', job, 'started', after(0), 'state', 'running')
    call('HSET', key('job', job), 'mirror', mirror)
    call('SADD', key('mirrors'), mirror)
    if retried == '' then call('HDEL', key('mirror', mirror), 'failures') end
  end
  if retried ~= '' and call('EXISTS', key('job', retried)) == 1 then
    call('HSET', key('job', retried), 'retried_by', job)
    call('HSET', key('job', job), 'retry_of', retried)
  end
  call('HSET', key('job', job), 'request', request, 'state', 'queued', 'phase', 'plan',
    'created', after(0))
  call('ZADD', key('jobs'), after(0), job)
  call('ZADD', key('plans'), after(lease_seconds), job)
  return {job, 1}
end

function ops.cancel(job)
  if is_open(job) then close_job(job, 'cancelled') end
end

local function is_planner(job, planner)
  return call('HGET', key('job', job), 'planner') == planner
end

function ops.claim(job, planner, host)
  local record = key('job', job)
  local phase, holder = unpack(call('HMGET', record, 'phase', 'planner'))
  local needs_planner = phase == 'plan' or phase == 'wrap-up'
  if not is_open(job) or not needs_planner or (holder and holder ~= planner) then return nil end
  if phase == 'plan' then
    -- An earlier planner may have died halfway.
    drop_work(job)
    call('DEL', key('files', job), key('changes', job))
    call('HDEL', record, 'published', 'unchanged', 'skipped', 'held', 'failed', 'planned')
  end
  call('HSET', record, 'planner', planner, 'host', host, 'state', 'running')
  call('ZADD', key('plans'), after(lease_seconds), job)
  return phase
end

function ops.renew(job, planner)
  if not is_planner(job, planner) then return nil end
  call('ZADD', key('plans'), after(lease_seconds), job)
  return 1
end

-- An entry that exists is rewritten but not counted again, so a repeated call does no harm.
function ops.add_files(job, planner, ...)
  if not is_planner(job, planner) then return nil end
  local values = {...}
  for at = 1, #values, 3 do
    local is_new = call('HEXISTS', key('files', job), values[at]) == 0
    write_file(job, values[at], is_new and values[at + 1] or '', values[at + 2])
  end
  return 1
end

-- `...` is: number, origin, "lock bytes [early]", the unit before it or '', work; for each unit.
function ops.add_work(job, planner, ...)
  if not is_planner(job, planner) then return nil end
  local values = {...}
  for at = 1, #values, 5 do
    local number, origin, terms, before, work = unpack(values, at, at + 4)
    if call('HSET', key('work', job), number, work) == 1 then
      call('SADD', key('origins', job), origin)
      if before == '' then
        call('RPUSH', key('line', origin, job), number .. ' ' .. terms)
      else
        call('HSET', key('next', job), before, origin .. '\n' .. number .. ' ' .. terms)
      end
    end
  end
  return 1
end

-- Returns 1 if only the wrap-up is left. The planner then keeps its lease, to do that too.
-- `...` is: field, value; for the record.
function ops.start(job, planner, ...)
  if not is_planner(job, planner) then return nil end
  local record = key('job', job)
  call('HSET', record, 'phase', 'work', 'entries', call('HLEN', key('files', job)), ...)
  call('HDEL', record, 'planner', 'error')
  call('ZREM', key('plans'), job)
  for _, origin in ipairs(call('SMEMBERS', key('origins', job))) do
    if call('EXISTS', key('line', origin, job)) == 1 then join_turns(origin, job) end
  end
  local wrapping_up = end_if_done(job)
  if wrapping_up == 1 then call('HSET', record, 'planner', planner) end
  wake_hosts()
  return wrapping_up
end

function ops.postpone(job, planner, seconds, error)
  if not is_planner(job, planner) then return nil end
  call('HSET', key('job', job), 'error', error)
  call('HDEL', key('job', job), 'planner')
  call('ZADD', key('plans'), after(tonumber(seconds) + lease_seconds), job)
  return 1
end

-- The job stays open until each has ended. The mirror's earlier pushes need no longer catch up.
local function start_pushes(job)
  local record = key('job', job)
  call('HSET', record, 'phase', 'push')
  call('HDEL', record, 'planner')
  call('ZREM', key('plans'), job)
  for number = 0, tally(job, 'pushes') - 1 do owe('pushes', job .. ' ' .. number) end
end

-- `...` is: field, value; for the record.
function ops.close(job, planner, state, ...)
  if not is_planner(job, planner) then return nil end
  call('HSET', key('job', job), ...)
  if state ~= '' then
    close_job(job, state)
    return 1
  end
  local mirror = call('HGET', key('job', job), 'mirror')
  if mirror then call('HSET', key('mirror', mirror), 'pushed_by', job) end
  if tally(job, 'pushes') > 0 then start_pushes(job) else close_job(job) end
  return 1
end

-- A push that failed has worked after its job's end. The mirror is well if nothing else failed.
local function caught_up(job, number, mirror)
  call('HSET', key('job', job), 'ended:' .. number, 'succeeded')
  call('HINCRBY', key('job', job), 'failed_pushes', -1)
  if is_open(job) then return end
  call('ZADD', key('untold'), after(0), 'push ' .. job .. ' ' .. number)
  if is_clean(job) and call('HGET', key('mirror', mirror), 'job') == job then
    call('HSET', key('mirror', mirror), 'state', 'succeeded', 'succeeded', after(0))
  end
end

function ops.update_push(job, number, state, status)
  local record = key('job', job)
  local mirror = call('HGET', record, 'mirror')
  if not mirror then return end
  call('HSET', record, 'push:' .. number, status)
  if state ~= 'succeeded' and state ~= 'failed' and state ~= 'held' then return end
  tell_lake(mirror)
  if call('HSETNX', record, 'ended:' .. number, state) == 0 then
    if state == 'succeeded' and call('HGET', record, 'ended:' .. number) == 'failed' then
      caught_up(job, number, mirror)
    end
  elseif is_open(job) then
    if state ~= 'succeeded' then call('HINCRBY', record, 'failed_pushes', 1) end
    if call('HINCRBY', record, 'ended_pushes', 1) < tally(job, 'pushes') then return end
    if tally(job, 'failed_pushes') > 0 then
      call('HSET', record, 'error', 'A push failed, so its target is behind the lake.')
    end
    close_job(job)
  end
end

function ops.hand_back(host)
  for _, job in ipairs(call('ZRANGE', key('plans'), 0, -1)) do
    local planner, holder = unpack(call('HMGET', key('job', job), 'planner', 'host'))
    if planner and holder == host then call('ZADD', key('plans'), 0, job) end
  end
end

-- Returns the jobs whose `ingest.sync` must be sent again.
function ops.reap(queue, most_lapses)
  local backlogged, lost = call('LLEN', queue) > 0, {}
  for _, job in ipairs(call('ZRANGEBYSCORE', key('plans'), '-inf', after(0), 'LIMIT', 0, 500)) do
    local record = key('job', job)
    call('ZADD', key('plans'), after(lease_seconds), job)
    local lapsed = call('HDEL', record, 'planner') == 1
    if lapsed and call('HINCRBY', record, 'lapses', 1) >= tonumber(most_lapses) then
      call('HSET', record, 'error', 'Its worker died ' .. most_lapses .. ' times while planning. '
        .. 'Check the workers\' memory and logs, or split the job.')
      close_job(job, 'failed')
    elseif lapsed or not backlogged then
      lost[#lost + 1] = job
    end
  end
  for _, job in ipairs(call('ZRANGEBYSCORE', key('expiry'), '-inf', after(0), 'LIMIT', 0, 500)) do
    for _, index in ipairs({'expiry', 'jobs'}) do call('ZREM', key(index), job) end
  end
  return lost
end
