# shellcheck shell=bash disable=SC2016,SC2154
# What comes before a page's commands. The test sets $checkout, $programs, $logs and $default_addr.
set -eo pipefail
trap 'trap "" TERM; kill -- -$$' EXIT # its own process group, in case the test is interrupted

# Clients and daemons find the test's port in place of the default one.
export HARRIER_DEV_LISTEN=$default_addr HARRIER_SCHEDULER_LISTEN=$default_addr
mkdir "$logs/bin"
PATH=$logs/bin:$programs:$PATH
cat >"$logs/bin/harrier" <<'END'
#!/bin/sh
case $1 in
run | bench) ;; # with no address, these start a cluster of their own
*) export HARRIER_ADDR="${HARRIER_ADDR:-$default_addr}" ;;
esac
exec "$programs/harrier" "$@"
END
printf '#!/bin/sh\nexec "${PYTHON:-python3}" "$@"\n' >"$logs/bin/python"
chmod +x "$logs"/bin/*

# An HTTP error is a failure, and no proxy is asked.
export CURL_HOME=$logs no_proxy='*'
printf 'fail\nsilent\nshow-error\n' >"$logs/.curlrc"

# Go works in the checkout. It finds the programs installed already, and so does not link them again.
go() { command go -C "$checkout" "$@"; }
export GOBIN=$logs/go GOPROXY=off
mkdir "$GOBIN"
ln "$programs"/* "$GOBIN"
command go telemetry off

cp -R "$checkout"/{README.md,go.mod} .
mkdir bench
cp -R "$checkout/bench/testdata" bench

# started LOG WORDS waits, as a reader would, until the last background command has said WORDS.
started() {
	until grep -qs "$2" "$1"; do
		kill -0 $!
		sleep 0.02
	done
}

# The rest is for the pages' "given" markers.

skip() {
	echo "$*" >"$logs/skipped"
	exit
}

needs() { type -P "$1" >/dev/null || skip "the rest of the page needs $1"; }

# stub NAME... makes programs that stand for the reader's own, here and on the PATH. They print their arguments.
stub() {
	for name; do
		printf '#!/bin/sh\necho "$@"\n' >"$name"
		chmod +x "$name"
		cp "$name" "$logs/bin"
	done
}

# stop ends the background commands, the last one first, and each must exit with status 0.
stop() {
	for pid in $(jobs -pr | sed -n '1!G;h;$p'); do
		kill "$pid"
		wait "$pid"
	done
}
