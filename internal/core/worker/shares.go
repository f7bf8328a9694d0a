package worker

import (
	"cmp"
	"maps"
	"math"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reuse"
)

const (
	// maxDebt is for how many typical tasks a tenant is held to what it took beyond its share.
	maxDebt = 8
	// damping counts what a tenant holds now for so many more tasks' time, so that it repays a debt gradually.
	damping = 4
	// maxCredit is for how many a tenant that has just run here is owed the turns that it could not take.
	maxCredit = 3
	// briefTask is up to what length tasks are soon evened out by taking turns.
	briefTask = 250 * time.Millisecond
	// keptAccounts is about how many accounts a worker has before it drops those that hold nothing.
	keptAccounts = 64
)

// shares divides a worker between tenants by start-time fair queueing on their dominant shares of
// it. It costs nothing until a second tenant turns up.
type shares struct {
	accounts  map[string]*account
	kept      int     // accounts, when they were last thinned out
	floor     float64 // where a tenant that was idle starts, so that it has saved nothing up
	accounted proto.Time
	typical   time.Duration // of recent tasks
	longest   time.Duration // of the typical tasks of those that contended last
	decisions uint64
	fitting   []*reservation // scratch
}

type account struct {
	tenant    string
	weight    float64
	slots     int // running and claimed
	claimed   int
	resources job.Resources
	rate      float64       // its share over its weight, since the last event
	served    float64       // the sum of that over time, in seconds
	typical   time.Duration // of its recent tasks
	active    proto.Time    // when it last held something
	arrives   bool          // it did not contend for the decision before the last
	counted   uint64        // the last decision that it contended for
}

func (w *Worker) account(tenant string) *account {
	a := w.accounts[tenant]
	if a == nil {
		a = &account{tenant: tenant, weight: 1}
		w.accounts[tenant] = a
	}
	return a
}

// meet takes a tenant's weight from a message, before any of its tasks is counted.
func (w *Worker) meet(kind *proto.Kind) {
	if w.accounts == nil && kind.TenantName() == "" {
		return
	}
	if w.accounts == nil {
		w.accounts = map[string]*account{}
		first := w.account("")
		first.slots, first.claimed, first.resources = w.running+w.held, w.held, w.capacity.Plus(w.free, -1)
	}
	if len(w.accounts) > 2*w.kept+keptAccounts {
		waiting := map[string]bool{}
		for _, r := range w.queue.All() {
			waiting[r.kind.TenantName()] = true
		}
		maps.DeleteFunc(w.accounts, func(tenant string, a *account) bool { return a.slots == 0 && !waiting[tenant] })
		w.kept = len(w.accounts)
	}
	if a := w.account(kind.TenantName()); kind == nil || kind.Weight <= 0 {
		a.weight = 1
	} else {
		a.weight = kind.Weight
	}
}

// take counts the resources of some tasks as taken or, if they are negative, as free again.
func (w *Worker) take(kind *proto.Kind, tasks int) {
	if kind != nil {
		w.free = w.free.Plus(kind.Resources, -tasks)
	}
	if w.accounts != nil {
		a := w.account(kind.TenantName())
		a.slots, a.resources = a.slots+tasks*kind.Width(), a.resources.Plus(kind.Amounts(), tasks)
	}
}

// noteEnded learns how long tasks take.
func (w *Worker) noteEnded(kind *proto.Kind, ran time.Duration) {
	a := w.account(kind.TenantName())
	w.typical, a.typical = proto.Smooth(cmp.Or(w.typical, ran), ran), proto.Smooth(cmp.Or(a.typical, ran), ran)
}

// accrue brings the accounts up to now, and notes what each holds from here on.
func (w *Worker) accrue(now proto.Time) {
	for _, a := range w.accounts {
		a.served += a.rate * (now - w.accounted).Seconds()
		if a.slots > 0 || a.rate > 0 {
			a.active = now
		}
		// The wait for a grant is of no use to a tenant, and the shorter its tasks, the more of that it has.
		a.rate = w.shareOf(a) * float64(a.slots-a.claimed) / float64(max(1, a.slots)) / a.weight
	}
	w.accounted = now
}

// contenders finds the reservations that fit, and adds up the shares and the weights of their tenants.
func (w *Worker) contenders(room *space) (shares, weights float64) {
	w.decisions, w.longest = w.decisions+1, 0
	for i := range w.queue.All() {
		r := &w.queue.All()[i]
		if w.fit(r, room, false)+w.fit(r, room, true) == 0 {
			continue
		}
		w.fitting = append(w.fitting, r)
		if a := w.account(r.kind.TenantName()); a.counted != w.decisions {
			a.arrives = a.counted == 0 || a.counted != w.decisions-1
			a.counted, shares, weights = w.decisions, shares+w.shareOf(a), weights+a.weight
			w.longest = max(w.longest, a.typical)
		}
	}
	return shares, weights
}

func (w *Worker) shareOf(a *account) float64 {
	return proto.DominantShare(a.slots, w.total, a.resources, w.capacity)
}

// mostDeserving is the tenant to serve next, of those with the highest priority among the
// reservations that fit. It is the one that will have had the least once its task has run. But unless
// tasks are brief, one that would still be within its share goes first: making up for the past would
// swing whole workers to and fro. Contested says that there was another.
func (w *Worker) mostDeserving(room *space) (best *account, contested bool) {
	shares, weights := w.contenders(room)
	horizon := max(w.typical, w.roundTrip, time.Microsecond).Seconds()
	// Tasks that have not ended yet may be of any length.
	steady, memory := w.typical == 0 || w.typical > briefTask, max(horizon, min(w.longest, briefTask).Seconds())
	recent := func(a *account) bool { return a.active > 0 && (w.accounted-a.active).Seconds() <= maxCredit*memory }
	present := math.Inf(1) // the least served of those that were here already
	for _, r := range w.fitting {
		if a := w.account(r.kind.TenantName()); recent(a) || !a.arrives {
			present = min(present, a.served)
		}
	}
	var priority int
	var least, lowest float64
	for _, r := range w.fitting {
		a := w.account(r.kind.TenantName())
		then := proto.DominantShare(a.slots+r.kind.Width(), w.total, a.resources.Plus(r.kind.Amounts(), 1), w.capacity)
		switch {
		case recent(a) && !steady:
			a.served = max(a.served, w.floor-maxCredit*memory/a.weight)
		case recent(a) || !a.arrives || math.IsInf(present, 1):
			a.served = max(a.served, w.floor)
		default: // it is next, but what was lent before it came is no debt
			a.served = max(a.served, w.floor, present-then*horizon/a.weight)
		}
		due := min(a.served, w.floor+maxDebt*memory/a.weight) + (then+damping*w.shareOf(a))*horizon/a.weight
		if steady && then <= (shares-w.shareOf(a)+then)*a.weight/weights+1e-9 {
			due = -1 / due // below all others, and in the same order
		}
		if best == nil || a.served < lowest {
			lowest = a.served
		}
		contested = contested || best != nil && best != a
		if best == nil || cmp.Or(cmp.Compare(priority, r.rank.Priority), cmp.Compare(due, least)) < 0 {
			best, priority, least = a, r.rank.Priority, due
		}
	}
	w.fitting = reuse.Emptied(w.fitting)
	if best != nil {
		w.floor = lowest
	}
	for _, a := range w.accounts {
		a.served = min(a.served, w.floor+maxDebt*memory/a.weight)
	}
	return best, contested
}
