package results

import (
	"math/bits"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/archive"
	"github.com/harrier-sched/harrier/internal/node/daemon"
)

const (
	// ArchiveBytes is how much memory ended jobs may take before some go into an archive.
	ArchiveBytes = 4 << 20
	// An archive takes no more jobs once it has maxBatchBytes.
	maxBatchBytes = 2 * ArchiveBytes
	// New jobs are refused while ended ones take maxStuckBytes and cannot be archived, or take maxWaitingBytes in any case.
	maxStuckBytes   = 32 << 20
	maxWaitingBytes = 512 << 20
	// rewritePause comes before another try to write an archive.
	rewritePause = time.Second
)

// Archiver moves ended jobs from memory into archives, one archive at a time.
type Archiver struct {
	node    *daemon.Node
	store   *Store
	above   int   // the memory that ended jobs may take
	failure error // why the present one is not written yet
}

// NewArchiver makes the archiver of a store.
func NewArchiver(store *Store) *Archiver {
	return &Archiver{node: store.node, store: store, above: ArchiveBytes}
}

// KeepNone has every job archived as it ends, for an owner that takes no new ones.
func (ar *Archiver) KeepNone() { ar.above = 0 }

// Refusal is why no job should be taken, or nil.
func (ar *Archiver) Refusal() *job.Error {
	switch weight := ar.store.kept.weight(); {
	case ar.failure != nil && weight > maxStuckBytes:
		refusal := job.Errorf(job.Overloaded, "this scheduler has nowhere to keep more ended jobs: %v", ar.failure)
		refusal.Lasting = true
		return refusal
	case weight > maxWaitingBytes:
		return job.Errorf(job.Overloaded, "this scheduler has %d MiB of ended jobs yet to write to its store; try again later", weight>>20)
	}
	return nil
}

// StartIfDue is for the end of each step.
func (ar *Archiver) StartIfDue(now proto.Time) {
	if ar.store.kept.weight() > ar.above && !ar.store.frozen && ar.store.catalog.writing == "" {
		ar.start(now)
	}
}

func (ar *Archiver) start(now proto.Time) {
	st := ar.store
	if ar.node.Closed() {
		return
	}
	records := st.nextBatch()
	jobs := make([]archive.Job, len(records))
	for i, r := range records {
		jobs[i] = st.toArchive(now, r)
	}
	number, holder := st.beginArchive()
	ar.node.Go(func() { ar.write(archive.Encode(number, holder, jobs), records) })
}

// write insists, until the batch is stored or none of its jobs is left.
func (ar *Archiver) write(batch *archive.Batch, records []*Record) {
	for done := false; !done; {
		err := batch.Put(ar.node.Life, ar.store.keeper)
		if ar.node.Life.Err() != nil {
			return
		}
		ar.node.Step(func(proto.Time) {
			left := stillShelved(records)
			done = err == nil || len(left) == 0
			if done {
				ar.failure = nil
				ar.store.endArchive(batch.Summary, left)
				return
			}
			if ar.failure == nil {
				ar.node.Log.Warn("cannot write ended jobs to the store, so they stay in memory", zap.Error(err))
			}
			ar.failure = err
		})
		if !done {
			_ = daemon.Pause(ar.node.Life, rewritePause) // the next try notices the end
		}
	}
}

func stillShelved(records []*Record) (left []*Record) {
	for _, r := range records {
		if r.stage == shelved {
			left = append(left, r)
		}
	}
	return left
}

// cohort is jobs that will go at about the same time. An archive has only one, since its room
// and that of its jobs' output is freed when the last of them goes.
type cohort struct {
	ownRetention bool
	read         bool
	period       time.Duration // an eighth to a quarter of the retention
	expiry       time.Duration // in periods
}

func (st *Store) cohortOf(r *Record) cohort {
	period := time.Duration(1) << bits.Len64(uint64(st.retention(r)/8))
	return cohort{r.job.Spec.Retain != 0, r.expendable(), period, st.expiry(r) / period}
}

// nextBatch is the oldest jobs of the cohort that takes the most memory.
func (st *Store) nextBatch() []*Record {
	cohorts, largest := map[cohort]*shelf{}, &shelf{}
	for _, r := range st.kept.records {
		c := st.cohortOf(r)
		if cohorts[c] == nil {
			cohorts[c] = &shelf{}
		}
		sh := cohorts[c]
		sh.add(r)
		if sh.weight() > largest.weight() {
			largest = sh
		}
		if sh.weight() >= maxBatchBytes {
			break
		}
	}
	return largest.records
}

// toArchive shares memory with the job, which no longer changes.
func (st *Store) toArchive(now proto.Time, r *Record) archive.Job {
	j := r.job
	return archive.Job{
		Row:   archive.Row{Number: j.ID, Status: st.Status(now, r), Key: KeyOf(&j.Spec), Retain: j.Spec.Retain, Spent: r.Standing().Spent, Keyed: r.promised, Stored: r.storedResults},
		Saved: st.save(r),
	}
}

func (st *Store) beginArchive() (number int, holder string) {
	st.catalog.last++
	st.catalog.writing = archive.NewHolder(st.node.ID, st.catalog.last)
	return st.catalog.last, st.catalog.writing
}

// endArchive lets go of the jobs that are now in an archive. One with no jobs expires at once.
func (st *Store) endArchive(summary ledger.Archive, records []*Record) {
	var all, read []proto.JobID
	for _, r := range records {
		all = append(all, r.job.ID)
		if r.expendable() {
			read = append(read, r.job.ID)
		}
		st.unlist(r)
		r.archive()
	}
	st.kept.tidy(shelved)
	summary.Jobs = ledger.SetOf(all)
	if len(read) > 0 {
		st.catalog.read[summary.Number] = ledger.SetOf(read)
	}
	st.catalog.writing = ""
	st.addArchive(&summary)
	st.node.Record(summary.Entry())
}
