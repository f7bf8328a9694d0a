package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/wire"
)

var (
	oneNoop    = []job.Task{{Func: "noop"}}
	oneGate    = []job.Task{{Func: "gate"}}
	oneFailure = []job.Task{{Func: "sleep", Input: []byte("bad")}}
)

func comingAfter(ids ...string) job.Spec {
	return job.Spec{WaitForWorkers: true, Timing: &job.Timing{AfterJobs: ids}}
}

func durableIf(durable bool, spec job.Spec) job.Spec {
	spec.Durable, spec.WaitForWorkers = durable, true
	return spec
}

func expectSkipped(t *testing.T, c *client.Client, id, why string) {
	t.Helper()
	results, status := Collect(t, follow(t, c, id)), Must(c.Status(t.Context(), id))(t)
	if r := results[0]; r.State != job.Skipped || r.Fault.Code != job.FaultAfterJobs || !strings.Contains(r.Fault.Message, why) || status.Hold.Broken != r.Fault.Message {
		t.Errorf("the follower ends %v with %+v and %+v, want %q", r.State, r.Fault, status.Hold, why)
	}
}

// awaitAskers returns once somebody waits for the end of one of an owner's jobs, or nobody does.
func awaitAskers(o *owner, some bool) {
	<-o.node.When(func() bool { return len(o.endings.callers) > 0 == some })
}

func TestJobComesAfterJobsOfAnyOwner(t *testing.T) {
	k := startKeeping(t)
	central := k.central(Config{DataDir: t.TempDir()})
	<-k.front.Node.When(func() bool { return k.front.own.cluster.lists(central.Node.ID) })
	submit := func(at string, spec job.Spec, tasks []job.Task) string {
		through := map[string]*Scheduler{"front": k.front, "central": central, "durable": central}[at]
		return leave(t, through.Client(), durableIf(at == "durable", spec), tasks)
	}
	owners := []string{"front", "central", "durable"}
	var first, followers []string
	for _, at := range owners {
		first = append(first, submit(at, job.Spec{}, oneGate))
	}
	for _, at := range owners {
		followers = append(followers, submit(at, comingAfter(first...), oneNoop))
	}
	k.gate.Await(3)
	k.gate.Open <- struct{}{}
	k.gate.Open <- struct{}{}
	for _, id := range followers {
		e := Must(k.client.Explain(t.Context(), id))(t)
		if hold := e.Status.Hold; hold == nil || !slices.Contains(first, hold.Jobs[0]) || e.Waiting[0].Reason != job.WaitAfterJobs || e.Status.Forecast != nil {
			t.Errorf("with a precursor running, the follower is %+v", e)
		}
	}
	k.gate.Open <- struct{}{}
	for _, id := range followers {
		Succeed(t, follow(t, k.client, id), 1)
	}

	for _, from := range owners {
		failing, cancelled := submit(from, job.Spec{}, oneFailure), submit(from, job.Spec{}, []job.Task{{Func: "absent"}})
		var waiting []string
		for _, at := range owners {
			waiting = append(waiting, submit(at, comingAfter(first[0], cancelled), oneNoop))
			skipped := submit(at, comingAfter(failing), oneNoop)
			expectSkipped(t, k.client, skipped, failing+", which failed")
			expectSkipped(t, k.client, submit(from, comingAfter(skipped), oneNoop), "which never ran")
		}
		Must(k.client.Cancel(t.Context(), cancelled))(t)
		for _, id := range waiting {
			expectSkipped(t, k.client, id, "which was cancelled")
		}
	}
}

func TestFollowerOfWhatNobodyKnowsEnds(t *testing.T) {
	p := startPair(t)
	for id, why := range map[string]string{
		"1111111111111111-1":                  "was lost with its scheduler",
		wire.PrefixOf(p.second.Node.ID).ID(7): "there is no job",
	} {
		expectSkipped(t, p.client, leave(t, p.client, comingAfter(id), oneNoop), why)
	}
	itself := wire.PrefixOf(p.first.Node.ID).ID(3)
	expectSkipped(t, p.client, leave(t, p.client, comingAfter(itself), oneNoop), "no such job before it")
	if _, err := p.client.Submit(t.Context(), comingAfter("build"), oneNoop, client.Options{}); !errors.Is(err, job.Invalid) {
		t.Errorf("a name in place of an id: %v", err)
	}

	lost := leave(t, p.second.Client(), job.Spec{}, oneGate)
	cancelled := leave(t, p.client, comingAfter(lost), oneNoop)
	awaitAskers(p.second.own, true)
	Must(p.client.Cancel(t.Context(), cancelled))(t)
	awaitAskers(p.second.own, false)
	follower := leave(t, p.client, comingAfter(lost), oneNoop)
	awaitAskers(p.second.own, true)
	p.second.Close()
	expectSkipped(t, p.client, follower, "lost with its scheduler")
}

func TestJobOutlastsItsRetentionForAFollowerWhoseSchedulerIsDown(t *testing.T) {
	SkipBulkIfShort(t)
	t.Parallel()
	for _, retain := range []time.Duration{0, 1} {
		k, cfg := startKeeping(t), Config{DataDir: t.TempDir()}
		central := k.central(cfg)
		first := Submit(t, k.client, job.Spec{Retain: retain}, oneGate)
		follower := leave(t, k.client, durableIf(true, comingAfter(first.ID())), oneNoop)
		awaitAskers(k.front.own, true)
		central.Close()
		close(k.gate.Open)
		Succeed(t, first, 1)
		o := k.front.own
		o.node.Step(func(now proto.Time) { o.store.Expire(now + time.Hour) })
		for round := 0; retain == 0 && round < 11; round++ { // a job that was read by its caller goes after 10,000 more
			var jobs []*client.Job
			for range 1000 {
				jobs = append(jobs, Submit(t, k.client, job.Spec{}, oneNoop))
			}
			for _, j := range jobs {
				Succeed(t, j, 1)
			}
		}
		k.central(cfg)
		Succeed(t, follow(t, k.client, follower), 1)
	}
}

func TestFollowerOutlastsAHandOver(t *testing.T) {
	for _, c := range []struct{ precursor, follower bool }{{true, false}, {false, true}, {true, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			p := startPair(t)
			at := map[bool]*client.Client{true: p.first.Client(), false: p.second.Client()}
			first := leave(t, at[c.precursor], job.Spec{}, oneGate)
			follower := leave(t, at[c.follower], comingAfter(first), oneNoop)
			p.gate.Await(1)
			stopPolitely(t, p.first)
			if status := Must(p.second.Client().Status(t.Context(), follower))(t); status.Hold == nil || status.State != job.Pending {
				t.Errorf("after the hand-over the follower is %+v", status)
			}
			close(p.gate.Open)
			Succeed(t, follow(t, p.second.Client(), follower), 1)
		})
	}
}

func TestFailureRunsDownALongChain(t *testing.T) {
	s := startScheduler(t, Config{})
	first := leave(t, s.Client(), job.Spec{WaitForWorkers: true}, oneNoop)
	last := first
	for range 2000 {
		last = leave(t, s.Client(), comingAfter(last), oneNoop)
	}
	Must(s.Client().Cancel(t.Context(), first))(t)
	expectSkipped(t, s.Client(), last, "never ran")
	s.Node.Read(func() {
		if left := len(s.own.precursors.awaited); left > 0 {
			t.Errorf("%d jobs are still awaited", left)
		}
	})
}

// A wait of an hour must go on at the next owner: neither over, nor longer than it was.
func TestWaitsGoOnAtTheNextOwner(t *testing.T) {
	for _, how := range []string{"leader", "heir", "move"} {
		t.Run(how, func(t *testing.T) {
			p, cfg := startPair(t), Config{Central: true, DataDir: t.TempDir()}
			var central *Scheduler
			if how == "leader" {
				central = joinAnother(t, p.first, cfg)
			}
			submit := func(spec job.Spec, tasks []job.Task) *client.Job {
				return Submit(t, p.client, durableIf(central != nil, spec), tasks)
			}
			hold := func(c *client.Client, j *client.Job, met func(*job.Hold) bool) *job.Hold {
				for {
					if hold := Must(c.Status(t.Context(), j.ID()))(t).Hold; hold != nil && met(hold) {
						return hold
					}
				}
			}
			// The first precursor goes with the old owner, so the next must know that it has succeeded.
			done, running := Submit(t, p.client, job.Spec{}, oneNoop), leave(t, p.second.Client(), job.Spec{}, oneGate)
			Succeed(t, done, 1)
			jobs := []*client.Job{
				submit(job.Spec{Timing: &job.Timing{Delay: time.Hour}}, oneNoop),
				submit(job.Spec{Retries: 1, Timeout: time.Millisecond, Timing: &job.Timing{RetryDelay: new(time.Hour)}}, []job.Task{{Func: "sleep", Input: []byte("1h")}}),
				submit(comingAfter(done.ID(), running), oneNoop),
			}
			const waited = 100 * time.Millisecond
			var before []*job.Hold
			for _, j := range jobs {
				before = append(before, hold(p.client, j, func(h *job.Hold) bool { return h.Left < time.Hour-waited && len(h.Jobs) < 2 }))
			}

			switch how {
			case "leader":
				central.Close()
				joinAnother(t, p.second, cfg)
			case "heir":
				stopPolitely(t, p.first)
			case "move":
				p.first.Close()
			}
			results := make([]chan []job.Result, len(jobs))
			for i, j := range jobs {
				id := j.ID()
				results[i] = make(chan []job.Result, 1)
				go func() {
					first, _ := j.Next(t.Context())
					results[i] <- first
				}()
				for how == "move" && j.ID() == id {
					Must(p.second.Client().Config(t.Context()))(t)
				}
			}
			for i, j := range jobs {
				after := Must(p.second.Client().Status(t.Context(), j.ID()))(t).Hold
				if after == nil || after.Reason != before[i].Reason || !slices.Equal(after.Jobs, before[i].Jobs) || after.Left >= time.Hour || i < 2 && after.Left < 50*time.Minute {
					t.Errorf("job %d waited with %+v, and now with %+v", i, before[i], after)
				}
			}
			close(p.gate.Open)
			for i, want := range []job.State{job.Cancelled, job.Cancelled, job.Succeeded} {
				if want == job.Cancelled {
					Must(p.second.Client().Cancel(t.Context(), jobs[i].ID()))(t)
				}
				if got := <-results[i]; len(got) != 1 || got[0].State != want {
					t.Errorf("job %d ends with %+v", i, got)
				}
			}
		})
	}
}

func TestLoneSchedulerKeepsADelayedJobWithoutWaitingForIt(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	cfg := fixedPort(t)
	s := startScheduler(t, cfg)
	id := leave(t, s.Client(), job.Spec{WaitForWorkers: true, Timing: &job.Timing{Delay: time.Hour}}, oneNoop)
	if report := Must(s.Client().Stats(t.Context(), 1))(t); report.Pending != 0 {
		t.Errorf("the backlog is %d tasks", report.Pending)
	}
	Must(0, s.Shutdown(t.Context()))(t)
	if hold := Must(startScheduler(t, cfg).Client().Status(t.Context(), id))(t).Hold; hold == nil || hold.Reason != job.WaitDelay {
		t.Errorf("after the restart it waits with %+v", hold)
	}
}

func TestRetryWaitsOnlyForWhatTheJobStillWaitedFor(t *testing.T) {
	p := startPair(t)
	first := leave(t, p.client, job.Spec{}, oneGate)
	spec := comingAfter(first)
	spec.Deadline, spec.Timing.Delay = 200*time.Millisecond, time.Millisecond
	late := Submit(t, p.client, spec, oneNoop)
	if r := Collect(t, late)[0]; r.State != job.TimedOut {
		t.Fatalf("its deadline passed while it waited, and it ends %v", r.State)
	}
	again := Must(p.client.Retry(t.Context(), late.ID(), job.Changes{}))(t)
	if again.Hold == nil || !slices.Equal(again.Hold.Jobs, []string{first}) || again.Hold.Left != 0 {
		t.Errorf("the retry waits with %+v", again.Hold)
	}
}
