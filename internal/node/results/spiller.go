package results

import (
	"slices"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/store"
)

const (
	// SpillAbove is how many bytes of results a running job has in memory before the oldest go to the store, spillBytes at a time.
	SpillAbove = 16 << 20
	spillBytes = 4 << 20
)

// mustKeepResults is false while a reader takes them and nobody was promised more, so that such a job costs no disk.
func (r *Record) mustKeepResults() bool {
	return r.job.Spec.Durable || r.job.Spec.Retain != 0 || !slices.ContainsFunc(r.followers, func(to *follower) bool { return !to.Looking })
}

// spillIfDue starts to move the oldest results of a running job to the store.
func (st *Store) spillIfDue(r *Record) {
	if r.log.Bytes <= SpillAbove || r.spill.underWay || !r.mustKeepResults() {
		return
	}
	r.spill.underWay, r.storedOutput = true, true
	part := r.log.Oldest(spillBytes)
	st.node.AfterCommit(func() {
		if st.node.Life.Err() == nil {
			st.node.Go(func() { st.spill(r, &part) })
		}
	})
}

// spillState is how the moving of a job's results to the store is going.
type spillState struct{ underWay, failing bool }

func (st *Store) spill(r *Record, part *job.Log) {
	summary := part.Summary()
	_, err := store.Put(st.node.Life, st.keeper, spillName(st.ID(r), summary), encodeSpill(part))
	if err != nil {
		_ = daemon.Pause(st.node.Life, rewritePause) // the step below notices the end
	}
	st.node.Step(func(proto.Time) {
		if st.node.Closed() || r.stage != running {
			return
		}
		if err != nil && !r.spill.failing {
			st.node.Log.Warn("cannot write a job's results to the store, so they stay in memory", zap.String("job", st.ID(r)), zap.Error(err))
		}
		r.spill = spillState{failing: err != nil}
		if err == nil && r.log.FirstInMemory() == summary.First { // or else they were read, and have made room
			r.log.Spill(summary)
			st.node.Record(ledger.Entry{Kind: ledger.Spilled, Job: r.job.ID, Spill: &summary})
		}
		st.touch(r)
	})
}
