package central

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/moving"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// A slot is left out of plans once it is late by lateTasks times its task and by lateGrace, so that
// no job waits for ever behind a task that hangs.
const (
	lateTasks = 4
	lateGrace = 10 * time.Second
)

// outlook is when the central expects a worker's general slots to come free.
type outlook struct {
	placed    []span     // oldest first
	accounted proto.Time // when each of the slots was last either vacant or placed
}

type span struct {
	start    proto.Time
	takes    time.Duration
	priority int
}

func (s span) progress(now proto.Time) float64 {
	return float64(now-s.start) / float64(max(1, s.takes))
}

func (o *outlook) notePlaced(now proto.Time, slots int, takes time.Duration, priority int) {
	for range slots {
		o.placed = append(o.placed, span{now, takes, priority})
	}
}

// below is how long each placed task of a lower priority has run.
func (o *outlook) below(now proto.Time, priority int) (ran []time.Duration) {
	for _, s := range o.placed {
		if s.priority < priority {
			ran = append(ran, now-s.start)
		}
	}
	return ran
}

// displace forgets the latest of those, if there is one. So should its worker decline, it is not tried again.
func (o *outlook) displace(priority int) bool {
	for i, s := range slices.Backward(o.placed) {
		if s.priority < priority {
			o.placed = slices.Delete(o.placed, i, i+1)
			return true
		}
	}
	return false
}

// noteEnded works out which placements have ended, before a vacancy is counted. If none is
// near its end, the newest has found no task.
func (h *host) noteEnded(now proto.Time, m *proto.Vacancy) {
	o := &h.outlook
	if h.hidden() <= 0 {
		o.accounted = now
	}
	if p := m.Declined; p != nil && p.Tasks > 0 {
		o.placed = o.placed[:max(0, len(o.placed)-p.Tasks)]
	}
	for range min(m.Free-h.hidden(), len(o.placed)) {
		furthest := slices.MaxFunc(o.placed, func(a, b span) int { return cmp.Compare(a.progress(now), b.progress(now)) })
		i := len(o.placed) - 1
		if furthest.progress(now) >= 0.5 {
			i = slices.Index(o.placed, furthest)
		}
		o.placed = slices.Delete(o.placed, i, i+1)
	}
}

// waits appends how long each general slot is still taken, in rising order. One that is late is
// expected to take as long again. Usual stands in for the time of a task that is hidden. Such a task is
// long if its grant came after its claim had expired, or if an earlier central placed it.
func (h *host) waits(now proto.Time, usual time.Duration, waits []time.Duration) []time.Duration {
	o, first := &h.outlook, len(waits)
	add := func(slots int, end proto.Time, takes time.Duration) {
		for ; slots > 0 && now-end <= lateTasks*takes+lateGrace; slots-- {
			waits = append(waits, max(end-now, now-end, takes/20))
		}
	}
	for range min(h.vacant[freeSlot], h.General()) {
		waits = append(waits, 0)
	}
	for _, s := range o.placed {
		add(1, s.start+s.takes, s.takes)
	}
	long, takes := max(0, min(h.hidden(), h.LongSlots()-len(o.placed))), proto.Scaled(usual, 1/h.Speed())
	add(long, o.accounted+takes, takes)
	add(h.hidden()-long, o.accounted, usual)
	slices.Sort(waits[first:])
	return waits[:min(len(waits), first+h.General())]
}

// traffic is how full new demands have lately found the cluster.
type traffic struct {
	busy       moving.Average // the share of the general slots' speed
	lastDemand proto.Time
	unmeasured bool
}

func (t *traffic) noteDemand(now proto.Time) { t.lastDemand, t.unmeasured = now, true }

func (t *traffic) measure(hs *hosts) {
	const memory = 8
	if !t.unmeasured {
		return
	}
	busy, all := 0.0, math.SmallestNonzeroFloat64
	for h := range hs.all {
		if h.Usable() {
			busy += float64(max(0, h.General()-h.vacant[freeSlot])) * h.Speed()
			all += float64(h.General()) * h.Speed()
		}
	}
	t.unmeasured = false
	t.busy.Add(busy/all, memory)
}

// toll is the share by which a wait for a slot counts extra. If each job waited whenever that paid for
// itself, the slow workers would idle while the queue grew, and a busy cluster would do worse than
// with no plan. It is for the sake of jobs to come, so it lapses when none has come for a task's time.
func (t *traffic) toll(now proto.Time, task time.Duration) float64 {
	const most = 4
	busy := t.busy.Mean
	return most * busy * busy * busy * math.Exp(-float64(now-t.lastDemand)/float64(max(1, task)))
}
