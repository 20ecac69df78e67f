#!lua flags=no-writes
-- Each class's posts in some buckets of some topics, without reposts, as packed rows of CLASS_COUNTS.
local prefix, names, topics, marks = ARGV[1], cjson.decode(ARGV[2]), cjson.decode(ARGV[3]), ARGV[4]
local rows, class_of = {}, {}
for n, name in ipairs(names) do
  local bucket = prefix .. name .. ':'
  for t, topic in ipairs(topics) do
    local cells = redis.call('HGETALL', bucket .. topic)
    if #cells > 0 then
      local sums = {0, 0, 0, 0, 0}
      for i = 1, #cells, 2 do
        -- A field ends in its class's mark, unless it holds reposts.
        local class = class_of[cells[i]] or string.find(marks, string.sub(cells[i], -1), 1, true) or 5
        class_of[cells[i]], sums[class] = class, sums[class] + cells[i + 1]
      end
      rows[#rows + 1] = struct.pack('<I2I2i4i4i4i4', n - 1, t - 1, sums[1], sums[2], sums[3], sums[4])
    end
  end
end
return table.concat(rows)
