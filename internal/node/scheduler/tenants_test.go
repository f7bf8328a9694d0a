package scheduler

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/wire"
)

type numbers = map[string]float64

func TestCapHoldsAndAnIdleTenantsShareIsLent(t *testing.T) {
	first := startScheduler(t, Config{Settings: settings.Given{
		Reserve: new(0.0), TenantWeights: numbers{"idle": 100}, TenantCaps: numbers{"batch": 0.25},
	}})
	g := newGate()
	startWorker(t, first, worker.Config{Slots: 8, Funcs: g.Funcs()})
	c := startScheduler(t, Config{Config: daemon.Config{Join: []string{first.Addr()}}}).Client() // it adopts the cap
	var started []string
	await := func(tasks int) {
		for range tasks {
			started = append(started, (<-g.Started).Tenant)
		}
	}
	capped := Submit(t, c, job.Spec{Tenant: "batch"}, Repeat(20, job.Task{Func: "gate"}))
	await(2)
	free := Submit(t, c, job.Spec{Tenant: "web"}, Repeat(20, job.Task{Func: "gate"}))
	await(6)
	if strings.Join(started, " ") != "batch batch web web web web web web" {
		t.Errorf("the slots went to %v", started)
	}
	close(g.Open)
	Succeed(t, capped, 20)
	Succeed(t, free, 20)
}

// capReached waits until what keeps a scheduler's one job waiting is, or is not, its tenant's cap.
func capReached(o *owner, reached bool) {
	<-o.node.When(func() bool {
		for j := range o.core.Unfinished() {
			for _, w := range o.core.Explain(j) {
				return (w.Reason == job.WaitTenantCap) == reached
			}
		}
		return false
	})
}

func leaderIn(s *Scheduler) (leader *owner) {
	<-s.Node.When(func() bool {
		leader = s.durable
		return leader != nil
	})
	return leader
}

// One owner fills a tenant's cap. Another, whose task fits no worker, can only know that by being told.
func TestOwnersHearEachOthersUsageUntilTheyGo(t *testing.T) {
	for _, c := range []struct{ holds, hears string }{
		{"central", "front"}, {"durable", "front"}, {"durable", "central"}, {"central", "durable"}, {"front", "durable"},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			front, g := startScheduler(t, Config{Settings: settings.Given{TenantCaps: numbers{"batch": 0.5}}}), newGate()
			startWorker(t, front, worker.Config{Slots: 4, Funcs: g.Funcs()})
			central := startScheduler(t, Config{Config: daemon.Config{Join: []string{front.Addr()}}, Central: true, DataDir: t.TempDir()})
			owners := map[string]*owner{"front": front.own, "central": central.own, "durable": leaderIn(central)}
			give := func(owner, function string, tasks int) string {
				through, spec := front, job.Spec{Tenant: "batch", Durable: owner == "durable", WaitForWorkers: true}
				if owner == "central" {
					through = central
				}
				return Submit(t, through.Client(), spec, Repeat(tasks, job.Task{Func: function})).ID()
			}
			holder := give(c.holds, "gate", 2)
			g.Await(2)
			give(c.hears, "missing", 1)
			capReached(owners[c.hears], true)
			if c.hears == "front" {
				central.Close()
			} else {
				Must(front.Client().Cancel(t.Context(), holder))(t)
			}
			capReached(owners[c.hears], false)
		})
	}
}

func TestJournalsUsageIsItsNewestLeaders(t *testing.T) {
	s := startScheduler(t, Config{Settings: settings.Given{TenantCaps: numbers{"batch": 0.5}}})
	startWorker(t, s, worker.Config{Slots: 4})
	join := Config{Config: daemon.Config{Join: []string{s.Addr()}}}
	deposed, leader := startScheduler(t, join), startScheduler(t, join)
	<-s.Node.When(func() bool { return len(s.own.cluster.members) == 4 })
	Submit(t, s.Client(), job.Spec{Tenant: "batch", WaitForWorkers: true}, Repeat(1, job.Task{Func: "missing"}))
	say := func(from *Scheduler, term uint64, tenants ...proto.TenantUsage) {
		usage := wire.Usage{Owner: proto.JournalID(7), Term: term, Usage: proto.Usage{Tenants: tenants}}
		s.onValue(uint64(from.Node.ID), daemon.UsageKey+daemon.DurableSuffix, Must(usage.MarshalMsg(nil))(t))
	}
	say(leader, 2, proto.TenantUsage{Tenant: "batch", Slots: 2})
	say(deposed, 1)
	deposed.Close()
	<-s.Node.When(func() bool { return len(s.own.cluster.members) == 3 })
	capReached(s.own, true)
	leader.Close() // without a word about its usage, as if it had died
	capReached(s.own, false)
}

func TestTenantSettingsAreTheClusters(t *testing.T) {
	weights := numbers{"web": 3}
	for i := range 79 {
		weights[fmt.Sprintf("tenant-%02d", i)] = 2
	}
	first := startScheduler(t, Config{Settings: settings.Given{TenantWeights: weights, TenantCaps: numbers{"b": 0.5}}})
	join := daemon.Config{Join: []string{first.Addr()}, Token: Token}
	second := startScheduler(t, Config{Config: join, Settings: settings.Given{TenantCaps: numbers{"b": 0.5}}})
	record := second.own.links.greeting(0).Settings
	if got := Must(settings.Parse(record))(t).Tenants; len(got) != 81 || got["web"].Weight != 3 || got["b"].Cap != 0.5 {
		t.Errorf("a scheduler that joined has %v", got)
	}
	weights["one-more"] = 2
	for want, given := range map[string]settings.Given{
		"given web=2, but the cluster has web=3":  {TenantWeights: numbers{"web": 2}},
		"given b=0.25, but the cluster has b=0.5": {TenantCaps: numbers{"b": 0.25}},
		"the policy eagle has no shares":          {Policy: "eagle", TenantWeights: numbers{"web": 3}},
		"web=0 is out of range":                   {TenantWeights: numbers{"web": 0}},
		"web=NaN is out of range":                 {TenantCaps: numbers{"web": math.NaN()}},
		"web=50 is out of range":                  {TenantCaps: numbers{"web": 50}},
		"not a tenant's name":                     {TenantCaps: numbers{"a,b": 1}},
		"over the limit of 960":                   {TenantWeights: weights},
	} {
		_, err := Start(t.Context(), Config{Config: join, Settings: given})
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
