package results

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	// recordOverhead is about what an ended job takes in memory besides its results and its tasks.
	recordOverhead = 2 << 10
	// expiryInterval is the least time between two searches for what has expired.
	expiryInterval = 100 * time.Millisecond
)

// shelf is some ended jobs in memory.
type shelf struct {
	records []*Record // in the order of their coming
	bytes   int
}

func (sh *shelf) add(r *Record) { sh.records, sh.bytes = append(sh.records, r), sh.bytes+r.retained() }

func (sh *shelf) takeOldest() *Record {
	oldest := sh.records[0]
	sh.records[0] = nil
	sh.records, sh.bytes = sh.records[1:], sh.bytes-oldest.retained()
	return oldest
}

// tidy takes off the jobs that have passed the shelf's stage.
func (sh *shelf) tidy(own stage) {
	sh.records = slices.DeleteFunc(sh.records, func(r *Record) bool {
		if r.stage != own {
			sh.bytes -= r.retained()
		}
		return r.stage != own
	})
}

// weight is the memory that the jobs take.
func (sh *shelf) weight() int { return sh.bytes + len(sh.records)*recordOverhead }

// shelve starts the retention of a job that has ended. A later follower keeps what it has yet to read.
func (st *Store) shelve(r *Record) {
	r.shelve()
	st.expireAt = min(st.expireAt, st.expiry(r))
	if !r.delivered() {
		st.kept.add(r)
		st.noteRead(r)
		return
	}
	if r.packs() {
		var saved ledger.SavedJob
		st.saveInto(&saved, r)
		st.delivered.pack(&saved, r.endedAt)
		st.unlist(r)
		r.forget()
	} else {
		st.delivered.add(r)
	}
	for st.delivered.overflows() {
		st.forgetOldestDelivered()
	}
}

func (st *Store) forgetOldestDelivered() {
	if number, packed := st.delivered.takeOldest(); !packed {
		st.forget(st.records[number])
	}
}

// forget ends a job that is in memory. Its shelf must be tidied afterwards.
func (st *Store) forget(r *Record) {
	st.unlist(r)
	st.forgetRetry(r.job.ID)
	r.forget()
	st.node.Record(ledger.Entry{Kind: ledger.Forgotten, Job: r.job.ID})
	if r.storedOutput {
		st.keeper.SweepSoon()
	}
}

func (st *Store) unlist(r *Record) {
	delete(st.records, r.job.ID)
	if key := KeyOf(&r.job.Spec); key != "" && st.keys[key] == r {
		delete(st.keys, key)
	}
}

// KeepAtLeast lengthens the retention of a running job, and has it kept whatever is read of it.
func (st *Store) KeepAtLeast(r *Record, least time.Duration) {
	r.job.SetRetain(max(st.retention(r), least))
}

func (st *Store) retention(r *Record) time.Duration { return cmp.Or(r.job.Spec.Retain, st.retain) }

func (st *Store) expiry(r *Record) proto.Time { return max(r.endedAt+st.retention(r), st.keepUntil) }

// NextExpiry is when Expire is due.
func (st *Store) NextExpiry() proto.Time { return st.expireAt }

// Expire forgets the jobs whose retention has run out.
func (st *Store) Expire(now proto.Time) {
	if now < st.expireAt {
		return
	}
	next := min(st.expireArchives(now), st.recalled.evict(now))
	for d := &st.delivered; len(d.order) > 0; st.forgetOldestDelivered() {
		if at := max(d.order[0].endedAt+st.retain, st.keepUntil); at > now { // they all have one retention
			next = min(next, at)
			break
		}
	}
	for _, r := range st.kept.records {
		if at := st.expiry(r); at > now {
			next = min(next, at)
		} else {
			st.forget(r)
		}
	}
	st.kept.tidy(shelved)
	st.expireAt = max(next, now+expiryInterval)
}
