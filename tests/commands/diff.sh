# Two versions of a file and of a folder, for diff.txt.
seq 30 >old
sed '3s/.*/three/; 10d; 25a extra' old >new
cp -R src copy
printf 'fn main() {\n    greet();\n}\n' >copy/main.rs
rm copy/util/text.rs
mkdir copy/docs
echo hello >copy/docs/readme
find . -exec touch --no-dereference --date '2024-05-01 12:00 UTC' {} +
