package node

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

var policies = []string{"harrier", "sparrow", "hawk", "eagle"}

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
			first := startScheduler(t, SchedulerConfig{Central: c.central, Settings: Settings{Policy: c.policy}})
			second := startScheduler(t, SchedulerConfig{Config: Config{Join: []string{first.Addr()}}})
			g := newGate()
			var workers []*Worker
			for range 4 {
				workers = append(workers, startWorker(t, first, WorkerConfig{Slots: 4, Funcs: g.funcs()}))
			}
			awaitReserve(t, first, workers)
			awaitReserve(t, second, workers)

			long := submit(t, second.Client(), job.Spec{Estimate: c.long}, repeat(32, job.Task{Func: "gate"}))
			g.await(14)
			succeed(t, submit(t, first.Client(), job.Spec{Estimate: c.short}, repeat(10, job.Task{Func: "noop"})), 10)
			if extra := len(g.started); extra > 0 {
				t.Errorf("%d long tasks run in the reserve", extra)
			}
			close(g.open)
			succeed(t, long, 32)
		})
	}
}

func TestEveryPolicyRunsLive(t *testing.T) {
	for _, policy := range policies {
		t.Run(policy, func(t *testing.T) {
			s := startScheduler(t, SchedulerConfig{Central: true, Settings: Settings{Policy: policy, Reserve: new(0.25)}})
			for range 4 {
				startWorker(t, s, WorkerConfig{Slots: 1})
			}
			c, nap := dial(t, s), job.Task{Func: "sleep", Input: []byte(`"1ms"`)}
			long := submit(t, c, job.Spec{Estimate: time.Hour}, repeat(30, nap))
			for range 10 {
				succeed(t, submit(t, c, job.Spec{Estimate: time.Millisecond}, repeat(5, nap)), 5)
			}
			succeed(t, long, 30)
		})
	}
}

func TestThiefDialsItsVictim(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{Central: true, Settings: Settings{Policy: "hawk", Reserve: new(0.0)}})
	g := newGate()
	victim := startWorker(t, s, WorkerConfig{Slots: 1, Funcs: g.funcs()})
	long := submit(t, s.Client(), job.Spec{Estimate: time.Hour}, repeat(1, job.Task{Func: "gate"}))
	g.await(1)
	other := newGate()
	thief := startWorker(t, s, WorkerConfig{Slots: 1, Funcs: other.funcs()})
	awaitReserve(t, s, []*Worker{victim, thief})
	submit(t, s.Client(), job.Spec{Estimate: time.Hour}, repeat(1, job.Task{Func: "gate"}))
	other.await(1)

	short := submit(t, s.Client(), job.Spec{Estimate: time.Millisecond}, repeat(1, job.Task{Func: "noop"}))
	close(other.open)
	succeed(t, short, 1)
	<-thief.when(func() bool { return thief.victims[victim.id] != nil })
	close(g.open)
	succeed(t, long, 1)
}

func TestSettingsAreTheClusters(t *testing.T) {
	first := startScheduler(t, SchedulerConfig{Settings: Settings{Policy: "eagle", Cutoff: new(time.Minute)}})
	join := Config{Join: []string{first.Addr()}, Token: testToken}
	if second := startScheduler(t, SchedulerConfig{Config: join}); second.hello(0).Settings != first.hello(0).Settings {
		t.Errorf("a scheduler given no settings has %+v", second.hello(0).Settings)
	}
	for want, given := range map[string]Settings{
		"given hawk, but the cluster has eagle": {Policy: "hawk"},
		"given 0.5, but the cluster has 0.1":    {Reserve: new(0.5)},
		"given auto, but the cluster has 1m0s":  {Cutoff: new(time.Duration(0))},
	} {
		_, err := StartScheduler(t.Context(), SchedulerConfig{Config: join, Settings: given})
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSchedulersThatMeetLaterAgreeOnTheOlderSettings(t *testing.T) {
	older := startScheduler(t, SchedulerConfig{Settings: Settings{Policy: "sparrow"}})
	open, firm := startScheduler(t, SchedulerConfig{}), startScheduler(t, SchedulerConfig{Settings: Settings{Policy: "hawk"}})
	w := startWorker(t, open, WorkerConfig{Slots: 1})
	for _, s := range []*Scheduler{open, firm} {
		if err := s.gossip.Load().Join(older.gossip.Load().Addr()); err != nil {
			t.Fatal(err)
		}
	}
	if err := <-firm.Failed(); !strings.Contains(err.Error(), "given hawk") {
		t.Errorf("got %v", err)
	}
	_ = firm.Shutdown(ended())
	<-open.when(func() bool { return open.settings.Policy == "sparrow" && open.peers.To(w.id) != nil })
	succeed(t, submit(t, open.Client(), job.Spec{}, repeat(5, job.Task{Func: "noop"})), 5)
}

func TestLongJobGoesOnWithoutItsCentral(t *testing.T) {
	central := startScheduler(t, SchedulerConfig{Central: true})
	owner := startScheduler(t, SchedulerConfig{Config: Config{Join: []string{central.Addr()}}})
	g := newGate()
	startWorker(t, owner, WorkerConfig{Slots: 2, Funcs: g.funcs()})
	<-owner.when(func() bool { return owner.peers.To(central.id) != nil })
	long := submit(t, owner.Client(), job.Spec{Estimate: time.Hour}, repeat(6, job.Task{Func: "gate"}))
	g.await(2)
	_ = central.Shutdown(ended())
	close(g.open)
	succeed(t, long, 6)
}
