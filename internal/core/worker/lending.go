package worker

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// Guests may take all of their hosts' time for patience. Beyond that they get sustainedQuarters of it, so that no host starves.
const (
	patience          = 5 * time.Minute
	sustainedQuarters = 3
)

// lending is the slots whose tasks, the hosts, give way to a short one, the guest. No guest has a host of its own:
// the hosts share what the guests leave of the worker.
type lending struct {
	total   int
	on      bool   // the worker and the policy both lend
	cramped bool   // the machine has no memory to spare
	long    int    // slots of hosts that lend to any short lane
	slow    int    // slots of those that lend only to the short lane
	lowered int    // slots of hosts that have been given the lowest priority
	cpu     int64  // that the hosts declare
	parked  demand // of hosts that do not run
	riders  demand // of tasks that came by a bid, and may be long
	paying  [4]int // slots of the hosts that run, by their tier
	changed bool   // there are other hosts or long tasks than at the last survey

	// lost is the time that a host would have lost to guests, had it been there from the worker's start.
	lost   time.Duration
	losing float64 // the share of each second that it loses at present

	// debt is the time, in slot-seconds, that guests have taken beyond their sustained part.
	debt      float64
	growth    float64 // of the debt, each second
	reckoned  proto.Time
	throttled bool
	changesAt proto.Time // when throttled does, as things stand
}

// add counts a host in, or with a negative number of slots out.
func (l *lending) add(a *Attempt, slots int) {
	by := 1
	if slots < 0 {
		by = -1
	}
	if a.rider && (a.long || a.waiting || a.Lane != proto.ShortLane) {
		l.riders.add(a, by)
	}
	l.changed = l.changed || a.long || a.rider || a.Host()
	if !a.Host() {
		return
	}
	if a.long || a.waiting {
		l.long += slots
	} else {
		l.slow += slots
	}
	if a.lowered {
		l.lowered += slots
	}
	if a.gone() && a.state != holding || a.suspension.on {
		l.parked.add(a, by)
	} else {
		l.paying[tier(a)] += slots
	}
	l.cpu += a.kind.CPU() * int64(by)
}

// vacated is the slots that riders have taken over from hosts that do not run. Those hosts count for nothing,
// so a rider lends the slot in its turn.
func (l *lending) vacated() int { return min(l.parked.slots, l.riders.slots) }

func (l *lending) vacatedCPU() int64 { return min(l.parked.cpu, l.riders.cpu) }

// of is how many guests so many slots of hosts take.
func (l *lending) of(hosts int) int {
	switch {
	case !l.open():
		return 0
	case l.throttled:
		hosts = hosts * sustainedQuarters / 4
	}
	return min(hosts, l.total)
}

func (l *lending) hosts() int { return l.long + l.slow - l.vacated() }

func (l *lending) longHosts() int { return max(0, l.long-l.vacated()) }

func (l *lending) open() bool { return l.on && !l.cramped }

// tier is the order in which hosts lose their time: those that are lowered first, and of those the long ones.
func tier(a *Attempt) (tier int) {
	if !a.lowered {
		tier += 2
	}
	if !a.long {
		tier++
	}
	return tier
}

// pace is the share of its time that a host is left.
func (l *lending) pace(a *Attempt, lent int) float64 {
	switch {
	case !a.Host():
		return 1
	case a.suspension.on || a.gone():
		return 0
	}
	lent -= l.parked.slots - l.vacated()
	for _, slots := range l.paying[:tier(a)] {
		lent -= slots
	}
	return max(0, 1-float64(max(0, lent))/float64(l.paying[tier(a)]))
}

func (l *lending) lostBy(now proto.Time) time.Duration {
	return l.lost + proto.Scaled(now-l.reckoned, l.losing)
}

// reckon brings the debt up to date. From now on the hosts are short of so many slots.
func (l *lending) reckon(now proto.Time, lent int) {
	if l.debt == 0 && l.losing == 0 && lent == 0 {
		return
	}
	l.lost = l.lostBy(now)
	l.debt, l.reckoned = max(0, l.debt+l.growth*(now-l.reckoned).Seconds()), now
	hosts := min(l.hosts(), l.total)
	if hosts == 0 {
		l.debt = 0
	}
	l.losing = min(1, float64(lent)/float64(max(1, l.lowered)))
	l.growth = float64(min(lent, hosts)) - float64(hosts*sustainedQuarters)/4
	limit := float64(hosts) * patience.Seconds() * (4 - sustainedQuarters) / 4
	l.throttled, l.changesAt = hosts > 0 && l.debt >= limit, proto.Never
	if l.throttled == (l.growth < 0) && l.growth != 0 {
		l.changesAt = now + time.Duration((limit-l.debt)/l.growth*float64(time.Second)) + time.Millisecond
	}
}
