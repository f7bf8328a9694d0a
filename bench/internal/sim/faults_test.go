package sim

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

var (
	seeds   = flag.Uint64("seeds", 250, "how many fault seeds to run under each policy")
	oneSeed = flag.Uint64("seed", 0, "run this fault seed alone, and print what happens")

	policies  = []string{"harrier", "sparrow", "hawk", "eagle"}
	allFaults = slices.Concat(ordinaryFaults, dataFaults, []kind{leaderChange, workerStop, schedulerStop, rackFailure})
)

func TestFaultSeeds(t *testing.T) {
	for _, policy := range policies {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			first, last, log := uint64(1), *seeds, (func(string, ...any))(nil)
			if *oneSeed != 0 {
				first, last, log = *oneSeed, *oneSeed, t.Logf
			}
			for seed := first; seed <= last; seed++ {
				_, err := runSeed(t.Context(), policy, seed, false, log)
				if err == nil && seed%2 == 0 {
					_, err = runSeed(t.Context(), policy, seed, true, log)
				}
				if err != nil {
					t.Fatalf("%v\nreplay: go test ./bench/internal/sim -run TestFaultSeeds/%s -seed %d", err, policy, seed)
				}
			}
		})
	}
}

func TestSeedsReplayAndCoverEveryFault(t *testing.T) {
	seen, repeated, plans := map[string]bool{}, 0, 0
	for seed := range uint64(40) {
		policy := policies[seed%4]
		first, err := runSeed(t.Context(), policy, seed, seed%3 == 0, nil)
		again, _ := runSeed(t.Context(), policy, seed, seed%3 == 0, nil)
		if err != nil || !reflect.DeepEqual(first, again) {
			t.Fatalf("seed %d gave %v and %+v, then %+v", seed, err, first, again)
		}
		for name := range first.Faults {
			seen[name] = true
		}
		repeated, plans = repeated+first.Repeated, plans+first.Plans
	}
	if len(seen) != len(allFaults) || repeated == 0 || plans == 0 {
		t.Errorf("the faults were only %v, with %d repeated attempts and %d plans", seen, repeated, plans)
	}
}

// runSeed draws a cluster, its jobs and its faults. Half the seeds are crowded into a moment, so
// that faults meet messages on their way.
func runSeed(ctx context.Context, policyName string, seed uint64, needs bool, log func(string, ...any)) (result Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("seed %d found a bug: %v\n%s", seed, cause, debug.Stack())
		}
	}()
	policy, err := proto.PolicyNamed(policyName)
	if err != nil {
		return result, err
	}
	d := newDice(seed, 2)
	span := pick(d, 30*time.Millisecond, 500*time.Millisecond, 5*time.Second, 20*time.Second)
	cluster := Cluster{
		Workers: 1 + d.IntN(6), Slots: 1 + d.IntN(4), Schedulers: 1 + d.IntN(3), Seed: seed, Lend: d.IntN(4) > 0,
		Delay:  pick(d, 50*time.Microsecond, 500*time.Microsecond, 3*time.Millisecond),
		Gossip: pick(d, 10*time.Millisecond, 400*time.Millisecond),
		Faults: span / pick[time.Duration](d, 3, 10, 30),
	}
	settings := proto.Settings{Policy: policy, Reserve: pick(d, 0, proto.DefaultReserve, 0.4), ReserveGiven: d.IntN(3) == 0, Cutoff: pick(d, 0, time.Second)}
	sc := scenario{kinds: allFaults, until: span, jitter: pick(d, 0, 2*cluster.Delay), commit: pick(d, time.Millisecond, 30*time.Millisecond), log: log}
	durableIn := pick(d, 1, 2, 10)
	killers := false
	switch d.IntN(8) {
	case 0:
		sc.kinds, sc.gentle, durableIn = []kind{leaderChange}, true, 1
	case 1:
		sc.kinds, sc.gentle = []kind{linkReset}, true
	case 2, 3: // a few kinds, which then come often enough to meet themselves
		sc.kinds = []kind{pick(d, allFaults...), pick(d, allFaults...), pick(d, allFaults...)}
	case 4, 5: // no worker dies but by a task, so no other task may end lost
		sc.kinds, killers = []kind{workerDrain, workerStop, schedulerStop, leaderChange}, true
	case 6:
		killers = true
	}

	jobs := make([]workload.Job, 1+d.IntN(10))
	estimates := make([]time.Duration, len(jobs))
	for i := range jobs[1:] {
		jobs[i].Due = d.upTo(span)
	}
	slices.SortFunc(jobs, func(a, b workload.Job) int { return cmp.Compare(a.Due, b.Due) })
	for i := range jobs {
		mean := pick(d, 10*time.Microsecond, 2*time.Millisecond, 100*time.Millisecond, 3*time.Second)
		for range 1 + d.IntN(pick(d, 2, 10, 40)) {
			jobs[i].Tasks = append(jobs[i].Tasks, 1+d.upTo(2*mean))
		}
		estimates[i] = pick(d, 0, mean, mean, time.Millisecond, time.Minute)
		sc.quirks = append(sc.quirks, drawQuirks(d, len(jobs[i].Tasks), span, d.oneIn(durableIn)))
		sc.quirks[i].attached = !sc.gentle && d.oneIn(3) // such a job moves whenever its link breaks
		if killers && (i == 0 || d.oneIn(3)) {
			sc.quirks[i].killers = make([]bool, len(jobs[i].Tasks))
			sc.quirks[i].killers[d.IntN(len(jobs[i].Tasks))] = true
		}
	}

	if needs {
		drawNeeds(d, &cluster, jobs)
		for i := range jobs {
			sc.quirks[i].data = !sc.gentle && !d.oneIn(4)
		}
	}
	if !needs && !killers && seed%3 == 0 {
		drawGangs(d, cluster.Workers*cluster.Slots, jobs, sc.quirks)
	}
	if seed%5 < 2 {
		sc.slowPlans = d.oneIn(2)
		drawUnequal(d, &cluster, jobs)
	}
	if needs && seed%8 == 0 {
		cluster.Planner, cluster.Racks = "flow", min(2, cluster.Workers)
	}
	return newFaulty(newWorld(cluster, settings, jobs, estimates), sc).run(ctx)
}

// drawGangs makes some of the jobs into gangs that fit the cluster.
func drawGangs(d dice, slots int, jobs []workload.Job, quirks []quirks) {
	for i := range jobs {
		if quirks[i].gang = d.oneIn(2); quirks[i].gang {
			jobs[i].Tasks = jobs[i].Tasks[:min(len(jobs[i].Tasks), pick(d, slots, max(1, slots*2/3)))]
		}
	}
}

// drawNeeds makes the workers differ, and gives the jobs tenants, graphs and needs that some worker meets.
func drawNeeds(d dice, cluster *Cluster, jobs []workload.Job) {
	for range cluster.Workers {
		cluster.Nodes = append(cluster.Nodes, workload.Node{
			Slots: 1 + d.IntN(4), Labels: map[string]string{"zone": pick(d, "a", "b", "c"), "rack": pick(d, "1", "2")},
			Resources: sized(1+d.Int64N(4), 4).With(job.GPU, d.Int64N(3)*job.Whole),
		})
	}
	for i := range jobs {
		j, host := &jobs[i], pick(d, cluster.Nodes...)
		j.Tenant, j.Require = pick(d, "", "a", "b"), pick(d, nil, job.Equal(host.Labels))
		for _, all := range pick(d, nil, host.Resources) {
			count := d.Int64N(all.Count + 1)
			if all.Name == job.GPU && count > job.Whole {
				count = pick(d, job.Whole, all.Count)
			}
			j.Resources = j.Resources.With(all.Name, count)
		}
		if d.oneIn(2) {
			continue
		}
		j.After = make([][]int, len(j.Tasks))
		for task := range j.After {
			j.After[task] = d.Perm(task)[:min(task, d.IntN(3))]
		}
	}
}

// drawUnequal gives the workers speeds and costs, and some jobs qos and an estimate for each task.
func drawUnequal(d dice, cluster *Cluster, jobs []workload.Job) {
	for range cluster.Workers {
		cluster.Speeds, cluster.Costs = append(cluster.Speeds, pick(d, 0.5, 1, 4)), append(cluster.Costs, pick[float64](d, 0, 1, 10))
	}
	cluster.Planner = pick(d, "", "mct", "min-min")
	for i := range jobs {
		j := &jobs[i]
		j.QoS = pick(d, nil, nil, &job.QoS{Cost: 1}, &job.QoS{Time: 1, Reliability: 1}, &job.QoS{Budget: 20})
		if d.oneIn(2) {
			for _, length := range j.Tasks {
				j.Estimates = append(j.Estimates, 1+d.upTo(2*length))
			}
		}
	}
}

func drawQuirks(d dice, tasks int, span time.Duration, durable bool) (p quirks) {
	p.vary = func(spec *job.Spec) {
		spec.Durable, spec.AtMostOnce = durable, d.oneIn(5)
		spec.Retries, spec.Priority, spec.MaxRunning = pick(d, 0, 2), pick(d, 0, 0, 1, 2), pick(d, 0, 0, 0, 0, 2)
		if !spec.AtMostOnce {
			spec.Yield, spec.Opportunistic = pick(d, "", "", job.YieldSuspend, job.YieldRestart), d.oneIn(8)
			spec.Replicas = pick(d, 0, 0, 0, 0, 2, 3)
		}
		spec.HaltAfter, spec.HaltNow = pick(d, 0, 0, 0, 0, 2), d.oneIn(2)
		if d.oneIn(8) {
			spec.Deadline = 1 + d.upTo(2*span)
		}
		spec.SetTimes(job.Timing{Delay: pick(d, 0, 0, 0, d.upTo(span)), RetryDelay: pick(d, nil, new(time.Duration), new(d.upTo(span)))})
	}
	if d.oneIn(3) {
		for range tasks {
			p.failures = append(p.failures, pick(d, 0, 0, 1, 5))
		}
	}
	if d.oneIn(8) {
		p.cancel = 1 + d.upTo(span)
	}
	return p
}
