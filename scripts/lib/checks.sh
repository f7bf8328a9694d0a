# shellcheck shell=bash
# What the test scripts share: a scratch folder, claims that are checked and counted, and tidying up.
# A script sets `finished` on its last line.
set -euo pipefail
export LC_ALL=C
unset "${!HARRIER_@}"

# shellcheck disable=SC2034 # for the scripts
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
scratch=$(mktemp -d)
passed=0 failed=0 finished=
deadline=120 # in $SECONDS, for all the waiting together
tidy_steps=()

skip() {
	echo "${0##*/}: skipped: $1"
	trap - EXIT
	rmdir "$scratch"
	exit 0
}

need() {
	local tool
	for tool; do
		command -v "$tool" >/dev/null || skip "$tool is not installed"
	done
}

# at_exit FUNCTION has it run on any exit, the latest first.
at_exit() { tidy_steps=("$1" "${tidy_steps[@]}"); }

finish() {
	set +e
	trap '' INT TERM HUP PIPE
	exec >&3 2>&3 # a signal may come while a check has the output
	local step
	{
		jobs -pr | xargs -r kill -KILL
		wait
	} 2>/dev/null
	for step in "${tidy_steps[@]}"; do
		"$step"
	done
	[ -n "$finished" ] || report FAIL "the test runs to its end"
	((failed == 0)) || find "$scratch" -maxdepth 1 -name '*.log' -exec tail -v -n 20 {} +
	rm -rf "$scratch"
	echo "$passed passed, $failed failed"
	exit $((failed > 0))
}

report() {
	if [ "$1" = ok ]; then passed=$((passed + 1)); else failed=$((failed + 1)); fi
	printf '%-4s %3d s  %s\n' "$1" "$SECONDS" "$2"
}

# check CLAIM COMMAND... reports whether the command succeeds, and shows its output if not.
check() {
	if "${@:2}" >"$scratch/seen" 2>&1; then
		report ok "$1"
	else
		report FAIL "$1"
		sed 's/^/            /' "$scratch/seen"
	fi
}

# given is a check without which the later ones would mean nothing.
given() {
	local before=$failed
	check "$@"
	((failed == before)) || exit
}

# eventually COMMAND... polls until the command succeeds, or the test runs out of time.
eventually() {
	until "$@" >"$scratch/poll" 2>&1; do
		if ((SECONDS >= deadline)); then
			cat "$scratch/poll"
			return 1
		fi
		sleep 0.2
	done
}

# is WANT COMMAND... compares the command's output.
is() {
	local got
	got=$("${@:2}") || true
	[ "$got" = "$1" ] && return
	printf 'got:  %s\nwant: %s\n' "$got" "$1"
	return 1
}

exec 3>&1
trap finish EXIT
trap exit INT TERM HUP PIPE
