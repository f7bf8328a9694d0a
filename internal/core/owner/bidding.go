package owner

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// A group looks for a free slot for bidRoundTrips, and at least for leastBidDelay, before it displaces anything.
const (
	bidRoundTrips = 8
	leastBidDelay = 10 * time.Millisecond
)

// bidding decides which groups ask for the room of other tasks: those of nested jobs, and those that have waited
// while work of a lower priority runs. Only workers know what would give way, so such a group does without the central.
type bidding struct {
	fleet    *fleet.Fleet
	backlogs *backlog.Set
	queuer   *queuer
}

// review comes before slots are sought. Planned says that the central would place the group's tasks.
func (b *bidding) review(now proto.Time, g *group, planned bool) {
	j := g.job
	// A job that minds its cost or its workers would get any that has lower work.
	outranks := proto.PriorityOf(&j.Spec) > b.fleet.Lowest() && !j.Spec.Opportunistic && (!planned || !j.Spec.QoS.Choosy())
	switch {
	case !outranks || g.line.Len() == 0:
		g.bidsFrom = proto.Never
	case g.bidsFrom == proto.Never:
		g.bidsFrom = now + max(leastBidDelay, bidRoundTrips*b.fleet.RoundTrip())
		if b.queuer.policy.placesByData(g) { // the central weighs what it would displace, as far as it knows of that
			g.bidsFrom += placementTimeout
		}
	}
	bids := !g.seconds && (j.Spec.Depth > 0 || g.bidsFrom <= now)
	if bids == g.Bids() {
		return
	}
	g.SetBids(bids)
	if bids || planned && g.Lane() == proto.LongLane {
		g.cover = cover{retryAt: proto.Never}
		g.rounds.noteCalm()
	}
	if bids && g.ready > 0 {
		b.backlogs.RaiseFlag(now)
	}
	b.queuer.requeueGroup(g)
}

// nextBid is when a group is to be reviewed.
func (g *group) nextBid() proto.Time {
	if g.Bids() || g.seconds {
		return proto.Never
	}
	return g.bidsFrom
}

// mayDisplace reports whether a worker may have room for a group's bid. Tasks begin to wait too often for gossip to follow.
func (g *group) mayDisplace(v *fleet.Worker) bool {
	return g.Bids() && (g.job.Spec.Depth > 0 || v.YieldsTo(g.Rank().Priority))
}
