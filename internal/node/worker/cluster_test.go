package worker

import (
	"fmt"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/settings"
)

// awaitReserve waits until the workers know each other and their shares of the reserve, and the scheduler knows of those.
func awaitReserve(t *testing.T, s *scheduler.Scheduler, workers []*Worker) {
	t.Helper()
	for _, w := range workers {
		<-w.Node.When(func() bool {
			others := 0
			for _, other := range workers {
				if w.cluster.member(other.Node.ID) != nil {
					others++
				}
			}
			return others == len(workers)
		})
	}
	// The questions follow the scheduler's last shares, and the replies each worker's last status.
	for listed := 0; listed < len(workers); {
		listed = len(Must(s.Client().Workers(t.Context()))(t))
	}
}

// The long tasks end only after the short job has, so it can have run nowhere but in the reserve.
func TestShortJobPassesLongOnes(t *testing.T) {
	for _, c := range []struct {
		policy      string
		central     bool
		long, short time.Duration
	}{
		{"harrier", true, time.Hour, time.Millisecond},
		{"harrier", true, 0, 0},
		{"harrier", false, time.Hour, time.Millisecond},
		{"harrier", false, 0, 0},
		{"eagle", true, time.Hour, time.Millisecond},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			first := startScheduler(t, scheduler.Config{Central: c.central, Settings: settings.Given{Policy: c.policy}})
			second := startScheduler(t, scheduler.Config{Config: daemon.Config{Join: []string{first.Addr()}}})
			g := newGate()
			var workers []*Worker
			for range 4 {
				workers = append(workers, startWorker(t, first, Config{Slots: 4, Funcs: g.Funcs()}))
			}
			awaitReserve(t, first, workers)
			awaitReserve(t, second, workers)

			long := Submit(t, second.Client(), job.Spec{Estimate: c.long}, Repeat(32, job.Task{Func: "gate"}))
			g.Await(14)
			Succeed(t, Submit(t, first.Client(), job.Spec{Estimate: c.short}, Repeat(10, job.Task{Func: "noop"})), 10)
			if extra := len(g.Started); extra > 0 {
				t.Errorf("%d long tasks run in the reserve", extra)
			}
			close(g.Open)
			Succeed(t, long, 32)
		})
	}
}

func TestThiefDialsItsVictim(t *testing.T) {
	s := startScheduler(t, scheduler.Config{Central: true, Settings: settings.Given{Policy: "hawk", Reserve: new(0.0)}})
	g := newGate()
	victim := startWorker(t, s, Config{Slots: 1, Funcs: g.Funcs()})
	long := Submit(t, s.Client(), job.Spec{Estimate: time.Hour}, Repeat(1, job.Task{Func: "gate"}))
	g.Await(1)
	other := newGate()
	thief := startWorker(t, s, Config{Slots: 1, Funcs: other.Funcs()})
	awaitReserve(t, s, []*Worker{victim, thief})
	Submit(t, s.Client(), job.Spec{Estimate: time.Hour}, Repeat(1, job.Task{Func: "gate"}))
	other.Await(1)

	short := Submit(t, s.Client(), job.Spec{Estimate: time.Millisecond}, Repeat(1, job.Task{Func: "noop"}))
	close(other.Open)
	Succeed(t, short, 1)
	<-thief.Node.When(func() bool { return thief.thief.victims[victim.Node.ID] != nil })
	close(g.Open)
	Succeed(t, long, 1)
}
