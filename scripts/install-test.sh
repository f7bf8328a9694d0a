#!/usr/bin/env bash
# Installs Harrier outside the checkout in each way that a user can, and runs a job with each.
# usage: scripts/install-test.sh [--all]    (--all: build every system's archive and wheel, and see that a second build is the same)
# The wheel needs a python3 (or $PYTHON) with pip, setuptools, wheel and cloudpickle.

# shellcheck source=scripts/lib/checks.sh
. "$(dirname "$0")/lib/checks.sh"
PYTHON=$(command -v "${PYTHON:-python3}") || skip "Python is not installed"
export PYTHON
"$PYTHON" -c 'import cloudpickle, pip, setuptools, wheel' || skip "Python lacks a package"

version=v0.99.0 module=github.com/harrier-sched/harrier
system=$(go env GOOS)-$(go env GOARCH)
parts=("$system" "wheel-$system")
[ "${1:-}" != --all ] || parts=()

# as_user BIN COMMAND... has nothing of this environment, and an empty home.
as_user() { env -i HOME="$scratch/home" PATH="$1:/usr/bin:/bin" "${@:2}"; }
says_version() { as_user "$1" harrier version | grep -Fw "$version"; }
runs_alone() { is $'task 1\ntask 2' as_user "$1" harrier run -k --range 1-2 -- echo task; }

# start BIN LOG COMMAND... avoids as_user, whose subshell would take the pid.
start() { env -i HOME="$scratch/home" PATH="$1:/usr/bin:/bin" "${@:3}" >"$2" 2>&1 & }

# await_scheduler LOG sets addr.
await_scheduler() {
	eventually grep '"ready"' "$1" && addr=$(sed -n '/"ready"/s/.*"listen":"\([^"]*\)".*/\1/p' "$1")
}

# start_cluster BIN sets addr.
clusters=0
start_cluster() {
	local log=scheduler-$((++clusters)).log
	start "$1" "$log" scheduler --listen 127.0.0.1:0 --log-format json
	await_scheduler "$log" || return
	start "$1" "worker-$clusters.log" worker --join "$addr"
	eventually grep ready "worker-$clusters.log"
}

runs_on_cluster() {
	start_cluster "$1" && is $'a\nb' as_user "$1" harrier run --addr "$addr" --wait-for-workers -k -- echo ::: a b
}

works() {
	check "it knows its version" says_version "$1"
	check "harrier run works alone" runs_alone "$1"
	check "it works on a scheduler and a worker" runs_on_cluster "$1"
}

# static FILE: Go needs the system's loader on Linux only with cgo.
static() { go version -m "$1" | grep -F CGO_ENABLED=0; }
sums_hold() (cd dist && shasum -a 256 -c SHA256SUMS)

# publish makes a repository of the working tree, with a tag.
publish() {
	mkdir origin
	git -C "$root" ls-files -z | tar -c -C "$root" --null -T - | tar -x -C origin
	git -C origin init -q
	git -C origin add -f .
	git -C origin commit -qm release
	git -C origin tag "$version"
}

# The made-up version must stay out of the user's module cache. That cache only serves the dependencies.
# A version makes Go compile the whole module again, which takes half as long unoptimised.
go_install() {
	local cache
	cache=$(go env GOMODCACHE)
	GOBIN=$scratch/go GOMODCACHE=$scratch/modules GOFLAGS="$(go env GOFLAGS) -modcacherw" GOPRIVATE=$module GOSUMDB=off \
		GOPROXY=file://$cache/cache/download,$(go env GOPROXY) go install -gcflags="$module/...=-N -l -dwarf=false" "$module/cmd/...@$version"
}

# new_environment DIR: there may be no index to reach, so the one dependency is copied from this Python.
new_environment() {
	"$PYTHON" -m venv --without-pip "$1" &&
		cp -R "$("$PYTHON" -c 'import cloudpickle; print(cloudpickle.__path__[0])')" "$1"/lib/python3.*/site-packages/
}

# install_wheel DIR WHEELS has pip choose the wheel for this machine.
install_wheel() {
	new_environment "$1" &&
		"$PYTHON" -m pip --python "$1/bin/python" install -q --no-index --no-deps --find-links "$2" harrier
}

# pip_accepts PLATFORM asks whether pip on such a machine would find a wheel.
pip_accepts() { "$PYTHON" -m pip download -q --no-index --no-deps --find-links dist --platform "$1" -d accepted harrier; }

# in_venv COMMAND... has no other program on its path, and so no Go.
in_venv() { env -i HOME="$scratch/home" TMPDIR="$scratch/tmp" PATH="$scratch/venv/bin" "$@"; }

runs_the_first_example() {
	awk '/^```python$/ { inside = 1; next } inside && /^```$/ { exit } inside' "$root/docs/python.md" >example.py
	grep -F LocalCluster example.py && in_venv python example.py >example.out 2>example.err &&
		is 1024 head -n 1 example.out && is "" cat example.err && is "" ls -A tmp
}

# The worker's folder has a package of the same name, which must not be taken for the installed one.
worker_joins() {
	mkdir -p elsewhere/harrier
	echo 'raise SystemExit("the wrong harrier")' >elsewhere/harrier/__init__.py
	start "$scratch/venv/bin" venv-scheduler.log harrier scheduler --listen 127.0.0.1:0 --log-format json
	await_scheduler venv-scheduler.log || return
	start "$scratch/venv/bin" venv-worker.log sh -c "cd elsewhere && exec harrier worker --join $addr"
	eventually grep ready venv-worker.log &&
		is "1024 True" in_venv HARRIER_ADDR="$addr" python -c 'import harrier, sys
with harrier.Executor() as executor:
    print(executor.submit(pow, 2, 10).result(60), executor.submit(lambda: sys.prefix).result(60) == sys.prefix)'
}

# build_checkout does what `pip install ./python` does first, but with this Python's setuptools.
build_checkout() { "$PYTHON" -m pip wheel -q --no-index --no-deps --no-build-isolation -w built origin/python; }
installs_from_checkout() { build_checkout && install_wheel checkout-venv built && as_user "$scratch/checkout-venv/bin" harrier version; }
asks_for_go() {
	local said
	! said=$(PATH=/nowhere build_checkout 2>&1) && grep -F "Go builds the harrier program, and is not on PATH" <<<"$said"
}

# builds_as_docker_would runs the Dockerfile's build command, on the files that Docker would be given.
builds_as_docker_would() (
	mkdir context
	cd origin || exit
	# shellcheck disable=SC2046 # the patterns are to be expanded
	cp -R $(sed -n 's/^!//p' deploy/Dockerfile.dockerignore) ../context
	cd ../context || exit
	VERSION=$version sh -ec "$(sed -n '/^RUN CGO/,/[^\\]$/{s/^RUN //;p;}' "$root/deploy/Dockerfile")"
)

cd "$scratch"
mkdir home tmp
export GIT_CONFIG_GLOBAL=$scratch/gitconfig
git config --global user.name test
git config --global user.email test@example.invalid
git config --global safe.directory "$root"
git config --global "url.file://$scratch/origin.insteadOf" "https://$module"
publish

echo "-- from an archive"
given "the release builds" "$root/scripts/release.sh" "$version" dist "${parts[@]}"
check "its checksums hold" sums_hold
for archive in dist/*.tar.gz; do
	tar -xzf "$archive"
	name=$(basename "$archive" .tar.gz)
	check "$name has the programs, the manual and the deployment files" \
		ls "$name"/{bin/{harrier,scheduler,worker},LICENSE,README.md,docs/deploying.md,deploy/systemd/install.sh}
	check "its programs are static" static "$name/bin/harrier"
done
bin=$scratch/harrier-$version-$system/bin
deadline=$((SECONDS + 600))
works "$bin"

echo "-- the wheel"
given "it installs in a fresh environment" install_wheel venv dist
check "it knows its version" says_version "$scratch/venv/bin"
check "harrier run works alone" runs_alone "$scratch/venv/bin"
check "with no Go, it runs the guide's first example, and leaves nothing" runs_the_first_example
check "a worker joins with one command, and serves calls" worker_joins
if [ "${1:-}" = --all ]; then
	for platform in {manylinux2014,musllinux_1_1}_{x86_64,aarch64} macosx_14_0_{x86_64,arm64}; do
		check "pip finds one for $platform" pip_accepts "$platform"
	done
fi

echo "-- the Python package, from a checkout"
check "without Go, pip says that it is needed" asks_for_go
check "with Go, it carries the program" installs_from_checkout

echo "-- with go install"
given "it installs from a git URL" go_install
works "$scratch/go"

echo "-- as in the image"
given "the Dockerfile's build command works" builds_as_docker_would
check "it knows its version" says_version "$scratch/context/bin"

if [ "${1:-}" = --all ]; then
	echo "-- again, from another folder"
	SOURCE_DATE_EPOCH=$(git -C "$root" log -1 --format=%ct) origin/scripts/release.sh "$version" again >/dev/null
	check "the bytes are the same" diff dist/SHA256SUMS again/SHA256SUMS
fi
finished=yes
