#!/usr/bin/env bash
# Lays out what users get, for make install and make dist, from the top of the checkout:
#
#   pack.sh install PREFIX
#   pack.sh dist FOLDER PLATFORM...
set -euo pipefail
unset CDPATH
umask 022

die() {
	printf 'pack.sh: %s\n' "$*" >&2
	exit 1
}

# add_manual fills a folder whose bin/ has the program, which is where cluster.sh looks.
add_manual() {
	mkdir -p "$1/bootstrap" "$1/recipes"
	install -m 755 bootstrap/cluster.sh bootstrap/slurm.sh "$1/bootstrap"
	cp LICENSE README.md CHANGELOG.md "$1"
	rm -rf "$1/docs" # an earlier installation's pages may have moved since
	cp -R docs "$1"
	cp -R recipes/wmt17 "$1/recipes" # the other recipes are Go programs, which need a checkout
	chmod -R go+rX "$1"
}

add_completion() {
	mkdir -p "${2%/*}"
	bin/chorus completion "$1" >"$2"
}

install_into() {
	local share=$1/share
	mkdir -p "$1/bin" || die "cannot write to $1: give a PREFIX of your own"
	install -m 755 bin/chorus "$1/bin"
	add_manual "$share/chorus"
	ln -sfn ../../bin "$share/chorus/bin"
	add_completion bash "$share/bash-completion/completions/chorus"
	add_completion zsh "$share/zsh/site-functions/_chorus"
	add_completion fish "$share/fish/vendor_completions.d/chorus.fish"
	echo "installed $1/bin/chorus, with its manual and scripts in $share/chorus"
}

dist() {
	local out=$1 platform name target archives=() owner=(--owner 0 --group 0 --numeric-owner)
	shift
	(($#)) || die "PLATFORMS names none"
	for platform; do
		[[ $platform =~ ^((linux|darwin)-(amd64|arm64)|cuda-linux-amd64)$ ]] ||
			die "$platform is no platform: they are linux-amd64, linux-arm64, darwin-amd64, darwin-arm64 and cuda-linux-amd64"
	done
	mkdir -p -- "$out"
	stage=$(mktemp -d)
	trap 'rm -rf "$stage"' EXIT
	for platform; do
		name=chorus-$platform target=${platform#cuda-}
		# The CUDA archive has the plain program too, since chorus-cuda does not start without a driver.
		GOOS=${target%-*} GOARCH=${target#*-} CGO_ENABLED=0 go build -trimpath -buildvcs=auto -o "$stage/$name/bin/chorus" ./cmd/chorus
		[[ $platform != cuda-* ]] || install -m 755 bin/chorus-cuda "$stage/$name/bin"
		add_manual "$stage/$name"
		tar -czf "$stage/$name.tar.gz" "${owner[@]}" -C "$stage" "$name"
		archives+=("$name.tar.gz")
	done
	(cd "$stage" && sha256sum "${archives[@]}" >SHA256SUMS)
	mv -f "$stage"/*.tar.gz "$stage/SHA256SUMS" "$out"
	cat "$out/SHA256SUMS"
}

# Some shells pass PREFIX=~/x on as it is, and a folder named ~ is dangerous to delete.
[[ ${2-} != '~'* ]] || die "$2 begins with a ~ that the shell did not expand: write \$HOME"
case ${1-} in
install) install_into "${2:?give a PREFIX}" ;;
dist) dist "${2:?give a folder}" "${@:3}" ;;
*) die "run make install or make dist" ;;
esac
