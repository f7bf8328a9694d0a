package owner

import (
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// fence holds a job that has moved here until the attempts that it left behind have stopped. Or else
// an old one could write over, or clean up, what the new one makes.
type fence struct {
	awaited map[*fleet.Worker]bool // have yet to say that they run none
	// It stands at least until the first, and at most until the second.
	earliest, latest proto.Time
}

// raiseFence has every worker stop the attempts of the jobs that this one was before.
func (r *roster) raiseFence(now proto.Time, f *fleet.Fleet, j *Job, move *Move, out *Outbox) {
	j.fence = &fence{awaited: map[*fleet.Worker]bool{}, earliest: move.NotBefore, latest: max(now+2*proto.StopTimeout, move.NotBefore)}
	r.movedFrom[j.ID] = move.Former
	for _, v := range f.Workers() {
		r.supersede(j, v, out)
	}
	r.touch(j)
}

// supersedeAll does the same at a worker that links later. It may have been cut off along with the old owners.
func (r *roster) supersedeAll(v *fleet.Worker, out *Outbox) {
	for _, id := range slices.Sorted(maps.Keys(r.movedFrom)) {
		r.supersede(r.byID[id], v, out)
	}
}

func (r *roster) supersede(j *Job, v *fleet.Worker, out *Outbox) {
	if j.fence != nil {
		j.fence.awaited[v] = true
	}
	out.Send(v.ID, &proto.Supersede{Job: j.ID, Former: r.movedFrom[j.ID]})
}

func (f *fence) cleared(v *fleet.Worker) { delete(f.awaited, v) }

// dropGone stops waiting for workers whose links have closed, as far as the first that is still there.
func (f *fence) dropGone() {
	for v := range f.awaited {
		if !v.Gone() {
			return
		}
		delete(f.awaited, v)
	}
}

// fallsAt is when the fence falls, unless a worker answers first.
func (f *fence) fallsAt() proto.Time {
	switch {
	case f == nil:
		return proto.Never
	case len(f.awaited) > 0:
		return f.latest
	}
	return f.earliest
}
