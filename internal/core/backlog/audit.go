package backlog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/tenant"
)

// Audit counts afresh what the set keeps count of, given all the groups. It adds what the set uses to the counts of
// pools and tenants. Tests call it after every event.
func (s *Set) Audit(groups []*Group, pools map[*fleet.Pool]int, tenants map[*tenant.Tenant]int) error {
	waiting, users := map[any]proto.Want{}, map[any]int{} // by queue and by backlog
	for _, g := range groups {
		var in any = g.queue
		if g.listing != nil {
			in = g.listing.backlog
			users[in]++
		}
		want := waiting[in]
		want[g.lane] += g.offered
		waiting[in] = want
		users[g.queue]++
		queued := g.place.Queued() || g.listing != nil && g.listing.entry.Listed()
		if queued != (g.offered > 0) || s.queues[queueKey{g.Own(), g.Pool()}] != g.queue || s.byID[g.Own().ID] != g.Own() {
			return fmt.Errorf("g%d is queued wrongly, or what it uses was swept", g.ID)
		}
	}
	waitingQueues := 0
	for _, q := range s.queues {
		listed := slices.Contains(q.backlog.queues, q)
		if q.waiting != waiting[q] || q.users != users[q] || listed != (q.waiting.Total() > 0) || q.withheldFor != nil && q.withheldFor.queue != q {
			return errors.New("a queue miscounts its work, is listed wrongly, or withholds for a group that has left it")
		}
		waitingQueues += min(1, q.waiting.Total())
		pools[q.pool]++
		users[q.backlog]++
	}
	for _, b := range s.byID {
		if b.users != users[b] || b.open != slices.Contains(s.open, b) || b.Waits() && !b.open || b.assorted != nil && b.assorted.waiting != waiting[b] {
			return fmt.Errorf("backlog %d is counted wrongly", b.ID)
		}
		tenants[b.Tenant]++
	}
	for _, g := range s.capKeptFor {
		if g.queue == nil {
			return errors.New("a cap is kept for a group that has ended")
		}
	}
	if waitingQueues != s.waitingQueues || len(s.byID) != len(s.byKey)+1 {
		return errors.New("the queues or the backlogs are miscounted")
	}
	return nil
}

// WaitingQueues is how many queues have tasks.
func (s *Set) WaitingQueues() int { return s.waitingQueues }
