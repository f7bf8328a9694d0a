package owner

import (
	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
)

// group is the tasks of a job that have the same need.
type group struct {
	backlog.Group
	job     *Job
	number  int        // in its job
	need    proto.Need // as its tasks give it; the pool's also has what holds for the whole job at present
	seconds bool       // it has extra attempts: the second ones of stragglers, or replicas
	line    task.Line
	ready   int // the tasks in the line that may be granted now
	cover   cover

	// misplaced says that its pool must be chosen anew before it has tasks again.
	misplaced bool
	attention attention

	// Each of these belongs to the part that seeks slots in that way.
	demand     demand
	rounds     rounds
	reserved   reserved
	starvation starvation
	bidsFrom   proto.Time
}

func groupOf(g *backlog.Group) *group { return g.Tag.(*group) }

// cover is how many of a group's ready tasks have a probe or a demand out for them. The protocol seeks slots
// for the rest at the end of each event, and for all of them again at retryAt.
type cover struct {
	tasks   int
	retryAt proto.Time
}

// lacking is how many of the ready tasks have nothing out.
func (c *cover) lacking(ready int) int { return ready - c.tasks }

// complete is called when something has gone out for all of the ready tasks.
func (c *cover) complete(ready int) { c.tasks = ready }

// limit is called when the number of ready tasks changes.
func (c *cover) limit(ready int) { c.tasks = min(c.tasks, ready) }

// spend is for so many probes that have been used up, whether or not a task was granted.
func (c *cover) spend(probes int) { c.tasks = max(0, c.tasks-probes) }

// refund is for a task that has come back, and that the probes which are still out may serve.
func (c *cover) refund() { c.tasks++ }

// drop is for when what is out may be lost, or no longer reaches the right slots.
func (c *cover) drop() { c.tasks = 0 }

// retry sets the time, or with Never clears it.
func (c *cover) retry(at proto.Time) { c.retryAt = at }

func (c *cover) retries() bool { return c.retryAt != proto.Never }

// move has the group wait for other workers.
func (g *group) move(to *fleet.Pool) {
	g.Move(to)
	g.cover, g.misplaced = cover{retryAt: proto.Never}, false
	g.rounds.noteCalm()
}

// setReady keeps the sums of the job and of its tenant in step.
func (g *group) setReady(ready int) {
	g.job.held.tenant.CountReady(ready - g.ready)
	g.job.groups.ready += ready - g.ready
	g.ready = ready
	g.cover.limit(ready)
}

// reservation asks a worker to keep a place for some tasks of this group alone.
func (g *group) reservation(tasks int) proto.Reservation {
	return proto.Reservation{Group: g.ID, Want: proto.WantOf(g.Lane(), tasks), Mean: g.job.times.Mean(), Kind: g.Own().Describe()}
}

// reaches reports whether a place that was drawn for the group's pool is one that its lane may take, on a worker that may have it.
func (g *group) reaches(v *fleet.Worker, place int) bool {
	return v.Usable() && g.Own().Allows(v) && place < g.Pool().PlacesIn(v, v.SlotsFor(g.Lane()))
}

// nextAlarm is the earliest timer of some groups. It clears the retries of those that have nothing ready.
func nextAlarm(groups []*group) proto.Time {
	at := proto.Never
	for _, g := range groups {
		if g.ready == 0 {
			g.cover.retry(proto.Never)
		}
		at = min(at, g.cover.retryAt, g.starvation.at, g.nextBid())
	}
	return at
}

// groups is those of one job.
type groups struct {
	all    []*group
	byNeed map[proto.NeedKey]int // their numbers, once there are several
	tracks *tracks               // nil until a task has an extra attempt
	ready  int                   // the sum of theirs
	lazy   *laziness             // nil unless there are many
}

func (gs *groups) of(a *task.Attempt) *group { return gs.all[a.Group()] }

// find is the number of the group with a need, or -1.
func (gs *groups) find(key proto.NeedKey) int {
	if number, known := gs.byNeed[key]; known || gs.byNeed == nil && len(gs.all) > 0 && gs.all[0].need.Key() == key {
		return number
	}
	return -1
}

// index notes that the next group to be added has a need.
func (gs *groups) index(key proto.NeedKey) {
	if len(gs.all) == 0 {
		return
	}
	if gs.byNeed == nil {
		gs.byNeed = map[proto.NeedKey]int{gs.all[0].need.Key(): 0}
	}
	gs.byNeed[key] = len(gs.all)
}

func (gs *groups) lines(yield func(int, *task.Line) bool) {
	for number, g := range gs.all {
		if !yield(number, &g.line) {
			return
		}
	}
}
