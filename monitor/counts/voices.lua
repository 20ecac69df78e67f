-- Appends signatures to each topic's log for their hour. It is put in front of the scripts that write counts.
local function add_voices(prefix, voices, packed)
  for _, hour in ipairs(voices.hours) do
    local start_s, due_s, logs = unpack(hour)
    local index = prefix .. 'voices:' .. start_s
    for _, log in ipairs(logs) do
      local topic, from, to, replaced = unpack(log)
      local key, signatures = index .. ':' .. topic, string.sub(packed, from + 1, to)
      if replaced then -- A recount. What was appended since it began stays.
        signatures = signatures .. redis.call('GETRANGE', key, replaced, -1)
        redis.call('DEL', key)
        redis.call('HDEL', prefix .. 'copies:' .. start_s, topic)
      end
      local size = redis.call('APPEND', key, signatures)
      if size == #signatures then
        redis.call('HSET', index, topic, '')
        redis.call('ZADD', prefix .. 'voices:due', 'NX', due_s, start_s)
      end
      -- A log that grows too long becomes a single byte, and so never holds whole signatures again.
      if size > voices.most_bytes or size % voices.signature_bytes > 0 then
        redis.call('SET', key, '!')
      end
    end
    redis.call('HSET', prefix .. 'voices:versions', start_s, voices.token)
  end
end
