package session

import (
	"errors"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// How long a client's call goes on trying.
const (
	// FailoverTimeout is for finding a scheduler, such as one that restarts.
	FailoverTimeout = 3 * time.Second
	// ElectionTimeout is for the durable jobs to have a leader.
	ElectionTimeout = 8 * time.Second
)

var callPauses = backoff.Doubling{First: time.Millisecond, Longest: 250 * time.Millisecond}

// Persistence says whether and when one call of a client is tried again. The zero value never is.
type Persistence struct {
	timeout     time.Duration
	waitForRoom bool

	pause    time.Duration
	deadline proto.Time // zero until a scheduler is unavailable
}

// Persist tries for so long while a scheduler is [Unavailable], and if asked for as long as it is overloaded.
func Persist(timeout time.Duration, waitForRoom bool) Persistence {
	return Persistence{timeout: timeout, waitForRoom: waitForRoom}
}

func passingOverload(err error) bool {
	refusal, ok := errors.AsType[*job.Error](err)
	return errors.Is(err, job.Overloaded) && (!ok || !refusal.Lasting)
}

// Failed takes the error of a try. The timeout does not run while the scheduler may be restarting.
func (p *Persistence) Failed(now proto.Time, err error, restarting bool) (pause time.Duration, again bool) {
	switch {
	case p.waitForRoom && passingOverload(err):
		p.deadline = 0
	case !Unavailable(err) || p.timeout == 0:
		return 0, false
	case p.deadline == 0, restarting:
		p.deadline = now + p.timeout
	case now > p.deadline:
		return 0, false
	}
	p.pause = callPauses.After(p.pause)
	return p.pause, true
}
