#!lua flags=allow-oom
-- Replaces an hour's logs with their counts of copies, unless the hour has changed since they were read.
-- It frees memory, so the line above lets it run in a full Redis.
local prefix, start_s, version, expires_at_s = unpack(ARGV, 1, 4)
local index, settled = prefix .. 'voices:' .. start_s, prefix .. 'copies:' .. start_s
if (redis.call('HGET', prefix .. 'voices:versions', start_s) or '') ~= version then
  return
end
for topic, copies in pairs(cjson.decode(ARGV[5])) do
  redis.call('HSET', settled, topic, copies)
end
for _, topic in ipairs(redis.call('HKEYS', index)) do
  redis.call('UNLINK', index .. ':' .. topic)
end
redis.call('DEL', index)
redis.call('EXPIREAT', settled, expires_at_s)
redis.call('ZREM', prefix .. 'voices:due', start_s)
redis.call('HSET', prefix .. 'voices:versions', start_s, version .. '.')
for _, hour in ipairs(redis.call('HKEYS', prefix .. 'voices:versions')) do
  if redis.call('EXISTS', prefix .. 'voices:' .. hour, prefix .. 'copies:' .. hour) == 0 then
    redis.call('HDEL', prefix .. 'voices:versions', hour)
  end
end
