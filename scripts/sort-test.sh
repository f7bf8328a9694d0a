#!/usr/bin/env bash
# Usage: scripts/sort-test.sh [SIZE]
#
# Sorts SIZE of lines (by default 32M; try 2G) with examples/mapreduce, on hosts that talk over TLS: once undisturbed,
# and once for each phase with a worker that is killed in it. It needs disk for about four times SIZE in TMPDIR.
#
#   host desk: the driver    host d: the scheduler    hosts a, b and c: a worker each

# shellcheck source=scripts/lib/hosts.sh
. "$(dirname "$0")/lib/hosts.sh"
need curl numfmt unshare
size=${1:-32M}
bytes=$(numfmt --from=iec "$size")
workers=(a b c)
declare -A pid

# start HOST COMMAND... runs it in the background, where it cannot see the stores of the other hosts.
start() {
	mkdir -p "disks/$1"
	# shellcheck disable=SC2016 # for the inner shell
	ip netns exec "$prefix-$1" unshare --mount sh -c 'mount --bind "disks/$0" disks && TMPDIR=$PWD/disks exec "$@"' "$@" </dev/null >>"$1.log" 2>&1 &
	pid[$1]=$!
	disown
}

start_worker() {
	start "$1" ./mapreduce worker --tls-dir tls --name "$1" --slots 2 --listen "${address[$1]}:0" --join "${address[d]}:7420" \
		--store-dir disks/store --metrics-listen 127.0.0.1:9100
}

present() { on desk ./harrier workers --tls-dir tls --addr "${address[d]}:7420" | awk 'NR > 1 { print $1 }' | sort | paste -sd ' '; }
metric() { on "$1" curl -q -sS --noproxy '*' --max-time 5 http://127.0.0.1:9100/metrics | awk -v name="$2" '$1 == name { printf "%.0f\n", $2 }'; }
pinned() { for host in "${workers[@]}" d; do metric "$host" harrier_store_pinned_bytes; done | paste -sd ' '; }

# traffic HOST is the bytes that it has sent and received.
traffic() { on "$1" cat /proc/net/dev | awk '$1 == "eth0:" { printf "%.0f\n", $2 + $10 }'; }
peak_kb() { awk '$1 == "VmHWM:" { print $2 }' "/proc/$1/status"; }
below() { echo "$1 is not below $2" && (($1 < $2)); }

# sort_killing PHASE runs the driver. At the first result of that phase it kills the worker that gave it, which holds values
# that are still needed. It also notes the driver's memory, and a worker's metrics during the merge.
sort_killing() {
	local host
	rm -f victim driver.kb midway.metrics
	for host in "${workers[@]}"; do echo "${pid[$host]}" >"$host.pid"; done
	cat >midway <<-SCRIPT
		#!/bin/sh
		awk '\$1 == "VmHWM:" { print \$2 }' /proc/\$PPID/status >driver.kb
		[ "\$1" != sort.merge ] || ip netns exec "$prefix-\$2" curl -q -sS --noproxy '*' http://127.0.0.1:9100/metrics >midway.metrics
		[ "\$1" = "sort.$1" ] || exit 0
		echo "\$2" >victim
		kill -9 "\$(cat "\$2.pid")"
	SCRIPT
	chmod +x midway
	on desk timeout "$((deadline - SECONDS))" ./mapreduce sort --generate "$size" --tls-dir tls --addr "${address[d]}:7420" --midway ./midway >"$1.out"
}

try() {
	local phase=$1 began=$SECONDS desk scheduler among host kb
	desk=$(traffic desk) scheduler=$(traffic d) among=$(traffic b)
	given "the sort succeeds" sort_killing "$phase"
	desk=$(($(traffic desk) - desk)) scheduler=$(($(traffic d) - scheduler)) among=$(($(traffic b) - among))
	echo "            in $((SECONDS - began)) s: $(<"$phase.out")"

	# The tasks and their results do pass there, and so do gossip and heartbeats.
	local allowed=$((bytes / 200 + (2 << 20)))
	check "no data passes the driver: $(numfmt --to=iec "$desk") in all" below "$desk" "$allowed"
	check "nor the scheduler: $(numfmt --to=iec "$scheduler")" below "$scheduler" "$allowed"
	kb=$(<driver.kb)
	check "the driver stays under 200 MB: $((kb / 1000))" below "$kb" 200000

	if [ "$phase" = none ]; then
		check "the data passes between the workers: $(numfmt --to=iec "$among") at one" below $((bytes / 10)) "$among"
		check "it has as many lines as were asked for" grep "^$(((bytes + 99) / 100)) lines" none.out
	else
		given "a worker was killed" test -s victim
		check "the result is the same" cmp none.out "$phase.out"
		start_worker "$(<victim)"
		given "worker $(<victim) is back" eventually is "a b c" present
	fi
	check "values were pinned during the sort" grep '^harrier_store_pinned_bytes [1-9]' midway.metrics
	check "no store holds anything pinned after it" eventually is "0 0 0 0" pinned
	kb=$(for host in "${workers[@]}" d; do peak_kb "${pid[$host]}"; done | sort -n | tail -1)
	check "every daemon stays under 200 MB: $((kb / 1000))" below "$kb" 200000
}

go build -C "$root" -o "$scratch" ./cmd/harrier ./examples/mapreduce
cd "$scratch"
deadline=$((SECONDS + 120 + bytes / 2000000))
make_network desk d "${workers[@]}"
./harrier init --dir tls >/dev/null

start d ./harrier scheduler --tls-dir tls --central --listen "${address[d]}:7420" --store-dir disks/store --metrics-listen 127.0.0.1:9100
for host in "${workers[@]}"; do start_worker "$host"; done
given "three workers join" eventually is "a b c" present

echo "-- $size, undisturbed"
try none
for phase in partition merge; do
	echo "-- $size, with kill -9 in the $phase phase"
	try "$phase"
done
finished=yes
