#!lua flags=no-writes
-- The cells of some hashes for some topics, as CSV: far cheaper to send and parse than a reply each.
-- A row is the places of its hash and its topic in the arguments, the parts of its field, and its count.
local prefix, names, topics = ARGV[1], cjson.decode(ARGV[2]), cjson.decode(ARGV[3])
local rows, field_parts = {}, {}
for n, name in ipairs(names) do
  for t, topic in ipairs(topics) do
    local cells = redis.call('HGETALL', prefix .. name .. ':' .. topic)
    local place = #cells > 0 and (n - 1) .. ',' .. (t - 1) .. ','
    for i = 1, #cells, 2 do
      local field = cells[i]
      field_parts[field] = field_parts[field] or string.gsub(field, '%p', ',%0,') .. ','
      rows[#rows + 1] = place .. field_parts[field] .. cells[i + 1]
    end
  end
end
return table.concat(rows, '\n')
