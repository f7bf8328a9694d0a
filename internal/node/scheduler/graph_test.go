package scheduler

import (
	"fmt"
	"slices"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

func dependant(id, function string, after ...string) job.Task {
	return job.Task{ID: id, Func: function, Order: job.After(after...)}
}

func outcomes(results []job.Result) (text string) {
	for _, r := range results {
		text += fmt.Sprintf("%d %s %v; ", r.Index, r.ID, r.State)
	}
	return text
}

// diamond stops at its gate. The function sleep fails, having no input.
func diamond() []job.Task {
	return []job.Task{
		dependant("last", "noop", "gate", "first"), dependant("gate", "gate", "first"), dependant("first", "noop"),
		dependant("bad", "sleep", "last"), dependant("never", "noop", "bad", "first"),
	}
}

const diamondOutcomes = "2 first succeeded; 1 gate succeeded; 0 last succeeded; 3 bad failed; 4 never skipped; "

func TestGraphKeepsItsOrderAcrossAMove(t *testing.T) {
	p := startPair(t)
	j := Submit(t, p.client, job.Spec{}, diamond())
	results := Must(j.Next(t.Context()))(t)
	p.gate.Await(1)
	p.first.Close()
	close(p.gate.Open)
	if got := outcomes(append(results, Collect(t, j)...)); got != diamondOutcomes || p.statusAtSecond(t, j).Counts.Succeeded != 3 {
		t.Errorf("got %s", got)
	}
}

func TestSkippedResultsThatDiedWithTheSchedulerStillCome(t *testing.T) {
	p := startPair(t)
	// With such ids, the results do not all fit the window.
	tasks := []job.Task{dependant("bad", "sleep")}
	for i := range 6000 {
		tasks = append(tasks, dependant(fmt.Sprintf("%01000d", i), "gate", "bad"))
	}
	j := Submit(t, p.client, job.Spec{}, tasks)
	<-p.first.Node.When(func() bool { return p.first.own.store.Live() == 0 })
	Must(p.client.Status(t.Context(), j.ID()))(t) // the reply follows the first results
	p.first.Close()
	close(p.gate.Open)
	results := Collect(t, j)
	slices.SortFunc(results, func(a, b job.Result) int { return a.Index - b.Index })
	for i, r := range results {
		if r.Index != i || r.ID != tasks[i].ID || (r.State == job.Skipped) != (i > 0) {
			t.Fatalf("result %d is of task %d, and %v", i, r.Index, r.State)
		}
	}
	if len(results) != len(tasks) || j.State() != job.Failed || len(p.gate.Started) > 0 {
		t.Errorf("the job is %v, with %d results and %d starts", j.State(), len(results), len(p.gate.Started))
	}
}

func TestDurableGraphOutlivesItsCentral(t *testing.T) {
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir()}
	central := k.central(cfg)
	j := Submit(t, k.client, durably, diamond())
	k.gate.Await(1)
	central.Close()
	k.central(cfg)
	if w := Must(k.client.Explain(t.Context(), j.ID()))(t).Waiting; len(w) != 1 || w[0].Reason != job.WaitAfter || !slices.Equal(w[0].IDs, []string{"last", "bad", "never"}) {
		t.Errorf("after the restart these wait: %+v", w)
	}
	close(k.gate.Open)
	if got := outcomes(Collect(t, j)); got != diamondOutcomes {
		t.Errorf("got %s", got)
	}
}

func TestJobThatKeepsTogetherMovesOnlyToItsSite(t *testing.T) {
	t.Parallel()
	for _, siteRemains := range []bool{true, false} {
		p, workers := startPair(t), map[string]*worker.Worker{}
		for _, zone := range []string{"a", "b", "c", "d"} {
			workers[zone] = startWorker(t, p.first, worker.Config{Config: daemon.Config{Name: zone}, Slots: 2, Labels: map[string]string{"zone": zone}, Funcs: p.gate.Funcs()})
		}
		tasks := diamond()[:3]
		tasks[0].Overrides = &job.Overrides{Require: []job.Constraint{}}
		j := Submit(t, p.client, job.Spec{Together: job.Affinity{Label: "zone"}}, tasks)
		site := Must(j.Next(t.Context()))(t)[0].Worker
		p.gate.Await(1)
		p.first.Close()
		if !siteRemains {
			_ = workers[site].Shutdown(Ended())
			<-p.second.Node.When(func() bool { return !p.second.Node.Linked(workers[site].Node.ID) })
		}
		rest := reading(t, j)
		if !siteRemains {
			<-p.second.Node.When(func() bool { return p.second.own.store.Live() == 1 })
			startWorker(t, p.second, worker.Config{Config: daemon.Config{Name: site}, Slots: 2, Labels: map[string]string{"zone": site}, Funcs: p.gate.Funcs()})
		}
		close(p.gate.Open)
		if r := rest(); len(r) != 2 || r[0].Worker != site || r[1].Worker != site {
			t.Errorf("it began at %s, and went on with %+v", site, r)
		}
	}
}
