package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// View is some archives at one moment. Their jobs that have expired by then are as good as gone.
type View struct {
	Archives []*ledger.Archive
	Now      int64         // Unix nanoseconds
	Retain   time.Duration // for a job that has none of its own
}

// Expiry is when the last job of an archive expires.
func Expiry(a *ledger.Archive, retain time.Duration) int64 {
	return max(a.Expires, a.Ended+int64(retain))
}

func (v *View) keeps(a *ledger.Archive, row *Row) bool {
	return a.Holds(row.Number) && row.Ended()+int64(cmp.Or(row.Retain, v.Retain)) > v.Now
}

// Query asks for the job with a key, or if that is empty for the one with a number.
type Query struct {
	Number proto.JobID
	Key    string
}

// Candidates is those of some archives that may have the job. It reads only their summaries.
func (q Query) Candidates(archives []*ledger.Archive) (candidates []*ledger.Archive) {
	var hashes []uint64
	if q.Key != "" {
		hashes = hashesOf(q.Key)
	}
	for _, a := range archives {
		if q.Key == "" && a.Holds(q.Number) || q.Key != "" && passes(a.Keys, hashes) {
			candidates = append(candidates, a)
		}
	}
	return candidates
}

// Find is nil if no archive of the view keeps the job.
func (r *Reader) Find(ctx context.Context, v View, q Query) (*Job, *job.Error) {
	for _, a := range slices.Backward(v.Archives) {
		rows, err := r.rows(ctx, a.Holder)
		if err != nil {
			return nil, unreadable(a, err)
		}
		for i := range rows {
			if row := &rows[i]; (q.Key == "" && row.Number == q.Number || q.Key != "" && row.Key == q.Key) && v.keeps(a, row) {
				j, err := r.whole(ctx, a.Holder, row)
				return j, unreadable(a, err)
			}
		}
	}
	return nil, nil
}

// unreadable is never [job.NotFound], which would say that there is no such job.
func unreadable(a *ledger.Archive, cause error) *job.Error {
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, job.Unavailable), errors.Is(cause, context.Canceled):
		return job.Errorf(job.Unavailable, "ended jobs cannot be read at present: %v", cause)
	}
	return job.Errorf(job.JobLost, "the archive %s of ended jobs cannot be read (%v); put its folder back in the store from a backup", a.Holder, cause)
}

// compareCursors is the order of [job.Status.Cursor].
func compareCursors(a, b *job.Status) int {
	if order := cmp.Compare(a.Submitted.UnixNano(), b.Submitted.UnixNano()); order != 0 {
		return order
	}
	return strings.Compare(a.ID, b.ID)
}

// Listing asks for up to so many jobs that meet a filter, newest first.
type Listing struct {
	Filter job.Filter
	Cursor string // only jobs before it, unless it is empty
	Limit  int
}

// mayList reads only an archive's summary.
func (l *Listing) mayList(a *ledger.Archive) bool {
	present := func(state job.State) bool { return a.States&(1<<state) != 0 }
	return (len(l.Filter.States) == 0 || slices.ContainsFunc(l.Filter.States, present)) && (a.Failures || !l.Filter.Failures) &&
		(l.Cursor == "" || fmt.Sprintf("%016x", a.Oldest) < l.Cursor)
}

// List merges the view's jobs into a page of those that are in memory.
func (r *Reader) List(ctx context.Context, v View, l Listing, page []job.Status) ([]job.Status, *job.Error) {
	newestFirst := slices.SortedFunc(slices.Values(v.Archives), func(a, b *ledger.Archive) int { return cmp.Compare(b.Newest, a.Newest) })
	for _, a := range newestFirst {
		if l.Limit <= 0 || len(page) >= l.Limit && a.Newest < page[len(page)-1].Submitted.UnixNano() {
			break
		}
		if !l.mayList(a) {
			continue
		}
		more, err := r.listOne(ctx, &v, a, &l)
		if err != nil {
			return nil, unreadable(a, err)
		}
		if len(more) > 0 {
			page = append(page, more...)
			slices.SortFunc(page, func(a, b job.Status) int { return compareCursors(&b, &a) })
			page = page[:min(len(page), l.Limit)]
		}
	}
	return page, nil
}

func (r *Reader) listOne(ctx context.Context, v *View, a *ledger.Archive, l *Listing) (page []job.Status, _ error) {
	if l.Filter.Name != "" || l.Filter.Tenant != "" {
		if some, err := r.anyMatches(ctx, a.Holder, &l.Filter); !some {
			return nil, err
		}
	}
	rows, err := r.rows(ctx, a.Holder)
	if err != nil {
		return nil, err
	}
	if l.Cursor != "" {
		rows = rows[:sort.Search(len(rows), func(i int) bool { return rows[i].Status.Cursor() >= l.Cursor })]
	}
	for i := len(rows) - 1; i >= 0 && len(page) < l.Limit; i-- {
		if l.Filter.Matches(&rows[i].Status) && v.keeps(a, &rows[i]) {
			page = append(page, rows[i].Status)
		}
	}
	return page, nil
}
