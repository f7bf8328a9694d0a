package owner

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// An event brings a job's groups up to date, which must not cost thousands of steps for each task of a job that has
// thousands of groups. So in such a job all but the first are lazy. An event attends to a lazy group only if its own
// tasks come or go, or it is about to be granted. Passes over all of them, spaced out, see to the rest.

// attention is a group's part in that.
type attention uint8

const (
	eager    attention = iota
	resting            // it is lazy
	attended           // it is lazy, and this event attends to it
)

// laziness is the state of a job that has lazy groups.
type laziness struct {
	attended  []*group // the first, and then the lazy ones that this event attends to
	attendAll bool
	changed   []*group // the lazy ones that have yet to be requeued
	changeAll bool
	passedAt  proto.Time
	passAt    proto.Time

	// All groups are ranked by these figures of the last pass, so that they keep their order.
	pending int
	mean    time.Duration

	// Lazy groups stay in these backlogs while their job is at its max_running, so nothing else has workers ask again.
	assortedIn []*backlog.Backlog
	hasRoom    bool // an attempt has given up its place under that limit

	preferring map[*fleet.Worker]*preferring
}

func (g *group) lazy() bool { return g.attention != eager }

// attend has this event bring the group up to date.
func (g *group) attend() {
	if g.attention == resting {
		l := g.job.groups.lazy
		g.attention, l.attended = attended, append(l.attended, g)
	}
}

// noteChanged is called when tasks come or go.
func (g *group) noteChanged() {
	if l := g.job.groups.lazy; g.lazy() && !l.changeAll && (len(l.changed) == 0 || l.changed[len(l.changed)-1] != g) {
		l.changed = append(l.changed, g)
		g.attend()
	}
}

// add makes the groups lazy once there are more than so many.
func (gs *groups) add(g *group, mostEager int) {
	gs.all = append(gs.all, g)
	switch {
	case gs.lazy != nil:
		g.attention = resting
	case len(gs.all) > mostEager:
		gs.lazy = &laziness{attended: []*group{gs.all[0]}, attendAll: true, changeAll: true, passAt: proto.Never}
		for _, other := range gs.all[1:] {
			other.attention = resting
			gs.noteAssorted(other)
		}
	}
}

// attended is the groups that this event brings up to date.
func (gs *groups) attended() []*group {
	if gs.attendsToAll() {
		return gs.all
	}
	return gs.lazy.attended
}

// eager is the groups that every event brings up to date.
func (gs *groups) eager() []*group {
	if gs.lazy == nil {
		return gs.all
	}
	return gs.all[:1]
}

func (gs *groups) attendsToAll() bool { return gs.lazy == nil || gs.lazy.attendAll }

func (gs *groups) attendToAll() {
	if gs.lazy != nil {
		gs.lazy.attendAll, gs.lazy.changeAll = true, true
	}
}

// requeueLazy calls requeue for the lazy groups that have changed. If all have, they are ranked by the given figures from here on.
func (gs *groups) requeueLazy(pending int, mean time.Duration, requeue func(*group)) {
	l := gs.lazy
	changed := l.changed
	if l.changeAll {
		changed, l.pending, l.mean = gs.all[1:], pending, mean
	}
	for _, g := range changed {
		requeue(g)
	}
	l.changed, l.changeAll = reuse.Emptied(l.changed), false
}

func (gs *groups) noteAssorted(g *group) {
	if g.lazy() && g.Assorted() && !slices.Contains(gs.lazy.assortedIn, g.OfferedIn()) {
		gs.lazy.assortedIn = append(gs.lazy.assortedIn, g.OfferedIn())
	}
}

func (gs *groups) noteRoom() {
	if gs.lazy != nil {
		gs.lazy.hasRoom = true
	}
}

// announceRoom tells the backlogs of the lazy groups of room under max_running, if there still is some.
func (l *laziness) announceRoom(headroom int) {
	for i := 0; l.hasRoom && headroom > 0 && i < len(l.assortedIn); i++ {
		l.assortedIn[i].NoteRoom()
	}
	l.hasRoom = false
}

// startPassIfDue is called when the job's alarm rings.
func (gs *groups) startPassIfDue(now proto.Time) {
	if gs.lazy != nil && gs.lazy.passAt <= now {
		gs.lazy.passedAt = now
		gs.attendToAll()
	}
}

// endEvent returns the groups' next alarm. The next pass is when the timers of the lazy ones are due,
// or as soon as it may be if this event has left some out.
func (gs *groups) endEvent(now proto.Time) proto.Time {
	at, l := nextAlarm(gs.eager()), gs.lazy
	if l == nil {
		return at
	}
	l.passAt = now
	if l.attendAll {
		l.passAt = nextAlarm(gs.all[1:])
	}
	l.passAt = max(l.passAt, l.passedAt+time.Duration(len(gs.all))*passPause)
	for _, g := range l.attended[1:] {
		g.attention = resting
	}
	l.attended, l.attendAll = l.attended[:1], false
	return min(at, l.passAt)
}
