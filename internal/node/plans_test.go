package node

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// The dear worker idles while tasks wait at the cheap one's gate, whoever owns the job.
func TestJobThatWeighsCostWaitsForTheCheapWorker(t *testing.T) {
	for name, durable := range map[string]bool{"plain": false, "durable": true} {
		t.Run(name, func(t *testing.T) {
			central := startScheduler(t, SchedulerConfig{Central: true, DataDir: t.TempDir(), Settings: Settings{Reserve: new(0.0)}})
			owner := central
			if durable {
				<-central.when(func() bool { owner = central.leader; return owner != nil })
			}
			g := newGate()
			startWorker(t, central, WorkerConfig{Config: Config{Name: "cheap"}, Slots: 2, Cost: 1, Funcs: g.funcs()})
			startWorker(t, central, WorkerConfig{Config: Config{Name: "dear"}, Slots: 2, Cost: 20, Speed: 4, Funcs: g.funcs()})
			<-owner.when(func() bool { return len(owner.roster.present) == 2 && owner.chosenCentral == central.id })
			c := dial(t, central)
			spec := job.Spec{Estimate: time.Hour, Deadline: 100 * time.Hour, QoS: &job.QoS{Cost: 1}, Durable: durable}
			j := submit(t, c, spec, repeat(6, job.Task{Func: "gate"}))
			g.await(2)
			// The plan's word may come after the first starts, and a late grant has it revised.
			<-owner.when(func() bool {
				return owner.status(owner.now, owner.store.records[1]).Forecast.Remaining.Round(time.Hour) == 3*time.Hour
			})
			if f := must(c.Status(t.Context(), j.ID()))(t).Forecast; f == nil || f.Remaining <= 0 || f.Margin <= 0 || f.Chance < 0.99 {
				t.Errorf("three waves of an hour have the forecast %+v", f)
			}
			close(g.open)
			for _, r := range succeed(t, j, 6) {
				if r.Worker != "cheap" {
					t.Errorf("task %d ran on %s", r.Index, r.Worker)
				}
			}
			if f := must(c.Status(t.Context(), j.ID()))(t).Forecast; f != nil {
				t.Errorf("a job that has ended has the forecast %+v", f)
			}
		})
	}
}

func TestTasksPlannedForAWorkerThatStopsRunElsewhere(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{Central: true, Settings: Settings{Reserve: new(0.0)}})
	stuck, free := newGate(), newGate()
	close(free.open)
	cheap := startWorker(t, s, WorkerConfig{Slots: 1, Cost: 1, Funcs: stuck.funcs()})
	startWorker(t, s, WorkerConfig{Slots: 1, Cost: 20, Funcs: free.funcs()})
	j := submit(t, s.Client(), job.Spec{Estimate: time.Hour, QoS: &job.QoS{Cost: 1}}, repeat(4, job.Task{Func: "gate"}))
	stuck.await(1)
	_ = cheap.Shutdown(ended())
	succeed(t, j, 4)
}

func TestJobThatWeighsReliabilityAvoidsAWorkerThatHasFailed(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{Central: true, Settings: Settings{Reserve: new(0.0), Cutoff: new(time.Nanosecond)}})
	for name, err := range map[string]error{"sound": nil, "flaky": errors.New("a bad disk")} {
		work := func(context.Context, []byte) ([]byte, error) { return nil, err }
		startWorker(t, s, WorkerConfig{Config: Config{Name: name}, Slots: 1, Funcs: map[string]Func{"work": work}})
	}
	for ran := map[string]int{}; min(ran["sound"], ran["flaky"]) < 50; {
		for _, r := range collect(t, submit(t, s.Client(), job.Spec{Estimate: time.Hour}, repeat(300, job.Task{Func: "work"}))) {
			ran[r.Worker]++
		}
	}
	succeed(t, submit(t, s.Client(), job.Spec{Estimate: time.Hour, QoS: &job.QoS{Reliability: 1}}, repeat(10, job.Task{Func: "work"})), 10)
}

func TestUnknownPlannerIsRefused(t *testing.T) {
	_, err := StartScheduler(t.Context(), SchedulerConfig{Config: Config{Token: testToken}, Planner: "best"})
	if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), "race, or none") {
		t.Errorf("got %v", err)
	}
}
