package scheduler

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/charter"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/wire"
)

type texts = map[string]string

func TestCapChangesUnderARunningJobOfAnotherScheduler(t *testing.T) {
	for _, durable := range []bool{false, true} {
		t.Run(fmt.Sprint("durable ", durable), func(t *testing.T) {
			first := startScheduler(t, Config{Central: true, DataDir: t.TempDir(), Settings: settings.Given{Reserve: new(0.0), TenantCaps: numbers{"batch": 0.25}}})
			second, g := joinAnother(t, first, Config{}), newGate()
			w := startWorker(t, first, worker.Config{Slots: 8, Funcs: g.Funcs()})
			o := first.own
			if durable {
				o = leaderIn(first)
			}
			j := Submit(t, first.Client(), job.Spec{Tenant: "batch", Durable: durable, WaitForWorkers: true}, Repeat(20, job.Task{Func: "gate"}))
			setCap := func(to string) {
				if config := Must(second.Client().SetConfig(t.Context(), wire.SetConfig{Caps: texts{"batch": to}}))(t); !config.Saved || config.Missed != nil {
					t.Errorf("the change is %+v", config)
				}
			}
			awaitCounts := func(running, succeeded int) {
				<-o.node.When(func() bool {
					for j := range o.core.Unfinished() {
						return j.Counts.Running == running && j.Counts.Succeeded == succeeded && o.core.Explain(j)[0].Reason == job.WaitTenantCap
					}
					return false
				})
			}
			g.Await(2)
			var link *daemon.Peer
			o.node.Read(func() { link = o.node.Links.To(w.Node.ID) })
			setCap("0.75")
			g.Await(4)
			awaitCounts(6, 0)
			setCap("0.125")
			for range 5 {
				g.Open <- struct{}{}
			}
			awaitCounts(1, 5)
			setCap("none")
			g.Await(7)
			o.node.Read(func() {
				if o.node.Links.To(w.Node.ID) != link {
					t.Error("the link to the worker was opened anew")
				}
			})
			close(g.Open)
			Succeed(t, j, 20)
		})
	}
}

func TestWeightChangesUnderWaitingJobs(t *testing.T) {
	s, g := startScheduler(t, Config{Settings: NoReserve}), newGate()
	startWorker(t, s, worker.Config{Slots: 8, Funcs: g.Funcs()})
	for _, tenant := range []string{"a", "b"} {
		Submit(t, s.Client(), job.Spec{Tenant: tenant, Estimate: time.Hour}, Repeat(1000, job.Task{Func: "gate"}))
	}
	g.Await(8)
	for _, heavy := range []string{"a", "b"} {
		weights := texts{"a": "1", "b": "1"}
		weights[heavy] = "100"
		Must(s.Client().SetConfig(t.Context(), wire.SetConfig{Weights: weights}))(t)
		started := 0
		for range 100 {
			g.Open <- struct{}{}
			if (<-g.Started).Tenant == heavy {
				started++
			}
		}
		if started < 70 {
			t.Errorf("%s has 100 times the weight, and got %d of 100 starts", heavy, started)
		}
	}
}

func TestChangedSettingHoldsOverFlagsAcrossARestart(t *testing.T) {
	cfg := Config{Central: true, DataDir: t.TempDir(), Settings: settings.Given{Cutoff: new(time.Minute), TenantCaps: numbers{"a": 0.5, "b": 0.5}}}
	s := startScheduler(t, cfg)
	Must(s.Client().SetConfig(t.Context(), wire.SetConfig{Reserve: "0.25", Cutoff: "auto", Caps: texts{"a": "0.8"}, Weights: texts{"x/y": "3"}}))(t)
	s.Close()

	core, logs := observer.New(zap.WarnLevel)
	cfg.Logger, cfg.Settings.TenantCaps = zap.New(core), numbers{"a": 0.5, "b": 0.3}
	s = startScheduler(t, cfg)
	if logs.FilterMessageSnippet("--tenant-cap a=0.5 has no effect").Len() != 1 || logs.FilterMessageSnippet("--cutoff 1m0s has no effect").Len() != 1 {
		t.Errorf("it logs %v", logs.All())
	}
	for _, at := range []*Scheduler{s, joinAnother(t, s, Config{Settings: settings.Given{TenantCaps: numbers{"a": 0.1}}})} {
		got := Must(at.Client().Config(t.Context()))(t)
		if *got.Reserve != 0.25 || got.Cutoff != 0 || !maps.Equal(got.Caps, numbers{"a": 0.8, "b": 0.3}) || got.Weights["x/y"] != 3 || len(got.Changes) != 4 {
			t.Errorf("the settings are %+v", got)
		}
	}
	got := Must(s.Client().SetConfig(t.Context(), wire.SetConfig{Cutoff: "unset", Caps: texts{"a": "unset"}}))(t)
	s.Node.Read(func() {
		if got.Caps["a"] != 0.5 || len(got.Changes) != 2 || s.own.core.Cutoff() != time.Minute {
			t.Errorf("with two unset, the settings are %+v", got)
		}
	})
}

func TestSchedulersThatMeetTradeWhatWasSetApart(t *testing.T) {
	a, b := startScheduler(t, Config{}), startScheduler(t, Config{})
	Must(a.Client().SetConfig(t.Context(), wire.SetConfig{Caps: texts{"x": "0.1", "y": "0.2"}}))(t)
	Must(b.Client().SetConfig(t.Context(), wire.SetConfig{Caps: texts{"y": "0.3", "z": "0.4"}}))(t)
	Must(0, a.Member.Gossip.Join(b.Member.Gossip.Addr()))(t)
	for _, s := range []*Scheduler{a, b} {
		<-s.Node.When(func() bool { return len(s.inForce.Tenants) == 3 && s.inForce.Tenants["y"].Cap == 0.3 })
	}
}

func TestBadChangeIsRefusedWhole(t *testing.T) {
	dir := t.TempDir()
	s, crowd := startScheduler(t, Config{Central: true, DataDir: dir}), texts{}
	for i := range 1001 {
		crowd[fmt.Sprint(i)] = "2"
	}
	for want, change := range map[string]wire.SetConfig{
		"no setting is named":      {},
		`reserve: "1" is not`:      {Reserve: "1", Cutoff: "5s"},
		`cutoff: "-5s" is not`:     {Cutoff: "-5s"},
		`tenant-cap b: "50" is`:    {Caps: texts{"a": "0.5", "b": "50"}},
		`tenant-cap a: "" is`:      {Caps: texts{"a": ""}},
		`tenant-weight a: "NaN"`:   {Weights: texts{"a": "NaN"}},
		"is not a tenant's name":   {Weights: texts{"": "2"}},
		"over 1000 tenants would ": {Weights: crowd},
	} {
		if _, err := s.Client().SetConfig(t.Context(), change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if saved := Must(charter.Load(dir))(t); saved.Digest() != 0 {
		t.Errorf("it has saved %v", saved.Under(""))
	}
	papers := startScheduler(t, Config{Settings: settings.Given{Policy: "eagle"}})
	if _, err := papers.Client().SetConfig(t.Context(), wire.SetConfig{Caps: texts{"a": "0.5"}}); !errors.Is(err, job.Invalid) {
		t.Errorf("a cap under a policy with no shares: %v", err)
	}
}
