package worker

import (
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

func TestEndlessGuestsLeaveHostsAQuarter(t *testing.T) {
	const span = 100 * patience
	for _, slots := range []int{1, 2, 8} {
		l := lending{total: slots, on: true, long: slots, changesAt: proto.Never}
		var taken, takenAtFirst time.Duration
		for now := proto.Time(0); now < span; now += time.Second {
			lent := l.of(slots)
			l.reckon(now, lent)
			taken += time.Duration(lent) * time.Second
			if now == patience-time.Second {
				takenAtFirst = taken
			}
		}
		share := float64(taken) / float64(time.Duration(slots)*span)
		if takenAtFirst != time.Duration(slots)*patience || share < 0.74 || share > 0.76 {
			t.Errorf("of %d slots guests take %v at first, and %.2f in all", slots, takenAtFirst, share)
		}
	}
}

func TestThrottledWorkerWakesWhenItMayLendAgain(t *testing.T) {
	l := lending{total: 1, on: true, long: 1, changesAt: proto.Never}
	l.reckon(0, 1)
	l.reckon(2*patience, 0)
	if l.of(1) != 0 || l.changesAt == proto.Never {
		t.Fatalf("after a long guest: %+v", l)
	}
	if l.reckon(l.changesAt, 0); l.of(1) != 1 {
		t.Errorf("when it wakes: %+v", l)
	}
}
