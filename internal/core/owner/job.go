package owner

import (
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/pq"
	"github.com/harrier-sched/harrier/probe"
)

// Job is a job at its owner. The shell may read the exported fields, and owns Tag.
type Job struct {
	ID     proto.JobID
	Spec   job.Spec
	Counts job.Counts
	State  job.State
	Class  hybrid.Class
	Paused bool
	Tag    any
	// These two outlast its tasks.
	Outline  job.Outline
	Setbacks job.Setbacks

	arrival   proto.Time
	streamed  bool
	sealed    bool
	dirty     bool
	stopped   *job.Result // what every further task ends as, once it is halted, cancelled or late
	tasks     []job.Task
	progress  []taskState
	additions []addition
	suspects  map[int]suspicion // by unfinished task
	stopping  int               // attempts
	groups    []*group
	breadth   *breadth              // nil unless it has many groups
	unbound   int                   // tasks that wait in its groups
	ready     int                   // of those, the ones that may be granted
	byNeed    map[proto.NeedKey]int // the groups' numbers, once there are several
	graph     *job.Graph
	tenant    *tenant
	affinity
	speculation *speculation // nil unless it asks for that
	urgent      bool         // its deadline is near
	fence       *fence
	aside       *aside
	journal     *[]ledger.Entry // nil unless it is durable

	estimate  hybrid.Estimate
	sizes     *sizes  // nil unless its tasks have their own
	took      average // the logarithms of its long tasks' times
	profiled  bool
	busySince proto.Time // when it last went from holding no slot to holding one
	spending
	foresight

	wake  proto.Time
	timer pq.Place
}

// Place implements pq.Item, for the queue of timers.
func (j *Job) Place() *pq.Place { return &j.timer }

// Before implements pq.Item.
func (j *Job) Before(other *Job) bool {
	return j.wake < other.wake || j.wake == other.wake && j.ID < other.ID
}

type taskState struct {
	worker   *workerView // while an attempt is out
	granted  proto.Time  // its latest attempt
	group    int32
	attempt  int32
	failures uint16
	telling  uint16 // the message that took it there, by its stamp
	lane     proto.Lane
	bounces  uint8 // how often it was handed back, up to maxBounces
	ahead    bool
	ended    bool
}

// group is the tasks of a job that have the same need.
type group struct {
	id               proto.GroupID
	job              *Job
	need             proto.Need // as its tasks give it
	spare            bool       // it has second attempts
	distant, touched bool       // see breadth
	misplaced        bool       // its pool is to be chosen anew before it waits again
	listing          *listing   // nil unless it is assorted
	*queue
	unbound unbound
	starvation

	// Its standing in its queue, kept by Scheduler.requeue.
	lane    proto.Lane
	ready   int // the tasks that may be granted now
	counted int // its part of queue.waiting
	rank    probe.Rank
	path    time.Duration // of its next task, in a graph
	place   pq.Place

	// covered is how many of the ready tasks have probes or a demand out for them.
	covered int
	// The rounds of pooled probes.
	nextRound  proto.Time
	pause      time.Duration
	rounds     int
	lastReady  int
	spared     bool // the last round had spare probes
	bounced    bool // carried tasks came back even so
	demandMean time.Duration
	listed     bool       // the central was told the size of each task
	plannedEnd proto.Time // by the central's plan; zero without one

	// The workers with reservations of its own, in order of the first, and how many each has.
	holders []*workerView
	held    map[*workerView]int
	// The newest map that came with a refusal of its probes.
	longMap        proto.LongMap
	longMapVersion uint64
}

// put has a task wait in the group. One that has come back goes ahead of new ones.
func (g *group) put(index int, back bool) {
	g.unbound.put(index, back)
	g.job.unbound++
	g.noteMoved()
}

func (g *group) take() (index int, ok bool) {
	if index, ok = g.unbound.take(); ok {
		g.job.unbound--
		g.noteMoved()
	}
	return index, ok
}

// remove takes a task out, if it waits there.
func (g *group) remove(index int) {
	before := g.unbound.Len()
	g.unbound.remove(index)
	g.job.unbound -= before - g.unbound.Len()
	g.noteMoved()
}

func (g *group) Place() *pq.Place { return &g.place }

func (g *group) Before(other *group) bool {
	if g.rank != other.rank {
		return g.rank.Before(other.rank)
	}
	return g.path > other.path || g.path == other.path && g.id < other.id
}

func (g *group) compare(other *group) int {
	if g.Before(other) {
		return -1
	}
	return 1
}

func (j *Job) deadline() proto.Time {
	if j.Spec.Deadline == 0 || j.stopped != nil && j.Counts.Running == 0 {
		return proto.Never
	}
	return j.arrival + j.Spec.Deadline
}

// headroom is how many more of its tasks may start.
func (j *Job) headroom() int {
	switch {
	case j.Paused, j.fence != nil:
		return 0
	case j.Spec.MaxRunning > 0:
		return max(0, j.Spec.MaxRunning-j.Counts.Running-j.twinsOut()-j.stopping)
	}
	return job.MaxTasks
}

// live is the task of an attempt that is out on v, or nil if the attempt was written off.
func (j *Job) live(v *workerView, id proto.AttemptID) *taskState {
	if j == nil || v == nil || id.Index < 0 || id.Index >= len(j.progress) {
		return nil
	}
	if t := &j.progress[id.Index]; t.worker == v && int(t.attempt) == id.Number {
		return t
	}
	if t := j.twin(id.Index); t != nil && t.worker == v && int(t.attempt) == id.Number {
		return t
	}
	return nil
}

// bind moves an attempt to a worker, or with nil takes it off its own.
func (j *Job) bind(t *taskState, v *workerView) {
	if t.worker != nil {
		j.count(t, -1)
	}
	if t.worker = v; v != nil {
		j.count(t, 1)
	}
}

func (j *Job) count(t *taskState, by int) {
	v := t.worker
	if v.attempts += by; t.lane != proto.LongLane {
		v.own += by
	}
	if !t.ahead {
		kind := j.groups[t.group].backlog.kind
		j.tenant.hold(kind, by)
		if j.budgeted() {
			j.rate += float64(by*kind.Width()) * v.info.Cost / v.declaredSpeed()
		}
	}
	j.countPlace(v, by)
}

// countPlace counts an attempt against the job's spread, and notes when it leaves room under max_running.
func (j *Job) countPlace(v *workerView, by int) {
	if j.running != nil {
		j.countSite(v, by)
	}
	if j.breadth != nil && by < 0 && j.Spec.MaxRunning > 0 {
		j.breadth.freed = true
	}
}

// release takes an attempt off its worker. The task then counts as pending.
func (j *Job) release(t *taskState) {
	j.bind(t, nil)
	j.Counts.Running--
	j.Counts.Pending++
}

// putBack makes a released task wait again, or ends it if its job has stopped.
func (j *Job) putBack(now proto.Time, index int, out *Outbox) {
	if j.stopped != nil {
		j.finish(now, index, *j.stopped, out)
		return
	}
	j.groups[j.progress[index].group].put(index, true)
	j.noteTry(index)
}

// finish ends a task that no worker has.
func (j *Job) finish(now proto.Time, index int, r job.Result, out *Outbox) {
	id := j.tasks[index].ID
	if j.deliver(now, index, r, out); j.graph != nil && j.stopped == nil {
		j.passOn(now, index, r.State == job.Succeeded, id, out)
	}
}

// deliver gives a task its one result.
func (j *Job) deliver(now proto.Time, index int, r job.Result, out *Outbox) {
	t := &j.progress[index]
	if t.ended = true; j.speculation != nil {
		delete(j.speculation.twins, index)
	}
	r.Index, r.ID, r.Attempt = index, j.tasks[index].ID, int(t.attempt)
	r.Queued = max(0, now-r.Ran-j.addedAt(index))
	j.noteEnded(&r)
	j.tasks[index] = job.Task{} // its input may be large
	if len(j.suspects) > 0 {
		delete(j.suspects, index)
	}
	j.Counts.Pending--
	j.Counts.Add(r.State)
	out.Results = append(out.Results, Delivery{j, r})
}
