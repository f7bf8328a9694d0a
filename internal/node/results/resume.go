package results

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// ReaderGrace is how long a new leader keeps the jobs whose retention has run out, so that the
// readers who were waiting for it can come back. It is short, or else nothing would expire while
// leaders change often.
const ReaderGrace = 5 * time.Second

// TaskOverhead is what a task weighs besides its own size.
const TaskOverhead = 128

// Resume enters the jobs that the core has taken over from a ledger, with nil for those that it has
// not. Wall is the present in Unix nanoseconds.
func (st *Store) Resume(now proto.Time, wall int64, jobs []*core.Job, saved []ledger.SavedJob) {
	ago := func(at int64) proto.Time { return now - max(0, proto.Time(wall-at)) }
	st.keepUntil = now + min(ReaderGrace, st.retain)
	var over []*Record
	for i, j := range jobs {
		if j == nil {
			continue
		}
		from := &saved[i]
		r := &Record{log: from.Results, weight: j.Counts.Total * TaskOverhead, sent: !from.State.Ended()}
		for _, tasks := range from.Tasks {
			r.weight += len(tasks)
		}
		j.Tag = r
		st.Begin(ago(from.Submitted), j)
		if from.State.Ended() {
			r.endedAt, r.resumed = ago(from.EndedAt), standingOf(from)
			over = append(over, r)
		}
	}
	slices.SortStableFunc(over, func(a, b *Record) int { return cmp.Compare(a.endedAt, b.endedAt) })
	for _, r := range over {
		st.End(r.endedAt, r.job)
	}
}

// ResumeArchives enters the archives of a ledger, and numbers new ones after the last.
func (st *Store) ResumeArchives(archives []ledger.Archive, last int) {
	st.catalog.last = last
	for i := range archives {
		st.addArchive(&archives[i])
	}
}

// standingOf takes each task that succeeded to have had its part of the budget, since the ledger has no prices.
func standingOf(saved *ledger.SavedJob) *Standing {
	at := &Standing{Sited: saved.Site != nil}
	if at.Sited {
		at.Site = *saved.Site
	}
	if qos := saved.Spec.QoS; qos != nil {
		at.Spent = qos.Budget * float64(saved.Counts.Succeeded) / float64(saved.Counts.Total)
	}
	return at
}
