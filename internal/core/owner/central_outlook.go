package owner

import (
	"cmp"
	"math"
	"slices"
	"time"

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
	start proto.Time
	takes time.Duration
}

func (s span) progress(now proto.Time) float64 {
	return float64(now-s.start) / float64(max(1, s.takes))
}

// hidden is how many general slots run something that the central did not place.
func (v *workerView) hidden() int { return v.general() - v.vacant[freeSlot] - len(v.placed) }

func (v *workerView) notePlaced(now proto.Time, slots int, takes time.Duration) {
	for range slots {
		v.placed = append(v.placed, span{now, takes})
	}
}

// noteVacancy works out which placements have ended, before the vacancy is counted. If none is
// near its end, the newest has found no task.
func (v *workerView) noteVacancy(now proto.Time, m *proto.Vacancy) {
	if v.hidden() <= 0 {
		v.accounted = now
	}
	if p := m.Declined; p != nil && p.Tasks > 0 {
		v.placed = v.placed[:max(0, len(v.placed)-p.Tasks)]
	}
	for ended := min(m.Free-v.hidden(), len(v.placed)); ended > 0; ended-- {
		furthest := slices.MaxFunc(v.placed, func(a, b span) int { return cmp.Compare(a.progress(now), b.progress(now)) })
		i := len(v.placed) - 1
		if furthest.progress(now) >= 0.5 {
			i = slices.Index(v.placed, furthest)
		}
		v.placed = slices.Delete(v.placed, i, i+1)
	}
}

// waits appends how long each general slot is still taken, in rising order. One that is late is
// expected to take as long again. Usual stands in for the time of a task that is hidden. Such a task is
// long if its grant came after its claim had expired, or if an earlier central placed it.
func (v *workerView) waits(now proto.Time, usual time.Duration, waits []time.Duration) []time.Duration {
	first := len(waits)
	add := func(slots int, end proto.Time, takes time.Duration) {
		for ; slots > 0 && now-end <= lateTasks*takes+lateGrace; slots-- {
			waits = append(waits, max(end-now, now-end, takes/20))
		}
	}
	for range min(v.vacant[freeSlot], v.general()) {
		waits = append(waits, 0)
	}
	for _, s := range v.placed {
		add(1, s.start+s.takes, s.takes)
	}
	long, takes := max(0, min(v.hidden(), v.occupancy.Long-len(v.placed))), proto.Scaled(usual, 1/v.speed())
	add(long, v.accounted+takes, takes)
	add(v.hidden()-long, v.accounted, usual)
	slices.Sort(waits[first:])
	return waits[:min(len(waits), first+v.general())]
}

// traffic is how full new demands have lately found the cluster.
type traffic struct {
	busy       average // the share of the general slots' speed
	lastDemand proto.Time
	unmeasured bool
}

func (t *traffic) measure(workers []*workerView) {
	const memory = 8
	if !t.unmeasured {
		return
	}
	busy, all := 0.0, math.SmallestNonzeroFloat64
	for _, v := range workers {
		if v.usable() {
			busy, all = busy+float64(max(0, v.general()-v.vacant[freeSlot]))*v.speed(), all+float64(v.general())*v.speed()
		}
	}
	t.unmeasured = false
	t.busy.add(busy/all, memory)
}

// toll is the share by which a wait for a slot counts extra. If each job waited whenever that paid for
// itself, the slow workers would idle while the queue grew, and a busy cluster would do worse than
// with no plan. It is for the sake of jobs to come, so it lapses when none has come for a task's time.
func (t *traffic) toll(now proto.Time, task time.Duration) float64 {
	const most = 4
	busy := t.busy.mean
	return most * busy * busy * busy * math.Exp(-float64(now-t.lastDemand)/float64(max(1, task)))
}
