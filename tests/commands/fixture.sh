# Makes the files that every command of the differential test starts with, in the working folder.
mkdir -p src/util
printf 'buy milk\nmake tea\n\nTODO call the bank\n' >notes.txt
printf 'name,city,age\nada,Paris,36\nbo,Oslo,41\ncy,Paris,29\n' >people.csv
printf '%s\n' '2024-05-01 10:00 INFO started in 12ms' '2024-05-01 10:05 WARN slow reply 950ms' \
    '2024-05-02 09:00 ERROR disk full' '2024-05-02 09:01 INFO stopped' >server.log
printf '{"items":[{"name":"tea","count":3},{"name":"jam","count":1}],"open":true}' >stock.json
printf 'fn main() {\n    // TODO greet\n}\n' >src/main.rs
printf 'pub mod util;\n' >src/lib.rs
printf 'pub fn trim() {}\n' >src/util/text.rs
: >src/.hidden
printf 'schön\n' >'Grüße 日本.txt'
printf 'one\r\ntwo\r\n' >dos.txt
printf '#!/bin/bash\necho "Hello, $1"\n' >hello.sh
printf '\0\1\377\376\200\n' >data.bin
chmod 755 hello.sh
ln -s notes.txt latest
find . -exec touch --no-dereference --date '2024-05-01 12:00 UTC' {} +
