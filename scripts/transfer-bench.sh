#!/usr/bin/env bash
# Measures transfers of one large file between test hosts, with TLS, beside plain TCP copies.
# It needs root, an idle machine, and room for twenty copies of the file in TMPDIR.
#
#   scripts/transfer-bench.sh [one|broadcast]...
#
#   one        a client's upload to a scheduler, and a worker's fetch from it
#   broadcast  harrier run --send to eight workers, while no-ops run on the same cluster
#
# MIB is the file's size (1024), and ROUNDS how often one transfer is measured (5).

# shellcheck source=scripts/lib/hosts.sh
. "$(dirname "$0")/lib/hosts.sh"
need go curl

mib=${MIB:-1024} rounds=${ROUNDS:-5}
workers=(w1 w2 w3 w4 w5 w6 w7 w8)
for n in "${!workers[@]}"; do
	address[${workers[n]}]=10.0.0.$((11 + n))
done
scheduler=${address[a]}:7420
declare -A pid

# start HOST ARG... runs a daemon with a store of its own.
start() {
	ip netns exec "$prefix-$1" ./harrier "${@:2}" --name "$1" --tls-dir tls --listen "${address[$1]}:7420" \
		--store-dir "store-$1" </dev/null >/dev/null 2>"$1.log" &
	pid[$1]=$!
}

stop() {
	kill "${pid[$1]}"
	wait "${pid[$1]}" || true
	rm -rf "store-$1"
}

start_sink() {
	mkdir -p "plain-$1"
	ip netns exec "$prefix-$1" ./transfer sink "${address[$1]}:7000" "plain-$1" </dev/null 2>>sinks.log &
}

get() {
	on desk curl -q -fsS --noproxy '*' --max-time 5 --cacert tls/ca.crt -H @authorization \
		--connect-to "::$scheduler" "https://member.harrier.invalid$1"
}

# metric NAME is the scheduler's, with its labels.
metric() { get /metrics | awk -v name="$1" '$1 == name { print $2 }'; }

holds() { awk "BEGIN { print \"$1\"; exit !($1) }"; }
median() { sort -g | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

one() {
	local round kind column
	echo "-- one transfer of $mib MiB"
	for ((round = 0; round < rounds; round++)); do
		start a scheduler
		eventually get /readyz
		on desk ./transfer copy "${address[w1]}:7000" file >>plain.times
		rm plain-w1/copy
		on desk ./transfer put "$scheduler" file >>upload.times
		on w1 ./transfer get "$scheduler" file fetched >>fetch.times
		rm -r fetched
		stop a
	done
	echo "| transfer | MB/s until it is written | of plain | MB/s until it is on the disk | of plain |"
	echo "|---|---|---|---|---|"
	for kind in plain upload fetch; do
		printf '| %s ' "$kind"
		for column in 1 2; do
			printf '| %.0f | %.0f%% ' "$(awk -v c=$column -v mib="$mib" '{ print mib * 1.048576 / $c }' $kind.times | median)" \
				"$(share $kind $column)"
		done
		echo '|'
	done
	for kind in upload fetch; do
		check "the $kind reaches the disk at 60% of a plain copy's rate, or more" holds "$(share $kind 2) >= 60"
	done
}

# share KIND COLUMN is the median of its rates in percent of the same round's plain copy.
share() { paste plain.times "$1.times" | awk -v c="$2" '{ print 100 * $c / $(c + 2) }' | median; }

sent() { on "$1" cat /sys/class/net/eth0/statistics/tx_bytes; }

# during NAME COMMAND... prints a row of the no-ops' times.
during() {
	on desk ./transfer noops "$scheduler" "${@:2}" >"$1.noops" 2>"$1.log"
	awk -v name="$1" '{ print "| " name " | " $1 " | " $3 " | " $4 " | " $5 " | " $6 " |" }' "$1.noops"
}

figure() { cut -d ' ' -f "$2" "$1.noops"; }

broadcast() {
	local host copies peak sinks=()
	local -A before
	echo "-- $mib MiB to ${#workers[@]} workers"
	start a scheduler
	for host in "${workers[@]}"; do
		start "$host" worker --slots 2 --join "$scheduler"
		sinks+=("${address[$host]}:7000")
	done
	given "the workers have joined" eventually is ${#workers[@]} metric 'harrier_links{role="worker"}'

	echo "| during | seconds | no-ops | median ms | p99 ms | longest ms |"
	echo "|---|---|---|---|---|---|"
	during nothing sleep 2
	sync
	during one-plain-copy ./transfer copies file "${sinks[0]}"
	rm plain-w1/copy
	sync
	during plain-copies ./transfer copies file "${sinks[@]}"
	rm plain-*/copy

	for host in desk a "${workers[@]}"; do
		before[$host]=$(sent "$host")
	done
	# No task ends before all have begun, so each worker gets one.
	mkdir begun
	sync
	during broadcast ./harrier run --addr "$scheduler" --tls-dir tls --send file --spread worker --shell -- \
		"touch $scratch/begun/{}; until [ \$(ls $scratch/begun | wc -l) = ${#workers[@]} ]; do sleep 0.1; done; stat -c %s file" ::: "${workers[@]}"
	check "each task finds the file" is ${#workers[@]} grep -cx $((mib << 20)) broadcast.log

	echo "| host | copies sent | peak MB |"
	echo "|---|---|---|"
	for host in desk a "${workers[@]}"; do
		copies=$(awk -v bytes=$(($(sent "$host") - before[$host])) -v mib="$mib" 'BEGIN { printf "%.2f", bytes / mib / 1048576 }')
		if [ "$host" = desk ]; then
			peak=$(figure broadcast 2)
		else
			peak=$(awk '/^VmHWM/ { printf "%.0f", $2 * 1024 / 1e6 }' "/proc/${pid[$host]}/status")
		fi
		echo "| $host | $copies | $peak |" | tee -a hosts
	done
	# The counts are the network's, so they have its headers and the no-ops too.
	check "the client sends it once" holds "$(awk '$2 == "desk" { print $4 }' hosts) < 1.1"
	check "no daemon sends it more than three times" holds "$(awk '{ print $4 }' hosts | sort -g | tail -1) < 3.2"
	check "no process passes 200 MB" holds "$(awk '{ print $6 }' hosts | sort -g | tail -1) <= 200"
	check "a no-op's p99 is within 10 ms of that beside plain copies to the same hosts" \
		holds "$(figure broadcast 5) < $(figure plain-copies 5) + 10"
	check "and of that beside one plain copy" holds "$(figure broadcast 5) < $(figure one-plain-copy 5) + 10"
	check "no worker is taken for dead" is 0 metric harrier_workers_lost_total
	for host in "${workers[@]}" a; do
		stop "$host"
	done
}

(($#)) || set -- one broadcast
for part; do
	[[ $part = one || $part = broadcast ]] || skip "$part is not a part; give one or broadcast"
done
go build -C "$root" -o "$scratch" ./cmd/harrier
go build -C "$root/bench/peers" -o "$scratch" ./transfer
cd "$scratch"
deadline=$((SECONDS + 1800))
make_network desk a "${workers[@]}"
./harrier init --dir tls >/dev/null
echo "Authorization: Bearer $(./harrier token --tls-dir tls)" >authorization
head -c "${mib}M" /dev/urandom >file
for host in "${workers[@]}"; do
	start_sink "$host"
done
for part; do
	"$part"
done
finished=1
