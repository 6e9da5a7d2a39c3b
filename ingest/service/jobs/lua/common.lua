-- Put before each of the other scripts. A call runs one function of `ops`, atomically.
--
-- Keys, each under "ingest:":
--   job:ID files:ID changes:ID   the record, its file reports, and the order they changed in
--   work:ID origins:ID           its unfinished units, and the origins they come from
--   active:ID trouble:ID         its leases; each unit's count of crashes and lapses
--   fresh:ID                     the units it published, for its wrap-up
--   next:ID                      by unit: the one that joins its line when this one ends
--   jobs expiry                  job ids by creation and by expiry
--   plans                        the outbox of jobs that need planning or their wrap-up
--   line:ORIGIN:ID               "number lock bytes [early]" of each unit that waits for a host
--   turns turns:ORIGIN           origins, and their jobs, by when each was last served
--   lease:GEN leases locks       a lease; all by deadline; the one lease of each unit of a lake
--   held:HOST downloading:HOST converting:HOST   a host's leases with their bytes, and by stage
--   fetching:ORIGIN connected:ORIGIN             leases not yet downloaded; those not backing off
--   paused:ORIGIN down:ORIGIN                    it asked us to wait; it takes no connection

local call = redis.call
local ops = {}
local lease_seconds, job_ttl = tonumber(ARGV[2]), tonumber(ARGV[3])
local clock = call('TIME')
local now = tonumber(clock[1]) + tonumber(clock[2]) / 1e6

local function key(...)
  return 'ingest:' .. table.concat({...}, ':')
end

local function after(seconds)
  return string.format('%.6f', now + seconds)
end

local function wake_hosts()
  call('PUBLISH', key('wake'), '')
end

local function count(metric, amount)
  call('HINCRBY', key('metrics'), metric, amount)
end

-- An outbox holds work that is owed. One task at a time leases each item. Its keys:
--   NAME           its items, by when each is handed out again; 0 if that is now
--   NAME:holders   the task that is working on each
--   NAME:starts    how often each was started since a task last let go of it
--   NAME:later     the items whose retries ran out, by when each gets another turn
local function owe(outbox, item)
  if call('ZADD', key(outbox), 'NX', 0, item) == 1 then call('PUBLISH', key('wake'), 'owed') end
end

local function holder_of(outbox, item)
  return call('HGET', key(outbox, 'holders'), item)
end

local function extend(outbox, item, seconds)
  call('ZADD', key(outbox), after(seconds + lease_seconds), item)
end

-- Returns how many tasks died on the item, or nil if it is done or taken.
local function claim(outbox, item, task)
  local holder = holder_of(outbox, item)
  if not call('ZSCORE', key(outbox), item) or (holder and holder ~= task) then return nil end
  call('HSET', key(outbox, 'holders'), item, task)
  extend(outbox, item, 0)
  return call('HINCRBY', key(outbox, 'starts'), item, holder and 0 or 1) - 1
end

local function settle(outbox, item)
  call('HDEL', key(outbox, 'holders'), item)
  call('HDEL', key(outbox, 'starts'), item)
  call('ZREM', key(outbox), item)
end

local function postpone(outbox, item, seconds)
  settle(outbox, item)
  extend(outbox, item, tonumber(seconds))
end

-- A task that has begun would miss this change, so it loses its lease to a new one.
local function tell_lake(mirror)
  if holder_of('records', mirror) then settle('records', mirror) end
  owe('records', mirror)
end

local function is_open(job)
  local state = call('HGET', key('job', job), 'state')
  return state == 'queued' or state == 'running'
end

-- Whoever was never served goes first, in order of arrival.
local function join_turns(origin, job)
  call('ZADD', key('turns', origin), 'NX', after(-1e9), job)
  call('ZADD', key('turns'), 'NX', after(-1e9), origin)
end

local function leave_turns(origin, job)
  call('ZREM', key('turns', origin), job)
  if call('EXISTS', key('turns', origin)) == 0 then call('ZREM', key('turns'), origin) end
end

local function read_lease(generation)
  local fields = call('HGETALL', key('lease', generation))
  if #fields == 0 then return nil end
  local lease = {generation = generation}
  for at = 1, #fields, 2 do lease[fields[at]] = fields[at + 1] end
  return lease
end

local function leave_download(lease)
  call('SREM', key('downloading', lease.host), lease.generation)
  call('SREM', key('connected', lease.origin), lease.generation)
end

local function drop_lease(lease)
  leave_download(lease)
  call('SREM', key('fetching', lease.origin), lease.generation)
  call('SREM', key('converting', lease.host), lease.generation)
  call('SREM', key('active', lease.job), lease.generation)
  call('HDEL', key('held', lease.host), lease.generation)
  call('HDEL', key('locks'), lease.lock)
  call('ZREM', key('leases'), lease.generation)
  call('DEL', key('lease', lease.generation))
  wake_hosts()
end

local function drop_work(job)
  for _, origin in ipairs(call('SMEMBERS', key('origins', job))) do
    call('DEL', key('line', origin, job))
    leave_turns(origin, job)
  end
  for _, generation in ipairs(call('SMEMBERS', key('active', job))) do
    drop_lease(read_lease(generation))
  end
  for _, kind in ipairs({'work', 'origins', 'trouble', 'fresh', 'next'}) do
    call('DEL', key(kind, job))
  end
end

local function tally(job, outcome)
  return tonumber(call('HGET', key('job', job), outcome) or 0)
end

local function is_clean(job)
  return tally(job, 'failed') + tally(job, 'held') + tally(job, 'doubts')
    + tally(job, 'failed_pushes') == 0
end

local function close_job(job, state)
  local record = key('job', job)
  state = state or (is_clean(job) and 'succeeded' or 'failed')
  drop_work(job)
  call('HSET', record, 'state', state, 'finished', after(0))
  settle('plans', job)
  owe('webhooks', job)
  call('ZADD', key('untold'), after(0), 'job ' .. job)
  call('ZADD', key('expiry'), after(job_ttl), job)
  for _, kind in ipairs({'job', 'files', 'changes'}) do call('EXPIRE', key(kind, job), job_ttl) end
  count('jobs:' .. state, 1)
  for _, outcome in ipairs({'published', 'unchanged', 'skipped', 'held', 'failed'}) do
    count('files:' .. outcome, tally(job, outcome))
  end
  local mirror = call('HGET', record, 'mirror')
  if mirror then
    local own = key('mirror', mirror)
    call('HSET', own, 'state', state, 'ended', job, 'finished', after(0))
    call('HINCRBY', own, 'runs:' .. state, 1)
    if state == 'succeeded' then call('HSET', own, 'succeeded', after(0)) end
    if tally(job, 'transient') == 0 then call('HDEL', own, 'failures')
    else call('HINCRBY', own, 'failures', 1) end
    tell_lake(mirror)
  end
  wake_hosts()
end

local function write_file(job, entry, outcome, report)
  local is_new = call('HSET', key('files', job), entry, report) == 1
  if not is_new then call('RPUSH', key('changes', job), entry) end
  if outcome ~= '' then call('HINCRBY', key('job', job), outcome, 1) end
end

-- `...` is: entry, outcome or '', report; once for each file.
local function write_files(job, ...)
  local values = {...}
  for at = 1, #values, 3 do write_file(job, values[at], values[at + 1], values[at + 2]) end
end

-- Returns 1 if the job has only its wrap-up left, which is leased like its planning.
local function end_if_done(job)
  if call('EXISTS', key('work', job)) == 1 then return 0 end
  local is_mirror = call('HEXISTS', key('job', job), 'mirror') == 1
  if call('EXISTS', key('fresh', job)) == 0 and not is_mirror then
    close_job(job)
    return 0
  end
  call('HSET', key('job', job), 'phase', 'wrap-up')
  extend('plans', job, 0)
  return 1
end

local function requeue(lease)
  drop_lease(lease)
  call('LPUSH', key('line', lease.origin, lease.job),
    table.concat({lease.number, lease.lock, lease.bytes}, ' '))
  join_turns(lease.origin, lease.job)
end
