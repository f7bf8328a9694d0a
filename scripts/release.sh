#!/usr/bin/env bash
# Builds a release: for each system an archive of static programs and a Python wheel, and SHA256SUMS.
# The same commit, Go and setuptools give the same bytes. It needs GNU tar, and for the wheels a
# python3 (or $PYTHON) with pip, setuptools and wheel.
set -euo pipefail
export LC_ALL=C
umask 022

systems=(linux-amd64 linux-arm64 darwin-amd64 darwin-arm64)
all=("${systems[@]}" wheel "${systems[@]/#/wheel-}")
refuse() {
	printf 'release.sh: %s\n' "$1" >&2
	echo "usage: scripts/release.sh VERSION [DIR [PART...]]    (DIR: dist; PART: any of ${all[*]}; all by default)" >&2
	exit 2
}

version=${1:-} parts=("${@:3}")
((${#parts[@]})) || parts=("${systems[@]}" wheel)
root=$(cd "$(dirname "$0")/.." && pwd)
out=${2:-$root/dist}
# Go and Python can both read these.
[[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-(alpha|beta|rc)\.[0-9]+)?$ ]] ||
	refuse "\"$version\" is not a version; write it like v1.2.3 or v1.2.3-rc.1"
for part in "${parts[@]}"; do
	[[ " ${all[*]} " = *" $part "* ]] || refuse "\"$part\" is not a part of a release"
done
[ -z "$(ls -A "$out" 2>/dev/null)" ] || refuse "$out is not empty; remove it, or name another folder"
mkdir -p "$out"
out=$(cd "$out" && pwd)

cd "$root"
[ -z "$(git status --porcelain)" ] || echo "release.sh: there are uncommitted changes, so nobody else can reproduce this build" >&2
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
tar=$(command -v gtar || echo tar)

# copy DIR PATH... takes only what git knows, and no permission but the right to execute.
copy() {
	mkdir -p "$1"
	git ls-files -z -- "${@:2}" | "$tar" -c --null -T - --mode u=rwX,go=rX | "$tar" -x -C "$1"
}

# build SYSTEM PACKAGES leaves programs in $stage/SYSTEM/bin. Go does not link again one that is there.
build() {
	CGO_ENABLED=0 GOOS=${1%-*} GOARCH=${1#*-} GOAMD64=v1 GOARM64=v8.0 GOFLAGS=-mod=readonly GOWORK=off \
		go build -trimpath -buildvcs=false -gcflags=all=-dwarf=false -o "$stage/$1/bin/" \
		-ldflags "-s -w -X github.com/harrier-sched/harrier/internal/version.release=$version" "$2"
}

archive() {
	local name=harrier-$version-$1
	copy "$stage/$name" LICENSE README.md docs deploy
	build "$1" ./cmd/...
	cp -R "$stage/$1/bin" "$stage/$name"
	"$tar" -c -C "$stage" --format ustar --sort name --mtime "@$SOURCE_DATE_EPOCH" --owner 0 --group 0 --numeric-owner "$name" |
		gzip -n >"$stage/release/$name.tar.gz"
}

# The program is static, so one wheel serves glibc and musl. Go needs macOS 12.
platform_tags() {
	case $1 in
	linux-amd64) echo manylinux2014_x86_64.manylinux_2_17_x86_64.musllinux_1_1_x86_64 ;;
	linux-arm64) echo manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64 ;;
	darwin-amd64) echo macosx_12_0_x86_64 ;;
	darwin-arm64) echo macosx_12_0_arm64 ;;
	esac
}

wheel() {
	build "$1" ./cmd/harrier
	rm -rf "$stage/python"
	copy "$stage" python
	install -m 644 LICENSE "$stage/python"
	sed "s/^version = .*/version = \"${version#v}\"/" python/pyproject.toml >"$stage/python/pyproject.toml"
	HARRIER_WHEEL_PROGRAM=$stage/$1/bin/harrier HARRIER_WHEEL_PLATFORM=$(platform_tags "$1") \
		"${PYTHON:-python3}" -m pip wheel -q --no-index --no-deps --no-build-isolation -w "$stage/release" "$stage/python"
}

mkdir "$stage/release"
for part in "${parts[@]}"; do
	case $part in
	wheel) for system in "${systems[@]}"; do wheel "$system"; done ;;
	wheel-*) wheel "${part#wheel-}" ;;
	*) archive "$part" ;;
	esac
done
cd "$stage/release"
shasum -a 256 harrier-* | tee SHA256SUMS
mv ./* "$out"
