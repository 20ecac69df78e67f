#!lua
-- Applies one batch: its counts, its ids and its positions together, or nothing.
-- A script is not rolled back, so every check comes before the first write. The line above makes a full
-- Redis refuse the whole script at its start.
local prefix, batch, packed_ids = ARGV[1], cmsgpack.unpack(ARGV[2]), ARGV[3]
local meta, positions = prefix .. 'meta', prefix .. 'positions'
local new_ids, old_ids, deleted = prefix .. 'ids:new', prefix .. 'ids:old', prefix .. 'deleted'
local CHUNK = 4000 -- unpack fails at 8,000 items.

local model, topics_at_ms, first_post_ms = unpack(redis.call('HMGET', meta, 'model', 'topics_at_ms', 'first_post_ms'))
if model ~= batch.model or tonumber(topics_at_ms) ~= batch.topics_at_ms then
  return 'stale'
end
for _, move in ipairs(batch.moves) do
  if (redis.call('HGET', positions, move.key) or nil) ~= move.before then
    return 'stale'
  end
end

local ids, seen = {}, {}
for i = 1, #packed_ids / 8 do
  ids[i] = string.sub(packed_ids, i * 8 - 7, i * 8)
end
for first = 1, #ids, CHUNK do
  local last = math.min(first + CHUNK - 1, #ids)
  for _, generation in ipairs({new_ids, old_ids}) do
    for i, found in ipairs(redis.call('SMISMEMBER', generation, unpack(ids, first, last))) do
      if found == 1 then
        seen[#seen + 1] = first + i - 2
      end
    end
  end
end
if #seen > 0 then
  return seen
end

for _, move in ipairs(batch.moves) do
  if move.after ~= move.before then
    redis.call('HSET', positions, move.key, move.after)
  end
  if move.counted_until_ms then
    redis.call('HSET', prefix .. 'progress', move.key, move.counted_until_ms)
  end
end
redis.call('HSET', meta, 'inputs', batch.inputs)
if batch.first_post_ms and batch.first_post_ms < (tonumber(first_post_ms) or math.huge) then
  redis.call('HSET', meta, 'first_post_ms', batch.first_post_ms)
end
if batch.first_post_ms then
  redis.call('HSET', meta, 'last_counted_ms', batch.now_s * 1000)
end
if batch.has_demo_posts then
  redis.call('HSET', meta, 'demo', 1)
end
for _, gap in ipairs(batch.gaps) do
  redis.call('RPUSH', prefix .. 'gaps', gap)
  redis.call('LTRIM', prefix .. 'gaps', -1000, -1)
end

for first = 1, #ids, CHUNK do
  redis.call('SADD', new_ids, unpack(ids, first, math.min(first + CHUNK - 1, #ids)))
end
if redis.call('SCARD', new_ids) >= batch.id_horizon then
  redis.call('UNLINK', old_ids)
  redis.call('RENAME', new_ids, old_ids)
end

for _, counts in ipairs(batch.counts) do
  local key, expires_at_s, fields, amounts = unpack(counts)
  for i, field in ipairs(fields) do
    redis.call('HINCRBY', key, field, amounts[i])
  end
  if expires_at_s > 0 then
    redis.call('EXPIREAT', key, expires_at_s)
  end
end
for _, version in ipairs(batch.versions) do
  redis.call('SET', version[1], batch.token, 'EXAT', version[2])
end

-- A post's text is stored once for all the topics that sampled it, and goes with the last of them.
for _, offer in ipairs(batch.samples) do
  local key, expires_at_s, size, post_prefix, hashes, texts = unpack(offer)
  for i, hash in ipairs(hashes) do
    if not redis.call('ZSCORE', deleted, hash) and redis.call('ZADD', key, 0, hash) == 1 then
      local evicted = redis.call('ZCARD', key) > size and redis.call('ZPOPMAX', key)[1]
      if evicted == hash then
        break -- The rest rank lower still.
      end
      redis.call('HSET', post_prefix .. hash, 'post', texts[i])
      redis.call('HINCRBY', post_prefix .. hash, 'uses', 1)
      redis.call('EXPIREAT', post_prefix .. hash, expires_at_s)
      if evicted and redis.call('HINCRBY', post_prefix .. evicted, 'uses', -1) <= 0 then
        redis.call('DEL', post_prefix .. evicted)
      end
    end
  end
  redis.call('EXPIREAT', key, expires_at_s)
end

-- A delete may overtake its post on another partition, so the latest ones are remembered.
for _, hash in ipairs(batch.deletes) do
  redis.call('ZADD', deleted, batch.now_s, hash)
  for _, post_prefix in ipairs(batch.post_prefixes) do
    redis.call('DEL', post_prefix .. hash)
  end
end
redis.call('ZREMRANGEBYRANK', deleted, 0, -100001)
return 'applied'
