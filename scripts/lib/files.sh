# shellcheck shell=bash
# A cluster with TLS on machines that share no folder, and files to convert at the desk.
#
#   desk: harrier run    a: the scheduler    b, c, d: a worker each

# shellcheck source=scripts/lib/machines.sh
. "$(dirname "${BASH_SOURCE[0]}")/machines.sh"
need go gzip jq

workers=(b c d) slots=2
desk=$scratch/desk/root

# start HOST ROLE ARG... leaves a daemon running.
start() {
	# shellcheck disable=SC2016 # expanded on the host
	at "$1" sh -c 'harrier "$@" --tls-dir /root/tls & echo $! >daemon.pid' sh "${@:2}" </dev/null >>"$scratch/$2-$1.log" 2>&1 3>&-
}

start_worker() { start "$1" worker --name "$1" --slots "$slots" --listen "${address[$1]}:7422" --join "${address[a]}:7420" --store-dir /root/store; }

# in_folder FOLDER SCRIPT runs it at the desk, where harrier needs only --addr.
in_folder() { at desk env HARRIER_TLS_DIR=/root/tls cluster="${address[a]}:7420" bash -eo pipefail -c "cd $1; $2"; }

# shellcheck disable=SC2016 # expanded at the desk
worker_names() { in_folder . 'harrier workers --addr $cluster --json' | jq -r '[.workers[].name] | sort | join(" ")'; }

make_cluster() {
	local host
	(cd "$root" && CGO_ENABLED=0 go build -o "$scratch/harrier" ./cmd/harrier)
	"$scratch/harrier" init --dir "$scratch/tls" >/dev/null 2>&1
	deadline=$((SECONDS + 120))
	given "five machines boot" make_machines desk a "${workers[@]}"
	for host in desk a "${workers[@]}"; do
		ln "$scratch/harrier" "$scratch/$host/local/bin"
		cp -a "$scratch/tls" "$scratch/$host/root"
	done
	start a scheduler --listen "${address[a]}:7420" --store-dir /root/store
	for host in "${workers[@]}"; do start_worker "$host"; done
	given "the workers join" eventually is "${workers[*]}" worker_names
}

# make_inputs FOLDER COUNT makes convert.sh and files of about 100 KB of text. No two are alike, in any folder.
make_inputs() {
	mkdir -p "$desk/$1/in"
	# shellcheck disable=SC2016
	printf '#!/bin/sh\ngzip -n <"$1" >"$1.gz"\n' >"$desk/$1/convert.sh"
	chmod +x "$desk/$1/convert.sh"
	awk -v folder="$desk/$1" -v count="$2" -v name="$1" 'BEGIN {
		for (i = 1; i <= count; i++) {
			file = sprintf("%s/in/%04d.txt", folder, i)
			print name, i >file
			for (line = 0; line < 5000; line++) printf "%d,%.12f\n", line, rand() >file
			close(file)
		}
	}'
}

# converted FOLDER COUNT compares what has come back with what gzip makes of the inputs at the desk.
converted() {
	is "$2" returned "$1" && cmp <(gzip -nc "$desk/$1"/in/*.txt) <(cat "$desk/$1"/in/*.txt.gz)
}

returned() { find "$desk/$1/in" -name '*.gz' | wc -l; }

# shellcheck disable=SC2034 # for the scripts
convert='--send convert.sh --send {} --return {}.gz -- ./convert.sh ::: in/*.txt'
