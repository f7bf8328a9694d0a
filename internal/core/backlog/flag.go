package backlog

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	// flagInterval is the least time between two versions of a flag.
	flagInterval = 100 * time.Millisecond
	// Probes have found few idle slots by the time that a flag goes up, so it reckons that one in idleShare is.
	idleShare = 50
)

// flag tells all workers, by gossip, of backlogs for which probes have not found enough slots.
type flag struct {
	gossiped    proto.Flag
	publishAt   proto.Time
	publishedAt proto.Time
}

// Flag is the value to gossip.
func (s *Set) Flag() proto.Flag { return s.flag.gossiped }

// RaiseFlag has the flag brought up to date as soon as its rate allows. A lowered one goes up only
// if the backlog lasts: gossip is slow, and would send workers after tasks that are long gone.
func (s *Set) RaiseFlag(now proto.Time) {
	at := now + flagInterval
	if s.flag.gossiped.Raised() {
		at = max(now, s.flag.publishedAt+flagInterval)
	}
	s.flag.publishAt = min(s.flag.publishAt, at)
}

// publishFlag asks about as many idle workers to answer as there are tasks, and more each time.
// It lists the best-ranked backlogs that fit a gossiped value; rounds of probes serve the others.
func (s *Set) publishFlag(now proto.Time) {
	var waiting []*Backlog
	for _, b := range s.open {
		_, b.flagLead = b.ReservationFor(now, nil)
		if b.flagLead != nil {
			waiting = append(waiting, b)
		}
	}
	slices.SortFunc(waiting, func(a, b *Backlog) int { return Compare(a.flagLead, b.flagLead) })
	next, tasks := proto.Flag{Version: s.flag.gossiped.Version + 1}, 0
	var encoded []byte
	for _, b := range waiting {
		r, _ := b.ReservationFor(now, nil)
		encoded, _ = r.MarshalMsg(encoded) // plain fields cannot fail
		if len(encoded) > proto.GossipBytes {
			b.flagLead = nil
			continue
		}
		next.Backlogs = append(next.Backlogs, r)
		tasks += r.Want.Total()
		only, longer := b.audiences(), encoded
		for i := range only {
			longer, _ = only[i].MarshalMsg(longer)
		}
		if len(longer) <= proto.GossipBytes {
			next.Only, encoded = append(next.Only, only...), longer
		}
	}
	if tasks > 0 {
		next.Odds = min(1, max(2*s.flag.gossiped.Odds, float64(fleet.ProbesPerTask*tasks*idleShare)/float64(max(1, s.fleet.Slots()))))
	}
	s.flag = flag{gossiped: next, publishAt: proto.Never, publishedAt: now}
}

// audiences is nil if some of the tasks require nothing.
func (b *Backlog) audiences() (all []proto.Audience) {
	for _, q := range b.queues {
		if len(q.pool.Need.Require) == 0 {
			return nil
		}
		all = append(all, proto.Audience{Group: b.ID, Require: q.pool.Need.Require})
	}
	return all
}
