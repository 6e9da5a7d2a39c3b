-- The mirrors that beat knows. mirror:NAME holds its request, its schedule and when it is due.

-- `due` counts only if the schedule is new, so that a run missed while beat was down stays due.
function ops.declare(name, request, schedule, timezone, due)
  local record = key('mirror', name)
  local known = call('HMGET', record, 'schedule', 'timezone')
  if known[1] ~= schedule or known[2] ~= timezone then call('HSET', record, 'due', due) end
  call('HSET', record, 'request', request, 'schedule', schedule, 'timezone', timezone)
  call('HSETNX', record, 'declared', after(0))
  call('PERSIST', record)
  call('SADD', key('mirrors'), name)
end

-- The record lingers, in case the mirror is another beat's, which will declare it again.
function ops.forget(name)
  call('SREM', key('mirrors'), name)
  call('EXPIRE', key('mirror', name), job_ttl)
end

function ops.advance(name, due, next_due)
  local record = key('mirror', name)
  if call('HGET', record, 'due') ~= due then return 0 end
  call('HSET', record, 'due', next_due)
  return 1
end
