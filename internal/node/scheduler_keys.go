package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

// An ordinary job's key belongs to the scheduler that took the job. So before a scheduler takes a
// key that is new to it, it claims that from all the others. Of two that claim at once, the one
// with the lower address wins. A nonce is claimed likewise, when it comes again after a broken link.

const (
	// claimTimeout is longer than gossip takes to drop a scheduler that has died in silence.
	claimTimeout = 15 * time.Second
	// claimTryTimeout is how soon a claim notices that gossip has done so.
	claimTryTimeout = time.Second
)

// keyClaims is the claims that are under way.
type keyClaims struct {
	claims map[string]*keyClaim
	// newcomers has, by address, when a scheduler that gossip does not list yet last made a claim.
	newcomers map[string]proto.Time
}

type keyClaim struct {
	waiting []submission
	winner  string // the address of a scheduler to which this one has yielded
}

// repeat answers a submission whose key belongs to a job of this scheduler.
func (s *Scheduler) repeat(sub submission, first *record) *wire.Reply {
	answer, spec := &wire.Reply{Job: s.store.id(first)}, first.spec()
	refuse := func(difference string) *job.Error {
		return job.Errorf(job.Invalid, "job: key: %.100q belongs to job %s, which has %s; repeat that job exactly, or choose another key",
			spec.Key, answer.Job, difference)
	}
	switch field := spec.Difference(sub.Spec); {
	case spec.Key == "": // a nonce comes again only with the same request
	case spec.Fingerprint != sub.Spec.Fingerprint:
		answer.Error = refuse("other tasks or shared data")
	case field != "":
		answer.Error = refuse("another value of " + field)
	}
	if answer.Error == nil && !sub.Unread {
		after := 0
		if sub.Past != nil {
			after = sub.Past.Ended()
		}
		answer.Error = s.followFrom(sub.client, sub.Request, first, after)
	}
	return answer
}

// rivals is the addresses of the other schedulers that may have a key.
func (s *Scheduler) rivals(now proto.Time) []string {
	maps.DeleteFunc(s.newcomers, func(addr string, heard proto.Time) bool {
		return now > heard+claimTimeout || slices.Contains(s.others, addr)
	})
	return slices.AppendSeq(slices.Clone(s.others), maps.Keys(s.newcomers))
}

// claim answers a submission once it is known whose its key is.
func (s *Scheduler) claim(sub submission, rivals []string) {
	key := keyOf(sub.Spec)
	sub.client.claiming[sub.Ref] = true
	if under := s.claims[key]; under != nil {
		under.waiting = append(under.waiting, sub)
		return
	}
	mine := &keyClaim{waiting: []submission{sub}}
	s.claims[key] = mine
	s.background.Go(func() {
		holder, err := s.findHolder(key, rivals)
		s.step(func(now proto.Time) {
			delete(s.claims, key)
			for _, sub := range mine.waiting {
				s.settleClaim(now, sub, cmp.Or(holder, mine.winner), err)
			}
		})
	})
}

func (s *Scheduler) settleClaim(now proto.Time, sub submission, holder string, err *job.Error) {
	wanted := s.sessions[sub.client] && sub.client.claiming[sub.Ref]
	delete(sub.client.claiming, sub.Ref)
	switch {
	case !wanted:
	case holder != "":
		s.answer(sub.client, sub.Request, &wire.Reply{Ask: []string{holder}})
	case err != nil:
		s.answer(sub.client, sub.Request, &wire.Reply{Error: err})
	default:
		sub.Here = true
		s.answer(sub.client, sub.Request, s.take(now, sub))
	}
}

// findHolder asks the rivals, and any that only they know of, until one has the key.
func (s *Scheduler) findHolder(key string, rivals []string) (holder string, err *job.Error) {
	ctx, found := context.WithTimeout(s.life, claimTimeout)
	defer found()
	var mu sync.Mutex
	var asking sync.WaitGroup
	asked := map[string]bool{s.addr: true}
	var hear func(addr string, taken bool, others []string, failure *job.Error)
	hear = func(addr string, taken bool, others []string, failure *job.Error) {
		mu.Lock()
		defer mu.Unlock()
		err = cmp.Or(err, failure)
		if taken {
			holder = addr
			found()
		}
		for _, other := range others {
			if !asked[other] {
				asked[other] = true
				asking.Go(func() {
					taken, others, failure := s.claimFrom(ctx, other, key)
					hear(other, taken, others, failure)
				})
			}
		}
	}
	hear(s.addr, false, rivals, nil)
	asking.Wait()
	return holder, err
}

// claimFrom insists for as long as gossip lists the rival. One that is gone has taken its jobs along.
func (s *Scheduler) claimFrom(ctx context.Context, addr, key string) (taken bool, others []string, _ *job.Error) {
	const pause = 20 * time.Millisecond
	for {
		try, cancel := context.WithTimeout(ctx, claimTryTimeout)
		taken, others, err := s.client.ClaimKey(try, addr, key, s.addr)
		cancel()
		if err == nil || link.Gone(err) || errors.Is(err, job.Invalid) { // a worker may have its address by now
			return taken, others, nil
		}
		listed := false
		s.step(func(proto.Time) { listed = slices.Contains(s.others, addr) })
		if !listed && ctx.Err() == nil {
			return false, nil, nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false, nil, job.Errorf(job.Unavailable,
				"job: the scheduler at %s may have it already, or another with its key, and does not answer; try again", addr)
		}
	}
}

// onClaim answers a rival that would take a key.
func (s *Scheduler) onClaim(now proto.Time, r *wire.Request) *wire.Reply {
	s.newcomers[r.Claimant] = now // it may take the key before gossip tells of it
	answer := &wire.Reply{Ask: s.rivals(now)}
	switch mine := s.claims[r.Key]; {
	case s.store.keys[r.Key] != nil:
		answer.KeyTaken = true
	case mine == nil || mine.winner != "":
	case s.addr < r.Claimant:
		answer.KeyTaken = true
	default:
		mine.winner = r.Claimant
	}
	return answer
}
