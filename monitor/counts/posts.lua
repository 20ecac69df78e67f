-- Adds matched posts to their topics' cells, samples and voices. It is put into the scripts that write counts.
local function is_deleted(prefix, hash, withdrawn_by)
  for _, found in ipairs(redis.call('ZMSCORE', prefix .. 'deleted', hash, unpack(withdrawn_by))) do
    if found then
      return true
    end
  end
end

-- The sets by which a delete notice finds the stored posts that do not go by its own hash.
local function index_post(prefix, post, withdrawn_by, expires_at_s)
  for _, notice in ipairs(withdrawn_by) do
    local index = prefix .. 'withdraws:' .. notice
    redis.call('SADD', index, post)
    redis.call('EXPIREAT', index, math.max(expires_at_s, redis.call('EXPIRETIME', index)))
  end
  if #withdrawn_by > 0 then
    redis.call('HSET', post, 'withdrawn_by', table.concat(withdrawn_by, ' '))
  end
end

local function remove_post(prefix, post)
  for notice in string.gmatch(redis.call('HGET', post, 'withdrawn_by') or '', '%x+') do
    redis.call('SREM', prefix .. 'withdraws:' .. notice, post)
  end
  redis.call('DEL', post)
end

-- A post's text is stored once for all the topics that sampled it, beside the verdict of each.
local function add_sample(prefix, offer)
  local key, expires_at_s, size, post_prefix, topic, hashes, texts, verdicts, withdrawals = unpack(offer)
  for i, hash in ipairs(hashes) do
    if not is_deleted(prefix, hash, withdrawals[i]) then
      local post, is_new = post_prefix .. hash, redis.call('ZADD', key, 0, hash) == 1
      local evicted = is_new and redis.call('ZCARD', key) > size and redis.call('ZPOPMAX', key)[1]
      if evicted == hash then
        break -- The rest rank lower still.
      end
      if redis.call('HSET', post, 'post', texts[i], topic, verdicts[i]) == 2 then
        redis.call('EXPIREAT', post, expires_at_s)
        index_post(prefix, post, withdrawals[i], expires_at_s)
      end
      if is_new then
        redis.call('HINCRBY', post, 'uses', 1)
      end
      if evicted and redis.call('HINCRBY', post_prefix .. evicted, 'uses', -1) <= 0 then
        remove_post(prefix, post_prefix .. evicted)
      end
    end
  end
  redis.call('EXPIREAT', key, expires_at_s)
end

local function add_posts(prefix, posts, signatures)
  for _, counts in ipairs(posts.counts) do
    local key, fields, amounts, expires_at_s = unpack(counts)
    for i, field in ipairs(fields) do
      if redis.call('HINCRBY', key, field, amounts[i]) <= 0 then -- Only a recount takes away.
        redis.call('HDEL', key, field)
      end
    end
    if expires_at_s then
      redis.call('EXPIREAT', key, expires_at_s)
    end
  end
  for _, bucket in ipairs(posts.buckets) do
    redis.call('SET', bucket[1], posts.version, 'EXAT', bucket[2])
  end
  for _, offer in ipairs(posts.samples) do
    add_sample(prefix, offer)
  end
  add_voices(prefix, posts.voices, signatures)
end
