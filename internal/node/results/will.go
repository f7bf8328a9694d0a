package results

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/archive"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// unfinishedGrace is how long an unfinished job in a will lasts beyond its retention: as long as workers keep its tasks.
	unfinishedGrace = time.Hour
	// maxFilterWords is room for over five million keys.
	maxFilterWords = wire.MaxFrame / 4 / 8
)

func (r *Record) tied() bool {
	return r.stage == running && slices.ContainsFunc(r.followers, (*follower).tied)
}

// bequeathed reports whether a job goes into its owner's will.
func (r *Record) bequeathed() bool { return !r.tied() && (r.stage == running || !r.delivered()) }

// HasEstate reports whether there is any job to leave in a will.
func (st *Store) HasEstate() bool {
	for _, r := range st.records {
		if r.bequeathed() {
			return true
		}
	}
	return len(st.catalog.list) > 0
}

// EstateExpiry is when the last of those jobs would expire if they were left now, in Unix nanoseconds.
func (st *Store) EstateExpiry(now proto.Time) int64 {
	expiry := now
	for _, r := range st.records {
		if r.bequeathed() {
			expiry = max(expiry, cmp.Or(r.endedAt, now+unfinishedGrace)+st.retention(r))
		}
	}
	for _, a := range st.catalog.list {
		expiry = max(expiry, st.archiveExpiry(a))
	}
	return st.wall(expiry)
}

// EstateKeys is filters of their keys. If those would not fit a message, it is one that every key passes.
func (st *Store) EstateKeys() [][]uint64 {
	var keys []string
	for key, r := range st.keys {
		if r.bequeathed() {
			keys = append(keys, key)
		}
	}
	filters, words := [][]uint64{archive.FilterOf(keys)}, 0
	for _, a := range st.catalog.list {
		filters, words = append(filters, a.Keys), words+len(a.Keys)
	}
	if words > maxFilterWords {
		return [][]uint64{{math.MaxUint64}}
	}
	return filters
}

// Freeze starts no more tasks, and sends the readers to look for their jobs elsewhere.
func (f *Feed) Freeze(now proto.Time) {
	f.GiveUpTied(now)
	f.store.frozen = true
	for _, r := range slices.Concat(slices.Collect(maps.Values(f.store.records)), f.store.recalled.records) {
		r.detach()
		f.dismiss(r, job.Errorf(job.Unavailable, "the scheduler of job %s is stopping, and leaves the job to another or to its own restart; ask again", f.store.ID(r)))
		f.store.touch(r)
	}
}

func (f *Feed) dismiss(r *Record, why *job.Error) {
	for _, to := range slices.Clone(r.followers) {
		f.node.Send(to.reader.peer, &wire.Failed{Ref: to.Ref, Error: *why})
		f.unfollow(to)
	}
}

// save shares memory with the job, so that must no longer change.
func (st *Store) save(r *Record) (saved ledger.SavedJob) {
	st.saveInto(&saved, r)
	saved.Results = r.log.Clone()
	return saved
}

// saveInto fills a zero SavedJob, which is good until the job next changes.
func (st *Store) saveInto(saved *ledger.SavedJob, r *Record) {
	r.job.Save(saved)
	saved.Submitted, saved.Results = st.wall(r.submitted), r.log
	if r.stage == running {
		saved.Spec.WaitForWorkers = saved.Spec.WaitForWorkers || r.awaitsCaller // for the tasks to come: the heir may still be linking
	} else {
		saved.Spec.Deadline, saved.EndedAt = cmp.Or(r.deadline, saved.Spec.Deadline), st.wall(r.endedAt)
	}
	if standing := r.Standing(); standing.Sited {
		saved.Site = new(standing.Site)
	}
}

// Will has the jobs of a frozen owner. It is for the given term, and for workers that may await it.
func (st *Store) Will(now proto.Time, term uint64, awaited bool) *will.Will {
	w := &will.Will{Owner: st.node.ID, Term: term, Awaited: awaited, LastJob: st.core.LastJob(), LastArchive: st.catalog.last}
	for _, number := range slices.Sorted(maps.Keys(st.records)) {
		r := st.records[number]
		if !r.bequeathed() {
			continue
		}
		w.Jobs = append(w.Jobs, st.save(r))
		w.Notes = append(w.Notes, will.Notes{
			Read: r.read, Deadline: r.deadline, Keyed: r.promised, Commands: r.commands, StoredOutput: r.storedOutput, StoredResults: r.storedResults,
			Attached: r.awaitsCaller, Leased: r.leased,
		})
	}
	for _, a := range st.catalog.list {
		w.Archives = append(w.Archives, will.Archive{Summary: *a, Read: st.catalog.read[a.Number]})
	}
	for _, of := range slices.Sorted(maps.Keys(st.retries)) {
		w.Retries = append(w.Retries, will.Retry{Of: of, As: st.retries[of]})
	}
	w.Expires = st.EstateExpiry(now)
	return w
}

// Inherit is Resume for a will, whose jobs the core has taken over.
func (st *Store) Inherit(now proto.Time, wall int64, jobs []*core.Job, w *will.Will) {
	st.retries, st.catalog.last, st.someRead = ledger.Retries{}, w.LastArchive, true
	for _, retry := range w.Retries {
		st.retries[retry.Of] = retry.As
	}
	for i := range w.Archives {
		a := &w.Archives[i]
		st.addArchive(new(a.Summary))
		if len(a.Read) > 0 {
			st.catalog.read[a.Summary.Number] = a.Read
		}
	}
	st.Resume(now, wall, jobs, w.Jobs)
	for i, j := range jobs {
		r, notes := Of(j), w.Notes[i]
		r.read, r.deadline, r.promised, r.awaitsCaller, r.leased = notes.Read, notes.Deadline, notes.Keyed, notes.Attached, notes.Leased
		r.commands, r.storedOutput, r.storedResults = notes.Commands, notes.StoredOutput, notes.StoredResults
		st.touch(r)
	}
}
