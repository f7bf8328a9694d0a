package owner

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// An event brings a job's groups up to date, which must not cost thousands of steps for each task of
// a job with thousands of groups. So in such a job only the first is always attended to. The others are distant:
// one is attended to when its own tasks come or go, when it is about to be granted, and in passes over all.
const (
	// nearestTries is how many of the groups that prefer a worker are tried for one grant.
	nearestTries = 64
)

// breadth is the state of a job that has distant groups.
type breadth struct {
	attended []*group // the first, and then the distant ones that this event has touched
	moved    []*group // the distant ones that have yet to be requeued
	whole    bool     // this event attends to all
	allMoved bool
	passed   proto.Time // when the last pass was
	passAt   proto.Time

	// All groups are ranked by these figures of the last pass, so that they keep their order.
	pending int
	mean    time.Duration

	// Distant groups stay in these while their job is at its max_running, so nothing else has workers ask again.
	assortedIn []*backlog
	freed      bool // an attempt has given up its place under that limit

	preferring map[*workerView]*preferring
}

// preferring is the groups that prefer one worker.
type preferring struct {
	groups []*group
	seen   int // of the job's
	next   int
}

// attended is the groups that this event brings up to date.
func (j *Job) attended() []*group {
	if j.breadth == nil || j.breadth.whole {
		return j.groups
	}
	return j.breadth.attended
}

func (j *Job) closeGroups() []*group {
	if j.breadth == nil {
		return j.groups
	}
	return j.groups[:1]
}

func (j *Job) attendsToAll() bool { return j.breadth == nil || j.breadth.whole }

func (j *Job) attendToAll() {
	if j.breadth != nil {
		j.breadth.whole, j.breadth.allMoved = true, true
	}
}

// addGroup makes the job's groups distant once it has more than so many.
func (j *Job) addGroup(g *group, most int) {
	j.groups = append(j.groups, g)
	switch {
	case j.breadth != nil:
		g.distant = true
	case len(j.groups) > most:
		j.breadth = &breadth{attended: []*group{j.groups[0]}, whole: true, allMoved: true, passAt: proto.Never}
		for _, other := range j.groups[1:] {
			other.distant = true
			j.breadth.noteAssorted(other)
		}
	}
}

func (b *breadth) noteAssorted(g *group) {
	if g.listing != nil && !slices.Contains(b.assortedIn, g.listing.backlog) {
		b.assortedIn = append(b.assortedIn, g.listing.backlog)
	}
}

func (g *group) attend() {
	if g.distant && !g.touched {
		g.touched = true
		g.job.breadth.attended = append(g.job.breadth.attended, g)
	}
}

// noteMoved is called when tasks come or go.
func (g *group) noteMoved() {
	if b := g.job.breadth; g.distant && !b.allMoved && (len(b.moved) == 0 || b.moved[len(b.moved)-1] != g) {
		b.moved = append(b.moved, g)
		g.attend()
	}
}

// requeueDistant does those whose tasks have come or gone, or all in a pass.
func (s *Scheduler) requeueDistant(j *Job) {
	b := j.breadth
	moved := b.moved
	if b.allMoved {
		moved, b.pending, b.mean = j.groups[1:], j.Counts.Pending, s.classifier.rankedMean(j)
	}
	for _, g := range moved {
		s.requeueGroup(g)
	}
	b.moved, b.allMoved = reuse.Emptied(b.moved), false
}

// catchUp brings a group that is about to be granted up to date, and reports whether that left it where it was.
func (s *Scheduler) catchUp(g *group) (stays bool) {
	if !g.distant {
		return true
	}
	lane := g.lane
	g.attend()
	s.requeueGroup(g)
	s.touch(g.job)
	return g.lane == lane && g.counted > 0
}

// startPassIfDue is called when the job's timer rings.
func (b *breadth) startPassIfDue(now proto.Time) {
	if b != nil && b.passAt <= now {
		b.whole, b.allMoved, b.passed = true, true, now
	}
}

// endEvent sets the next pass: for when the distant groups' timers are due, or as soon as it may be if they were left out.
func (j *Job) endEvent(now proto.Time) {
	b := j.breadth
	if b.passAt = now; b.whole {
		b.passAt = earliestTimer(j.groups[1:])
	}
	b.passAt = max(b.passAt, b.passed+time.Duration(len(j.groups))*passPause)
	for _, g := range b.attended[1:] {
		g.touched = false
	}
	b.attended, b.whole = b.attended[:1], false
}

// widenEvent sees to the distant groups at the end of an event.
func (s *Scheduler) widenEvent(j *Job, over bool) {
	b := j.breadth
	if over || !s.policy.Pooled {
		j.attendToAll()
	}
	if s.requeue(j); b.freed && j.headroom() > 0 {
		for _, assorted := range b.assortedIn {
			assorted.reopened = assorted.waits()
		}
	}
	b.freed = false
}

// nearest is, of a job that has stopped waiting for preferred workers, a group that prefers this one.
func nearest(g *group, v *workerView) *group {
	j := g.job
	if !j.relaxed || len(j.groups) == 1 || g.prefers(v) {
		return g
	}
	stands := func(other *group) bool {
		return other.counted > 0 && other.unbound.Len() > 0 && other.queue == g.queue && other.lane == g.lane
	}
	if j.breadth == nil {
		if i := slices.IndexFunc(j.groups, func(other *group) bool { return stands(other) && other.prefers(v) }); i >= 0 {
			return j.groups[i]
		}
		return g
	}
	p := j.groupsPreferring(v)
	for range min(len(p.groups), nearestTries) {
		if other := p.groups[p.next]; stands(other) {
			return other
		}
		p.next = (p.next + 1) % len(p.groups)
	}
	return g
}

func (g *group) prefers(v *workerView) bool { return slices.ContainsFunc(g.need.Prefer, v.info.Meets) }

func (j *Job) groupsPreferring(v *workerView) *preferring {
	b := j.breadth
	if b.preferring == nil {
		b.preferring = map[*workerView]*preferring{}
	}
	p := b.preferring[v]
	if p == nil {
		p = &preferring{}
		b.preferring[v] = p
	}
	for ; p.seen < len(j.groups); p.seen++ {
		if g := j.groups[p.seen]; g.prefers(v) {
			p.groups = append(p.groups, g)
		}
	}
	return p
}
