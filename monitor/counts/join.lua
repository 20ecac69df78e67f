#!lua
-- Settles the model and the topics that a writer must count with. Returns both, as stored.
local prefix, format, model, replaced, offered = ARGV[1], ARGV[2], ARGV[3], ARGV[4], cjson.decode(ARGV[5])
local meta = prefix .. 'meta'
local stored_model, stored_topics = unpack(redis.call('HMGET', meta, 'model', 'topics'))
local stored = stored_topics and cjson.decode(stored_topics)
local clock = redis.call('TIME')
local now_ms = clock[1] * 1000 + math.floor(clock[2] / 1000)

if stored_model ~= model then
  if stored_model and replaced ~= stored_model and replaced ~= '*' then
    return {stored_model, stored_topics}
  end
  redis.call('HSET', meta, 'format', format, 'model', model)
  redis.call('RPUSH', prefix .. 'models', cjson.encode({model = model, since_ms = now_ms}))
end

if not stored or offered.configured_at_ms > stored.configured_at_ms then
  local since_ms = {}
  for _, topic in ipairs(stored and stored.topics or {}) do
    since_ms[topic.query] = topic.since_ms
  end
  local added_ms = redis.call('HEXISTS', prefix .. 'totals', 'read') == 1 and now_ms or 0
  for _, topic in ipairs(offered.topics) do
    topic.since_ms = since_ms[topic.query] or added_ms
  end
  stored_topics = cjson.encode(offered)
  redis.call('HSET', meta, 'topics', stored_topics, 'topics_at_ms', offered.configured_at_ms)
end
return {model, stored_topics}
