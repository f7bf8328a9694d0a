package owner

import (
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// The old owner may be dead, or only taken for that and still granting.
func TestMovedJobWaitsForItsOldAttemptsAndEndsAtItsOldOwner(t *testing.T) {
	forSeeds(t, *seeds/4, func(w *world) {
		w.runMove(func(old, _ *node) {
			if w.oneIn(2) {
				w.kill(old)
			}
		})
	})
}

// No worker can tell the old owner at the time of the move, and it would run the whole job again when it returns.
func TestMovedJobEndsAtAnOldOwnerThatWasCutOff(t *testing.T) {
	forSeeds(t, *seeds/8, func(w *world) {
		w.runMove(func(old, next *node) {
			w.cutOff(old, 10*time.Second+w.upTo(time.Minute))
			if w.oneIn(2) {
				w.cutOff(next, 5*time.Second)
			}
		})
	})
}

// cutOff closes a scheduler's links to the workers for a while.
func (w *world) cutOff(s *node, d time.Duration) {
	for _, n := range w.workers() {
		n.links[s.id].broken = true
		w.unlink(s, n.id)
		w.unlink(n, s.id)
		w.after(d+w.upTo(time.Millisecond), func() { w.connect(s, n) })
	}
}

// runMove has a job move from one scheduler to another, just after a fault.
func (w *world) runMove(fault func(old, next *node)) {
	w.settings, w.latency = proto.Settings{Policy: pick(w, proto.Policies...)}, 100*time.Microsecond
	old, next := w.addScheduler(1, 0), w.addScheduler(2, 0)
	for range 1 + w.rng.IntN(3) {
		w.joinAs(proto.WorkerInfo{Slots: 1 + w.rng.IntN(3), Commands: true})
	}
	const count = 12
	submit := func(n *node, start func(Submission, *Outbox) (*Job, *job.Error)) *trackedJob {
		tracked, command := &trackedJob{}, job.Task{Command: &job.Command{}}
		for range count {
			tracked.tasks = append(tracked.tasks, &plannedTask{task: command, size: map[string]int64{job.Slots: 1}, takes: time.Second + w.upTo(time.Second)})
		}
		w.step(n, func(out *effects) {
			tracked.job, _ = start(Submission{Tasks: slices.Repeat([]job.Task{command}, count), Tag: tracked}, &out.Outbox)
			w.jobs[jobKey{n.id, tracked.job.ID}] = tracked
		})
		return tracked
	}
	var before, after *trackedJob
	w.after(time.Second, func() {
		before = submit(old, func(sub Submission, out *Outbox) (*Job, *job.Error) { return old.scheduler.Submit(w.now, sub, out) })
	})
	w.after(time.Second+w.upTo(time.Second), func() {
		fault(old, next)
		move := &Move{Past: &job.Past{States: make([]byte, count)}, Former: []proto.JobRef{{Owner: old.id, Job: before.job.ID}}}
		after = submit(next, func(sub Submission, out *Outbox) (*Job, *job.Error) {
			return next.scheduler.TakeOver(w.now, sub, move, out)
		})
		after.former = before
	})
	w.run()
	must(after.job.State == job.Succeeded && (old.dead || before.job.State == job.Cancelled), "the job ends %v, and at its old owner %v", after.job.State, before.job.State)
}

// checkNoFormerRuns is called as an attempt of a job that has moved starts.
func (w *world) checkNoFormerRuns(e *execution) {
	for _, n := range w.workers() {
		for _, other := range n.slots {
			must(other.job != e.job.former && other.job.former != e.job, "%v overlaps %v, across a move", e.attempt.ID, other.attempt.ID)
		}
	}
}
