package results

import (
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

const maxPage = 10_000

// list gives the jobs in memory before the cursor, newest first. Every open web page asks
// twice a second, and tasks wait meanwhile, so it looks into few of the jobs that are retained.
func (st *Store) list(now proto.Time, r *wire.ListJobs) (page []job.Status) {
	candidates := st.inMemory
	if states := r.Filter.States; len(states) > 0 && !slices.ContainsFunc(states, job.State.Ended) {
		candidates = st.core.UnfinishedIDs()
	}
	wanted := func(number proto.JobID) bool {
		if p := st.delivered.findPacked(number); p != nil {
			return r.Filter.Matches(&job.Status{Name: p.name, Command: p.command, Tenant: p.tenant, State: job.Succeeded})
		}
		rec := st.records[number]
		if rec == nil || rec.lost != nil {
			return false
		}
		j := rec.job
		return r.Filter.Matches(&job.Status{Name: j.Spec.Name, Command: j.Spec.Command, Tenant: j.Spec.Tenant, State: j.State, Counts: j.Counts})
	}
	listed := func(number proto.JobID) bool {
		return r.Cursor != "" && new(st.Status(now, st.Get(number))).Cursor() >= r.Cursor
	}
	for _, number := range newest(candidates, min(r.Limit, maxPage), wanted, listed) {
		page = append(page, st.Status(now, st.Get(number)))
	}
	return page
}

func (st *Store) inMemory(yield func(proto.JobID) bool) {
	for number := range st.records {
		if !yield(number) {
			return
		}
	}
	maps.Keys(st.delivered.index())(yield)
}

// newest is up to limit of the numbers that are wanted and not yet listed, highest first. If one has
// been listed, so have all above it.
func newest(numbers iter.Seq[proto.JobID], limit int, wanted, listed func(proto.JobID) bool) (page []proto.JobID) {
	if limit <= 0 {
		return nil
	}
	trim := func() {
		slices.Sort(page)
		slices.Reverse(page)
		page = page[:min(len(page), limit)]
	}
	floor, ceiling := proto.JobID(0), proto.JobID(math.MaxUint64)
	for number := range numbers {
		switch {
		case number < floor || number > ceiling || !wanted(number):
		case listed(number):
			ceiling = number
		default:
			page = append(page, number)
			if len(page) == 2*limit {
				trim()
				floor = page[limit-1]
			}
		}
	}
	trim()
	return page
}
