package results

import (
	"cmp"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Ended jobs are kept for the time to retain, unless a shelf overflows. Those whose results
// somebody has had make room much sooner than those that nobody has read or that have a key.
var shelfLimits = [2]struct{ jobs, bytes int }{
	readShelf:   {10_000, 64 << 20},
	unreadShelf: {100_000, 1 << 30},
}

const (
	readShelf = iota
	unreadShelf
)

type shelf struct {
	records []*Record // oldest first
	bytes   int
}

// Store holds the jobs of one owner.
type Store struct {
	node   *daemon.Node
	core   *core.Scheduler
	prefix wire.JobPrefix
	retain time.Duration

	records   map[proto.JobID]*Record
	keys      map[string]*Record
	retries   ledger.Retries
	shelves   [2]shelf
	dirty     []*Record // for the feed
	live      int
	liveBytes int
	latest    proto.Time // when the last job was submitted
	keepUntil proto.Time // nothing expires sooner
}

// NewStore makes a store that keeps a job for some time after its end.
func NewStore(node *daemon.Node, owner *core.Scheduler, retain time.Duration) *Store {
	return &Store{
		node: node, core: owner, prefix: wire.PrefixOf(node.ID), retain: retain,
		records: map[proto.JobID]*Record{}, keys: map[string]*Record{},
	}
}

// KeyOf is what makes a second submission of a job the same job, if anything does.
func KeyOf(spec *job.Spec) string { return cmp.Or(spec.Key, spec.Nonce) }

// ID names a job across the cluster.
func (st *Store) ID(r *Record) string { return st.prefix.ID(r.job.ID) }

// Get is the record of a job, or nil.
func (st *Store) Get(number proto.JobID) *Record { return st.records[number] }

// WithKey is the record of the job that has a key, or nil.
func (st *Store) WithKey(key string) *Record { return st.keys[key] }

// Retain is how long a job is kept after its end, at most.
func (st *Store) Retain() time.Duration { return st.retain }

// Live counts the jobs that have not ended.
func (st *Store) Live() int { return st.live }

// LiveBytes is their weight.
func (st *Store) LiveBytes() int { return st.liveBytes }

// Retained counts the jobs that have ended, and are still kept.
func (st *Store) Retained() int { return len(st.records) - st.live }

// Status describes a job.
func (st *Store) Status(now proto.Time, r *Record) job.Status {
	j := r.job
	if r.stage != running {
		now = r.endedAt
	}
	status := job.Status{
		ID: st.ID(r), Name: j.Spec.Name, State: j.State, Class: j.Class.String(), Scheduler: st.node.Name,
		Counts: j.Counts, Paused: j.Paused && !r.windingDown, Submitted: st.node.Epoch.Add(r.submitted), Elapsed: now - r.submitted,
		Durable: j.Spec.Durable, Tenant: cmp.Or(j.Spec.Tenant, job.DefaultTenant), Forecast: st.core.Forecast(now, j),
		Command: j.Spec.Command,
	}
	st.linkOrigin(&status, j.Spec.Origin)
	st.linkRetry(&status, j.ID)
	return status
}

// Begin enters a job that the core has accepted, with a new record as its Tag.
func (st *Store) Begin(now proto.Time, j *core.Job) {
	r := Of(j)
	if len(st.records) > 0 { // listing pages by this time, so it must rise with the number
		now = max(now, st.latest+1)
	}
	r.begin(j, now)
	st.latest = now
	st.records[j.ID] = r
	st.retries.Add(j.ID, j.Spec.Origin)
	if key := KeyOf(&j.Spec); key != "" {
		st.keys[key] = r
	}
	st.live++
	st.liveBytes += r.weight
}

// Add retains a task's result.
func (st *Store) Add(d *core.Delivery) {
	r := Of(d.Job)
	r.add(&d.Result)
	st.touch(r)
}

// End notes that a running job has had its last result.
func (st *Store) End(now proto.Time, j *core.Job) {
	r := Of(j)
	r.end(now)
	st.live--
	st.liveBytes -= r.weight
	st.touch(r)
}

// lose makes a job one that was given up, whose key is free again.
func (st *Store) lose(r *Record) {
	r.lost = job.LostWith(st.ID(r), "which was stopped")
	delete(st.keys, KeyOf(&r.job.Spec))
}

func (st *Store) touch(r *Record) {
	if !r.dirty {
		r.dirty = true
		st.dirty = append(st.dirty, r)
	}
}

// takeChanged visits the records that were touched. Touching one during its visit does not count.
func (st *Store) takeChanged(visit func(*Record)) {
	for _, r := range st.dirty {
		visit(r)
		r.dirty = false
	}
	clear(st.dirty)
	st.dirty = st.dirty[:0]
}

// shelve starts the retention of a job that has ended. A later follower keeps what it has yet to read.
func (st *Store) shelve(r *Record) {
	r.shelve()
	which := unreadShelf
	if r.read == r.log.Count && r.job.Spec.Key == "" {
		which = readShelf
	}
	sh, limit := &st.shelves[which], shelfLimits[which]
	sh.records, sh.bytes = append(sh.records, r), sh.bytes+r.retained()
	for len(sh.records) > 1 && (len(sh.records) > limit.jobs || sh.bytes > limit.bytes) {
		st.forgetOldest(sh)
	}
}

func (st *Store) forgetOldest(sh *shelf) {
	oldest := sh.records[0]
	sh.records[0] = nil
	sh.records, sh.bytes = sh.records[1:], sh.bytes-oldest.retained()
	delete(st.records, oldest.job.ID)
	st.forgetRetry(oldest.job.ID)
	delete(st.keys, KeyOf(&oldest.job.Spec))
	st.node.Record(ledger.Entry{Kind: ledger.Forgotten, Job: oldest.job.ID})
}

func (st *Store) expiry(r *Record) proto.Time { return max(r.endedAt+st.retain, st.keepUntil) }

// NextExpiry is when Expire is due.
func (st *Store) NextExpiry() proto.Time {
	next := proto.Never
	for i := range st.shelves {
		if records := st.shelves[i].records; len(records) > 0 {
			next = min(next, st.expiry(records[0]))
		}
	}
	return next
}

// Expire forgets the jobs whose retention has run out.
func (st *Store) Expire(now proto.Time) {
	for i := range st.shelves {
		for sh := &st.shelves[i]; len(sh.records) > 0 && st.expiry(sh.records[0]) <= now; {
			st.forgetOldest(sh)
		}
	}
}
