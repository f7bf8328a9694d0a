package central

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// vacancy is a kind of room for long tasks. They are used in this order.
type vacancy int

const (
	freeSlot       vacancy = iota
	guaranteedSlot         // in the share that long work is guaranteed; a placement may have to wait for it
	vacancyKinds
)

type vacancies [vacancyKinds]int

// host is a worker as the central knows it.
type host struct {
	*fleet.Worker
	vacant          vacancies
	vacantResources job.Resources
	listed          [vacancyKinds]bool // in hosts.vacant
	pressure        float64            // how much recent long work could use only such workers
	outlook         outlook
	queued          longQueue
}

// vacanciesFor is how many tasks of a size it has a kind of vacancy for. A guaranteed slot is no use
// to a sized task, which has workers withhold for it instead.
func (h *host) vacanciesFor(size *proto.Kind, kind vacancy) int {
	if !h.Usable() || kind == guaranteedSlot && size.Sized() {
		return 0
	}
	return size.Fits(h.vacant[kind], h.vacantResources)
}

func (h *host) take(size *proto.Kind, kind vacancy, tasks int) {
	h.vacant[kind] -= tasks * size.Width()
	h.vacantResources = h.vacantResources.Plus(size.Amounts(), -tasks)
}

// hidden is how many general slots run something that the central did not place.
func (h *host) hidden() int { return h.General() - h.vacant[freeSlot] - len(h.outlook.placed) }

// pressureHalving is after how many demands the pressure of earlier ones counts half.
const pressureHalving = 2048

// hosts is the central's records of the fleet's workers.
type hosts struct {
	fleet    *fleet.Fleet
	byNumber []*host
	vacant   [vacancyKinds][]*host // a host may have used its vacancies up since
	presses  int
	pressed  bool // some host has pressure
}

func (hs *hosts) add(now proto.Time, v *fleet.Worker) {
	if v.Number == len(hs.byNumber) {
		hs.byNumber = append(hs.byNumber, nil)
	}
	hs.byNumber[v.Number] = &host{Worker: v, outlook: outlook{accounted: now}}
}

func (hs *hosts) of(v *fleet.Worker) *host { return hs.byNumber[v.Number] }

func (hs *hosts) all(yield func(*host) bool) {
	for _, v := range hs.fleet.Workers() {
		if !yield(hs.of(v)) {
			return
		}
	}
}

func (hs *hosts) addVacancy(now proto.Time, h *host, m *proto.Vacancy) {
	h.noteEnded(now, m)
	for kind, more := range (vacancies{freeSlot: m.Free, guaranteedSlot: m.Guaranteed}) {
		h.vacant[kind] = max(0, min(h.Slots, h.vacant[kind]+more))
		if h.vacant[kind] > 0 && !h.listed[kind] {
			h.listed[kind] = true
			hs.vacant[kind] = append(hs.vacant[kind], h)
		}
	}
	if len(m.Resources) > 0 {
		sum := h.vacantResources.Plus(m.Resources, 1)
		h.vacantResources = sum.Plus(sum.Plus(h.Info.Resources, -1), -1) // at most what it has
	}
}

// dropFull takes the hosts without a kind of vacancy off its list, from a place in it onwards.
func (hs *hosts) dropFull(kind vacancy, from int) {
	for _, h := range hs.vacant[kind][from:] {
		h.listed[kind] = h.vacant[kind] > 0 && !h.Gone()
	}
	left := slices.DeleteFunc(hs.vacant[kind][from:], func(h *host) bool { return !h.listed[kind] })
	hs.vacant[kind] = hs.vacant[kind][:from+len(left)]
}

// press notes that work wants a pool that lacks some workers. Each of the pool's is the scarcer by
// the part of the pool that the work would fill.
func (hs *hosts) press(p *fleet.Pool, tasks int) {
	hs.presses++
	if hs.presses%pressureHalving == 0 && hs.pressed {
		hs.pressed = false
		for h := range hs.all {
			h.pressure /= 2
			if h.pressure < 1e-6 {
				h.pressure = 0
			}
			hs.pressed = hs.pressed || h.pressure > 0
		}
	}
	if p.Workers() == len(hs.fleet.Workers()) || len(p.Need.Avoid) > 0 {
		return
	}
	hs.pressed = true
	for v := range hs.fleet.Members(p) {
		hs.of(v).pressure += min(1, float64(tasks)/float64(p.Places()))
	}
}
