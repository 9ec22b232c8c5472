#!/usr/bin/env bash
# Makes this machine's archive and an installation from a fresh clone, deletes the clone, and uses both.
set -euo pipefail
unset CDPATH
checkout=$(cd "$(dirname "$0")/../.." && pwd -P)
commit=$(git -C "$checkout" rev-parse HEAD)
platform=$(go env GOHOSTOS)-$(go env GOHOSTARCH)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

die() {
	printf 'check.sh: %s\n' "$*" >&2
	exit 1
}

git clone -q "$checkout" "$work/clone"
make -s -C "$work/clone" dist PLATFORMS="$platform"
old_page="$work/staged root/usr/local/share/chorus/docs/withdrawn"
mkdir -p "${old_page%/*}" && touch "$old_page"
make -s -C "$work/clone" install DESTDIR="$work/staged root" PREFIX=/usr/local
[[ ! -e $old_page ]] || die "make install left a page of an earlier manual"
! make -s -C "$work/clone" install 'PREFIX=~/x' 2>/dev/null || die "make install took a folder named ~"
mv "$work/clone/dist" "$work/download"
rm -rf "$work/clone"

(cd "$work/download" && sha256sum -c SHA256SUMS)
mkdir "$work/empty"
tar -xzf "$work/download/chorus-$platform.tar.gz" -C "$work/empty"

# Every number of three digits, as Chinese characters and as words.
characters=(一 二 三 四 五 六 七 八 九) words=(one two three four five six seven eight nine)
for a in {0..8}; do for b in {0..8}; do for c in {0..8}; do
	printf '%s。\t%s.\n' "${characters[a]}${characters[b]}${characters[c]}" "${words[a]} ${words[b]} ${words[c]}"
done; done; done >"$work/pairs.tsv"

# use takes the folder that has bin/ and bootstrap/. Nothing in the environment leads to a checkout.
use() (
	top=$1 home=$(mktemp -d "$work/home.XXXXXX")
	cd "$home"
	bare() { env -i HOME="$home" PATH=/usr/bin:/bin "$@"; }
	for file in LICENSE README.md CHANGELOG.md docs/README.md docs/tutorial/first-model.md recipes/wmt17/README.md bootstrap/slurm.sh; do
		[[ -s $top/$file ]] || die "$top lacks $file"
	done
	! grep -qaF -e "$checkout/cmd" -e "$work/clone" "$top/bin/chorus" || die "the program names the folder that it was built in"
	[[ $(bare "$top/bin/chorus" version) == *"commit    $commit"$'\n'* ]] || die "the program does not say that it is commit $commit, unchanged"

	trap 'bare "$top/bootstrap/cluster.sh" down' EXIT
	bare "$top/bootstrap/cluster.sh" up 1
	[[ $(readlink .chorus/cluster/cluster.program) -ef $top/bin/chorus ]] || die "cluster.sh took another program"
	bare "$top/bin/chorus" train "$work/pairs.tsv" -o run -k 1 --steps 400 --encoder-layers 1 --decoder-layers 1 \
		--width 32 --heads 2 --inner 64 --batch 32 --learning-rate 0.01 --warmup 30 --dropout 0 --cluster .chorus/cluster/cluster.yaml
	translation=$(bare "$top/bin/chorus" translate run <<<'三一四。')
	[[ $translation == 'three one four.' ]] || die "$top translates 三一四。 as $translation"
)

use "$work/empty/chorus-$platform"
prefix="$work/staged root/usr/local"
use "$prefix/share/chorus"
[[ $prefix/bin/chorus -ef $prefix/share/chorus/bin/chorus ]] || die "the program is not in PREFIX/bin"
for file in bash-completion/completions/chorus zsh/site-functions/_chorus fish/vendor_completions.d/chorus.fish; do
	grep -q __complete "$prefix/share/$file" || die "$file is no completion script"
done
echo "the archive and the installation both train and translate"
