package owner

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
)

// nearestTries is how many of the lazy groups that prefer a worker are tried for one grant.
const nearestTries = 64

// preferring is the groups of a job that prefer one worker.
type preferring struct {
	groups []*group
	seen   int // of all the job's groups
	next   int
}

// nearest is the group to grant in place of the best-ranked one. Once a job has stopped waiting for its preferred workers,
// its groups rank alike everywhere, but a worker should still get one that prefers it.
func nearest(g *group, v *fleet.Worker) *group {
	gs := &g.job.groups
	if !g.job.affinity.relaxed || len(gs.all) == 1 || g.prefers(v) {
		return g
	}
	standsIn := func(other *group) bool { return other.Offered() > 0 && other.line.Len() > 0 && other.Beside(&g.Group) }
	if gs.lazy == nil {
		if i := slices.IndexFunc(gs.all, func(other *group) bool { return standsIn(other) && other.prefers(v) }); i >= 0 {
			return gs.all[i]
		}
		return g
	}
	p := gs.preferring(v)
	for range min(len(p.groups), nearestTries) {
		if other := p.groups[p.next]; standsIn(other) {
			return other
		}
		p.next = (p.next + 1) % len(p.groups)
	}
	return g
}

func (g *group) prefers(v *fleet.Worker) bool {
	return slices.ContainsFunc(g.need.Prefer, v.Info.Meets)
}

func (gs *groups) preferring(v *fleet.Worker) *preferring {
	l := gs.lazy
	if l.preferring == nil {
		l.preferring = map[*fleet.Worker]*preferring{}
	}
	p := l.preferring[v]
	if p == nil {
		p = &preferring{}
		l.preferring[v] = p
	}
	for ; p.seen < len(gs.all); p.seen++ {
		if g := gs.all[p.seen]; g.prefers(v) {
			p.groups = append(p.groups, g)
		}
	}
	return p
}
