package owner

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/forecast"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/core/timing"
	"github.com/harrier-sched/harrier/internal/plan"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

// SchedulerConfig sets a scheduler up.
type SchedulerConfig struct {
	ID       proto.NodeID
	Settings proto.Settings
	Rand     *rand.Rand
	// RoundTrip is the time to a worker and back, until workers report what they measure.
	RoundTrip time.Duration
	// Term is the leader's, for a journal. It keeps the versions of the flag rising.
	Term uint64
	// Planner is what it plans with as the central: empty for the default, or [central.NoPlanner].
	Planner string
	Rates   flow.Rates // for the planner flow
	// Blind keeps tasks from preferring the worker that has their inputs. The simulator compares with that.
	Blind bool

	// Epoch is the wall clock at its time zero, in Unix nanoseconds. It gives leases their order.
	Epoch   int64
	variety variety
}

// variety is how many kinds of work are kept apart. Tests lower it, so that small clusters exceed it.
type variety struct {
	backlog.Limits
	eagerGroups int // of one job
}

var usualVariety = variety{Limits: backlog.Limits{Queues: 32, Backlogs: 64}, eagerGroups: 16}

// NewScheduler makes a scheduler with no workers.
func NewScheduler(cfg SchedulerConfig) *Scheduler {
	variety, rng := cmp.Or(cfg.variety, usualVariety), cfg.Rand
	f, trials, tenants, classifier := fleet.New(cfg.RoundTrip), &fleet.Trials{}, tenant.NewRegistry(), timing.NewClassifier()
	balancer, backlogs := tenant.NewBalancer(tenants, f), backlog.NewSet(f, tenants, variety.Limits, cfg.Term<<32)
	own, chosen := central.New(cfg.ID, f, cfg.Planner, cfg.Rates), &policy{}
	jobs := &roster{byID: map[proto.JobID]*Job{}, groups: map[proto.GroupID]*group{}, stopping: stopping{}, movedFrom: map[proto.JobID][]proto.JobRef{}, highest: math.MinInt}
	if cfg.ID.Durable() {
		jobs.journal = &ledger.Writer{}
	}

	forecasts := &forecasts{forecaster: forecast.New(f), trials: trials}
	queuer := &queuer{fleet: f, backlogs: backlogs, jobs: jobs, policy: chosen}
	grouper := &grouper{fleet: f, backlogs: backlogs, jobs: jobs, mostEager: variety.eagerGroups}
	jobs.supply = &supply{fleet: f, jobs: jobs, queuer: queuer, grouper: grouper, flows: cfg.Planner == plan.Flow, blind: cfg.Blind}
	siting := &siting{fleet: f, rng: rng, jobs: jobs, queuer: queuer, policy: chosen}
	judge := &judge{fleet: f, siting: siting, policy: chosen}
	binder := &binder{fleet: f, backlogs: backlogs, jobs: jobs, queuer: queuer, policy: chosen}
	leasing := newLeasing(f, tenants, balancer, jobs, rng, cfg.Epoch)
	stays := &stays{fleet: f, jobs: jobs, grouper: grouper, siting: siting}
	outcomes := &outcomes{stays: stays, leasing: leasing, jobs: jobs, queuer: queuer, grouper: grouper, judge: judge, policy: chosen}
	recheck := &recheck{jobs: jobs, queuer: queuer, siting: siting, at: proto.Never, lowest: f.Lowest()}
	sizing := &sizing{fleet: f, grouper: grouper, queuer: queuer, recheck: recheck, history: classifier.History()}
	outcomes.sizing = sizing
	link := &centralLink{self: cfg.ID, own: own, fleet: f, trials: trials, jobs: jobs, queuer: queuer, forecasts: forecasts, policy: chosen}
	stays.central, stays.recheck, stays.leasing, leasing.gangs.stays = link, recheck, leasing, stays
	presence := &presence{
		stays: stays, fleet: f, backlogs: backlogs, jobs: jobs, outcomes: outcomes, central: link, recheck: recheck, policy: chosen,
		leasing: leasing, absent: map[proto.NodeID]absence{}, giveUpAt: proto.Never,
	}
	admission := &admission{
		leasing: leasing,
		fleet:   f, tenants: tenants, classifier: classifier, jobs: jobs, queuer: queuer, grouper: grouper, siting: siting, outcomes: outcomes, policy: chosen,
	}
	holds := &holds{jobs: jobs, queuer: queuer, siting: siting, policy: chosen}
	upkeep := &upkeep{
		stays: stays, sizing: sizing, leasing: leasing,
		fleet: f, backlogs: backlogs, balancer: balancer, jobs: jobs, queuer: queuer, grouper: grouper, siting: siting, judge: judge,
		outcomes: outcomes, holds: holds, recheck: recheck, forecasts: forecasts, policy: chosen,
	}
	s := &Scheduler{
		stays: stays, sizing: sizing, leasing: leasing,
		fleet: f, backlogs: backlogs, balancer: balancer, classifier: classifier, jobs: jobs, queuer: queuer, siting: siting, binder: binder,
		outcomes: outcomes, central: link, presence: presence, admission: admission, forecasts: forecasts, upkeep: upkeep, policy: chosen,
		resumer: resumer{leasing: leasing, jobs: jobs, queuer: queuer, grouper: grouper, outcomes: outcomes, admission: admission, presence: presence, holds: holds},
		sweeper: sweeper{fleet: f, tenants: tenants, backlogs: backlogs, central: own, jobs: jobs},
		policies: &policies{
			chosen: chosen, tenants: tenants, classifier: classifier, central: own,
			learning: learningRanking{fleet: f, trials: trials, central: link, policy: chosen, alike: alike{queuer: queuer, jobs: map[timing.Likeness][]*Job{}}},
			perGroup: perGroup{fleet: f, rng: rng, jobs: jobs, queuer: queuer, central: link, recheck: recheck},
			pooled: pooled{
				fleet: f, backlogs: backlogs, balancer: balancer, jobs: jobs, queuer: queuer, binder: binder, recheck: recheck,
				prober:      prober{fleet: f, rng: rng, backlogs: backlogs, jobs: jobs, binder: binder, central: own},
				demands:     demands{fleet: f, trials: trials, central: link},
				bidding:     bidding{fleet: f, backlogs: backlogs, queuer: queuer},
				withholding: withholding{fleet: f, rng: rng, backlogs: backlogs, byWorker: map[*fleet.Worker][]*group{}},
			},
		},
	}
	s.policies.choose(0, cfg.Settings, nil)
	return s
}
