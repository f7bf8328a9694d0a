#!/usr/bin/env bash
# Measures short jobs on a cluster of 12 slots: alone, beside long tasks, and beside gangs of 8.
#
#   scripts/gangs-bench.sh [PROGRAMS]    the folder with harrier; by default it is built

# shellcheck source=scripts/lib/checks.sh
. "$(dirname "$0")/lib/checks.sh"
need jq
programs=${1:-$scratch}
[ $# -gt 0 ] || (cd "$root" && CGO_ENABLED=0 go build -o "$programs" ./cmd/harrier)
port=${PORT:-7520}
export PATH=$programs:$PATH HARRIER_ADDR=127.0.0.1:$port HARRIER_TOKEN=a-token-for-this-measurement HOME=$scratch

harrier scheduler --central --listen "$HARRIER_ADDR" >"$scratch/scheduler.log" 2>&1 &
for i in 1 2 3; do
	harrier worker --slots 4 --listen "127.0.0.1:$((port + 2 * i))" --join "$HARRIER_ADDR" >"$scratch/worker-$i.log" 2>&1 &
done
joined() { harrier workers --json | jq '.workers | length'; }
given "the workers join" eventually is 3 joined

# beside NAME JOBS TASKS SECONDS FLAG... measures while so many jobs of sleeping tasks run or wait.
beside() {
	local ids=() id
	for _ in $(seq "$2"); do
		# shellcheck disable=SC2046 # one input for each task
		ids+=("$(harrier submit --estimate 1h "${@:5}" -N0 -- sleep "$4" ::: $(seq "$3"))")
	done
	printf '%-34s' "$1"
	harrier bench --tasks 1 --duration 10ms --rate 200 --for 4s 2>/dev/null | awk '$1 == "short" && $3 == "cluster" { print "mean", $4, " p50", $5, " p99", $8 }'
	for id in "${ids[@]}"; do harrier cancel "$id" >/dev/null 2>&1; done
}

beside "nothing" 0 0 0
beside "two jobs of 8 long tasks" 2 8 3600
beside "a gang of 8, and one that gathers" 2 8 3600 --gang
beside "the same, with yield never" 2 8 3600 --gang --yield never
beside "gangs of 8 that take 0.2 s each" 30 8 0.2 --gang
finished=yes
