package worker

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// A task is owed a second of running for each suspendedPerRun that it was suspended. Once it is owed
// mostOwed it only shares until it has caught up, so that it keeps the same part of its time as any other host.
const (
	suspendedPerRun = sustainedQuarters / (4 - sustainedQuarters)
	mostOwed        = patience / suspendedPerRun
)

// suspension is the time for which an attempt was stopped.
type suspension struct {
	on     bool
	since  proto.Time    // the last change of that
	total  time.Duration // until then
	owed   time.Duration // as of then
	behind bool          // it was overdrawn then
}

func (s *suspension) set(now proto.Time, on bool) {
	s.total, s.owed, s.behind = s.totalBy(now), s.owedBy(now), s.overdrawn(now)
	s.on, s.since = on, now
}

func (s *suspension) restartClock(now proto.Time) {
	s.set(now, s.on)
	s.total = 0
}

func (s *suspension) totalBy(now proto.Time) time.Duration {
	if s.on {
		return s.total + now - s.since
	}
	return s.total
}

func (s *suspension) owedBy(now proto.Time) time.Duration {
	if s.on {
		return s.owed + (now-s.since)/suspendedPerRun
	}
	return max(0, s.owed-(now-s.since))
}

func (s *suspension) overdrawn(now proto.Time) bool {
	owed := s.owedBy(now)
	return owed >= mostOwed || s.behind && owed > 0
}

// changesAt is when overdrawn does, as things stand.
func (s *suspension) changesAt(now proto.Time) proto.Time {
	switch {
	case s.on == s.overdrawn(now):
		return proto.Never
	case s.on:
		return s.since + (mostOwed-s.owed)*suspendedPerRun
	}
	return s.since + s.owed
}
