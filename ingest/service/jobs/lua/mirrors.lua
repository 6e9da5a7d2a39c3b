-- What beat knows. Its keys:
--   mirrors mirror:NAME   their names; each one's request, schedule, due time and last run
--   upkeep:schedule       the upkeep's schedule and due time
--   config                when the config file was loaded, and its error

-- `first` counts only if the schedule is new, so that a run missed while beat was down stays due.
function ops.due(record, schedule, timezone, first)
  local known = call('HMGET', record, 'schedule', 'timezone', 'timing')
  -- Earlier releases kept the upkeep's two as one `timing`.
  local timing = known[1] and known[1] .. ' ' .. known[2] or known[3]
  if timing ~= schedule .. ' ' .. timezone then
    call('HSET', record, 'due', first, 'schedule', schedule, 'timezone', timezone)
  end
  return call('HGET', record, 'due')
end

-- Of two beats, only one finds `due` unchanged. `...` are the lakes whose upkeep starts.
function ops.advance(record, due, next_due, ...)
  if call('HGET', record, 'due') ~= due then return end
  call('HSET', record, 'due', next_due)
  for _, lake in ipairs({...}) do owe('upkeep', lake) end
end

ops.tell_lake = tell_lake

function ops.update(name, ...)
  call('HSET', key('mirror', name), ...)
  call('SADD', key('mirrors'), name)
  tell_lake(name)
end

function ops.declare(name, request, catch_up, paused)
  local record = key('mirror', name)
  ops.update(name, 'request', request, 'catch_up', catch_up, 'removed', '')
  call('HSETNX', record, 'declared', after(0))
  if paused ~= '' then call('HSETNX', record, 'paused', paused) end
  call('PERSIST', record)
end

-- The record lingers, in case the mirror is another beat's, which will declare it again.
function ops.forget(name)
  ops.update(name, 'removed', 1)
  call('SREM', key('mirrors'), name)
  call('EXPIRE', key('mirror', name), job_ttl)
end

function ops.set_config(config)
  call('SET', key('config'), config)
  -- An event of its own, since a digest that has read the last state removes that one's.
  call('ZADD', key('untold'), after(0), 'config ' .. after(0))
end
