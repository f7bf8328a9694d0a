#!/usr/bin/env bash
# Checks what docs/files.md promises of harrier run, on machines that share no folder.
#
#   scripts/files-test.sh [FILES]    1000 by default

# shellcheck source=scripts/lib/files.sh
. "$(dirname "$0")/lib/files.sh"
count=${1:-1000}
run="harrier run --addr \$cluster"

sent_by_desk() { on desk ip -json -stats link show eth0 | jq '.[0].stats64.tx.bytes'; }
logged() { grep -c 'succeeded$' "$desk/$1/log"; }
under() { echo "got $2" && (($2 < $1)); }
no_folders_left() { is "" find "$scratch"/[bcd]/root/store -name convert.sh; }

# A task for the middle input waits at this gate, so that a run cannot end before it is disturbed.
make_gated() {
	make_inputs "$1" "$count"
	middle=$(printf 'in/%04d.txt' $((count / 2)))
	# shellcheck disable=SC2016
	printf '#!/bin/sh\nif [ "$1" = %s ]; then until [ -e /tmp/%s.go ]; do touch /tmp/%s.held; sleep 0.1; done; fi\ngzip -n <"$1" >"$1.gz"\n' \
		"$middle" "$1" "$1" >"$desk/$1/convert.sh"
}
holder() { find "$scratch"/[bcd]/tmp -name "$1.held" | sed "s|^$scratch/||; s|/.*||" | grep .; }
open_gate() { for host in desk "${workers[@]}"; do touch "$scratch/$host/tmp/$1.go"; done; }

# in_background FOLDER SCRIPT leaves its pid and, at its end, its status in the folder. Job control lets it have SIGINT.
in_background() { in_folder "$1" "set -m +e; $2 & echo \$! >pid; wait \$!; echo \$? >status" >"$scratch/run-$1.log" 2>&1 3>&- & }

make_cluster
deadline=$((SECONDS + 600))

make_inputs plain "$count"
check "$count files are converted on the cluster" in_folder plain "$run $convert"
check "they have the bytes of a local run" converted plain "$count"
rm "$desk"/plain/in/*.gz
before=$(sent_by_desk)
check "a second run" in_folder plain "$run $convert"
check "sends no input again" under $((count * 5000)) $(($(sent_by_desk) - before))
check "and gives the same bytes" converted plain "$count"
rm "$desk"/plain/in/*.gz
check "the same line runs without --addr" in_folder plain "harrier run $convert"
check "and gives the same bytes" converted plain "$count"

make_gated killed
in_background killed "$run $convert"
given "a run is under way" eventually holder killed
lost=$(holder killed)
echo "-- kill -9 of worker $lost"
# shellcheck disable=SC2016 # expanded on the host
at "$lost" sh -c 'kill -9 $(cat daemon.pid)'
open_gate killed
check "the run succeeds" eventually is 0 cat "$desk/killed/status"
check "with the same bytes" converted killed "$count"
start_worker "$lost"
given "the worker starts again" eventually is "${workers[*]}" worker_names

make_gated resumed
in_background resumed "$run --joblog log $convert"
given "a run is under way" eventually holder resumed
echo "-- Ctrl-C"
# shellcheck disable=SC2016
in_folder resumed 'kill -INT $(cat pid)'
check "it ends with status 130" eventually is 130 cat "$desk/resumed/status"
check "each input in the joblog has its whole file" in_folder resumed "grep 'succeeded\$' log | cut -f 2 | xargs -rI {} gzip -t {}.gz"
check "no partial file is left" is "" find "$desk/resumed" -name '.harrier-*'
open_gate resumed
check "--resume succeeds" in_folder resumed "$run --joblog log --resume $convert"
check "each input is in the joblog once" is "$count" logged resumed
check "with the same bytes" converted resumed "$count"
check "no task's folder is left on a worker" eventually no_folders_left
finished=yes
