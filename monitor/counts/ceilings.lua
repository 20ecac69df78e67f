#!lua flags=no-writes
-- For each sample, given as its key and size, the hash above which no post can enter it any more.
local ceilings = {}
for i, sample in ipairs(cmsgpack.unpack(ARGV[2])) do
  local key, size = unpack(sample)
  ceilings[i] = redis.call('ZRANGE', key, size - 1, size - 1)[1] or 'ffffffffffffffff'
end
return table.concat(ceilings)
