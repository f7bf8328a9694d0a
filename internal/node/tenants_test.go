package node

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

type numbers = map[string]float64

func TestCapHoldsAndAnIdleTenantsShareIsLent(t *testing.T) {
	first := startScheduler(t, SchedulerConfig{Settings: Settings{
		Reserve: new(0.0), TenantWeights: numbers{"idle": 100}, TenantCaps: numbers{"batch": 0.25},
	}})
	g := newGate()
	startWorker(t, first, WorkerConfig{Slots: 8, Funcs: g.funcs()})
	c := startScheduler(t, SchedulerConfig{Config: Config{Join: []string{first.Addr()}}}).Client() // it adopts the cap
	var started []string
	await := func(tasks int) {
		for range tasks {
			started = append(started, (<-g.started).Tenant)
		}
	}
	capped := submit(t, c, job.Spec{Tenant: "batch"}, repeat(20, job.Task{Func: "gate"}))
	await(2)
	free := submit(t, c, job.Spec{Tenant: "web"}, repeat(20, job.Task{Func: "gate"}))
	if await(6); strings.Join(started, " ") != "batch batch web web web web web web" {
		t.Errorf("the slots went to %v", started)
	}
	close(g.open)
	succeed(t, capped, 20)
	succeed(t, free, 20)
}

// capReached waits until what keeps a scheduler's one job waiting is, or is not, its tenant's cap.
func capReached(s *Scheduler, reached bool) {
	<-s.when(func() bool {
		for _, r := range s.store.records {
			for _, w := range s.core.Explain(r.job) {
				return (w.Reason == job.WaitTenantCap) == reached
			}
		}
		return false
	})
}

func leaderIn(s *Scheduler) (leader *Scheduler) {
	<-s.when(func() bool {
		leader = s.leader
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
			front, g := startScheduler(t, SchedulerConfig{Settings: Settings{TenantCaps: numbers{"batch": 0.5}}}), newGate()
			startWorker(t, front, WorkerConfig{Slots: 4, Funcs: g.funcs()})
			central := startScheduler(t, SchedulerConfig{Config: Config{Join: []string{front.Addr()}}, Central: true, DataDir: t.TempDir()})
			owners := map[string]*Scheduler{"front": front, "central": central, "durable": leaderIn(central)}
			give := func(owner, function string, tasks int) string {
				through, spec := front, job.Spec{Tenant: "batch", Durable: owner == "durable", WaitForWorkers: true}
				if owner == "central" {
					through = central
				}
				return submit(t, through.Client(), spec, repeat(tasks, job.Task{Func: function})).ID()
			}
			holder := give(c.holds, "gate", 2)
			g.await(2)
			give(c.hears, "missing", 1)
			capReached(owners[c.hears], true)
			if c.hears == "front" {
				central.close()
			} else {
				must(front.Client().Cancel(t.Context(), holder))(t)
			}
			capReached(owners[c.hears], false)
		})
	}
}

func TestJournalsUsageIsItsNewestLeaders(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{Settings: Settings{TenantCaps: numbers{"batch": 0.5}}})
	startWorker(t, s, WorkerConfig{Slots: 4})
	join := SchedulerConfig{Config: Config{Join: []string{s.Addr()}}}
	deposed, leader := startScheduler(t, join), startScheduler(t, join)
	<-s.when(func() bool { return len(s.members) == 4 })
	submit(t, s.Client(), job.Spec{Tenant: "batch", WaitForWorkers: true}, repeat(1, job.Task{Func: "missing"}))
	say := func(from *Scheduler, term uint64, tenants ...proto.TenantUsage) {
		usage := wire.Usage{Owner: proto.JournalID(7), Term: term, Usage: proto.Usage{Tenants: tenants}}
		s.onValue(uint64(from.id), usageKey+durableSuffix, must(usage.MarshalMsg(nil))(t))
	}
	say(leader, 2, proto.TenantUsage{Tenant: "batch", Slots: 2})
	say(deposed, 1)
	deposed.close()
	<-s.when(func() bool { return len(s.members) == 3 })
	capReached(s, true)
	leader.close() // without a word about its usage, as if it had died
	capReached(s, false)
}

func TestTenantSettingsAreTheClusters(t *testing.T) {
	weights := numbers{"web": 3}
	for i := range 79 {
		weights[fmt.Sprintf("tenant-%02d", i)] = 2
	}
	first := startScheduler(t, SchedulerConfig{Settings: Settings{TenantWeights: weights, TenantCaps: numbers{"b": 0.5}}})
	join := Config{Join: []string{first.Addr()}, Token: testToken}
	second := startScheduler(t, SchedulerConfig{Config: join, Settings: Settings{TenantCaps: numbers{"b": 0.5}}})
	record := second.hello(0).Settings
	if got := must(settingsOf(record))(t).Tenants; len(got) != 81 || got["web"].Weight != 3 || got["b"].Cap != 0.5 {
		t.Errorf("a scheduler that joined has %v", got)
	}
	record.Weights, record.Caps = strings.Repeat("x", maxTenantBytes/2), strings.Repeat("x", maxTenantBytes/2)
	record.Cutoff, record.Writer = math.MaxInt64, math.MaxUint64
	if err := first.gossip.Load().Publish("largest", must(record.MarshalMsg(nil))(t)); err != nil {
		t.Errorf("the largest record: %v", err)
	}
	weights["one-more"] = 2
	for want, given := range map[string]Settings{
		"given web=2, but the cluster has tenant-00=2": {TenantWeights: numbers{"web": 2}},
		"given b=0.25, but the cluster has b=0.5":      {TenantCaps: numbers{"b": 0.25}},
		"the policy eagle has no shares":               {Policy: "eagle", TenantWeights: numbers{"web": 3}},
		"web=0 is out of range":                        {TenantWeights: numbers{"web": 0}},
		"web=NaN is out of range":                      {TenantCaps: numbers{"web": math.NaN()}},
		"web=50 is out of range":                       {TenantCaps: numbers{"web": 50}},
		"not a tenant's name":                          {TenantCaps: numbers{"a,b": 1}},
		"over the limit of 960":                        {TenantWeights: weights},
	} {
		_, err := StartScheduler(t.Context(), SchedulerConfig{Config: join, Settings: given})
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
