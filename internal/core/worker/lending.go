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
	on      bool // the worker and the policy both lend
	cramped bool // the machine has no memory to spare
	long    int  // slots of hosts that lend to any short lane
	slow    int  // slots of those that lend only to the short lane
	lowered int  // slots of long hosts that have been given the lowest priority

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
	if a.lowered && a.long {
		l.lowered += slots
	}
	switch {
	case !a.Host():
	case a.long:
		l.long += slots
	default:
		l.slow += slots
	}
}

// of is how many guests so many slots of hosts take.
func (l *lending) of(hosts int) int {
	switch {
	case !l.on || l.cramped:
		return 0
	case l.throttled:
		hosts = hosts * sustainedQuarters / 4
	}
	return min(hosts, l.total)
}

func (l *lending) hosts() int { return l.long + l.slow }

// mustLowerLong is also true once the guests have left. No host can be raised again, so a new one would starve the others.
func (l *lending) mustLowerLong(lent int) bool {
	return (lent > 0 || l.lowered > 0) && l.lowered < l.long
}

// pace is the share of its time that a host is left. The long ones give way first.
func (l *lending) pace(a *Attempt, lent int) float64 {
	switch {
	case !a.Host():
		return 1
	case a.long:
		return max(0, 1-float64(lent)/float64(l.long))
	}
	return max(0, 1-float64(max(0, lent-l.long))/float64(l.slow))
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
	l.losing = float64(min(lent, l.hosts())) / float64(max(1, l.hosts()))
	l.growth = float64(min(lent, hosts)) - float64(hosts*sustainedQuarters)/4
	limit := float64(hosts) * patience.Seconds() * (4 - sustainedQuarters) / 4
	l.throttled, l.changesAt = hosts > 0 && l.debt >= limit, proto.Never
	if l.throttled == (l.growth < 0) && l.growth != 0 {
		l.changesAt = now + time.Duration((limit-l.debt)/l.growth*float64(time.Second)) + time.Millisecond
	}
}
