#!lua
-- Applies one batch: its counts, its ids and its positions together, or nothing.
-- A script is not rolled back, so every check comes before the first write. The first line makes a full
-- Redis refuse the whole script at its start.
-- include voices.lua
-- include posts.lua
local prefix, batch, ids = ARGV[1], cmsgpack.unpack(ARGV[2]), cmsgpack.unpack(ARGV[3])
local meta, positions = prefix .. 'meta', prefix .. 'positions'
local MOST_GAPS, MOST_DELETES = 1000, 100000

if redis.call('HGET', meta, 'revision') ~= batch.revision then
  return 'stale'
end
for _, move in ipairs(batch.moves) do
  if (redis.call('HGET', positions, move.key) or nil) ~= move.before then
    return 'stale'
  end
end
if ids and (redis.call('GET', prefix .. 'ids') or '') ~= ids.before then
  return 'behind'
end

if ids then
  redis.call('APPEND', ids.page_key, ARGV[4])
  redis.call('SET', prefix .. 'ids', ids.after)
  for _, key in ipairs(ids.forgotten_keys) do
    redis.call('UNLINK', key)
  end
end

-- A worker that waits on an empty topic may have been started before anything is collected.
local has_begun = batch.knows_sources or batch.books.counted or redis.call('HEXISTS', prefix .. 'totals', 'counted') == 1
-- From this time on, all the inputs of the batch have been followed live.
local followed_ms
for _, move in ipairs(batch.moves) do
  if move.after ~= move.before then
    redis.call('HSET', positions, move.key, move.after)
  end
  local until_ms = move.counted_until_ms
  if until_ms and until_ms > (tonumber(redis.call('HGET', prefix .. 'progress', move.key)) or 0) then
    redis.call('HSET', prefix .. 'progress', move.key, until_ms)
  end
  local state = move.state or until_ms and 'live'
  if state then
    redis.call('HSET', prefix .. 'states', move.key, state)
    if until_ms and state == 'live' and has_begun then
      redis.call('HSETNX', prefix .. 'followed', move.key, until_ms)
    end
    local since_ms = tonumber(redis.call('HGET', prefix .. 'followed', move.key))
    followed_ms = math.max(followed_ms or 0, since_ms or math.huge)
  end
end
for _, hour in ipairs(batch.hours) do
  local start_s, first_s, end_s = unpack(hour)
  if first_s * 1000 < (followed_ms or math.huge) then
    local old_first_s, old_end_s = string.match(redis.call('HGET', prefix .. 'hours', start_s) or '', '(%d+) (%d+)')
    first_s, end_s = math.min(first_s, old_first_s or first_s), math.max(end_s, old_end_s or end_s)
    redis.call('HSET', prefix .. 'hours', start_s, first_s .. ' ' .. end_s)
    redis.call('HSET', meta, 'hours_version', batch.version)
  end
end
for _, gap in ipairs(batch.gaps) do
  redis.call('RPUSH', prefix .. 'gaps', gap)
  redis.call('LTRIM', prefix .. 'gaps', -MOST_GAPS, -1)
end

for field, value in pairs(batch.meta) do
  redis.call('HSET', meta, field, value)
end
if batch.first_post_ms and batch.first_post_ms < (tonumber(redis.call('HGET', meta, 'first_post_ms')) or math.huge) then
  redis.call('HSET', meta, 'first_post_ms', batch.first_post_ms)
end
for field, amount in pairs(batch.books) do
  redis.call('HINCRBY', prefix .. 'totals', field, amount)
end
if batch.posts then
  add_posts(prefix, batch.posts, ARGV[5])
end

-- A delete may overtake its post on another partition, so the latest ones are remembered.
for _, key in ipairs(batch.deletes) do
  redis.call('ZADD', prefix .. 'deleted', batch.now_s, key)
  for _, post_prefix in ipairs(batch.post_prefixes) do
    remove_post(prefix, post_prefix .. key)
  end
  for _, post in ipairs(redis.call('SMEMBERS', prefix .. 'withdraws:' .. key)) do
    remove_post(prefix, post)
  end
  redis.call('DEL', prefix .. 'withdraws:' .. key)
end
if #batch.deletes > 0 then
  redis.call('ZREMRANGEBYRANK', prefix .. 'deleted', 0, -MOST_DELETES - 1)
  redis.call('HSETNX', meta, 'deleted_at_s', batch.now_s)
end
return 'applied'
