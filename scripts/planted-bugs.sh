#!/usr/bin/env bash
# Plants known bugs one at a time, and demands that the fault seeds find each.
# The compiler is given a patched copy, so the tree is never touched.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
missed=0

# plant NAME FILE OLD NEW SYMPTOM: OLD must occur once in FILE, and SYMPTOM is a pattern for the failure.
plant() {
	local name=$1 file=$2 old=$3 new=$4 symptom=$5 text output found
	text=$(<"$file")
	if [[ $text != *"$old"* || ${text#*"$old"} == *"$old"* ]]; then
		echo "STALE   $name: $file must have this exactly once, so update the patch: $old" >&2
		missed=1
		return
	fi
	printf '%s\n' "${text%%"$old"*}$new${text#*"$old"}" >"$scratch/patched.go"
	printf '{"Replace": {"%s": "%s"}}' "$PWD/$file" "$scratch/patched.go" >"$scratch/overlay.json"
	output=$(go test -overlay "$scratch/overlay.json" -vet off -ldflags '-s -w' "${finder[@]}" -count 1 2>&1) || true
	if found=$(grep -m 1 -oE "seed [0-9]+ .*($symptom).*" <<<"$output"); then
		echo "found   $name: $found"
	else
		printf 'MISSED  %s: no seed failed with "%s"\n%s\n' "$name" "$symptom" "$output" >&2
		missed=1
	fi
}

finder=(./bench/internal/sim -run '^TestFaultSeeds$' -seeds 1000)
plant "a stale attempt is accepted" internal/core/job.go \
	'&j.progress[id.Index]; t.worker == v && int(t.attempt) == id.Number' '&j.progress[id.Index]; t.worker != nil' 'was granted last|written off'
plant "a slot is overbooked" internal/core/worker_slots.go \
	'!t.Ahead && fits(t)' '!t.Ahead && (fits(t) || true)' 'overbooked'
plant "a dead worker's tasks do not run again" internal/core/scheduler_workers.go \
	's.writeOff(now, s.absent[id], true, out)' 'delete(s.absent, id)' 'wait for ever'
plant "attempts are not adopted" internal/core/scheduler_workers.go \
	'before := s.absent[v.id]' 'before := s.absent[v.id]; s.writeOff(now, before, false, out)' 'could have been adopted'
plant "an at-most-once task runs again" internal/core/scheduler_suspects.go \
	'case j.Spec.AtMostOnce:' 'case false:' 'at most once'
plant "a task is blamed for a death beside others" internal/core/scheduler_suspects.go \
	'died && secluded && record.blamed >= blameBudget' 'len(record.workers) > secludeAfter' 'innocent'
plant "durable outcomes are not kept" internal/core/worker_slots.go \
	' || o.id.Durable()' '' 'could have been adopted'
plant "a job is acknowledged before its commit" bench/internal/sim/fault_clients.go \
	'f.letOut(d, func() { o.acknowledged = true })' 'o.acknowledged = true' 'acknowledged, and is lost'
plant "an outcome is acknowledged before its commit" bench/internal/sim/fault_links.go \
	'if e := from.peers[m.To]; e != nil {' \
	'if _, early := m.Message.(*core.Settled); early && from.peers[m.To] != nil {
		e := from.peers[m.To]
		f.send(e, func() { receive(e.far.at) })
	} else if e := from.peers[m.To]; e != nil {' 'could have been adopted'
plant "a result is delivered before its commit" bench/internal/sim/fault_clients.go \
	'tell(t.order, func() { f.hand(t.order, t.tasks[r.Index].index, &r) })' \
	'if t.order.owner == d { f.hand(t.order, t.tasks[r.Index].index, &r) }' 'delivered, and is lost|has changed'

finder=(./internal/core -run '^TestRandomClusters$')
plant "a worker does not check its resources" internal/core/worker_room.go \
	'kind.fits(o.Room.Slots, o.Free)' 'o.Room.Slots / kind.width()' 'overbooked'
plant "a parent is ignored" internal/job/graph.go \
	'parent, known := byID[id]' 'parent, known := byID[id]; if g.Parents[i] == 2 { continue }' 'before its parent|miscounts its tasks'
plant "spread is ignored" internal/core/scheduler_affinity.go \
	'j.running[value] == 0 ||' 'j.running[value] >= 0 ||' 'not spread'
plant "a job changes its site" internal/core/scheduler_affinity.go \
	' && j.Counts.Running+j.Counts.Succeeded+j.Counts.Failures() == 0' '' 'together'
plant "a cap is ignored" internal/core/scheduler_bind.go \
	'b.allows(v) && s.allowance(b) > 0' 'b.allows(v)' 'over its cap'

finder=(./internal/core -run '^TestRandomUnequalClusters$')
plant "a plan that never comes is waited for" internal/core/central_replan.go \
	'return c.asked.at + planPatience' 'return Never' 'never renewed|waits for ever'

echo "done in $SECONDS s"
exit $missed
