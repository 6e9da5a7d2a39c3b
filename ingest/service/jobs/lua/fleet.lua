-- What the whole service is doing, read at one moment.

function ops.stats(queue)
  local waiting, downloading, converting = 0, 0, 0
  for _, origin in ipairs(call('ZRANGE', key('turns'), 0, -1)) do
    for _, job in ipairs(call('ZRANGE', key('turns', origin), 0, -1)) do
      waiting = waiting + call('LLEN', key('line', origin, job))
    end
  end
  local hosts = call('ZRANGEBYSCORE', key('hosts'), after(0), '+inf')
  for _, host in ipairs(hosts) do
    downloading = downloading + call('SCARD', key('downloading', host))
    converting = converting + call('SCARD', key('converting', host))
  end
  local stalled = call('ZCARD', key('leases')) - downloading - converting
  -- A job enters `expiry` when it ends.
  local open = call('ZCARD', key('jobs')) - call('ZCARD', key('expiry'))
  return {hosts, call('HGETALL', key('metrics')), open, call('LLEN', queue),
    waiting, downloading, stalled, converting}
end
