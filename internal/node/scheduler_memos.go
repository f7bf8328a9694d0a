package node

import (
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// A client moves its job when this scheduler goes, so it is told ahead of time what the next one must know.

func (s *Scheduler) tellMovers(r *record, memo job.Memo) {
	for _, f := range r.followers {
		if f.movable {
			s.send(f.session.peer, &wire.Reply{Ref: f.ref, Memo: new(memo)})
		}
	}
}

// tellTries tells what some tasks have used up.
func (s *Scheduler) tellTries(r *record, indexes ...int) {
	var memo job.Memo
	for _, index := range indexes {
		if try, unfinished := r.job.TryOf(index); unfinished {
			memo.Tries = append(memo.Tries, try)
		}
	}
	if len(memo.Tries) > 0 {
		s.tellMovers(r, memo)
	}
}

// standing is where a job keeps together, and what it has spent.
type standing struct {
	site  string
	sited bool
	spent float64
}

func (r *record) standing() standing {
	if r.resumed != nil {
		return *r.resumed
	}
	site, sited := r.job.Site()
	return standing{site, sited, r.job.Spent()}
}

// tellStanding goes ahead of the results that it follows from. Most jobs have nothing to tell.
func (s *Scheduler) tellStanding(f *follower) {
	now := f.record.standing()
	if !f.movable || now == f.told {
		return
	}
	memo := &job.Memo{Spent: now.spent}
	f.told = now
	if now.sited {
		memo.Site = new(now.site)
	}
	s.send(f.session.peer, &wire.Reply{Ref: f.ref, Memo: memo})
}
