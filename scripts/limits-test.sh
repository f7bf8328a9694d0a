#!/usr/bin/env bash
# Runs tasks that allocate without end on a worker in a cgroup of 400 MiB, as root and as an ordinary user.
# Under cgroup v2 it does so again with that cgroup delegated. It needs root.
# usage: limits-test.sh [a built harrier program]
# shellcheck source=scripts/lib/checks.sh
. "$(dirname "$0")/lib/checks.sh" || exit
need jq setpriv
((EUID == 0)) || skip "it needs root"

cap=$((400 << 20)) nobody=65534
if own=$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup) && [ -n "$own" ]; then
	cgroups=/sys/fs/cgroup/memory$own ways=(root user)
else
	cgroups=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup) ways=(root user delegated)
	grep -qw memory "$cgroups/cgroup.subtree_control" || skip "its cgroup gives children no memory controller"
fi
[ -w "$cgroups" ] || skip "it may not make a cgroup"
cgroups+=/harrier-limits-$$

remove_cgroups() {
	local group
	for group in "$cgroups"-*; do
		[ ! -d "$group" ] || deadline=$((SECONDS + 10)) eventually find "$group" -depth -type d -delete
	done
}
at_exit remove_cgroups

if (($#)); then cp "$1" "$scratch/harrier"; else go build -C "$root" -o "$scratch/harrier" ./cmd/harrier; fi
cd "$scratch"
chmod 1777 .
export PATH=$scratch:$PATH HOME=$scratch HARRIER_TOKEN=a-token-for-the-limits-test
cat >executor <<'END'
#!/bin/sh
while read -r request <&3; do
	case $request in *hog*) exec tail /dev/zero ;; esac
	id=${request#*\"id\":}
	echo "{\"id\":${id%%,*}}" >&4
done
END
chmod 755 executor harrier

harrier scheduler --listen 127.0.0.1:0 --log-format json 2>scheduler.log &
given "a scheduler starts" eventually grep -q '"ready"' scheduler.log
HARRIER_ADDR=$(jq -r 'select(.msg == "ready").listen' scheduler.log)
export HARRIER_ADDR=${HARRIER_ADDR:?}

# start_worker WAY
start_worker() {
	local group=$cgroups-$1 as=()
	mkdir "$group"
	if [ -e "$group/memory.max" ]; then
		echo $cap >"$group/memory.max"
		[ ! -e "$group/memory.swap.max" ] || echo 0 >"$group/memory.swap.max"
	else
		echo $cap >"$group/memory.limit_in_bytes"
		[ ! -e "$group/memory.memsw.limit_in_bytes" ] || echo $cap >"$group/memory.memsw.limit_in_bytes"
	fi
	[ "$1" = root ] || as=(setpriv --reuid "$nobody" --regid "$nobody" --clear-groups)
	[ "$1" != delegated ] || chown $nobody "$group" "$group"/cgroup.{procs,subtree_control,threads}
	(
		echo $BASHPID >"$group/cgroup.procs"
		exec "${as[@]}" harrier worker --join "$HARRIER_ADDR" --listen 127.0.0.1:0 --name "$1" --slots 4 --executor "f=$scratch/executor"
	) 2>"$1.log" &
	worker=$!
}

joined() { harrier workers | grep "^$1 "; }
run() { timeout 100 harrier run --json "$@" </dev/null 2>>run.log; }
holds() { jq -es "$1" "$2" || { cat "$2" && false; }; }

# hog KIND RESOURCES prints the result of a command or a call that allocates without end.
hog() {
	local task='"command": ["sh", "-c", "tail /dev/zero; exit"]' id
	[ "$1" = command ] || task='"func": "f", "input": "hog"'
	id=$(harrier submit - <<<"{\"resources\": $2, \"tasks\": [{$task}]}")
	timeout 100 harrier wait "$id" >/dev/null 2>&1 || true
	harrier status "$id" --tasks --json | jq '.tasks[0]'
}

stops() { (($(grep -c 'stopped for want of memory' "$way.log") >= $1)); }

# Each task keeps 150 MiB for a moment, so only two of the four slots may be filled.
check_learning() {
	local task='dd if=/dev/zero bs=150M count=1 status=none | { head -c 1; sleep 0.3; cat; } >/dev/null' job reruns=()
	for job in 1 2; do
		run -- bash -o pipefail -c "$task" ::: "$job"{a,b,c,d,e,f} >got.json || true
		check "job $job of six tasks that do not fit together succeeds" holds 'length == 6 and all(.state == "succeeded")' got.json
		reruns+=("$(jq -s 'map(.attempt - 1) | add' got.json)")
	done
	check "the second has no reruns, where the first had ${reruns[0]}" test "${reruns[1]}" = 0
}

for way in "${ways[@]}"; do
	start_worker "$way"
	given "$way: the worker joins" eventually joined "$way"
	[ "$way" != delegated ] || check "$way: it uses the cgroup" grep -q 'cgroups of their own' "$way.log"

	# shellcheck disable=SC2016 # for the task's shell
	run -- sh -c ': >"$0"; until [ -e "${0%.*}.go" ]; do sleep 0.1; done' ::: "$way".{a,b} >neighbours.json &
	neighbours=$!
	given "$way: two neighbours run" eventually ls "$way".{a,b}
	for kind in command call; do
		hog $kind '{"memory": "64MiB"}' >got.json
		check "$way: a $kind that passes its memory is ended" \
			holds '.[0] | .error_code == "memory_exceeded" and .attempt == 1 and .peak_memory >= 67108864 and .cpu_ms > 0' got.json
		hog $kind '{}' >got.json
		check "$way: a $kind that declares none is ended" holds '.[0] | .error_code == "out_of_memory" and .peak_memory > 200e6' got.json
	done

	# Each of the two keeps 230 MiB until the pipe is read.
	mkfifo -m 666 "$way.pipe"
	before=$(grep -c 'stopped for want of memory' "$way.log" || true)
	run --name "$way" -- sh -c "exec dd if=/dev/zero bs=230M count=1 1<>$way.pipe" ::: 1 2 >got.json &
	pair=$!
	check "$way: of two tasks that do not fit together, one is stopped" eventually stops $((before + 1))
	cat <>"$way.pipe" >/dev/null &
	reader=$!
	wait $pair || true
	kill $reader
	check "$way: both succeed, with no retries" holds 'map(.state) == ["succeeded", "succeeded"] and any(.attempt > 1)' got.json

	: >"$way.go"
	wait $neighbours || true
	check "$way: the neighbours were never stopped" holds 'map([.state, .attempt]) == [["succeeded", 1], ["succeeded", 1]]' neighbours.json
	[ "$way" != delegated ] || check "$way: no task's cgroup is left" is "" find "$cgroups-$way" -name 'task-*'
	[ "$way" != root ] || check_learning
	check "$way: the worker has lived" kill $worker
	wait $worker || true
done
finished=yes
