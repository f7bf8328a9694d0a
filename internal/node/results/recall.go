package results

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/archive"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// A job that was recalled stays in memory for recallTime. Beyond maxRecalledBytes the earlier ones make room.
	recallTime       = time.Minute
	maxRecalledBytes = 16 << 20
	// maxArchiveReads is how many requests may read archives at once.
	maxArchiveReads = 4
)

// recalled is the archived jobs that have been read back of late.
type recalled struct {
	shelf
	until    map[*Record]proto.Time
	byNumber map[proto.JobID]*Record
	byKey    map[string]*Record
}

func (c *recalled) put(r *Record, until proto.Time) {
	if c.until == nil {
		c.until, c.byNumber, c.byKey = map[*Record]proto.Time{}, map[proto.JobID]*Record{}, map[string]*Record{}
	}
	c.add(r)
	c.until[r], c.byNumber[r.job.ID] = until, r
	if key := KeyOf(&r.job.Spec); key != "" {
		c.byKey[key] = r
	}
	for len(c.records) > 2 && c.weight() > maxRecalledBytes { // two readers of large jobs do not take turns to load them
		c.unlist(c.takeOldest())
	}
}

func (c *recalled) unlist(r *Record) {
	r.forget()
	delete(c.until, r)
	delete(c.byNumber, r.job.ID)
	if key := KeyOf(&r.job.Spec); c.byKey[key] == r {
		delete(c.byKey, key)
	}
}

func (c *recalled) drop(r *Record) {
	c.unlist(r)
	c.tidy(archived)
}

// evict drops those whose time is over, and says when the next one's is.
func (c *recalled) evict(now proto.Time) (next proto.Time) {
	next = proto.Never
	for r, until := range c.until {
		if until > now {
			next = min(next, until)
		} else {
			c.unlist(r)
		}
	}
	c.tidy(archived)
	return next
}

// Recaller reads archives without the lock, for the requests that need them.
type Recaller struct {
	node   *daemon.Node
	store  *Store
	reader *archive.Reader
	turns  chan struct{}

	waiting map[archive.Query][]func(proto.Time, *job.Error)
	// absent is a job that was looked for in vain, while those who waited for it are told.
	absent *archive.Query
}

// NewRecaller makes the recaller of a store.
func NewRecaller(store *Store) *Recaller {
	return &Recaller{
		node: store.node, store: store, reader: archive.NewReader(store.keeper), turns: make(chan struct{}, maxArchiveReads),
		waiting: map[archive.Query][]func(proto.Time, *job.Error){},
	}
}

// Needs reports whether only an archive can say if there is such a job.
func (rc *Recaller) Needs(q archive.Query) bool {
	st := rc.store
	if len(st.catalog.list) == 0 || rc.absent != nil && *rc.absent == q || st.lookUp(q) != nil {
		return false
	}
	return len(q.Candidates(st.catalog.list)) > 0
}

func (st *Store) lookUp(q archive.Query) *Record {
	if q.Key != "" {
		return st.WithKey(q.Key)
	}
	return st.Get(q.Number)
}

// Recall looks for a job, and then calls back under the lock. Unless there is an error, the store has
// the job during that call if there is one, and Needs is false.
func (rc *Recaller) Recall(now proto.Time, q archive.Query, then func(proto.Time, *job.Error)) {
	rc.waiting[q] = append(rc.waiting[q], then)
	if len(rc.waiting[q]) == 1 {
		rc.search(now, q)
	}
}

func (rc *Recaller) search(now proto.Time, q archive.Query) {
	st := rc.store
	view := st.view(now, q.Candidates(st.catalog.list))
	var found *archive.Job
	var err *job.Error
	rc.offLock(func() { found, err = rc.reader.Find(rc.node.Life, view, q) }, func(now proto.Time) {
		switch {
		case st.lookUp(q) != nil:
			err = nil
		case found != nil && st.catalog.holding(found.Number) >= 0:
			st.recall(now, found)
		case !slices.Equal(view.Archives, q.Candidates(st.catalog.list)): // one has come or gone meanwhile
			rc.search(now, q)
			return
		}
		waiting := rc.waiting[q]
		delete(rc.waiting, q)
		rc.absent = &q
		for _, then := range waiting {
			then(now, err)
		}
		rc.absent = nil
	})
}

func (rc *Recaller) offLock(read func(), then func(proto.Time)) {
	rc.node.Go(func() {
		rc.turns <- struct{}{}
		read()
		<-rc.turns
		rc.node.Step(func(now proto.Time) {
			if !rc.node.Closed() {
				then(now)
			}
		})
	})
}

func (st *Store) recall(now proto.Time, from *archive.Job) {
	if st.Get(from.Number) != nil {
		return
	}
	saved := &from.Saved
	r := &Record{stage: archived, log: saved.Results, submitted: st.clock(saved.Submitted), endedAt: st.clock(saved.EndedAt), resumed: standingOf(saved)}
	r.job, r.resumed.Spent, r.promised, r.storedResults = core.Ended(r.submitted, saved, r), from.Spent, from.Keyed, from.Stored
	until := min(now+recallTime, r.endedAt+st.retention(r))
	st.recalled.put(r, until)
	st.expireAt = min(st.expireAt, until)
}

// List calls back under the lock, perhaps at once, with a page of the jobs in memory and in archives.
func (rc *Recaller) List(now proto.Time, m *wire.ListJobs, then func([]job.Status, *job.Error)) {
	st := rc.store
	page, view := st.list(now, m), st.view(now, st.catalog.list)
	if len(view.Archives) == 0 {
		then(page, nil)
		return
	}
	listing := archive.Listing{Filter: m.Filter, Cursor: m.Cursor, Limit: min(m.Limit, maxPage)}
	var err *job.Error
	rc.offLock(func() { page, err = rc.reader.List(rc.node.Life, view, listing, page) }, func(now proto.Time) {
		gone := func(a *ledger.Archive) bool { return !st.KeepsArchive(a.Holder) }
		if err != nil && slices.ContainsFunc(view.Archives, gone) {
			rc.List(now, m, then)
			return
		}
		for i := range page {
			page[i].Scheduler = st.node.Name // and not an earlier leader
			_, number, _ := wire.ParseJobID(page[i].ID)
			st.linkRetry(&page[i], number)
		}
		then(page, err)
	})
}
