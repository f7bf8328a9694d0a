package worker

import (
	"cmp"
	"math"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// hosts is a survey of the attempts that can give way. It is made again only when they have changed,
// so a stream of short tasks pays nothing for it.
type hosts struct {
	inOrder    []host     // in which they give way
	gone       demand     // of those that have no use for their slots
	unyielding int        // slots of overstayers that give up nothing. No host need pay for them.
	waiting    int        // attempts that wait for a job
	suspended  int        // slots
	restarts   bool       // one may be restarted, or is being
	yields     bool       // one would give way to a higher priority
	lowest     int        // of their priorities
	unlowered  bool       // a long one runs at full priority beside a lowered one that it does not outrank
	changesAt  proto.Time // when one has been suspended for too long, or may be again

	capacity *capacity
	slots    *slots
}

type host struct {
	*Attempt
	// overstays says that it came as a guest, and has turned long on top of another task.
	overstays bool
	standing  standing
}

// vacatesFor reports whether a task of some priority may have all that the host holds.
func (a host) vacatesFor(now proto.Time, bidder proto.Precedence) bool {
	return bidder.Outranks(a.precedence()) && (a.way(now) == proto.RestartYield || a.Restarted())
}

// demand is the slots and the declared CPU that some attempts take, or that a worker is short of.
type demand struct {
	slots int
	cpu   int64
}

func (d *demand) add(a *Attempt, by int) {
	d.slots += by * a.Slots()
	d.cpu += int64(by) * a.kind.CPU()
}

// easedBy reports whether a shortage would be less if an attempt gave way.
func (d *demand) easedBy(a *Attempt) bool { return d.slots > 0 || d.cpu > 0 && a.kind.CPU() > 0 }

func (h *hosts) survey(now proto.Time) {
	if h.capacity.lending.changed || h.changesAt <= now {
		h.capacity.lending.changed = false
		h.list()
		h.count(now)
	}
}

// list puts the lowest standing first, and within that the hosts that lose the least by giving way.
func (h *hosts) list() {
	list, beyond := h.inOrder[:0], -h.capacity.total
	for _, a := range h.slots.attempts {
		if a.long || a.Host() {
			list = append(list, host{Attempt: a})
		}
		if a.long && !a.rider && !a.gone() {
			beyond += a.Slots()
		}
	}
	slices.SortFunc(list, func(a, b host) int { return cmp.Or(cmp.Compare(b.started, a.started), a.Slot-b.Slot) })
	h.unyielding = 0
	for i := range list {
		if a := &list[i]; beyond > 0 && h.capacity.lending.on && a.long && !a.rider && !a.gone() && a.Lane != proto.LongLane {
			a.overstays = true
			beyond -= a.Slots()
			if !a.Host() {
				h.unyielding += a.Slots()
			}
		}
	}
	list = slices.DeleteFunc(list, func(a host) bool { return !a.Host() })
	h.order(list)
}

func (h *hosts) order(list []host) {
	var highest highestPriorities
	for _, a := range h.slots.attempts {
		if a.rider || a.Host() {
			highest.note(a.precedence())
		}
	}
	for i := range list {
		list[i].standing = highest.standingOf(list[i].precedence())
	}
	slices.SortStableFunc(list, func(a, b host) int { return cmp.Or(a.standing.compare(b.standing), a.turn()-b.turn()) })
	level := 0
	for i, a := range list {
		if i > 0 && list[i-1].standing != a.standing {
			level++
		}
		a.level = level
	}
	h.inOrder = list
}

func (a host) turn() int {
	switch {
	case a.overstays:
		return 0
	case a.suspension.on:
		return 1
	case a.Yield == proto.SuspendYield:
		return 2
	case a.Yield == proto.RestartYield:
		return 5
	case a.long:
		return 3
	}
	return 4
}

func (h *hosts) count(now proto.Time) {
	*h = hosts{inOrder: h.inOrder, unyielding: h.unyielding, changesAt: proto.Never, capacity: h.capacity, slots: h.slots}
	for _, a := range slices.Backward(h.inOrder) {
		if a.gone() {
			h.gone.add(a.Attempt, 1)
		}
		if a.waiting {
			h.waiting++
		}
		if a.suspension.on {
			h.suspended += a.Slots()
		}
		if (a.Yield != proto.ShareYield || h.capacity.lending.on || a.waiting) && (!h.yields || a.Priority < h.lowest) {
			h.yields, h.lowest = true, a.Priority
		}
		h.restarts = h.restarts || a.Yield == proto.RestartYield
		h.changesAt = min(h.changesAt, a.suspension.changesAt(now))
	}
	level := h.loweredLevel()
	h.unlowered = slices.ContainsFunc(h.inOrder, func(a host) bool { return a.long && !a.lowered && !a.gone() && a.level <= level })
}

// noLevel is below every level.
const noLevel = math.MinInt

// loweredLevel is the highest level of a long host that has been lowered.
func (h *hosts) loweredLevel() int {
	for _, a := range slices.Backward(h.inOrder) {
		if a.long && a.lowered {
			return a.level
		}
	}
	return noLevel
}
