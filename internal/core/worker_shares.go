package core

import (
	"cmp"
	"maps"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// maxDebt is for how many typical tasks a tenant is held to what it took beyond its share.
	maxDebt = 8
	// keptAccounts is about how many accounts a worker has before it drops those that hold nothing.
	keptAccounts = 64
)

// shares divides a worker between tenants by start-time fair queueing on their dominant shares of
// it. It costs nothing until a second tenant turns up.
type shares struct {
	accounts  map[string]*account
	kept      int     // accounts, when they were last thinned out
	floor     float64 // where a tenant that was idle starts, so that it has saved nothing up
	accounted Time
	typical   time.Duration // of recent tasks
}

type account struct {
	tenant    string
	weight    float64
	slots     int // running and claimed
	resources job.Resources
	rate      float64 // its share over its weight, since the last event
	served    float64 // the sum of that over time, in seconds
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
func (w *Worker) meet(kind *Kind) {
	if w.accounts == nil && kind.tenant() == "" {
		return
	}
	if w.accounts == nil {
		w.accounts = map[string]*account{}
		first := w.account("")
		first.slots, first.resources = w.running+w.held, w.capacity.Plus(w.free, -1)
	}
	if len(w.accounts) > 2*w.kept+keptAccounts {
		waiting := map[string]bool{}
		for _, r := range w.queue.All() {
			waiting[r.kind.tenant()] = true
		}
		maps.DeleteFunc(w.accounts, func(tenant string, a *account) bool { return a.slots == 0 && !waiting[tenant] })
		w.kept = len(w.accounts)
	}
	if a := w.account(kind.tenant()); kind == nil || kind.Weight <= 0 {
		a.weight = 1
	} else {
		a.weight = kind.Weight
	}
}

// take counts the resources of some tasks as taken or, if they are negative, as free again.
func (w *Worker) take(kind *Kind, tasks int) {
	if kind != nil {
		w.free = w.free.Plus(kind.Resources, -tasks)
	}
	if w.accounts != nil {
		a := w.account(kind.tenant())
		a.slots, a.resources = a.slots+tasks*kind.width(), a.resources.Plus(kind.resources(), tasks)
	}
}

// accrue brings the accounts up to now, and notes what each holds from here on.
func (w *Worker) accrue(now Time) {
	for _, a := range w.accounts {
		a.served += a.rate * (now - w.accounted).Seconds()
		a.rate = dominantShare(a.slots, w.total, a.resources, w.capacity) / a.weight
	}
	w.accounted = now
}

// mostDeserving is the tenant to serve next: of those with the highest priority among the
// reservations that fit, the one that will have had the least once its task has run.
// Contested says that there was another.
func (w *Worker) mostDeserving(room Room) (best *account, contested bool) {
	horizon := max(w.typical, w.roundTrip, time.Microsecond).Seconds()
	var priority int
	var least, lowest float64
	for i := range w.queue.All() {
		r := &w.queue.All()[i]
		if w.fit(r, room, false)+w.fit(r, room, true) == 0 {
			continue
		}
		a := w.account(r.kind.tenant())
		a.served = max(a.served, w.floor)
		then := dominantShare(a.slots+r.kind.width(), w.total, a.resources.Plus(r.kind.resources(), 1), w.capacity)
		due := min(a.served, w.floor+maxDebt*horizon/a.weight) + then*horizon/a.weight
		if best == nil || a.served < lowest {
			lowest = a.served
		}
		contested = contested || best != nil && best != a
		if best == nil || cmp.Or(cmp.Compare(priority, r.rank.Priority), cmp.Compare(due, least)) < 0 {
			best, priority, least = a, r.rank.Priority, due
		}
	}
	if best != nil {
		w.floor = lowest
	}
	for _, a := range w.accounts {
		a.served = min(a.served, w.floor+maxDebt*horizon/a.weight)
	}
	return best, contested
}
