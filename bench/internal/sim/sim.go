package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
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
}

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

// dealt is a worker's of some values.
func dealt(values []float64, place int, otherwise float64) float64 {
	if len(values) == 0 {
		return otherwise
	}
	return values[place%len(values)]
}

// settle puts a worker on its host.
func (s *simulation) settle(n *node, place int) {
	n.host, n.speed, n.cost = s.host(place), dealt(s.Speeds, place, 1), dealt(s.Costs, place, 0)
}

func (s *simulation) host(place int) *workload.Node {
	if s.Nodes == nil {
		return &s.alike
	}
	return &s.Nodes[place]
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

	// These are nil for a plain workload.
	Waits  [][]time.Duration  // by job and task, from when it could have started; negative if it never did
	Peaks  map[string]float64 // the most that was held of each resource, as a fraction
	Shares map[string]Share   // by tenant, if there are several
}

type packet struct {
	from proto.NodeID
	proto.Envelope
}

type simulation struct {
	Cluster
	settings  proto.Settings
	rng       *rand.Rand
	now       proto.Time
	out       owner.Outbox
	workerOut worker.Outbox
	err       error // the first check that failed

	nodes      []node // by id, from 1: the schedulers, then the workers
	schedulers []*node
	idle       []*node // the workers with a free slot
	board      worker.Board
	network    line[packet]
	gossip     line[rumour]
	timers     agenda[*node]
	running    agenda[run]
	sent       map[reflect.Type]*int

	// Plans are events. With faults, messages, gossip and tasks are too, since each may meet its own fate.
	faults *faults
	events agenda[func()]

	occupancy Occupancy
	cost      float64
	planned   int

	alike workload.Node
	meter *meter // nil for a plain workload
	books
}

// Run drives the jobs, with the given estimates, through a cluster until all have ended.
func Run(ctx context.Context, cluster Cluster, settings proto.Settings, jobs []workload.Job, estimates []time.Duration) (Result, error) {
	s := newSimulation(cluster, settings, jobs, estimates)
	if cluster.Faults > 0 {
		if err := s.addFaults(scenario{kinds: ordinaryFaults, until: s.idealEnd()}); err != nil {
			return Result{}, err
		}
	}
	return s.run(ctx)
}

func newSimulation(cluster Cluster, settings proto.Settings, jobs []workload.Job, estimates []time.Duration) *simulation {
	s := &simulation{
		Cluster:  cluster,
		settings: settings,
		rng:      rand.New(rand.NewPCG(cluster.Seed, 0)),
		network:  line[packet]{delay: cluster.Delay},
		gossip:   line[rumour]{delay: cluster.Gossip},
		sent:     map[reflect.Type]*int{},
		books:    newLedger(jobs, estimates),
		alike:    workload.Node{Slots: cluster.Slots},
	}
	if !cluster.Plain(jobs) {
		s.meter = newMeter(&cluster, settings, jobs)
	}
	s.chooseHomes(cluster.Schedulers)
	if cluster.Faults == 0 {
		s.form()
	}
	return s
}

// begin ends the forming of the cluster, which does not count.
func (s *simulation) begin() {
	s.origin, s.progress = s.now, s.now
	clear(s.sent)
}

func (s *simulation) run(ctx context.Context) (Result, error) {
	for events := 0; (s.ended < len(s.jobs) || s.faults.draining()) && s.err == nil; events++ {
		if events%4096 == 0 && ctx.Err() != nil {
			return Result{}, ctx.Err()
		}
		s.step()
	}
	if s.err != nil {
		return Result{}, s.err
	}
	// The last cancellations count too, and no further result may come of them.
	s.quiesce()
	if len(s.running.items) > 0 {
		s.fail("%d tasks still run after every job has ended", len(s.running.items))
	}

	result := Result{Responses: s.responses, Occupancy: s.occupancy, Forecasts: s.forecasts, Cost: s.cost, Plans: s.planned, Messages: map[string]int{}}
	for kind, count := range s.sent {
		result.Messages[kind.Elem().Name()] = *count
	}
	if f := s.faults; f != nil {
		result.Faults, result.Repeated, result.Failed = f.injected, f.repeated, f.failed
	}
	if s.meter != nil {
		s.meter.report(&result)
	}
	return result, s.err
}

// form links every worker to every scheduler, and makes the first scheduler the central.
func (s *simulation) form() {
	const central = 1
	s.nodes = make([]node, 1, 1+s.Schedulers+s.Workers)
	for range s.Schedulers {
		n := s.addNode()
		s.makeScheduler(n, 0)
		s.schedulers = append(s.schedulers, n)
		n.scheduler.SetCentral(s.now, central, &s.out)
		s.carryOut(n)
	}

	workers := make([]hybrid.Worker, s.Workers)
	for i := range workers {
		workers[i] = hybrid.Worker{ID: uint64(len(s.nodes) + i), Slots: s.host(i).Slots}
	}
	for i, share := range s.settings.Shares(workers) {
		n := s.addNode()
		n.share = share
		s.settle(n, i)
		info := s.makeWorker(n, fmt.Sprint("worker-", i+1), &s.board)
		n.worker.SetShare(s.now, share, &s.workerOut)
		for _, owner := range s.schedulers {
			n.worker.SchedulerUp(owner.id, &s.workerOut)
			s.carryOut(n)
			owner.scheduler.WorkerUp(s.now, info, n.worker.Status(), nil, &s.out)
			s.carryOut(owner)
		}
		n.worker.SetCentral(s.now, central, &s.workerOut)
		s.carryOut(n)
		if share.Reserved < n.host.Slots {
			s.board.General = append(s.board.General, n.id)
		}
	}
	s.quiesce()
	s.begin()
}

func (s *simulation) makeScheduler(n *node, term uint64) {
	n.scheduler = owner.NewScheduler(owner.SchedulerConfig{ID: n.id, Settings: s.settings, Rand: s.rng, RoundTrip: 2 * s.Delay, Term: term, Planner: s.Planner})
}

func (s *simulation) makeWorker(n *node, name string, board *worker.Board) *proto.WorkerInfo {
	n.worker = worker.NewWorker(worker.WorkerConfig{
		ID: n.id, Name: name, Labels: n.host.Labels, Slots: n.host.Slots, Resources: n.host.Resources,
		Policy: s.settings.Policy, Board: board, Rand: s.rng,
	})
	return &proto.WorkerInfo{
		ID: n.id, Name: name, Slots: n.host.Slots, Labels: n.host.Labels, Resources: n.host.Resources, Funcs: taskFuncs, Speed: n.speed, Cost: n.cost,
	}
}

func (s *simulation) addNode() *node {
	s.nodes = append(s.nodes, node{id: proto.NodeID(len(s.nodes)), alarm: proto.Never})
	return &s.nodes[len(s.nodes)-1]
}

func (s *simulation) quiesce() {
	for limit := s.now + stallLimit; s.network.next() < limit && s.err == nil; {
		s.now = s.network.next()
		s.deliver(s.network.pop())
	}
}

// step handles the next event. At one instant, messages come before the timers that wait for them.
func (s *simulation) step() {
	message, news, arrival, end := s.network.next(), s.gossip.next(), s.nextArrival(), s.running.next()
	s.now = min(message, news, arrival, end, s.events.next(), s.timers.next())

	switch {
	case s.now-s.progress > stallLimit && s.ended == len(s.jobs):
		s.now = s.progress
		s.fail("every job has ended, but a worker never drains")
	case s.now-s.progress > stallLimit && s.submitted > s.ended && len(s.running.items) == 0 && !s.faults.executing():
		s.now = s.progress
		s.fail("%d jobs wait for ever, while no task runs", s.submitted-s.ended)
	case s.now > Horizon:
		s.err = ErrHorizon
	case s.now == message:
		s.deliver(s.network.pop())
	case s.now == end:
		s.finish(s.running.pop())
	case s.now == news:
		s.spread(s.gossip.pop())
	case s.now == s.events.next():
		s.events.pop()()
	case s.now == arrival:
		s.submit()
	default:
		s.tick(s.timers.pop())
	}
}

func (s *simulation) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("simulation with seed %d found a bug at %v: %s", s.Seed, s.now-s.origin, fmt.Sprintf(format, args...))
	}
}
