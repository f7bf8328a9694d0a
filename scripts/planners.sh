#!/usr/bin/env bash
# Runs every planner on Braun's twelve matrices, and rewrites the table in docs/planners.md.
# It takes three minutes of one idle core. Flags after DIR replace "--budget 1s".
set -euo pipefail
export LC_ALL=C

if [ $# -lt 1 ]; then
	echo "usage: scripts/planners.sh DIR [FLAG...]    (DIR holds u_c_hihi.0 and the other eleven)" >&2
	exit 2
fi
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$1 page=$root/docs/planners.md known=$root/internal/plan/testdata/braun.tsv
shift
[ $# -gt 0 ] || set -- --budget 1s
brief=200000

matrices=$(awk 'NR > 1 { print $1 }' "$known")
for matrix in $matrices; do
	if [ ! -r "$folder/$matrix" ]; then
		echo "planners.sh: $folder has no $matrix; docs/planners.md says what the matrices are" >&2
		exit 2
	fi
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
go build -C "$root" -o "$scratch/harrier" ./cmd/harrier

# measure RUN MATRIX FLAG... prints the run, the matrix, and each planner's name, makespan and steps.
measure() {
	"$scratch/harrier" plan --etc "$folder/$2" --machines 16 --planner all "${@:3}" |
		awk -v run="$1" -v matrix="$2" '$3 ~ /%$/ { print run, matrix, $1, $2, $4 }'
}

for matrix in $matrices; do
	echo "$matrix" >&2
	measure full "$matrix" "$@"
	measure brief "$matrix" --steps "$brief"
done >"$scratch/runs"

awk -v flags="$*" -v brief="$brief" -v system_name="$(uname -sm)" -v cores="$(getconf _NPROCESSORS_ONLN)" '
	NR == FNR { if (FNR > 1) { matrices[++count] = $1; bound[$1] = $NF }; next }
	!($3 in seen) { seen[$3]; planners[++rows] = $3 }
	{ makespan[$1, $2, $3] = $4; mean[$1, $3] += 100 * ($4 / bound[$2] - 1) / count }
	$1 == "full" && $3 == "race" { steps += $5 / count }
	END {
		printf "With `%s` and seed 1, on %s with %d cores; `race` took %.0f million steps a matrix.\n\n", flags, system_name, cores, steps / 1e6
		printf "| planner | mean | gain | mean at %d steps |", brief
		for (m = 1; m <= count; m++) printf " %s %s |", substr(matrices[m], 3, 1), substr(matrices[m], 5, 4)
		printf "\n|---|"
		for (m = -2; m <= count; m++) printf "--:|"
		for (p = 1; p <= rows; p++) {
			name = planners[p]; gain = 0; cells = ""
			for (m = 1; m <= count; m++) {
				ours = makespan["full", matrices[m], name]
				gain += 100 * (1 - ours / makespan["full", matrices[m], "min-min"]) / count
				cells = cells sprintf(" %.1f |", 100 * (ours / bound[matrices[m]] - 1))
			}
			printf "\n| `%s` | **%.2f** | %.1f | %.1f |%s", name, mean["full", name], gain, mean["brief", name], cells
		}
		print ""
	}' "$known" "$scratch/runs" >"$scratch/table"

sed -e '/^<!-- scripts\/planners.sh writes/,/^<!-- end -->/{/^<!--/!d;}' "$page" |
	sed -e "/^<!-- scripts\/planners.sh writes/r $scratch/table" >"$scratch/page"
cat "$scratch/page" >"$page"
cat "$scratch/table"
