#!lua
-- Applies a recount's differences with the plan that records it, unless the plan has changed since it began.
-- include voices.lua
-- include posts.lua
local prefix, mend = ARGV[1], cmsgpack.unpack(ARGV[2])
if redis.call('HGET', prefix .. 'meta', 'plan_version') ~= mend.plan_version then
  return 'stale'
end
redis.call('SET', prefix .. 'plan', ARGV[3])
for field, value in pairs(mend.meta) do
  redis.call('HSET', prefix .. 'meta', field, value)
end
add_posts(prefix, mend.posts, ARGV[4])
return 'applied'
