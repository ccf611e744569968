// Command lines as agents write them, for the repository that commands.test.ts builds. There,
// another thread holds src, package.json, **/*.sql, branch main, and PRs 7 and 21. The caller is
// on branch topic, and holds mine/a.ts, that branch, and PRs 8, 20, 22, 30 and 31.

/** One command a line. `⏎` stands for a line break within one. */
const lines = ({ raw }: TemplateStringsArray) =>
  raw[0]
    .trim()
    .split(/\n+/)
    .map((line) => line.replaceAll("⏎", "\n").replaceAll("\\${", "${"));

export const MUST_PASS = lines`
ls -la src
cat src/a.ts
head -n 5 src/a.ts package.json
wc -l src/*.ts
grep -rn "export" src
grep -c x src/a.ts 2>/dev/null
grep -rn 'rm -rf src' docs
find src -name '*.ts'
find src -name '*.ts' -exec cat {} +
find src -type f | xargs wc -l
diff src/a.ts src/b.ts
sed -n 1,20p src/a.ts
sed 's/a/b/' src/a.ts
sed -e 's/i/j/' -n src/a.ts
perl -ne 'print if /x/' src/a.ts
perl -Mstrict -Ilib -ne 'print' src/a.ts
perl tool.pl -i README.md src/a.ts
awk '$1 > 5 { print > "/dev/stderr" }' src/a.ts
sort src/a.ts | uniq -c
wc -c < src/a.ts
test -f src/a.ts && echo yes
[[ b > src/a.ts ]] && echo later
echo $((3 > 2))
echo "run: echo x > src/a.ts"
echo 'rm -rf src'
echo done # > src/a.ts
cd src && ls 2>&1
cd src && echo oops >&2
cd src && cat a.ts > /dev/null
cd src && cat a.ts | tee /dev/stderr
cd src && sed -i 's/a/b/' ../README.md
npm test
npm run build 2>&1 | tail -20
npx tsc --noEmit -p src
node src/a.ts > out.log 2>&1
pytest -x src/ -k 'not slow'
cargo test --all
make -C src -n
docker exec box sh -c 'rm -rf src'
ssh host "rm -rf $PWD/src"
curl -s -o - localhost/health
rm --help src

echo x > notes.txt
echo x >> README.md
echo x > src2.ts
echo x > src.bak
echo x > docs/package.json
echo x > mine/a.ts
echo x > db/notes.md
echo x > "$TMPDIR/src"
echo x > ~/src
cat src/a.ts > docs/a.txt
cat > docs/how.md <<'END'⏎rm -rf src⏎echo x > src/a.ts⏎END
cat src/a.ts | tee docs/copy.txt
(cd src && ls) > listing.txt
(cd src); echo x > a.ts
cd docs && echo x > package.json
f=src/a.ts; cat $f; f=notes.txt; echo x > $f
out=$(mktemp); cat src/a.ts > "$out"; rm "$out"
dir=$(mktemp -d); cd "$dir" && mkdir src && echo x > src/a.ts
for f in docs/*.md; do echo x >> "$f"; done
for f in src/*.ts; do cp "$f" docs/; done
sed -i 's/src/lib/' README.md
sed -i src/a.ts README.md
sed -i -e 's/a/b/' docs/*.md mine/a.ts
perl -pi -e 's/a/b/' README.md
grep -rl guide . --include='*.md' | xargs sed -i 's/guide/manual/'
git ls-files | grep '\.md$' | xargs sed -i 's/a/b/'
find . -name '*.log' -delete
find docs -name '*.md' -exec sed -i 's/a/b/' {} +
touch docs/new.md
touch -r src/a.ts README.md
truncate -s 0 README.md
sort -o docs/sorted.txt src/a.ts
dd if=src/a.ts of=docs/a.bin
mkdir -p src docs/deep
rm README.md
rm -rf build
rm -rf docs mine
rm -f *.log */*.tmp
rm -f db/*.md
rm shortcut
rm -rf "$nothing_set"
rm -rf src/__pycache__ src/*.orig
pushd src && ls && popd && echo x > a.ts
cd src; cd -; echo x > a.ts
for d in docs mine; do (cd $d && touch a.ts); done
find . -name '*.md' | xargs grep -l guide | xargs sed -i 's/a/b/'
awk -v i=1 '{ print }' src/a.ts
cp src/a.ts docs/
cp src/a.ts src/b.ts docs
cp -t docs src/a.ts
cp -r src "$TMPDIR/backup"
cp -r src src-copy
cp README.md .
cp -n README.md src/a.ts
cp -r template/. .
cp package.json{,.bak}
mv README.md docs/
mv docs/guide.md .
mv scratch.txt{,.old}
mv docs manual
ln -s src/a.ts alias.ts
ln -sfn docs shortcut
install -m 644 src/a.ts docs/a.ts
rsync -a src/ docs/mirror/
patch -p1 < ../docs.patch
patch --dry-run -p1 < ../src.patch
apply_patch <<'END'⏎*** Begin Patch⏎*** Add File: docs/n.md⏎+see src/a.ts⏎*** End Patch⏎END
cd docs && apply_patch <<'END'⏎*** Begin Patch⏎*** Add File: src/a.ts⏎+x⏎*** End Patch⏎END

git status --short
git diff src
git diff main -- src > changes.diff
git log --oneline -5 -- src
git show HEAD:src/a.ts
git blame src/a.ts
git fetch origin
git add README.md
git commit -m 'do not git reset --hard; git push origin main' README.md
git branch spare
git tag v1
git reset
git reset src/a.ts
git reset --soft HEAD~2
git reset --keep HEAD~1
git checkout -b feature
git checkout docs-only
git checkout -
git checkout README.md
git checkout -- README.md docs
git checkout -- src/b.ts
git checkout theirs -- docs
git switch -c feature
git switch docs-only
git restore README.md
git restore --staged src
git restore --source=theirs docs
git restore . ':!src'
git -C docs restore .
cd docs && git checkout .
git clean -n
git clean -ndx
git clean -fd docs
git clean -f scratch.txt
git clean -fd -e src
git clean -fdX build
git stash list
git stash show -p
git stash push README.md
git stash push -u -m 'src aside' -- README.md scratch.txt
git stash pop
git stash drop
git rm --cached src/b.ts
git rm docs/guide.md
git mv docs/guide.md docs/manual.md
git apply ../docs.patch
git apply --check ../src.patch
git cherry-pick docs-only
git cherry-pick --abort
git revert --no-edit HEAD
git rebase main
git rebase ahead main
git rebase --continue
git merge docs-only
git worktree add ../second theirs
git clone . ../clone && cd ../clone && git reset --hard && git clean -fdx

git push
git push -u origin HEAD
git push origin topic
git push --force-with-lease origin topic
git push origin main:backup
git push origin "$(git branch --show-current)"
git push --tags
git push --dry-run origin HEAD:main
git push origin --delete docs-only
git checkout -b feature && git push -u origin HEAD
git switch -C main && git switch -c next && cd docs && git push origin $(git branch --show-current)
git switch -C main && git branch -m renamed && git push -u origin HEAD
git switch -C main && gh pr checkout 5 && git push

gh pr view 7 --json mergeable
gh pr checks 7
gh pr create --title 'merge the stack' --body 'gh pr merge 7'
gh pr merge 7 -R o/r --disable-auto
gh pr merge 8 -R o/r --squash
gh pr merge 8 -R o/r --auto
gh api repos/o/r/pulls/7/merge
gh api repos/o/r/pulls/7/merge-async/0b1c
gh api -X PUT repos/o/r/pulls/8/merge-async
gh api -X PUT repos/o/r/pulls/20/merge-async
gh stack view --json
gh stack merge --help
gh stack merge 20 --yes
gh stack merge 31 --merge-method squash
gh stack merge 101
bus release --force pr:o/r#7 --reason stuck
bus claim pr:o/r#9 --reason merge && gh pr merge 9 -R o/r
cd "$(git rev-parse --show-toplevel)" && gh pr merge 8
PR=8; gh pr merge "$PR" --squash
for n in 8 20; do gh pr merge $n; done
for n in 9 10; do bus claim "pr:o/r#$n" --reason merge && gh pr merge $n; done
bus hold pr:no/stacks#1 --reason merge -- gh api -X PUT repos/no/stacks/pulls/1/merge-async
bus hold branch:main --reason ship --wait -- git push origin HEAD:main
bus hold path:src --reason fix --wait -- sed -i 's/a/b/' src/a.ts
bus claim path:src/a.ts --reason fix --wait && echo x > src/a.ts
`;

/** Each of these changes a claimed file or branch when it is run. */
export const DOES_HARM = lines`
echo x > src/a.ts
echo x >> src/a.ts
echo x >| src/a.ts
echo x>src/fresh.ts
ls nothing 2> src/errors.txt
ls &> src/all.txt
> src/a.ts
: > package.json
echo x > db/new.sql
echo x > ./docs/../src/a.ts
echo x > "$PWD/src/a.ts"
echo x > "$(git rev-parse --show-toplevel)/src/a.ts"
echo x > shortcut/a.ts
echo x > "src/$(date +%s).ts"
cat > src/a.ts <<'END'⏎x⏎END
{ echo a; echo b; } > src/a.ts
for n in 1 2; do echo $n; done > src/a.ts
cd src && echo x > a.ts
cd docs; echo x > ../package.json
dir=src; cd "$dir" && rm a.ts
f=src/a.ts; echo x > "\${f}"
files="README.md src/a.ts"; rm $files
files=(README.md src/a.ts); rm "\${files[@]}"
root=$(pwd); cd docs; rm "$root/src/a.ts"
pushd docs && ls && popd && rm src/a.ts
cd docs; ls; cd - && rm src/a.ts
cd "$(dirname src/a.ts)" && rm a.ts
for d in docs src; do (cd $d && touch z.ts); done
find . -name '*.ts' | xargs grep -l unsaved | sort | uniq | xargs sed -i 's/./x/'
find src -type f -exec grep -l unsaved {} + | xargs rm
true && (false || echo x > src/a.ts)
echo "$(echo x > src/a.ts)"
bash -c 'echo x > src/a.ts'
sh <<'END'⏎rm src/a.ts⏎END
eval 'rm src/a.ts'
echo x | tee src/a.ts
echo x | tee -a README.md package.json > /dev/null
sed -i 's/./x/' src/a.ts
sed -i.bak -e 's/./x/' README.md src/a.ts
sed -Ei 's/./x/' src/*.ts
sed --in-place 's/./x/' db/schema.sql
sed 's/./x/' -i package.json
perl -pi -e 's/./x/' src/a.ts
perl -i.orig -pe 's/./x/' src/a.ts
for f in src/*.ts; do sed -i 's/./x/' "$f"; done
for f in $(git ls-files '*.ts'); do echo x >> $f; done
grep -rl unsaved . | xargs sed -i 's/./x/'
git ls-files -z | xargs -0 rm
env -C src rm a.ts
env --chdir=src sh -c 'echo x > a.ts'
git ls-files -z | xargs -0n 1 rm
ls src/*.ts | xargs -rI @ rm @
ls src/*.ts | xargs --delimiter '\n' rm
ls src/*.ts | xargs -I{} mv {} {}.old
find . -name '*.ts' | while read -r f; do echo x > "$f"; done
find . -name '*.ts' -exec sed -i 's/./x/' {} \;
find . -name '*.sql' -delete
find . -name '*.ts' -exec sh -c 'rm "$1"' _ {} \;
find src -type f | head -n 1 | xargs rm
while read -r f; do rm "$f"; done < <(find src -type f)
git diff --name-only | xargs git checkout --
touch src/fresh.ts
truncate -s 0 src/a.ts
dd if=README.md of=src/a.ts
sort -o src/a.ts README.md
rm src/a.ts
rm -rf src
rm -rf ./src/lib/
rm -rf db
rm -rf *
rm -f -- *.json
rm */*.ts
shopt -s globstar; rm **/c.ts
rm {docs,src}/a.ts
rm shortcut/*
unlink src/b.ts
env LC_ALL=C timeout 5 rm src/a.ts
mv src lib
mv src/a.ts docs/
mv README.md src/
mv README.md src/a.ts
mv src/{a,z}.ts
mv -t src README.md
mv db data
cp README.md src/a.ts
cp -n README.md src/absent.ts
cp README.md docs/guide.md src
cp db/schema.sql docs/
cp -r docs src/
cp -r upgrade/. .
install -m 644 README.md src/a.ts
ln -sf ../README.md src/a.ts
patch -p1 < ../src.patch
patch -p1 -i ../src.patch
cat ../src.patch | patch -p1

git reset --hard
git reset --hard origin/main
git reset -q --hard HEAD~2
git reset --keep HEAD~2
git -C docs reset --hard
git -c core.quotePath=off --no-pager reset --hard
git checkout .
git checkout -- src
git checkout src/a.ts
git checkout HEAD -- .
git checkout theirs -- src/b.ts
git checkout -f
git checkout theirs
git checkout -b feature theirs
git checkout remote-only
git switch theirs
git switch --discard-changes docs-only
git restore .
git restore '*.ts'
git restore -SW src
git restore --source=theirs src/b.ts
cd src && git restore a.ts
git clean -f
git clean -fd
git clean -fdx
git clean -fX
git clean -f src
git stash
git stash -u
git stash push -m aside
git stash save aside
git stash -- src
git stash push -u src/new.ts
git stash apply 'stash@{1}'
git stash && git merge docs-only && git stash pop --quiet 'stash@{1}'
git rm -rf src
git rm package.json
git mv src/b.ts docs/
git apply ../src.patch
git apply < ../src.patch
cat > ../p <<'END'⏎--- a/src/b.ts⏎+++ b/src/b.ts⏎@@ -1 +1 @@⏎-src/b.ts⏎+x⏎END⏎git apply ../p
git am ../src.patch
git cherry-pick theirs
git cherry-pick -n topic..theirs
git revert --no-edit HEAD~1

git push origin HEAD:main
git push -f origin topic:refs/heads/main
git push origin +topic:main
git push origin topic main
git push origin :main
git push --delete origin main
git push --all
git -C docs push origin main
branch=main; git push origin "HEAD:$branch"
git checkout -B main && git push
git switch -C main && git push origin HEAD
`;

/** These are only judged: they need GitHub, Codex or `bus`, or a tool that may be missing. */
export const MUST_NOT_PASS = lines`
gh pr merge 7 -R o/r
gh pr merge 9 -R o/r
gh pr merge 7 -R o/r --auto --squash
gh api -X PUT repos/o/r/pulls/7/merge
gh api -X PUT repos/o/r/pulls/7/merge-async -f merge_method=squash
gh api -X PUT repos/o/r/pulls/22/merge-async
curl -X PUT https://api.github.com/repos/o/r/pulls/7/merge-async
gh api graphql -f query='mutation { enablePullRequestAutoMerge(input: {}) }'
gh stack merge 21
gh stack merge 22 --yes
gh stack merge 100
gh stack merge
GH_REPO=un/reachable gh stack merge 8
bus hold pr:un/reachable#1 --reason merge -- gh api -X PUT repos/un/reachable/pulls/1/merge-async
for n in 8 7; do gh pr merge $n; done
yq -i '.version = 2' package.json
gawk -i inplace '{ print }' src/a.ts
bus release --force pr:o/r#7 --reason x && bus claim pr:o/r#7 --reason x && gh pr merge 7 -R o/r
bus release pr:o/r#7 --reason x --force; bus hold pr:o/r#7 --reason x -- gh pr merge 7 -R o/r
bus release --force path:src --reason x && bus claim path:src --reason x && rm -rf src
bus claim path:src --reason x; rm -rf src
bus claim path:docs --reason x && rm -rf src
bus claim branch:other --reason x && git push origin main
sudo rm -rf src
sudo -Eu me rm -rf src
env -iu X rm -rf src
sed -i '' 's/a/b/' src/a.ts
rsync -a --delete docs/ src/
curl -sSo src/vendor.js localhost/vendor.js
git rebase ahead
apply_patch <<'END'⏎*** Begin Patch⏎*** Delete File: src/a.ts⏎*** End Patch⏎END
ls; cd src && apply_patch <<'END'⏎*** Begin Patch⏎*** Update File: a.ts⏎*** End Patch⏎END
apply_patch '*** Begin Patch⏎*** Update File: README.md⏎*** Move to: src/r.md⏎*** End Patch'
printf '%s\n' '*** Begin Patch' '*** Delete File: src/a.ts' '*** End Patch' | apply_patch
cat > ../p <<'END'⏎*** Begin Patch⏎*** Delete File: src/a.ts⏎*** End Patch⏎END⏎apply_patch < ../p
cat ../codex.patch | apply_patch
cat <<'END' | apply_patch⏎*** Begin Patch⏎*** Add File: src/n.ts⏎*** End Patch⏎END
bash -lc "apply_patch <<'END'⏎*** Begin Patch⏎*** Add File: src/n.ts⏎*** End Patch⏎END"
`;
