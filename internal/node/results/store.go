package results

import (
	"cmp"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Store holds the jobs of one owner.
type Store struct {
	node   *daemon.Node
	core   *core.Scheduler
	prefix wire.JobPrefix
	keeper *keeper.Keeper
	retain time.Duration // for a job that has none of its own

	records   map[proto.JobID]*Record
	keys      map[string]*Record
	retries   ledger.Retries
	dirty     []*Record // for the feed
	live      int
	liveBytes int
	latest    proto.Time // when the last job was submitted
	frozen    bool       // the jobs are being handed over

	// An ended job is in one of these.
	delivered delivered // its caller waited and got everything, so it may go early
	kept      shelf     // it waits for an archive
	catalog   catalog

	recalled  recalled
	someRead  bool       // a job may be expendable
	keepUntil proto.Time // nothing in memory expires sooner
	expireAt  proto.Time
}

// NewStore makes a store that keeps a job for some time after its end.
func NewStore(node *daemon.Node, owner *core.Scheduler, keeper *keeper.Keeper, retain time.Duration) *Store {
	return &Store{
		node: node, core: owner, prefix: wire.PrefixOf(node.ID), keeper: keeper, retain: retain,
		catalog: catalog{read: map[int]ledger.JobSet{}}, expireAt: proto.Never,
		records: map[proto.JobID]*Record{}, keys: map[string]*Record{}, delivered: delivered{turns: map[proto.JobID]int{}},
	}
}

// KeyOf is what makes a second submission of a job the same job, if anything does.
// The tokens of each tenant have keys of their own, so that they can neither find nor take those of others.
func KeyOf(spec *job.Spec) string {
	key := cmp.Or(spec.Key, spec.Nonce)
	if key != "" && spec.Audit.Confined() {
		return spec.TenantName() + "\x00" + key
	}
	return key
}

// ID names a job across the cluster.
func (st *Store) ID(r *Record) string { return st.prefix.ID(r.job.ID) }

// Get is the record of a job, or nil. An archived job must have been recalled.
func (st *Store) Get(number proto.JobID) *Record {
	if r := st.records[number]; r != nil {
		return r
	}
	if r := st.recalled.byNumber[number]; r != nil {
		return r
	}
	return st.unpack(number)
}

// WithKey is as Get, for the job that has a key.
func (st *Store) WithKey(key string) *Record {
	if r := st.keys[key]; r != nil {
		return r
	}
	return st.recalled.byKey[key]
}

// Retain is how long a job is kept after its end, unless it has a retention of its own.
func (st *Store) Retain() time.Duration { return st.retain }

// Live counts the jobs that have not ended.
func (st *Store) Live() int { return st.live }

// LiveBytes is their weight.
func (st *Store) LiveBytes() int { return st.liveBytes }

// Status describes a job.
func (st *Store) Status(now proto.Time, r *Record) job.Status {
	j := r.job
	if r.stage != running {
		now = r.endedAt
	}
	status := job.Status{
		ID: st.ID(r), Name: j.Spec.Name, State: j.State, Class: j.Class.String(), Scheduler: st.node.Name,
		Counts: j.Counts, Paused: j.Paused && !st.frozen, Submitted: st.node.Epoch.Add(r.submitted), Elapsed: now - r.submitted,
		Durable: j.Spec.Durable, Tenant: cmp.Or(j.Spec.Tenant, job.DefaultTenant), Forecast: st.core.Forecast(now, j),
		Command: j.Spec.Command, Suspended: j.Pauses(job.Suspended), Awaiting: j.Pauses(job.Awaiting), Hold: j.Hold(now), Replicas: j.Spec.Replicas,
	}
	j.Spec.Audit.Describe(&status)
	st.linkOrigin(&status, j.Spec.Origin)
	st.linkRetry(&status, j.ID)
	return status
}

// Begin enters a job that the core has accepted, with a new record as its Tag.
func (st *Store) Begin(now proto.Time, j *core.Job) {
	r := Of(j)
	if len(st.records)+st.delivered.packed > 0 { // listing pages by this time, so it must rise with the number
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
	if r.sent && r.needsSent() {
		r.storedOutput = true
	} else if r.sent {
		st.keeper.SweepSoon()
	}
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
