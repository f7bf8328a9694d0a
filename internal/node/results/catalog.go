package results

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/archive"
)

// catalog is the summaries of an owner's archives.
type catalog struct {
	// list is in order of number. Neither it nor a summary is changed in place, so a copy may be read without the lock.
	list    []*ledger.Archive
	last    int    // the latest number given out
	writing string // the holder of the one that is being written, if any is
	// read has, by an archive's number, the jobs that may go when the store is crowded.
	read map[int]ledger.JobSet
}

// holding is the place of a job's archive, or -1.
func (c *catalog) holding(number proto.JobID) int {
	return slices.IndexFunc(c.list, func(a *ledger.Archive) bool { return a.Holds(number) })
}

// remove takes a job of an ordinary owner out of the archive at a place.
func (c *catalog) remove(i int, number proto.JobID) {
	a := *c.list[i]
	a.Jobs = ledger.JobSet(a.Jobs).Without(number)
	c.list = slices.Clone(c.list)
	c.list[i] = &a
}

// wall is a time of the node in Unix nanoseconds.
func (st *Store) wall(at proto.Time) int64 { return st.node.Epoch.UnixNano() + int64(at) }

// clock is the inverse of wall.
func (st *Store) clock(wall int64) proto.Time { return proto.Time(wall - st.node.Epoch.UnixNano()) }

func (st *Store) view(now proto.Time, archives []*ledger.Archive) archive.View {
	return archive.View{Archives: archives, Now: st.wall(now), Retain: st.retain}
}

func (st *Store) addArchive(a *ledger.Archive) {
	st.catalog.list = append(st.catalog.list, a)
	st.expireAt = min(st.expireAt, st.archiveExpiry(a))
}

func (st *Store) archiveExpiry(a *ledger.Archive) proto.Time {
	if len(a.Jobs) == 0 {
		return 0
	}
	return st.clock(archive.Expiry(a, st.retain))
}

// expireArchives forgets those that keep no job any more, and says when the next will.
func (st *Store) expireArchives(now proto.Time) (next proto.Time) {
	next = proto.Never
	var left []*ledger.Archive
	for _, a := range st.catalog.list {
		if at := st.archiveExpiry(a); at > now {
			left, next = append(left, a), min(next, at)
			continue
		}
		delete(st.catalog.read, a.Number)
		st.retries.Forget(a)
		st.node.Record(ledger.Entry{Kind: ledger.ArchiveExpired, Number: a.Number})
		st.keeper.SweepSoon()
	}
	st.catalog.list = left
	return next
}

// Keeps reports whether a job is in memory or in an archive.
func (st *Store) Keeps(number proto.JobID) bool {
	return st.records[number] != nil || st.delivered.findPacked(number) != nil || st.catalog.holding(number) >= 0
}

// KeepsSent reports whether a job may still need what it was sent.
func (st *Store) KeepsSent(number proto.JobID) bool {
	if r := st.records[number]; r != nil {
		return r.needsSent()
	}
	i := st.catalog.holding(number)
	return i >= 0 && st.catalog.list[i].MayRetry()
}

// KeepsArchive reports whether an archive has jobs, or is being written.
func (st *Store) KeepsArchive(holder string) bool {
	return holder == st.catalog.writing || slices.ContainsFunc(st.catalog.list, func(a *ledger.Archive) bool { return a.Holder == holder })
}

// Retained counts the jobs that have ended, and are still kept.
func (st *Store) Retained() int {
	n := len(st.records) - st.live + st.delivered.packed
	for _, a := range st.catalog.list {
		n += ledger.JobSet(a.Jobs).Count()
	}
	return n
}
