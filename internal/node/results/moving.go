package results

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// A client moves its job when this scheduler goes, so it is told ahead of time what the next one must know.

// TellMovers sends a memo to the readers that would move a job.
func (f *Feed) TellMovers(r *Record, memo job.Memo) {
	for _, to := range r.followers {
		if to.Movable {
			f.node.Send(to.reader.peer, &wire.Memo{Ref: to.Ref, Memo: memo})
		}
	}
}

// TellTries tells them what some tasks have used up.
func (f *Feed) TellTries(r *Record, indexes ...int) {
	var memo job.Memo
	now := f.node.Clock()
	for _, index := range indexes {
		if try, unfinished := r.job.TryOf(now, index); unfinished {
			memo.Tries = append(memo.Tries, try)
		}
	}
	if len(memo.Tries) > 0 {
		f.TellMovers(r, memo)
	}
}

// tellStanding goes ahead of the results that it follows from. Most jobs have nothing to tell.
func (f *Feed) tellStanding(to *follower) {
	standing := to.record.Standing()
	if !to.Movable || standing == to.told {
		return
	}
	to.told = standing
	memo := job.Memo{Spent: standing.Spent}
	if standing.Sited {
		memo.Site = new(standing.Site)
	}
	f.node.Send(to.reader.peer, &wire.Memo{Ref: to.Ref, Memo: memo})
}

// GiveUpAll gives up every job that has not ended.
func (f *Feed) GiveUpAll(now proto.Time) { f.giveUpIf(now, func(*Record) bool { return true }) }

// GiveUpTied gives up those that cannot be handed over.
func (f *Feed) GiveUpTied(now proto.Time) { f.giveUpIf(now, (*Record).tied) }

func (f *Feed) giveUpIf(now proto.Time, chosen func(*Record) bool) {
	for _, j := range slices.Collect(f.core.Unfinished()) {
		if r := Of(j); chosen(r) {
			f.giveUp(now, r)
		}
	}
}

// giveUp stops the tasks of a job that this scheduler will not finish. Nobody has cancelled the
// job, so its readers and all who ask after it are told that it is lost, as after a crash.
func (f *Feed) giveUp(now proto.Time, r *Record) {
	f.TellTries(r, r.job.Unended([]job.State{job.Running}, 0, r.job.Counts.Total)...)
	f.store.lose(r)
	f.dismiss(r, r.lost)
	f.abandon(now, r, job.ByCluster)
}
