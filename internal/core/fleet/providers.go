package fleet

import (
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// provider is an allocator's word, which lapses unless it is repeated.
type provider struct {
	*proto.Provider
	until proto.Time
}

// SetProvider takes what an allocator could start, in place of what it has said before. It keeps p, and does not change it.
func (f *Fleet) SetProvider(p *proto.Provider, until proto.Time) {
	if f.providers == nil {
		f.providers = map[string]provider{}
	}
	f.providers[p.ID], f.agesAt = provider{p, until}, min(f.agesAt, until)
	f.timed = f.timed || slices.ContainsFunc(p.Workers, func(w proto.WorkerInfo) bool { return w.Stay > 0 })
}

// Providers is those that could start some worker, in a fixed order.
func (f *Fleet) Providers() (all []*proto.Provider) {
	for _, id := range slices.Sorted(maps.Keys(f.providers)) {
		if p := f.providers[id]; len(p.Workers) > 0 {
			all = append(all, p.Provider)
		}
	}
	return all
}

// Expects reports whether an allocator could start a worker for a need.
func (f *Fleet) Expects(need *proto.Need) bool {
	for _, p := range f.providers {
		if p.Serves(need) {
			return true
		}
	}
	return false
}
