package sim

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

// Horizon is the end of simulated time.
const Horizon = 2 * workload.MaxTime

// ErrHorizon refuses a run that would pass the Horizon.
var ErrHorizon = job.Errorf(job.Invalid, "workers: the jobs would take over 200 years on this cluster; add workers")

// stallLimit is how long jobs may wait on a cluster that runs nothing, before that is called a bug.
const stallLimit = time.Hour

// Cluster is what a workload runs on.
type Cluster struct {
	Workers    int
	Slots      int
	Lend       bool            // if the policy does
	Nodes      []workload.Node // the workers, where they are not all alike
	Schedulers int
	Delay      time.Duration // of a message
	Gossip     time.Duration
	Seed       uint64
	Faults     time.Duration // the mean time between them, or zero for none
	Warmup     time.Duration // before which shares do not count
	// Speeds and Costs are dealt out to the workers in turn. Without them each has speed 1, and is free.
	Speeds, Costs []float64
	Planner       string
	// Racks divides the workers, in their order. Only with racks do a workflow's files have to move.
	Racks int
	Rates flow.Rates
}

// Blind stands for a planner: the next free slot, with no preference for the worker that has a task's inputs.
const Blind = "blind"

// Moved is the bytes that tasks have fetched.
type Moved struct{ FromScheduler, WithinRacks, AcrossRacks int64 }

// Capacity is the resources of all workers, with their slots.
func (c *Cluster) Capacity() (all job.Resources) {
	if c.Nodes == nil {
		return all.With(job.Slots, int64(c.Workers*c.Slots))
	}
	for _, n := range c.Nodes {
		all = all.Plus(n.Resources.With(job.Slots, int64(n.Slots)), 1)
	}
	return all
}

// Plain reports whether the jobs and the workers are no more than times and slots.
func (c *Cluster) Plain(jobs []workload.Job) bool {
	return c.Nodes == nil && !slices.ContainsFunc(jobs, func(j workload.Job) bool { return !j.Plain() })
}

// Result is what became of a workload.
type Result struct {
	Responses []time.Duration // by job
	Messages  map[string]int  // by type
	Faults    map[string]int  // by kind
	Repeated  int             // starts of tasks beyond their first
	Failed    int             // jobs
	Occupancy Occupancy       // empty with faults
	Forecasts []job.Forecast  // by job, as it was accepted, and from when it was due; zero for none
	Cost      float64         // of every start of a task
	Plans     int             // that the central asked for
	Moved     Moved

	Ends [][]time.Duration // when each task's result came, for the jobs that have Choices; nil with faults

	// These are nil for a plain workload.
	Waits  [][]time.Duration  // by job and task, from when it could have started; negative if it never did
	Peaks  map[string]float64 // the most that was held of each resource, as a fraction
	Shares map[string]Share   // by tenant, if there are several
}

// Run drives the jobs, with the given estimates, through a cluster until all have ended.
func Run(ctx context.Context, cluster Cluster, settings proto.Settings, jobs []workload.Job, estimates []time.Duration) (Result, error) {
	w := newWorld(cluster, settings, jobs, estimates)
	if cluster.Faults == 0 {
		return newPerfect(w).run(ctx)
	}
	until := idealEnd(&cluster, jobs)
	if until/cluster.Faults > maxFaults {
		return Result{}, job.Errorf(job.Invalid, "faults: that is over a million in this workload; make it at least %v", until/maxFaults+1)
	}
	return newFaulty(w, scenario{kinds: ordinaryFaults, until: until}).run(ctx)
}

// idealEnd is a time before which no policy could finish the workload.
func idealEnd(c *Cluster, jobs []workload.Job) (end time.Duration) {
	work, fastest := 0.0, machine{speed: 1}
	if len(c.Speeds) > 0 {
		fastest.speed = slices.Max(c.Speeds)
	}
	for i := range jobs {
		end, work = max(end, jobs[i].Due+fastest.takes(jobs[i].Ideal())), work+jobs[i].Work()/fastest.speed
	}
	return max(end, time.Duration(min(work/float64(c.Capacity().Of(job.Slots)), Horizon.Seconds())*float64(time.Second)))
}

// world is the parts that a run has with or without faults.
type world struct {
	*clock
	cores    *cores
	arrivals *arrivals
	monitor  *monitor
}

func newWorld(cluster Cluster, settings proto.Settings, jobs []workload.Job, estimates []time.Duration) world {
	jobs = slices.Clone(jobs) // one that is sent again is replaced by its rest
	c := &clock{seed: cluster.Seed}
	m := &monitor{clock: c, jobs: jobs, sent: map[reflect.Type]*int{}}
	if !cluster.Plain(jobs) {
		m.meter = newMeter(c, &cluster, settings, jobs)
	}
	return world{
		clock: c, monitor: m, arrivals: newArrivals(c, jobs, estimates, cluster.Schedulers),
		cores: &cores{Cluster: cluster, settings: settings, rng: rand.New(rand.NewPCG(cluster.Seed, 0)), alike: workload.Node{Slots: cluster.Slots}},
	}
}

// begin ends the forming of the cluster, which does not count.
func (w *world) begin() {
	w.setOrigin()
	w.monitor.forgetMessages()
}

// repeat takes steps until the run is done or has failed.
func (w *world) repeat(ctx context.Context, step func(), done func() bool) error {
	for steps := 0; w.err == nil && !done(); steps++ {
		if steps%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		step()
	}
	return w.err
}

// advance moves the clock to the next event, while so many tasks run.
func (w *world) advance(to proto.Time, running int) {
	w.jump(to)
	if to > min(w.progress+stallLimit, Horizon) {
		w.checkWait(running)
	}
}

// checkWait ends a run that has stalled, or has passed the Horizon.
func (w *world) checkWait(running int) {
	switch stalled := w.now-w.progress > stallLimit; {
	case stalled && w.arrivals.allEnded():
		w.jump(w.progress)
		w.fail("every job has ended, but a worker never drains")
	case stalled && w.arrivals.unfinished() > 0 && running == 0:
		w.jump(w.progress)
		w.fail("%d jobs wait for ever, while no task runs", w.arrivals.unfinished())
	case w.now > Horizon:
		w.halt(ErrHorizon)
	}
}

// arrive takes the job that is due, and returns its number.
func (w *world) arrive() int {
	number := w.arrivals.take()
	w.monitor.arrive(number)
	return number
}

func (w *world) result() Result {
	r := Result{Responses: w.arrivals.responses, Plans: w.cores.plans}
	w.monitor.report(&r)
	return r
}
