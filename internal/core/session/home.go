package session

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// A client's home is the scheduler that its new jobs go to. This file says how it finds the next.

const (
	// HeadStart is how long an address may be silent before the next is tried beside it.
	HeadStart = 500 * time.Millisecond
	// restartGrace is how long a scheduler that was told to stop is expected back, as when its pod is replaced.
	restartGrace = 30 * time.Second
)

// Contact is what a client has heard over one link to a scheduler.
type Contact struct {
	others       []string
	restartUntil proto.Time // zero unless it was told to stop, and Never while it drains
}

// Hear takes a scheduler's news: the others' addresses, and whether it was told to stop.
func (c *Contact) Hear(others []string, stopping bool) {
	c.others, c.restartUntil = others, 0
	if stopping {
		c.restartUntil = proto.Never
	}
}

// Close notes that the link has ended.
func (c *Contact) Close(now proto.Time) { c.restartUntil = min(c.restartUntil, now+restartGrace) }

// MayRestart reports whether the scheduler is stopping politely, or has just done so.
func (c *Contact) MayRestart(now proto.Time) bool { return now < c.restartUntil }

// Alternatives is where to go from this scheduler: the addresses that the client was given, then
// those that it has heard of, each once, and this one's own last.
func (c *Contact) Alternatives(own string, given []string) (addrs []string) {
	for _, addr := range slices.Concat(given, c.others) {
		if addr != own && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return append(addrs, own)
}

// Search is one round of dials for a home. The shell dials the next address whenever a dial fails
// or has had its [HeadStart], and stops at the first scheduler that answers and is not leaving.
// L is its handle for a link.
type Search[L any] struct {
	untried  []string
	dialling int
	leaving  []L
	refusal  error
	failures []error
}

// NewSearch tries addresses in order.
func NewSearch[L any](addrs []string) *Search[L] { return &Search[L]{untried: addrs} }

// Next is the address to dial, if any is left.
func (s *Search[L]) Next() (addr string, ok bool) {
	if len(s.untried) == 0 {
		return "", false
	}
	addr, s.untried = s.untried[0], s.untried[1:]
	s.dialling++
	return addr, true
}

// Leaving ends a dial that found a scheduler whose last answer to a job was [Unavailable].
func (s *Search[L]) Leaving(link L) {
	s.dialling--
	s.leaving = append(s.leaving, link)
}

// Failed ends a dial. After a refusal, such as of the token, no more are begun. Those under way go
// on, since an earlier address may only be slow.
func (s *Search[L]) Failed(err error) {
	s.dialling--
	if errors.Is(err, job.Unauthorized) || errors.Is(err, job.Forbidden) || errors.Is(err, job.Invalid) || errors.Is(err, ErrClosed) {
		s.refusal, s.untried = cmp.Or(s.refusal, err), nil
	} else {
		s.failures = append(s.failures, err)
	}
}

// Exhausted reports whether every dial has ended without a home.
func (s *Search[L]) Exhausted() bool { return s.dialling == 0 && len(s.untried) == 0 }

// LastResort ends a search that is exhausted. The schedulers that were leaving each get another
// turn, starting with the first. If there are none it fails.
func (s *Search[L]) LastResort() ([]L, error) {
	switch {
	case s.refusal != nil:
		return nil, s.refusal
	case len(s.leaving) == 0:
		return nil, job.Errorf(job.Unavailable, "no scheduler could be reached; check the address, or start one: %v", errors.Join(s.failures...))
	}
	return s.leaving, nil
}
