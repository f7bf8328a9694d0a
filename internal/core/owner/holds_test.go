package owner

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

func (w *world) randomTiming(spec *job.Spec) {
	spec.SetTimes(job.Timing{
		Delay:      pick(w, 0, 0, 0, 0, w.moment()),
		RetryDelay: pick(w, nil, new(time.Duration), new(time.Duration), new(w.moment())),
		AfterJobs:  []string{"a", "b"}[:pick(w, 0, 0, 0, 0, 0, 1, 2)],
	})
}

// followWaits tells the followers how their precursors end, and notes when failed tasks may run again.
func (w *world) followWaits(n *node, out *Outbox) {
	for _, j := range out.Followers {
		for place := range j.Spec.Timing.AfterJobs {
			failure := pick(w, "", "", "", "", "it failed")
			w.after(w.moment(), func() {
				w.step(n, func(out *effects) { n.scheduler.Preceded(w.now, j, place, failure, &out.Outbox) })
			})
		}
	}
	for _, m := range out.Mishaps {
		if j := n.scheduler.jobs.byID[m.Attempt.Job]; j != nil && !m.Lost && !m.Restarted {
			pause := job.DefaultRetryDelay
			if given := j.Spec.Times().RetryDelay; given != nil {
				pause = *given
			}
			for index, plan := range j.Tag.(*trackedJob).tasks {
				if index == m.Attempt.Index || j.Spec.IsGang() {
					plan.pauseEnds = w.now + pause<<(j.tasks.Try(index).Failures-1)
				}
			}
		}
	}
}

// checkRests demands that tasks rest for exactly as long as they must. A resumed world has another clock.
func (w *world) checkRests(s *Scheduler) {
	for _, j := range s.jobs.byID {
		timing := j.Spec.Times()
		for index, a := range j.tasks.Attempts() {
			due := max(j.arrival+timing.Delay, j.Tag.(*trackedJob).tasks[index].pauseEnds)
			switch a.State() {
			case task.Resting:
				must(w.resumed || w.now <= due || len(timing.Unmet()) > 0, "j%d/%d rests beyond %v", j.ID, index, due)
			case task.Waiting, task.Granted:
				must((w.resumed || w.now >= due) && len(timing.Unmet()) == 0, "j%d/%d is %v before %v, or before %v", j.ID, index, a.State(), due, timing.Unmet())
			}
		}
	}
}

// changeSettings leaves the links as they are. Each scheduler hears of it at once, since the checks know only one set.
func (w *world) changeSettings() {
	w.settings.Tenants, w.settings.Cutoff = w.randomTenants(), pick(w, 0, time.Second, 50*time.Millisecond)
	w.settings.Reserve = pick(w, 0, proto.DefaultReserve, 0.5)
	w.note(fmt.Sprintf("settings %+v", w.settings))
	for _, s := range w.schedulers() {
		w.step(s, func(out *effects) { s.scheduler.Configure(w.now, w.settings, &out.Outbox) })
	}
	w.divide()
}

func TestHeldJobIsNoBacklogAndTakesNobodysTurn(t *testing.T) {
	c := newLockstep(1)
	submit := func(timing job.Timing, tasks int) (j *Job) {
		sub := Submission{Tasks: slices.Repeat([]job.Task{{Func: "f"}}, tasks)}
		sub.Spec.SetTimes(timing)
		c.call(0, func(out *effects) { j, _ = c.scheduler.Submit(c.now, sub, &out.Outbox) })
		return j
	}
	quiet := c.messages
	delayed := submit(job.Timing{Delay: time.Hour}, 1000)
	if c.messages > quiet || delayed.held.tenant.Ready() > 0 || c.scheduler.backlogs.WaitingQueues() > 0 {
		t.Errorf("it has caused %d messages, with %d tasks ready", c.messages-quiet, delayed.held.tenant.Ready())
	}
	if like := submit(job.Timing{}, 1); !c.scheduler.policies.learning.alike.mayTry(like) {
		t.Error("a job that is like it must wait for its trial")
	}
	c.run()
	if rank := delayed.readySince(); delayed.State != job.Succeeded || rank != time.Hour {
		t.Errorf("it ends %v, and was ranked from %v", delayed.State, rank)
	}
}

func TestWaitsGoOnWhereTheyLeftOff(t *testing.T) {
	const later = 20 * time.Minute
	tasks := func() []job.Task { return []job.Task{{Func: "f"}} }
	delayed := job.Spec{Estimate: time.Minute, Timing: &job.Timing{Delay: time.Hour}}
	retried := job.Spec{Estimate: time.Minute, Retries: 1}
	expect := func(when string, s *Scheduler, now proto.Time, j *Job, reason string, left time.Duration) {
		t.Helper()
		hold, forecast := j.Hold(now), s.Forecast(now, j)
		if hold == nil || hold.Reason != reason || hold.Left != left || s.Explain(j)[0].Reason != reason {
			t.Errorf("%s it waits with %+v, want %v of %s", when, hold, left, reason)
		}
		if forecast == nil || forecast.Remaining.Round(time.Minute) != left+time.Minute {
			t.Errorf("%s its forecast is %+v, with %v to wait", when, forecast, left)
		}
	}
	for reason, c := range map[string]struct {
		spec  job.Spec
		tries []job.Try
	}{job.WaitDelay: {spec: delayed}, job.WaitRetryDelay: {retried, []job.Try{{Attempts: 1, Failures: 1, Pause: time.Hour - later}}}} {
		first, next := newLockstep(1).scheduler, newLockstep(1).scheduler
		past := &job.Past{States: []byte{0}, Age: later, Memo: job.Memo{Tries: c.tries}}
		j, _ := first.TakeOver(time.Second, Submission{Spec: c.spec, Tasks: tasks()}, &Move{Past: past}, &Outbox{})
		expect("after a move", first, time.Second, j, reason, time.Hour-later)

		saved := ledger.SavedJob{Submitted: 1e18}
		j.Save(&saved)
		jobs, err := next.Resume(time.Minute, 1e18+int64(later), j.ID, []ledger.SavedJob{*overTheWire(&saved).(*ledger.SavedJob)}, &Outbox{})
		if err != nil {
			t.Fatal(err)
		}
		expect("after a hand-over too", next, time.Minute, jobs[0], reason, time.Hour-2*later)
	}
}
