package core

import (
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
)

// Policy is a combination of mechanisms.
type Policy struct {
	Name string

	// classes divides jobs into short and long, with a reserve and a central.
	classes bool
	// pooled makes a reservation name a backlog instead of a group. With it come ranks, carried
	// tasks, further rounds, flags, unproven jobs, shares, and a central that waits for free slots.
	pooled bool
	// sticky keeps a short reservation while it has tasks, instead of spending it on one.
	sticky bool
	// steals lets an idle worker take reservations that are stuck behind long work.
	steals bool
	// refusals is how often workers with long work may turn a short probe away.
	refusals int
	// leastRemaining reorders a worker's queue by the work that jobs have left.
	leastRemaining bool
	minProbes      int
}

var policies = []Policy{
	{Name: "harrier", classes: true, pooled: true, sticky: true},
	{Name: "sparrow"},
	{Name: "hawk", classes: true, steals: true},
	{Name: "eagle", classes: true, sticky: true, refusals: 2, leastRemaining: true, minProbes: 20},
}

// PolicyNamed looks a policy up.
func PolicyNamed(name string) (Policy, error) {
	for _, p := range policies {
		if p.Name == name {
			return p, nil
		}
	}
	return Policy{}, fmt.Errorf("policy: %q is unknown; choose harrier, sparrow, hawk or eagle", name)
}

// DefaultReserve is the fraction of slots kept from long tasks unless a setting says otherwise.
const DefaultReserve = 0.1

// Settings are the same on every node of a cluster.
type Settings struct {
	Policy  Policy
	Reserve float64
	Cutoff  time.Duration // zero: it sets itself
	Tenants map[string]TenantSettings
}

// Shares divides the reserve over the cluster's workers.
func (s Settings) Shares(workers []hybrid.Worker) []hybrid.Share {
	if !s.Policy.classes {
		return make([]hybrid.Share, len(workers))
	}
	return hybrid.Spread(workers, s.Reserve)
}

// The tuning constants. One set serves every workload.
const (
	probesPerTask = 2
	// drawsPerProbe bounds the search for slots that are not known to be taken.
	drawsPerProbe = 64
	// smallPool is up to how many slots are all probed, once a first round has not been enough.
	smallPool = 64
	// maxBounces is after how many hand-backs a task is no longer offered on at once.
	maxBounces = 3
	// calmTasks is how many carried tasks in a row must start before spare probes are left out.
	calmTasks = 32
	// backOff multiplies the pause, and divides the probes, after a round that bound few tasks.
	backOff = 8
	// flagInterval is the least time between versions of a flag, and profileInterval of a profile.
	flagInterval    = 100 * time.Millisecond
	profileInterval = 5 * time.Second

	// reviewInterval is the least time between two passes over all jobs, as workers come and go.
	reviewInterval = 50 * time.Millisecond
	// passPause is the least time between two passes over many groups, for each of them.
	passPause = 20 * time.Microsecond
	// gossipBytes is how much of a gossiped value a list may fill.
	gossipBytes = 900

	// aheadWork is the most tiny work granted to one slot, counting aheadOverhead for each task.
	aheadWork     = time.Millisecond
	aheadOverhead = 4 * time.Microsecond
	// aheadPatience is how long such tasks may wait for a slot before they are handed back.
	aheadPatience = 2 * aheadWork
	// grantBytes is the size from which a message takes no further task.
	grantBytes = 4 << 20

	// A claim holds its slots for claimRoundTrips, within these bounds.
	claimRoundTrips = 4
	minClaimHold    = 5 * time.Millisecond
	maxClaimHold    = 250 * time.Millisecond

	// awayPatience is how long the attempts of a worker whose link has closed wait to be adopted.
	awayPatience = 2 * time.Second
	stealTries   = 10
)

// smooth moves an average an eighth of the way to a sample.
func smooth(average, sample time.Duration) time.Duration { return average + (sample-average)/8 }

func (w Want) total() int { return w[ShortLane] + w[PilotLane] + w[UnprovenLane] + w[LongLane] }

func wantOf(lane Lane, tasks int) (w Want) {
	w[lane] = tasks
	return w
}

// forLane is how many tasks of a lane fit.
func (r Room) forLane(lane Lane) int {
	switch lane {
	case ShortLane:
		return r.Slots
	case PilotLane:
		return r.Pilots
	}
	return r.General
}

// limit is the part of the room that lies within so many slots.
func (r Room) limit(slots int) Room {
	return Room{Slots: slots, General: min(r.General, slots), Pilots: min(r.Pilots, slots)}
}

func (r Room) times(n int) Room {
	return Room{Slots: r.Slots * n, General: r.General * n, Pilots: r.Pilots * n}
}

// without is what is left once a task has its part.
func (o Offer) without(kind *Kind, lane Lane) Offer {
	for range kind.width() {
		o.Room = o.Room.take(lane)
	}
	return Offer{o.Room, o.Free.Plus(kind.resources(), -1)}
}

// within reports whether another offer has at least as much of everything.
func (o Offer) within(other *Offer) bool {
	return o.Room.Slots <= other.Room.Slots && o.Room.General <= other.Room.General && o.Room.Pilots <= other.Room.Pilots &&
		other.Free.Holds(o.Free, 1) == 1
}

// take is what is left once a task of the lane has a slot.
func (r Room) take(lane Lane) Room {
	if lane != ShortLane {
		r.General, r.Pilots = max(0, r.General-1), max(0, r.Pilots-1)
	}
	return r.limit(r.Slots - 1)
}
