#!/usr/bin/env bash
# Reproduces the simulated figures: OUT_DIR/figures.md, and the plots beside it.
# docs/simulator.md says where the traces come from. It takes several minutes.
set -euo pipefail
export LC_ALL=C

if [ $# -lt 1 ] || [ $# -gt 2 ]; then
	echo "usage: scripts/figures.sh TRACE_DIR [OUT_DIR]    (OUT_DIR: dist/figures)" >&2
	exit 2
fi
root=$(cd "$(dirname "$0")/.." && pwd)
traces=$1 out=${2:-$root/dist/figures}
pods=../gpu-cluster/openb_pod_list_gpuspec33.csv nodes=../gpu-cluster/openb_node_list_all_node.csv
workflows=(../workflows/{1000genome-chameleon-8ch-100k,epigenomics-chameleon-ilmn-1seq-100k,montage-chameleon-2mass-01d}-001.json)
for trace in GOOG_subtrace.tr YH1_sub.tr NYH_trace90 "$pods" "$nodes" "${workflows[@]}"; do
	if [ ! -r "$traces/$trace" ]; then
		echo "figures.sh: $traces has no $trace; docs/simulator.md says where to get it" >&2
		exit 2
	fi
done

mkdir -p "$out"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
go build -C "$root" -o "$scratch/harrier" ./cmd/harrier

# simulate FLAG... runs one simulation on the current setting, and sets cost to its CPU time and memory.
simulate() {
	local command=("$scratch/harrier" sim "${setting[@]}" "$@") seconds=- memory=-
	echo "harrier ${command[*]:1}" >&2
	if /usr/bin/time -f %M true 2>/dev/null; then # only GNU time has -f
		/usr/bin/time -f '%U %M' -o "$scratch/cost" "${command[@]}" >"$scratch/table"
		read -r seconds memory <"$scratch/cost"
		seconds=${seconds%.*} memory=$((memory / 1024))
	else
		"${command[@]}" >"$scratch/table"
	fi
	cost="$seconds | $memory"
}

# cells CLASS POLICY COLUMN... picks figures from the last simulation.
cells() {
	awk -v class="$1" -v policy="$2" -v wanted="${*:3}" '
		$1 == "class" { for (i = 1; i <= NF; i++) column[$i] = i }
		$1 == class && $3 == policy {
			count = split(wanted, names, " ")
			for (i = 1; i <= count; i++) printf "%s%s", (i > 1 ? " / " : ""), $column[names[i]]
			exit # later tables have rows of the same class
		}' "$scratch/table"
}

# ratios "A / B" "C / D" prints A/C / B/D, or nothing without C.
ratios() {
	awk -v ours="$1" -v theirs="$2" 'BEGIN {
		split(ours, a, " / "); count = split(theirs, b, " / ")
		for (i = 1; i <= count; i++) printf "%s%.2f", (i > 1 ? " / " : ""), a[i] / b[i]
	}'
}

# row POLICY REFERENCE [FLAG...]
row() {
	local policy=$1 reference=$2 flags=${*:3} short
	simulate --policy "$policy" "${@:3}"
	short=$(cells short "$policy" p50 p90 p99)
	echo "| $policy${flags:+ \`$flags\`} | $short | $(ratios "$short" "$(cells short ideal p50 p90 p99)")" \
		"| $(cells long "$policy" p50 p90 p99) | $reference | $(ratios "$short" "$reference")" \
		"| $(cells short "$policy" messages/task) | $cost |"
}

# trace PLOT FILE WORKERS CUTOFF RESERVE, then short jobs' p50 / p90 / p99 in the authors' simulator
# under sparrow, hawk and eagle; and short and long jobs' in Pigeon's, if they are known.
trace() {
	local cluster=(--trace "$traces/$2" --workers "$3") cutoff ideal
	setting=("${cluster[@]}" --cutoff "$4" --reserve "$5")
	cat <<-END

		## $2: $3 workers, cutoff $4 s, reserve $5

		| policy | short jobs | over ideal | long jobs | short jobs, authors' simulator | over theirs | messages a task | CPU, s | peak, MB |
		|---|---|---|---|---|---|---|---|---|
	END
	row sparrow "$6"
	row hawk "$7"
	row eagle "$8"
	row harrier "" --no-lend
	setting=("${cluster[@]}" --cutoff "$4")
	row harrier ""
	row harrier "" --estimates none
	row harrier "" --estimates noisy:4
	ideal=$(cells short ideal p50 p90 p99)
	if [ $# -gt 8 ]; then
		echo "| Pigeon, in its own simulator | $9 | $(ratios "$9" "$ideal") | ${10} | | | | | |"
	fi
	echo "| ideal | $ideal | | $(cells long ideal p50 p90 p99) | | | | | |"

	setting=("${cluster[@]}")
	row harrier "" --cutoff auto
	cutoff=$(sed -n 's/.*task time of \([^ ]*\) s.*/\1/p' "$scratch/table")
	printf '\nThe last row divides the jobs at %s s, so its short jobs are other ones than those above.\n' "$cutoff"
	echo 'Where harrier lends it has no reserve, except in the plot, which gives all four policies the same flags.'

	simulate --cutoff "$4" --reserve "$5" --policy harrier,eagle,hawk,sparrow --plot "$out/$1.svg"
	printf '\n![Response times on %s](%s.svg)\n' "$2" "$1"
}

# synthetic WORKERS LOAD POLICY REFERENCE
synthetic() {
	local ratio
	setting=(--jobs 10000 --tasks 100 --duration exp:100ms --slots 4 --warmup "$warmup")
	simulate --workers "$1" --load "$2" --policy "$3"
	ratio=$(cells all "$3" mean/ideal)
	ratio=${ratio:-$(cells short "$3" mean/ideal)} # with no long job, the short ones are all
	echo "| $1 | $2 | $3 | $ratio | $4 | $(ratios "$ratio" "$4") | $(cells short "$3" messages/task) | $cost |"
}

synthetic_header() {
	cat <<-END

		## $1

		| workers | load | policy | mean over ideal | Sparrow's simulator | over theirs | messages a task | CPU, s | peak, MB |
		|---|---|---|---|---|---|---|---|---|
	END
}

# last KEY COLUMN picks a figure from the last row that starts with KEY.
last() { awk -v key="$1" -v column="$2" '$1 == key { found = $column } END { print found }' "$scratch/table"; }

# waits CLASS prints the mean and the p99.
waits() { echo "$(last "$1" 4) / $(last "$1" 7)"; }

gpu_cluster() {
	cat <<-END

		## The GPU trace, sped up until its demand peaks at 85% of the GPUs

		| seed | policy | constrained waits, mean / p99 | unconstrained | most GPUs busy | messages a task | CPU, s | peak, MB |
		|---|---|---|---|---|---|---|---|
	END
	setting=(--trace "$traces/$pods" --nodes "$traces/$nodes" --load 0.85)
	for seed in 1 2 3; do
		for policy in harrier sparrow; do
			simulate --policy "$policy" --seed "$seed"
			echo "| $seed | $policy | $(waits constrained) | $(waits unconstrained) | $(last gpu 2) | $(cells all "$policy" messages/task) | $cost |"
		done
	done
}

shares() {
	cat <<-END

		## Two tenants that each ask for 120% of 1,000 workers of 4 slots; b sends 40 times as many jobs

		| weights | a got | b got | worst error in 2 s, a / b | contended, s | CPU, s | peak, MB |
		|---|---|---|---|---|---|---|
	END
	setting=(--workers 1000 --slots 4 --jobs 1000 --tasks 400 --duration exp:100ms --load 2.4 --tenant-split b=40 --warmup 500ms)
	for weight in 1 3; do
		simulate --tenant-weight "a=$weight"
		echo "| $weight:1 | $(last a 5) | $(last b 5) | $(last a 6) / $(last b 6) | $(last a 3) | $cost |"
	done
}

graphs() {
	local file cluster
	cat <<-END

		## Workflows on 16 slots: time over that of a list schedule with no overhead

		| workflow | list schedule, s | 16 x 1 | 4 x 4 | 16 x 1, no lending | 4 x 4, no lending |
		|---|---|---|---|---|---|
	END
	for file in "${workflows[@]}"; do
		local found=()
		setting=(--trace "$traces/$file")
		for cluster in 1:false 4:false 1:true 4:true; do
			simulate --workers $((16 / ${cluster%:*})) --slots "${cluster%:*}" --no-lend="${cluster#*:}"
			found+=("$(last harrier 4) |")
		done
		echo "| $(basename "$file" .json) | $(last harrier 3) | ${found[*]}"
	done
}

{
	cat <<-END
		# Simulated figures

		Job response times are p50 / p90 / p99, in seconds. The reference figures are from the authors' own
		simulators: epfl-labos/eagle at 371b51f, radlab/sparrow at afb8efa, and r5by/pigeon at 505f48e6.
	END
	trace google GOOG_subtrace.tr 10000 1129.532 0.17 "4041 / 6839 / 13550" "2874 / 5204 / 8606" "211.9 / 3318 / 9597" \
		"96.8 / 410 / 1257" "2840 / 11204 / 47321"
	trace yahoo-3000 YH1_sub.tr 3000 90.5811 0.02 "6506 / 8591 / 12020" "1821 / 3244 / 4097" "237.4 / 1371 / 2005" \
		"24.7 / 72.0 / 263" "5307 / 7050 / 11328"
	trace yahoo-4000 YH1_sub.tr 4000 90.5811 0.02 "1814 / 4712 / 7798" "194.2 / 1001 / 1587" "26.97 / 110.2 / 792.1"
	trace subsecond NYH_trace90 330 1.51 0.1 "19.5 / 51.2 / 60.0" "12.2 / 43.9 / 52.4" "5.27 / 155 / 201" \
		"0.814 / 2.26 / 3.60" "35.2 / 66.9 / 95.7"

	synthetic_header "Sparrow's workload: 10,000 jobs of 100 tasks, exp:100ms, 4 slots a worker, 500 ms of warm-up"
	warmup=500ms
	synthetic 10000 0.80 random 5.68
	synthetic 10000 0.80 per-task 2.07
	synthetic 10000 0.80 batch 1.50
	synthetic 10000 0.80 sparrow 1.05
	synthetic 10000 0.80 omniscient 1.005
	synthetic 10000 0.80 harrier ""
	synthetic 10000 0.95 sparrow 1.41
	synthetic 10000 0.95 omniscient 1.03
	synthetic 10000 0.95 harrier ""

	synthetic_header "The same jobs on clusters of other sizes, with no warm-up"
	warmup=0
	for workers in 1000 10000 100000; do
		synthetic "$workers" 0.80 harrier ""
	done
	gpu_cluster
	shares
	graphs
} >"$scratch/figures.md"
mv "$scratch/figures.md" "$out/figures.md"
echo "$out/figures.md"
