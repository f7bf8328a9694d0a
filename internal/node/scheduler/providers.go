package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/wire"
)

// providerTimeout is how long an allocator's word holds. It covers a restart, so that no job is refused meanwhile.
const providerTimeout = 30 * time.Second

// providers is the allocators' last words, by their ids, for the owners that begin later. It needs the host's lock.
type providers map[string]provided

type provided struct {
	word *proto.Provider
	at   time.Time
}

func (ps providers) tell(now proto.Time, o *owner) {
	for _, p := range ps {
		o.core.SetProvider(now, p.word, now+providerTimeout-time.Since(p.at), &o.out)
	}
}

func (s *Scheduler) onProvide(now proto.Time, m *wire.Provide) wire.Reply {
	if !s.own.cluster.joined() {
		return failed(errNotJoined)
	}
	maps.DeleteFunc(s.providers, func(_ string, p provided) bool { return time.Since(p.at) >= providerTimeout })
	s.providers[m.Provider.ID] = provided{&m.Provider, time.Now()}
	// A scheduler that has restarted may still be listed at its address, and must be asked once.
	others := slices.Compact(slices.Sorted(slices.Values(s.own.cluster.others)))
	reply := &wire.Provided{Others: slices.DeleteFunc(others, func(addr string) bool { return addr == s.Addr() })}
	s.eachLinkedOwner(now, func(now proto.Time, o *owner) {
		if o.cluster.phase != leaving {
			o.core.SetProvider(now, &m.Provider, now+providerTimeout, &o.out)
			reply.Waiting = append(reply.Waiting, o.core.Unserved(&m.Provider)...)
		}
	})
	return reply
}
