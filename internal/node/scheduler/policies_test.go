package scheduler

import (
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

func TestEveryPolicyRunsLive(t *testing.T) {
	for _, policy := range Policies {
		t.Run(policy, func(t *testing.T) {
			s := startScheduler(t, Config{Central: true, Settings: settings.Given{Policy: policy, Reserve: new(0.25)}})
			for range 4 {
				startWorker(t, s, worker.Config{Slots: 1})
			}
			c, nap := Dial(t, s), job.Task{Func: "sleep", Input: []byte(`"1ms"`)}
			long := Submit(t, c, job.Spec{Estimate: time.Hour}, Repeat(30, nap))
			for range 10 {
				Succeed(t, Submit(t, c, job.Spec{Estimate: time.Millisecond}, Repeat(5, nap)), 5)
			}
			Succeed(t, long, 30)
		})
	}
}

func TestSettingsAreTheClusters(t *testing.T) {
	first := startScheduler(t, Config{Settings: settings.Given{Policy: "eagle", Cutoff: new(time.Minute)}})
	join := daemon.Config{Join: []string{first.Addr()}, Token: Token}
	if second := startScheduler(t, Config{Config: join}); second.own.links.greeting(0).Settings != first.own.links.greeting(0).Settings {
		t.Errorf("a scheduler given no settings has %+v", second.own.links.greeting(0).Settings)
	}
	for want, given := range map[string]settings.Given{
		"given hawk, but the cluster has eagle": {Policy: "hawk"},
		"given 0.5, but the cluster has 0.1":    {Reserve: new(0.5)},
		"given auto, but the cluster has 1m0s":  {Cutoff: new(time.Duration(0))},
	} {
		_, err := Start(t.Context(), Config{Config: join, Settings: given})
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSchedulersThatMeetLaterAgreeOnTheOlderSettings(t *testing.T) {
	older := startScheduler(t, Config{Settings: settings.Given{Policy: "sparrow"}})
	open, firm := startScheduler(t, Config{}), startScheduler(t, Config{Settings: settings.Given{Policy: "hawk"}})
	w := startWorker(t, open, worker.Config{Slots: 1})
	for _, s := range []*Scheduler{open, firm} {
		if err := s.Member.Gossip.Join(older.Member.Gossip.Addr()); err != nil {
			t.Fatal(err)
		}
	}
	if err := <-firm.Failed(); !strings.Contains(err.Error(), "given hawk") {
		t.Errorf("got %v", err)
	}
	_ = firm.Shutdown(Ended())
	<-open.Node.When(func() bool { return open.settings.Policy == "sparrow" && open.Node.Linked(w.Node.ID) })
	Succeed(t, Submit(t, open.Client(), job.Spec{}, Repeat(5, job.Task{Func: "noop"})), 5)
}

func TestLongJobGoesOnWithoutItsCentral(t *testing.T) {
	central := startScheduler(t, Config{Central: true})
	owner := startScheduler(t, Config{Config: daemon.Config{Join: []string{central.Addr()}}})
	g := newGate()
	startWorker(t, owner, worker.Config{Slots: 2, Funcs: g.Funcs()})
	<-owner.Node.When(func() bool { return owner.Node.Linked(central.Node.ID) })
	long := Submit(t, owner.Client(), job.Spec{Estimate: time.Hour}, Repeat(6, job.Task{Func: "gate"}))
	g.Await(2)
	_ = central.Shutdown(Ended())
	close(g.Open)
	Succeed(t, long, 6)
}
