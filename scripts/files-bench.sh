#!/usr/bin/env bash
# Times the conversion of many files on machines that share no folder, with harrier run over TLS and with
# GNU parallel over ssh. Both have the same hosts and slots, and inputs that no host has seen.
#
#   scripts/files-bench.sh [FILES]    1000 by default

# shellcheck source=scripts/lib/files.sh
. "$(dirname "$0")/lib/files.sh"
need parallel rsync
count=${1:-1000}

# measure NAME FOLDER SCRIPT
measure() {
	local start=$EPOCHREALTIME
	given "$1" in_folder "$2" "$3"
	rows+=("$1	$(awk "BEGIN { print $EPOCHREALTIME - $start }")	$(returned "$2")")
}

make_cluster
logins=
for host in "${workers[@]}"; do
	logins+=,$slots/${address[$host]}
	given "ssh reaches $host" at desk ssh "${address[$host]}" true
done
parallel="parallel --will-cite -S ${logins#,} --basefile convert.sh --transfer --return {}.gz"
rows=()
for folder in harrier plain shared; do make_inputs "$folder" "$count"; done

measure "harrier run" harrier "harrier run --addr \$cluster $convert"
given "it gives the right bytes" converted harrier "$count"
rm "$desk"/harrier/in/*.gz
measure "harrier run, again" harrier "harrier run --addr \$cluster $convert"
given "it gives the right bytes" converted harrier "$count"
measure "GNU parallel" plain "$parallel --workdir plain ./convert.sh ::: in/*.txt"
check "it gives the right bytes" converted plain "$count"
# With dropbear, a few of the sessions that share a connection fail, so some files may not come back.
measure "GNU parallel --controlmaster" shared "$parallel --controlmaster --workdir shared ./convert.sh ::: in/*.txt || true"

echo
echo "$count files of 100 KB, ${#workers[@]} hosts with $slots slots each, $(nproc) CPUs in all; $(parallel --version | sed -n 1p)"
printf '%s\n' "${rows[@]}" | awk -F '\t' 'NR == 1 { first = $2 } { printf "%-30s %7.1f s %6.1f times the first %6d files returned\n", $1, $2, $2 / first, $3 }'
finished=yes
