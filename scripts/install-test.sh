#!/usr/bin/env bash
# Installs Harrier outside the checkout in each way that a user can, and runs a job with each.
# usage: scripts/install-test.sh [--all]    (--all: build every system's archive, and see that a second build is the same)
# The wheel needs a python3 (or $PYTHON) with pip, setuptools, wheel and cloudpickle.

# shellcheck source=scripts/lib/checks.sh
. "$(dirname "$0")/lib/checks.sh"
export PYTHON=${PYTHON:-$(command -v python3)}
"$PYTHON" -c 'import cloudpickle, pip, setuptools, wheel' || skip "Python lacks a package"

version=v0.99.0 module=github.com/harrier-sched/harrier
system=$(go env GOOS)-$(go env GOARCH)
parts=("$system" wheel)
[ "${1:-}" != --all ] || parts=()

# as_user BIN COMMAND... has nothing of this environment, and an empty home.
as_user() { env -i HOME="$scratch/home" PATH="$1:/usr/bin:/bin" "${@:2}"; }
says_version() { as_user "$1" harrier version | grep -Fw "$version"; }
runs_alone() { is $'task 1\ntask 2' as_user "$1" harrier run -k --range 1-2 -- echo task; }

# start BIN LOG COMMAND... avoids as_user, whose subshell would take the pid.
start() { env -i HOME="$scratch/home" PATH="$1:/usr/bin:/bin" "${@:3}" >"$2" 2>&1 & }

# start_cluster BIN WORKER_FLAG... sets addr.
clusters=0
start_cluster() {
	local log=scheduler-$((++clusters)).log
	start "$1" "$log" scheduler --listen 127.0.0.1:0 --log-format json
	eventually grep '"ready"' "$log" || return
	addr=$(sed -n '/"ready"/s/.*"listen":"\([^"]*\)".*/\1/p' "$log")
	start "$1" "worker-$clusters.log" worker --join "$addr" "${@:2}"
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
go_install() {
	local cache
	cache=$(go env GOMODCACHE)
	GOBIN=$scratch/go GOMODCACHE=$scratch/modules GOFLAGS="$(go env GOFLAGS) -modcacherw" GOPRIVATE=$module GOSUMDB=off \
		GOPROXY=file://$cache/cache/download,$(go env GOPROXY) go install "$module/cmd/...@$version"
}

# There may be no index to reach, so the one dependency is copied from this Python.
install_wheel() {
	"$PYTHON" -m venv --without-pip venv &&
		"$PYTHON" -m pip --python venv/bin/python install -q --no-index --no-deps "dist/harrier-${version#v}-py3-none-any.whl" &&
		cp -R "$("$PYTHON" -c 'import cloudpickle; print(cloudpickle.__path__[0])')" venv/lib/python*/site-packages
}

python_runs_a_task() {
	start_cluster "$1" --slots 1 --executor "python=$scratch/venv/bin/python -m harrier.worker" &&
		is "1024 True" as_user "$1" HARRIER_ADDR="$addr" venv/bin/python -c 'import harrier, os
with harrier.Executor() as cluster:
    print(cluster.submit(pow, 2, 10).result(60), cluster.submit(os.getpid).result(60) != os.getpid())'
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
mkdir home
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
given "it installs in a fresh environment" install_wheel
check "it runs a call in another process" python_runs_a_task "$bin"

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
