package core

import (
	"slices"
	"time"
)

// longestTurn is time for a tiny task to end, or for the link of the worker that it killed to close.
const longestTurn = 250 * time.Millisecond

// turns has the jobs in single file take turns, or else the one that kills workers would meet the
// same neighbours each time. A turn starts only with a grant and is short, so none holds up the rest.
type turns struct {
	suspects []*Job
	inTurn   *Job
	turnEnds Time
}

func (s *Scheduler) suspect(j *Job) {
	if !slices.Contains(s.suspects, j) {
		s.suspects = append(s.suspects, j)
	}
	j.singleFile = true
}

func (s *Scheduler) awaitsTurn(j *Job) bool {
	return j.singleFile && s.inTurn != nil && s.inTurn != j
}

// setTurn starts a job's turn, or with nil ends the present one.
func (s *Scheduler) setTurn(j *Job, ends Time) {
	s.inTurn, s.turnEnds = j, ends
	s.suspects = slices.DeleteFunc(s.suspects, func(other *Job) bool { return !other.singleFile })
	for _, other := range s.suspects {
		s.changed(other)
	}
}
