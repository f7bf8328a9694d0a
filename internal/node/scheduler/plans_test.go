package scheduler

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// The dear worker idles while tasks wait at the cheap one's gate, whoever owns the job.
func TestJobThatWeighsCostWaitsForTheCheapWorker(t *testing.T) {
	for name, durable := range map[string]bool{"plain": false, "durable": true} {
		t.Run(name, func(t *testing.T) {
			central := startScheduler(t, Config{Central: true, DataDir: t.TempDir(), Settings: NoReserve})
			o := central.own
			if durable {
				o = leaderIn(central)
			}
			g := newGate()
			startWorker(t, central, worker.Config{Config: daemon.Config{Name: "cheap"}, Slots: 2, Cost: 1, Funcs: g.Funcs()})
			startWorker(t, central, worker.Config{Config: daemon.Config{Name: "dear"}, Slots: 2, Cost: 20, Speed: 4, Funcs: g.Funcs()})
			<-o.node.When(func() bool { return len(o.roster.present) == 2 && o.links.central == central.Node.ID })
			c := Dial(t, central)
			spec := job.Spec{Estimate: time.Hour, Deadline: 100 * time.Hour, QoS: &job.QoS{Cost: 1}, Durable: durable}
			j := Submit(t, c, spec, Repeat(6, job.Task{Func: "gate"}))
			g.Await(2)
			// The plan's word may come after the first starts, and a late grant has it revised.
			<-o.node.When(func() bool {
				return o.store.Status(o.node.Clock(), o.store.Get(1)).Forecast.Remaining.Round(time.Hour) == 3*time.Hour
			})
			if f := Must(c.Status(t.Context(), j.ID()))(t).Forecast; f == nil || f.Remaining <= 0 || f.Margin <= 0 || f.Chance < 0.99 {
				t.Errorf("three waves of an hour have the forecast %+v", f)
			}
			close(g.Open)
			for _, r := range Succeed(t, j, 6) {
				if r.Worker != "cheap" {
					t.Errorf("task %d ran on %s", r.Index, r.Worker)
				}
			}
			if f := Must(c.Status(t.Context(), j.ID()))(t).Forecast; f != nil {
				t.Errorf("a job that has ended has the forecast %+v", f)
			}
		})
	}
}

func TestTasksPlannedForAWorkerThatStopsRunElsewhere(t *testing.T) {
	s := startScheduler(t, Config{Central: true, Settings: NoReserve})
	stuck, free := newGate(), newGate()
	close(free.Open)
	cheap := startWorker(t, s, worker.Config{Slots: 1, Cost: 1, Funcs: stuck.Funcs()})
	startWorker(t, s, worker.Config{Slots: 1, Cost: 20, Funcs: free.Funcs()})
	j := Submit(t, s.Client(), job.Spec{Estimate: time.Hour, QoS: &job.QoS{Cost: 1}}, Repeat(4, job.Task{Func: "gate"}))
	stuck.Await(1)
	_ = cheap.Shutdown(Ended())
	Succeed(t, j, 4)
}

func TestJobThatWeighsReliabilityAvoidsAWorkerThatHasFailed(t *testing.T) {
	s := startScheduler(t, Config{Central: true, Settings: settings.Given{Reserve: new(0.0), Cutoff: new(time.Nanosecond)}})
	for name, err := range map[string]error{"sound": nil, "flaky": errors.New("a bad disk")} {
		work := func(context.Context, []byte) ([]byte, error) { return nil, err }
		startWorker(t, s, worker.Config{Config: daemon.Config{Name: name}, Slots: 1, Funcs: map[string]worker.Func{"work": work}})
	}
	for ran := map[string]int{}; min(ran["sound"], ran["flaky"]) < 50; {
		for _, r := range Collect(t, Submit(t, s.Client(), job.Spec{Estimate: time.Hour}, Repeat(300, job.Task{Func: "work"}))) {
			ran[r.Worker]++
		}
	}
	Succeed(t, Submit(t, s.Client(), job.Spec{Estimate: time.Hour, QoS: &job.QoS{Reliability: 1}}, Repeat(10, job.Task{Func: "work"})), 10)
}

func TestUnknownPlannerIsRefused(t *testing.T) {
	_, err := Start(t.Context(), Config{Config: daemon.Config{Token: Token}, Planner: "best"})
	if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), "race, or none") {
		t.Errorf("got %v", err)
	}
}
