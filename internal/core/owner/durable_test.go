package owner

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

var journals = flag.Uint64("journals", 8, "how many random journals to cut")

// TestResumeFromEveryPrefix lets a new leader finish the jobs from wherever the entries break off.
func TestResumeFromEveryPrefix(t *testing.T) {
	forSeeds(t, *journals, func(w *world) {
		w.durable = true
		w.populate(true)
		if w.leases = (&leaseEvents{}); w.oneIn(2) {
			w.after(w.moment(), w.submitLease)
		}
		w.run()
		for cut := range len(w.entries) + 1 {
			next := &world{
				rng: rand.New(rand.NewPCG(w.rng.Uint64(), 0)), log: w.log, jobs: map[jobKey]*trackedJob{},
				settings: w.settings, variety: w.variety, latency: w.latency, local: true, durable: true, resumed: true, leases: w.leases,
			}
			book := replayed(w.entries[:cut], next.rng.IntN(cut+1))
			next.resume(w, book, w.entries[:cut])
			next.run()
			apply(book, next.entries)
			for _, saved := range book.Jobs() {
				must(saved.State.Ended() && saved.Results.Count == saved.Counts.Total, "j%d is unfinished in the ledger, cut at %d", saved.ID, cut)
			}
		}
	})
}

func apply(l *ledger.Ledger, entries []ledger.Entry) {
	err := l.Apply(overTheWire(&ledger.Batch{Entries: entries}).(*ledger.Batch))
	must(err == nil, "%v", err)
}

// replayed is the ledger of a peer that got the first entries as a snapshot.
func replayed(entries []ledger.Entry, inSnapshot int) *ledger.Ledger {
	var first, book ledger.Ledger
	apply(&first, entries[:inSnapshot])
	for _, saved := range first.Jobs() {
		book.Put(*overTheWire(&saved).(*ledger.SavedJob))
	}
	apply(&book, entries[inSnapshot:])
	return &book
}

// resume starts a new leader with an earlier world's workers. They link one by one, and most still
// run what the entries say that they were given.
func (w *world) resume(before *world, book *ledger.Ledger, entries []ledger.Entry) {
	leader := w.addScheduler(1, 0)
	for _, n := range before.workers() {
		n := w.addWorker(n.info)
		w.after(w.upTo(pick(w, time.Millisecond, time.Second)), func() { w.connect(leader, n) })
	}
	var resumed Outbox
	saved := book.Jobs()
	jobs, err := leader.scheduler.Resume(0, 0, book.LastJob, saved, &resumed)
	must(err == nil, "%v", err)
	for _, j := range jobs {
		if j != nil && (!j.State.Ended() || slices.Contains(resumed.Ended, j)) {
			w.track(j, before.jobs[jobKey{leader.id, j.ID}], entries)
		}
	}
	w.step(leader, func(out *effects) { out.Outbox = resumed })
	for _, j := range saved {
		for _, try := range j.Tries {
			if t := w.jobs[jobKey{leader.id, j.ID}]; t != nil && t.lease == nil && try.Worker != 0 && !try.Ahead && j.Stopped == 0 && t.job.tasks.Stopped() == nil && !w.oneIn(4) {
				w.stillRuns(w.node(try.Worker), t, try)
			}
		}
	}
}

// track knows of a job what its client does: what was submitted, and the results so far.
func (w *world) track(j *Job, before *trackedJob, entries []ledger.Entry) {
	t := &trackedJob{job: j, lease: before.lease, resumed: true}
	j.Tag, w.jobs[jobKey{1, j.ID}] = t, t
	for _, plan := range before.tasks {
		t.tasks = append(t.tasks, new(*plan))
		t.tasks[len(t.tasks)-1].state, t.tasks[len(t.tasks)-1].reported = job.Pending, 0
	}
	for _, e := range entries {
		switch {
		case e.Job != j.ID:
		case e.Kind == ledger.Tried:
			t.tasks[e.Try.Index].reported = e.Try.Failures
		case e.Kind == ledger.TaskEnded:
			t.tasks[e.Result.Index].state = e.Result.State
			w.checkSite(t, *e.Result)
		}
	}
}

func (w *world) stillRuns(n *node, t *trackedJob, try ledger.Try) {
	plan, kind := t.tasks[try.Index], proto.Kind{Tenant: t.job.held.tenant.Name}
	for resource, count := range plan.size {
		kind.Resources = kind.Resources.With(resource, count)
	}
	kind.Slots, kind.Resources = plan.slots(), kind.Resources.With(job.Slots, 0)
	task := proto.Assignment{ID: proto.AttemptID{Job: t.job.ID, Index: try.Index, Number: try.Attempt}, Task: plan.task}
	w.step(n, func(out *effects) {
		n.worker.SchedulerUp(1, &out.worker)
		n.worker.Receive(0, 1, &proto.Probe{Reservation: proto.Reservation{Kind: &kind}, Tasks: []proto.Assignment{task}}, &out.worker)
		n.worker.SchedulerAway(0, 1, &out.worker)
	})
}
