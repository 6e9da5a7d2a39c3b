-- Upkeep on a schedule. Its keys:
--   upkeep:schedule                  its timing, and when it is due
--   upkeep:requests upkeep:reports   by lake: what to do, and how it last went

-- Returns when it is due. `first` counts only if the timing is new.
function ops.declare(timing, first)
  local record = key('upkeep', 'schedule')
  if call('HGET', record, 'timing') ~= timing then
    call('HSET', record, 'timing', timing, 'due', first)
  end
  return call('HGET', record, 'due')
end

-- `...` is: lake, request; once for each lake. Of two beats, only one finds `due` unchanged.
function ops.start(due, next_due, ...)
  if call('HGET', key('upkeep', 'schedule'), 'due') ~= due then return end
  call('HSET', key('upkeep', 'schedule'), 'due', next_due)
  call('HSET', key('upkeep', 'requests'), ...)
  local values = {...}
  for at = 1, #values, 2 do owe('upkeep', values[at]) end
end

function ops.finish(lake, report)
  call('HSET', key('upkeep', 'reports'), lake, report)
  call('ZADD', key('untold'), 'NX', after(0), 'upkeep ' .. lake)
end
