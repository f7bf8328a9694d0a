package node

import (
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// listJobs answers with this scheduler's jobs before the cursor, newest first. Every open web page asks
// twice a second, and tasks wait meanwhile, so it looks into few of the jobs that are retained.
func (s *Scheduler) listJobs(now proto.Time, r *wire.Request) *wire.Reply {
	const maxPage = 10_000
	candidates := maps.Keys(s.store.records)
	if len(r.States) > 0 && !slices.ContainsFunc(r.States, job.State.Ended) {
		candidates = s.core.UnfinishedIDs()
	}
	wanted := func(number proto.JobID) bool {
		rec := s.store.records[number]
		return rec != nil && rec.lost == nil && (len(r.States) == 0 || slices.Contains(r.States, rec.job.State))
	}
	listed := func(number proto.JobID) bool {
		return r.Cursor != "" && new(s.status(now, s.store.records[number])).Cursor() >= r.Cursor
	}
	answer := &wire.Reply{Ask: s.others}
	for _, number := range newest(candidates, min(r.Limit, maxPage), wanted, listed) {
		answer.Jobs = append(answer.Jobs, s.status(now, s.store.records[number]))
	}
	return answer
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
			if page = append(page, number); len(page) == 2*limit {
				trim()
				floor = page[limit-1]
			}
		}
	}
	trim()
	return page
}
