package session

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func TestRecoveryDependsOnTheJobAndItsTie(t *testing.T) {
	submitter := Tie{Remote: true, Submitter: true}
	for name, c := range map[string]struct {
		tie               Tie
		spec              job.Spec
		linkLost, jobLost Recovery
	}{
		"ordinary":       {submitter, job.Spec{}, Resume, Move},
		"attached":       {Tie{Remote: true, Submitter: true, Attached: true}, job.Spec{}, Move, Move},
		"streamed":       {Tie{Remote: true, Submitter: true, Streamed: true}, job.Spec{}, Move, Move},
		"at most once":   {submitter, job.Spec{AtMostOnce: true}, Resume, GiveUp},
		"another's":      {Tie{Remote: true}, job.Spec{}, Resume, GiveUp},
		"in the process": {Tie{Submitter: true}, job.Spec{}, Resume, GiveUp},
		"durable":        {Tie{}, job.Spec{Durable: true}, AwaitLeader, AwaitLeader},
	} {
		r := NewReading(c.tie, &c.spec, 0)
		got := []Recovery{r.Recover(0, job.Unavailable, false), r.NotResumed(), r.Recover(0, job.JobLost, false), r.Recover(0, ErrClosed, false), r.Recover(0, job.JobLost, true)}
		if want := []Recovery{c.linkLost, c.jobLost, c.jobLost, GiveUp, c.jobLost}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
		if got := r.Recover(0, job.Unavailable, true); got != Resume && !c.spec.Durable {
			t.Errorf("%s: after a hand-over got %v", name, got)
		}
	}
}

func TestOnlyCrashesInQuickSuccessionEndAReading(t *testing.T) {
	survived := func(gap time.Duration, results bool) (crashes int) {
		r := NewReading(Tie{Remote: true}, &job.Spec{}, 0)
		for ; crashes < 3*maxCrashes; crashes++ {
			now := gap * time.Duration(crashes)
			r.Recover(now, job.Unavailable, false) // and is interrupted
			if r.Recover(now, job.Unavailable, false) == GiveUp {
				break
			}
			r.Resumed()
			if results {
				r.Advance()
			}
		}
		return crashes
	}
	got := []int{survived(crashWindow, false), survived(crashWindow+1, false), survived(0, true)}
	if want := []int{maxCrashes, 3 * maxCrashes, 3 * maxCrashes}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCallWaitsLongerForASchedulerThatWasToldToStop(t *testing.T) {
	for stopping, want := range map[bool]time.Duration{false: FailoverTimeout, true: restartGrace + FailoverTimeout} {
		var home Contact
		home.Hear(nil, stopping)
		home.Close(0)
		p, now := Persist(FailoverTimeout, false), proto.Time(0)
		for pause, again := time.Duration(0), true; again; now += pause {
			pause, again = p.Failed(now, job.Unavailable, home.MayRestart(now))
		}
		if (now - want).Abs() > callPauses.Longest {
			t.Errorf("stopping is %v: it gave up after %v, want %v", stopping, now, want)
		}
	}
}

func TestSearchTriesTheLastHomeLastAndStopsAtARefusal(t *testing.T) {
	var home Contact
	home.Hear([]string{"c", "b"}, false)
	addrs := home.Alternatives("a", []string{"a", "b"})
	if !slices.Equal(addrs, []string{"b", "c", "a"}) {
		t.Fatalf("the order is %v", addrs)
	}
	s := NewSearch[string](addrs)
	slow, _ := s.Next()
	s.Next()
	s.Failed(job.Unauthorized)
	if addr, more := s.Next(); more || s.Exhausted() {
		t.Fatalf("after a refusal it dials %q, or does not wait for %q", addr, slow)
	}
	s.Leaving(slow)
	if _, err := s.LastResort(); !s.Exhausted() || !errors.Is(err, job.Unauthorized) {
		t.Errorf("got %v, want the refusal", err)
	}
}
