-- The morning message. Its keys:
--   untold        "job ID", "push ID N" and "upkeep LAKE", by when each ended
--   told:SUBJECT  what the last message said was wrong with a mirror, or with a lake's upkeep
--   message:ID    a message that has yet to reach every destination

-- Mirrors that run together are told together.
function ops.gather(longest_wait)
  local first = call('ZRANGE', key('untold'), 0, 0, 'WITHSCORES')
  if #first == 0 then return end
  local ended = tonumber(first[2])
  if now < ended + tonumber(longest_wait) then
    for _, mirror in ipairs(call('SMEMBERS', key('mirrors'))) do
      local job, started = unpack(call('HMGET', key('mirror', mirror), 'job', 'started'))
      if job and is_open(job) and tonumber(started) < ended then return end
    end
  end
  owe('digests', 'next')
end
