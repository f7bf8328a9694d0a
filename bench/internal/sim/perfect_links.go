package sim

import (
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

// links carries data. Each worker has a link in each direction, as has each rack, and so has the scheduler, which is in no rack.
// The transfers on a link get equal parts of its rate, and each goes as fast as its least part.
type links struct {
	*clock
	rates     flow.Rates
	users     map[linkKey]*int
	transfers []*transfer
	since     proto.Time // when their bytes were last counted
	version   int        // of the paces, which only the latest timer is for
	changed   bool       // they are about to be worked out again
}

type linkKey struct {
	number      int // of a worker or a rack; the scheduler is worker 0
	rack, sends bool
}

type share struct {
	rate  float64
	users *int
}

type transfer struct {
	left, pace float64 // in bytes, and in bytes a second
	shares     []share
	then       func()
}

func newLinks(c *clock, rates flow.Rates) links {
	return links{clock: c, rates: rates, users: map[linkKey]*int{}}
}

// carry takes nil for the scheduler.
func (l *links) carry(from, to *machine, bytes int64, then func()) {
	t := &transfer{left: float64(bytes), then: then}
	use := func(key linkKey, rate float64) {
		if l.users[key] == nil {
			l.users[key] = new(int)
		}
		*l.users[key]++
		t.shares = append(t.shares, share{rate, l.users[key]})
	}
	use(linkKey{number: int(to.id)}, l.rates.WithinRack)
	if from == nil {
		use(linkKey{sends: true}, l.rates.WithinRack)
	} else {
		use(linkKey{number: int(from.id), sends: true}, l.rates.WithinRack)
	}
	if from == nil || from.rack != to.rack {
		use(linkKey{number: to.rack, rack: true}, l.rates.AcrossRacks)
	}
	if from != nil && from.rack != to.rack {
		use(linkKey{number: from.rack, rack: true, sends: true}, l.rates.AcrossRacks)
	}
	l.transfers = append(l.transfers, t)
	if !l.changed { // once for all that begin at this moment
		l.changed = true
		l.after(0, l.update)
	}
}

// update ends the transfers that are done, and sets a timer for the next.
func (l *links) update() {
	var ended []*transfer
	l.transfers = slices.DeleteFunc(l.transfers, func(t *transfer) bool {
		if t.left -= t.pace * (l.now - l.since).Seconds(); t.left >= 1 {
			return false
		}
		ended = append(ended, t)
		for _, s := range t.shares {
			*s.users--
		}
		return true
	})
	soonest := Horizon.Seconds() / 4
	for _, t := range l.transfers {
		t.pace = math.Inf(1)
		for _, s := range t.shares {
			t.pace = min(t.pace, s.rate/float64(*s.users))
		}
		soonest = min(soonest, t.left/t.pace)
	}
	l.since, l.changed, l.version = l.now, false, l.version+1
	if version := l.version; len(l.transfers) > 0 {
		l.after(time.Duration(soonest*float64(time.Second))+1, func() {
			if l.version == version {
				l.update()
			}
		})
	}
	for _, t := range ended {
		t.then()
	}
}
