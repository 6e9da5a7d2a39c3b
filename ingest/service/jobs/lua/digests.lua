-- The morning message. Its keys:
--   untold        "job ID", "push ID N", "upkeep LAKE" and "config TIME", by when each ended
--   troubles      by mirror, upkeep or config: what the last message said was wrong with it
--   told:SUBJECT  there until that is worth saying again
--   message:ID    a message that has yet to reach every destination

local function is_good_news(event)
  local job = string.match(event, '^job (.*)')
  if not job then return string.match(event, '^push ') end
  local state, stale = unpack(call('HMGET', key('job', job), 'state', 'stale'))
  return state == 'succeeded' and (stale or '') == ''
end

local function has_trouble(ended_before)
  for _, event in ipairs(call('ZRANGEBYSCORE', key('untold'), '-inf', ended_before)) do
    if not is_good_news(event) then return true end
  end
end

-- Mirrors that run together are told together, but trouble waits only briefly for the others.
function ops.gather(longest_wait, trouble_wait)
  local first = call('ZRANGE', key('untold'), 0, 0, 'WITHSCORES')
  if #first == 0 then return end
  local ended = tonumber(first[2])
  if now < ended + tonumber(longest_wait) and not has_trouble(after(-trouble_wait)) then
    for _, mirror in ipairs(call('SMEMBERS', key('mirrors'))) do
      local job, started = unpack(call('HMGET', key('mirror', mirror), 'job', 'started'))
      if job and is_open(job) and tonumber(started) < ended then return end
    end
  end
  owe('digests', 'next')
end
