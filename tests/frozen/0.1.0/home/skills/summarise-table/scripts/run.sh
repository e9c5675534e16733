[ -f "$1" ] || { echo "Give the path of a CSV file; '$1' is not one." >&2; exit 2; }
tr -d '\r' < "$1" | awk '
function cut(line, cells,    parts, n, i, count, open) {
  n = split(line, parts, separator)
  for (i = 1; i <= n; i++) {
    if (open) cells[count] = cells[count] separator parts[i]; else cells[++count] = parts[i]
    if (gsub(/"/, "", parts[i]) % 2) open = !open
  }
  for (i = 1; i <= count; i++) gsub(/^[ "]+|[ "]+$/, "", cells[i])
  return count
}
/^ *$/ { next }
!columns {
  separator = ","
  if (split($0, names, ";") > split($0, names, separator)) separator = ";"
  if (split($0, names, "\t") > split($0, names, separator)) separator = "\t"
  columns = cut($0, names)
  next
}
{
  rows++
  count = cut($0, row)
  for (c = 1; c <= columns; c++) {
    cell = c <= count ? row[c] : ""
    if (cell == "") { empty[c]++; continue }
    if (!seen[c, cell]++) distinct[c]++
    if (cell !~ /^[-+]?[0-9]*\.?[0-9]+$/) { words[c]++; continue }
    if (!numbers[c]++) low[c] = high[c] = cell + 0
    if (cell + 0 < low[c]) low[c] = cell + 0
    if (cell + 0 > high[c]) high[c] = cell + 0
    total[c] += cell
  }
}
END {
  printf "%d rows\n", rows
  for (c = 1; c <= columns; c++) {
    if (numbers[c] && !words[c]) printf "%s: %.15g to %.15g, total %.15g", names[c], low[c], high[c], total[c]
    else printf "%s: %d distinct", names[c], distinct[c]
    if (empty[c]) printf ", %d empty", empty[c]
    printf "\n"
  }
}'
