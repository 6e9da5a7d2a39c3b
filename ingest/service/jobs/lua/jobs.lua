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
  extend('plans', job, 0)
  return {job, 1}
end

function ops.cancel(job)
  if is_open(job) then close_job(job, 'cancelled') end
end

-- Returns the job's phase, and how many planners died on it.
function ops.claim(job, planner)
  local record, deaths = key('job', job), claim('plans', job, planner)
  if not deaths then return nil end
  local phase = call('HGET', record, 'phase')
  if phase == 'plan' then
    -- An earlier planner may have died halfway.
    drop_work(job)
    call('DEL', key('files', job), key('changes', job))
    call('HDEL', record, 'published', 'unchanged', 'skipped', 'held', 'failed', 'planned')
  end
  call('HSET', record, 'state', 'running')
  call('HDEL', record, 'error')
  return {phase, deaths}
end

-- What the planner may do. Each returns nil to any other task.
local steps = {}

function steps.renew(job)
  extend('plans', job, 0)
end

-- An entry that exists is rewritten but not counted again, so a repeated call does no harm.
function steps.add_files(job, ...)
  local values = {...}
  for at = 1, #values, 3 do
    local is_new = call('HEXISTS', key('files', job), values[at]) == 0
    write_file(job, values[at], is_new and values[at + 1] or '', values[at + 2])
  end
end

-- `...` is: number, origin, "lock bytes [early]", the unit before it or '', work; for each unit.
function steps.add_work(job, ...)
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
end

-- Returns 1 if only the wrap-up is left. The planner then keeps its lease, to do that too.
-- `...` is: field, value; for the record.
function steps.start(job, ...)
  call('HSET', key('job', job), 'phase', 'work', 'entries', call('HLEN', key('files', job)), ...)
  for _, origin in ipairs(call('SMEMBERS', key('origins', job))) do
    if call('EXISTS', key('line', origin, job)) == 1 then join_turns(origin, job) end
  end
  local wrapping_up = end_if_done(job)
  if wrapping_up == 0 then settle('plans', job) end
  wake_hosts()
  return wrapping_up
end

function steps.postpone(job, seconds, error)
  call('HSET', key('job', job), 'error', error)
  postpone('plans', job, seconds)
end

-- A job with pushes stays open until each has ended, and earlier ones need no longer catch up.
-- `...` is: field, value; for the record.
function steps.close(job, state, ...)
  local record = key('job', job)
  call('HSET', record, ...)
  if state ~= '' then return close_job(job, state) end
  local mirror = call('HGET', record, 'mirror')
  if mirror then call('HSET', key('mirror', mirror), 'pushed_by', job) end
  if tally(job, 'pushes') == 0 then return close_job(job) end
  call('HSET', record, 'phase', 'push')
  settle('plans', job)
  for number = 0, tally(job, 'pushes') - 1 do owe('pushes', job .. ' ' .. number) end
end

for operation, step in pairs(steps) do
  ops[operation] = function(job, planner, ...)
    return holder_of('plans', job) == planner and (step(job, ...) or 1)
  end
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
