# Makes the repositories that git.txt reads. Dates and names are fixed, so that every run gives the same ids.
#
#   repo      a history with branches, a merge, renames and tags, half of it packed, and uncommitted changes
#   clone     tracks repo, and has diverged from it
#   shallow   a shallow clone of repo, with a detached HEAD and an index of version 4
#   conflict  in the middle of a merge
#   empty     has no commits
#   crlf      converts line endings
#   linked    a second working tree of repo
#   outer     has a submodule
set -e
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=Author GIT_AUTHOR_EMAIL=author@example.com
export GIT_COMMITTER_NAME=Committer GIT_COMMITTER_EMAIL=committer@example.com

# Each step is a day after the last, from 2 January 2024.
day=0
tick() {
    day=$((day + 1))
    export GIT_AUTHOR_DATE="$((1704103200 + day * 86400)) +0100" GIT_COMMITTER_DATE="$((1704106800 + day * 86400)) -0500"
}
commit() {
    tick
    git add -A
    git commit -q "$@"
}
start() {
    git init -q -b main --template= "$1"
    cd "$1"
}

start repo
mkdir -p src/util docs
for name in add subtract multiply divide; do
    printf 'def %s(a, b):\n    """Does it."""\n    check(a)\n    check(b)\n    return %s_of(a, b)\n\n\n' $name $name
done >src/calc.py
echo 'print("done")' >>src/calc.py
seq 1 200 | sed 's/^/line /' >src/util/long.txt
printf '# Project\n\nIt counts.\n' >README.md
seq 1 30 | sed 's/^/step /' >docs/guide.md
printf '#!/bin/sh\necho run\n' >run.sh
printf '\0\1\2' >logo.bin
printf 'no newline' >bare.txt
printf '*.log\nbuild/\n!keep.log\n/top.tmp\n' >.gitignore
printf '*.cache\n' >src/.gitignore
commit -m 'Start the project'
git tag v0.9
sed -i 's/check(b)/verify(b)/' src/calc.py
echo schön >'Grüße.txt'
echo spaced >'docs/two words.md'
commit -m 'Fix the checks' -m "The second argument was not verified.

	An indented line
Closes: 12" --author 'Second Author <second@example.com>'
tick
git tag -a v1.0 -m 'First release' -m 'With a body.'
git checkout -q -b feature
sed -i 's/^line 10$/line ten/; s/^line 150$/line 150\nand more/' src/util/long.txt
echo feature >feature.txt
commit -m 'Add a feature (draft)'
git checkout -q main
git mv docs/guide.md docs/manual.md
echo 'step 31' >>docs/manual.md
chmod +x run.sh
commit -m 'Rename the guide'
tick
git merge -q --no-ff feature -m "Merge branch 'feature'"
git gc -q
printf '\0\1\2\3\4' >logo.bin
ln -s README.md link
: >nothing
git rm -q bare.txt
commit -m 'fix: replace the logo' -m 'FIXME later' --author 'Zweite Autorin Ü <zweite@example.com>'
git tag v1.10
git tag v1.2 HEAD~1
git checkout -q -b topic HEAD~1
echo topic >topic.txt
commit -m 'Try a topic'
git checkout -q main
mkdir -p a/very/long/path/that/goes/on/and/on/for/quite/some/time/and/then/more
git mv src/util/long.txt a/very/long/path/that/goes/on/and/on/for/quite/some/time/and/then/more/
seq 1 300 >src/util/numbers.txt
sed -i 's/^def divide/def power(a, b):\n    """Does it."""\n    check(a)\n    return a ** b\n\n\ndef divide/' src/calc.py
echo 'Proper Name <proper@example.com> <second@example.com>' >.mailmap
commit -m 'Add powers,
in a subject of two lines'
git notes add -m 'Reviewed' HEAD~1
cd ..

git clone -q --template= repo clone
git clone -q --template= --depth 2 "file://$PWD/repo" shallow
git -C shallow checkout -q HEAD~1
git -C shallow update-index --index-version 4
git -C repo worktree add -q ../linked topic
# The path is made relative, so that a copy of these folders works.
echo "gitdir: ../repo/.git/worktrees/linked" >linked/.git
echo more >>linked/topic.txt
cd clone
git reset -q --hard HEAD~2
echo local >local.txt
commit -m 'Work locally'
git branch -q --track level origin/feature
cd ..

cd repo
mkdir -p .git/info build new/deep logs
echo '*.private' >.git/info/exclude
sed -i 's/It counts./It counts well.  /' README.md
sed -i 's/subtract_of/difference_of/' src/calc.py
git mv docs/manual.md docs/handbook.md
echo staged >staged.txt
git add src/calc.py staged.txt
sed -i 's/"done"/"finished"/' src/calc.py
echo later >intended.txt
git add -N intended.txt
rm feature.txt nothing
ln -s README.md nothing
chmod -x run.sh
echo more >>'docs/two words.md'
touch untracked.txt new/deep/a.txt new/b.log debug.log keep.log build/out.o logs/only.log top.tmp src/top.tmp \
    src/x.cache mine.private 'odd "name".txt'
cd ..

start conflict
for name in both gone same; do seq 1 5 >$name.txt; done
commit -m Base
git checkout -q -b other
echo theirs | tee -a both.txt gone.txt added.txt >clean.txt
commit -m Theirs
git checkout -q main
echo ours | tee -a both.txt >added.txt
rm gone.txt
commit -m Ours
git merge -q other >/dev/null || true
cd ..

start empty
echo one >one.txt
echo two >two.txt
git add one.txt
cd ..

start crlf
printf 'kept\r\nas is\r\n' >kept.txt
commit -m 'Add a file with CRLF'
git config core.autocrlf true
git config core.safecrlf false
printf '*.dat binary\n*.bat text eol=crlf\n' >.gitattributes
for name in same.txt changed.txt raw.dat run.bat; do printf 'one\r\ntwo\r\n' >$name; done
commit -m 'Convert line endings'
printf 'three\r\n' | tee -a changed.txt kept.txt >>raw.dat
touch -d 2020-01-01 same.txt run.bat
cd ..

start outer
git -c protocol.file.allow=always submodule -q add ../crlf inner
commit -m 'Add a submodule'
git init -q --template= nested
