#!/usr/bin/env bash
# Plants known bugs one at a time, and demands that the fault seeds find each.
# The compiler is given a patched copy, so the tree is never touched.
# usage: scripts/planted-bugs.sh [N]    (plant only every Nth; the other patches must still fit the code)
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
every=${1:-1} seen=0 missed=0

# plant NAME FILE OLD NEW SYMPTOM: OLD must occur once in FILE, and SYMPTOM is a pattern for the failure.
plant() {
	local name=$1 file=$2 old=$3 new=$4 symptom=$5 text output found
	text=$(<"$file")
	if [[ $text != *"$old"* || ${text#*"$old"} == *"$old"* ]]; then
		echo "STALE   $name: $file must have this exactly once, so update the patch: $old" >&2
		missed=1
		return
	fi
	((seen++ % every == 0)) || return 0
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
plant "a stale attempt is accepted" internal/core/task/table.go \
	'a := t.On(v, id.Index); a != nil && a.Number() == id.Number' 'a := &t.attempts[id.Index]; a.worker != nil' 'was granted last|written off'
plant "a slot is overbooked" internal/core/worker/receive.go \
	'!t.Ahead && (fits(t) ||' '!t.Ahead && (true ||' 'overbooked'
plant "work that only says that it is short takes every lent slot" internal/core/worker/capacity.go \
	'return c.total + c.share.Stated -' 'return 2*c.total -' 'not seen to be short'
plant "a dead worker's tasks do not run again" internal/core/owner/scheduler.go \
	's.presence.giveUp(now, id, true, out)' 'delete(s.presence.absent, id)' 'wait for ever'
plant "attempts are not adopted" internal/core/owner/presence.go \
	'before := p.absent[v.ID].worker' 'before := p.absent[v.ID].worker; p.giveUp(now, v.ID, false, out)' 'could have been adopted'
plant "an at-most-once task runs again" internal/core/task/suspects.go \
	'case t.cfg.Spec.AtMostOnce:' 'case false:' 'at most once'
plant "a task is blamed for a death beside others" internal/core/task/suspects.go \
	'died && secluded && record.blamed >= BlameBudget' 'len(record.workers) > SecludeAfter' 'innocent'
plant "durable outcomes are not kept" internal/core/worker/owners.go \
	' || o.id.Durable()' '' 'could have been adopted'
plant "a job is acknowledged before its commit" bench/internal/sim/fault_desk.go \
	'd.tell(k, func() { k.accept(id) })' 'k.link.far.send(func() { k.accept(id) })' 'acknowledged, and is lost'
plant "an outcome is acknowledged before its commit" bench/internal/sim/fault_owner.go \
	'if e := o.links.To(m.To); e != nil {' \
	'if _, early := m.Message.(*proto.Settled); early && o.links.To(m.To) != nil {
		o.links.To(m.To).sendMessage(m.Message)
	} else if e := o.links.To(m.To); e != nil {' 'could have been adopted|never drains'
plant "a result is delivered before its commit" bench/internal/sim/fault_desk.go \
	'r.results = append(r.results, result)' \
	'if r.results = append(r.results, result); k != nil && k == k.client.call {
		k.link.far.send(func() { k.client.onResult(&result) })
		continue
	}' 'delivered, and is lost|has changed'
plant "a commit lets out what waits for the next" internal/core/session/gate.go \
	'released := g.leaving' 'released := append(g.leaving, g.waiting...); g.waiting = nil' 'and is lost|has changed|could have been adopted'
plant "a new link does not prove that its leader leads" internal/core/session/gate.go \
	'g.next.confirm = true' '' 'could have been adopted'
plant "a job moves without its former ids" internal/core/session/move.go \
	'Former: b.former, ' '' 'left behind'
plant "a job moves with tasks that have their results" internal/core/session/backup.go \
	'if !b.pending(r.Index) {' 'if !b.pending(r.Index) || r.State == job.Failed {' 'second result'
plant "a reading resumes from its start" internal/core/session/failover.go \
	'r.read+1, 0' 'r.read, 0' 'second result'
plant "an at-most-once job moves" internal/core/session/failover.go \
	' && !spec.AtMostOnce' '' 'at most once'
plant "a moved job does not wait for its fence" internal/core/owner/fence.go \
	'j.fence.awaited[v] = true' '' 'left behind'
plant "a lost value is not made again" internal/core/owner/supply.go \
	'case j.Spec.AtMostOnce:' 'case true:' 'lacks an input'
plant "a value that is made again gives a second result" internal/core/task/results.go \
	't.remakes.waiters != nil && ' 'false && ' 'second result'
plant "values outlast their job" internal/core/owner/roster.go \
	'j.products.FreeAll(&out.Mail)' '' 'still pins'
plant "a worker keeps the slots of a lease that ended while its link was down" internal/core/worker/links.go \
	'w.leases.retell(id, out)' '' 'leaks|wait for ever'
plant "a new leader gives a replica the number of an old one" internal/core/task/restore.go \
	'try.Issued > 0' 'false' 'two attempts with the number'
plant "a slot is held for two leases" internal/core/worker/leases.go \
	'rides && !ls.rides(l) || ' '' 'booked'

finder=(./internal/core/owner -run '^TestRandomClusters$')
plant "a worker does not check its resources" internal/core/worker/receive.go \
	'offer.Per(kind).ForLane(t.Lane) > 0' 'offer.Room.ForLane(t.Lane) >= kind.Width()' 'overbooked'
plant "a task that waits keeps its slot" internal/core/worker/bids.go \
	'(lower || a.Depth < bid.Depth)' 'lower' 'waits for ever'
plant "a restarted task's GPU is used before it has stopped" internal/core/worker/yielding.go \
	'len(y.lacking(begun)) == 0 && !gpus.overbooked(a) && ' 'gpus != nil && ' 'overbooked|left of its GPUs'
plant "a parent is ignored" internal/job/graph.go \
	'g.invert(parents)' 'g.invert(parents); for i, n := range g.Parents { if n == 2 { g.Parents[i] = 1 } }' 'before its parent|miscounts its tasks'
plant "spread is ignored" internal/core/owner/job.go \
	'h.held.bySite[site] == 0 ||' 'h.held.bySite[site] >= 0 ||' 'not spread'
plant "a job changes its site" internal/core/owner/affinity.go \
	' && j.Counts.Running+j.Counts.Succeeded+j.Counts.Failures() == 0' '' 'together'
plant "a cap is ignored" internal/core/owner/binder.go \
	'from.Allows(v) && from.Allowance() > 0' 'from.Allows(v)' 'over its cap'

finder=(./internal/core/owner -run '^TestRandomUnequalClusters$')
plant "a plan that never comes is waited for" internal/core/central/planner.go \
	'return p.asked.at + PlanTimeout' 'return proto.Never' 'never renewed|waits for ever'

echo "done in $SECONDS s"
exit $missed
