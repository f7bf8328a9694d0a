package results

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/wire"
)

// callerTimeout is how long an attached job that was handed over waits for its caller.
const callerTimeout = time.Minute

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

// Freeze starts no more tasks, and sends the readers to look for their jobs elsewhere.
func (f *Feed) Freeze(now proto.Time) {
	f.GiveUpTied(now)
	f.store.frozen = true
	for _, r := range slices.Concat(slices.Collect(maps.Values(f.store.records)), f.store.recalled.records) {
		r.awaitsCaller = r.awaitsCaller || r.stage == running && slices.ContainsFunc(r.followers, func(to *follower) bool { return to.Attached })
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
func (st *Store) save(r *Record) ledger.SavedJob {
	spec, endedAt := r.job.Spec, int64(0)
	spec.WaitForWorkers = spec.WaitForWorkers || r.awaitsCaller // for the tasks to come: the heir may still be linking
	if r.stage != running {
		spec, endedAt = r.Spec(), st.wall(r.endedAt)
	}
	var site *string
	if standing := r.Standing(); standing.Sited {
		site = new(standing.Site)
	}
	return r.job.Save(&ledger.SavedJob{Spec: spec, Submitted: st.wall(r.submitted), EndedAt: endedAt, Results: r.log.Clone(), Site: site})
}

// Will has the jobs of a frozen owner. It is for the given term, and for workers that may await it.
func (st *Store) Will(now proto.Time, term uint64, awaited bool) *will.Will {
	w := &will.Will{Owner: st.node.ID, Term: term, Awaited: awaited, LastJob: st.core.LastJob(), LastArchive: st.catalog.last}
	expiry := now
	for _, number := range slices.Sorted(maps.Keys(st.records)) {
		r := st.records[number]
		if !r.bequeathed() {
			continue
		}
		w.Jobs = append(w.Jobs, st.save(r))
		w.Notes = append(w.Notes, will.Notes{
			Read: r.read, Deadline: r.deadline, Keyed: r.keyed, Commands: r.commands, StoredOutput: r.storedOutput, StoredResults: r.storedResults,
			Attached: r.awaitsCaller,
		})
		expiry = max(expiry, cmp.Or(r.endedAt, now)+st.retention(r))
	}
	for _, a := range st.catalog.list {
		w.Archives, expiry = append(w.Archives, will.Archive{Summary: *a, Read: st.catalog.read[a.Number]}), max(expiry, st.archiveExpiry(a))
	}
	for _, of := range slices.Sorted(maps.Keys(st.retries)) {
		w.Retries = append(w.Retries, will.Retry{Of: of, As: st.retries[of]})
	}
	w.Expires = st.wall(expiry)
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
		r.read, r.deadline, r.keyed, r.awaitsCaller = notes.Read, notes.Deadline, notes.Keyed, notes.Attached
		r.commands, r.storedOutput, r.storedResults = notes.Commands, notes.StoredOutput, notes.StoredResults
	}
}

// AwaitCallers follows Inherit. It gives up the attached jobs whose callers do not come, so that one who comes later moves its job.
func (f *Feed) AwaitCallers() {
	f.node.Go(func() {
		if err := daemon.Pause(f.node.Life, callerTimeout); err == nil {
			f.node.Step(f.GiveUpOnCallers)
		}
	})
}

// GiveUpOnCallers ends that wait.
func (f *Feed) GiveUpOnCallers(now proto.Time) {
	f.giveUpIf(now, func(r *Record) bool { return r.awaitsCaller && !f.store.frozen })
}

// reattach gives a job its caller back.
func (f *Feed) reattach(reader *Reader, terms Terms, r *Record, after int) {
	terms.Attached, terms.Streamed = true, r.job.Streamed()
	to := f.follow(reader, terms, r, after)
	to.submitter = true
	for _, chunk := range r.chunks {
		f.passOn(to, chunk)
	}
	r.awaitsCaller, r.chunks = false, nil
}
