package sim

import (
	"cmp"
	"flag"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

var shareWorkers = flag.Int("workers", 40, "how many workers the tenants contend for")

// contest is two tenants, a and b, that each send more than their shares.
type contest struct {
	name    string
	slots   int
	weight  float64 // of a
	a, b    sender
	seconds float64
	warmup  time.Duration
	within  float64
	cutoff  time.Duration
}

type sender struct {
	task      time.Duration
	load      float64 // of the slots
	resources job.Resources
	confined  bool // to half of the workers
}

func sized(cpu, memory int64) job.Resources {
	return job.Resources{}.With(job.CPU, 1000*cpu).With(job.Memory, memory<<30)
}

func TestShares(t *testing.T) {
	const s, ms = time.Second, time.Millisecond
	for _, c := range []contest{
		{"equal", 4, 1, sender{task: 200 * ms, load: 0.7}, sender{task: 200 * ms, load: 0.7}, 5, s, 0.05, 0},
		{"weighted", 4, 3, sender{task: 200 * ms, load: 1}, sender{task: 200 * ms, load: 1}, 5, s, 0.05, 0},
		{"one slot", 1, 3, sender{task: 100 * ms, load: 1}, sender{task: 100 * ms, load: 1}, 5, s, 0.2, 0},
		{"unequal tasks", 4, 1, sender{task: 50 * ms, load: 0.7}, sender{task: 800 * ms, load: 1.5}, 6, 2 * s, 0.1, 0},
		// A slot changes hands only every ten seconds, so two seconds are too short to even the shares out.
		{"long tasks", 4, 3, sender{task: 10 * s, load: 1}, sender{task: 10 * s, load: 1}, 120, 40 * s, 0.2, s},
		// Here the cutoff sets itself near their length, so now one tenant may use the reserve, and now the other.
		{"near the cutoff", 4, 3, sender{task: 10 * s, load: 1}, sender{task: 10 * s, load: 1}, 120, 40 * s, 0.45, 0},
		// The example of the paper on dominant resource fairness: three tasks of a to two of b.
		{"dominant resources", 9, 1, sender{200 * ms, 0.5, sized(1, 4), false}, sender{200 * ms, 0.4, sized(3, 1), false}, 5, s, 0.05, 0},
		// Workers alone would give it a quarter. Its share is all of its half, which no weight quite reaches.
		{"confined", 4, 1, sender{task: 400 * ms, load: 0.7, confined: true}, sender{task: 400 * ms, load: 0.7}, 20, 12 * s, 0.12, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			shares := c.run(t, "harrier").Shares
			a, worst := shares["a"], max(shares["a"].WorstError, shares["b"].WorstError)
			t.Logf("a got %.1f%% for %.1f%% over %v; the worst error in two seconds is %.1f%%", 100*a.Got, 100*a.Fair, a.Contended, 100*worst)
			if a.Contended < 2*shareWindow || worst > c.within || math.Abs(a.Got-a.Fair) > 0.04 {
				t.Errorf("with seed 1 the shares are %+v, want them within %v", shares, c.within)
			}
		})
	}
}

func TestMeterSeesUnfairness(t *testing.T) {
	equal := sender{task: 200 * time.Millisecond, load: 1}
	if b := (contest{slots: 4, weight: 3, a: equal, b: equal, seconds: 5}).run(t, "sparrow").Shares["b"]; math.Abs(b.Got-0.5) > 0.1 || b.WorstError < 0.8 {
		t.Errorf("a policy that knows no weights gave b %+v, want about a half, which is twice its share", b)
	}
}

func (c contest) run(t *testing.T, policyName string) Result {
	t.Helper()
	cluster := Cluster{Workers: *shareWorkers, Schedulers: 10, Delay: 500 * time.Microsecond, Gossip: 400 * time.Millisecond, Seed: 1, Warmup: c.warmup}
	for i := range cluster.Workers {
		cluster.Nodes = append(cluster.Nodes, workload.Node{Slots: c.slots, Resources: sized(9, 18), Labels: map[string]string{"half": "ab"[i%2:][:1]}})
	}
	var jobs []workload.Job
	d := newDice(1, 4)
	for _, name := range []string{"a", "b"} {
		from, tasks := c.a, max(1, cluster.Workers/40)
		if name == "b" {
			from, tasks = c.b, 40*tasks
		}
		gap := float64(tasks) * from.task.Seconds() / (from.load * float64(cluster.Workers*c.slots))
		for due := 0.0; due < c.seconds; due += gap * d.ExpFloat64() {
			j := workload.Job{Due: time.Duration(due * 1e9), Tenant: name, Resources: from.resources}
			for range tasks {
				j.Tasks = append(j.Tasks, from.task/2+d.upTo(from.task))
			}
			if from.confined {
				j.Require = job.Equal(map[string]string{"half": "a"})
			}
			jobs = append(jobs, j)
		}
	}
	slices.SortStableFunc(jobs, func(a, b workload.Job) int { return cmp.Compare(a.Due, b.Due) })
	policy, _ := proto.PolicyNamed(policyName)
	estimates, _ := workload.Estimates(jobs, "exact", 1)
	settings := proto.Settings{Policy: policy, Reserve: proto.DefaultReserve, Cutoff: c.cutoff, Tenants: map[string]proto.TenantSettings{"a": {Weight: c.weight}}}
	result, err := Run(t.Context(), cluster, settings, jobs, estimates)
	if err != nil {
		t.Fatal(err)
	}
	return result
}
