package scheduler

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/results"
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

// keyClaims is the claims that this scheduler makes, and its answers to those of others.
type keyClaims struct {
	member  *daemon.Member
	client  *client.Client
	cluster *cluster
	store   *results.Store

	underWay map[string]*keyClaim
	// wanted has the submissions that wait for a claim, and whose client still wants an answer.
	wanted map[call]bool
	// newcomers has, by address, when a scheduler that gossip does not list yet last made a claim.
	newcomers map[string]proto.Time
}

type keyClaim struct {
	waiting []submission
	winner  string // the address of a scheduler to which this one has yielded
}

// rivals is the addresses of the other owners that may have a key.
func (k *keyClaims) rivals(now proto.Time) []string {
	maps.DeleteFunc(k.newcomers, func(addr string, heard proto.Time) bool {
		return now > heard+claimTimeout || k.cluster.hasOwnerAt(addr)
	})
	return slices.AppendSeq(k.cluster.otherOwners(), maps.Keys(k.newcomers))
}

// claim settles a submission once it is known whose its key is. The refusal is nil if the key is free.
func (k *keyClaims) claim(sub submission, rivals []string, settle func(now proto.Time, sub submission, refusal wire.Reply)) {
	key, node := results.KeyOf(&sub.Spec), k.member.Node
	k.wanted[sub.call] = true
	if earlier := k.underWay[key]; earlier != nil {
		earlier.waiting = append(earlier.waiting, sub)
		return
	}
	mine := &keyClaim{waiting: []submission{sub}}
	k.underWay[key] = mine
	node.Go(func() {
		holder, err := k.findHolder(key, rivals)
		node.Step(func(now proto.Time) {
			delete(k.underWay, key)
			for _, sub := range mine.waiting {
				if k.wanted[sub.call] {
					k.release(sub.call)
					settle(now, sub, refusalOf(cmp.Or(holder, mine.winner), err))
				}
			}
		})
	})
}

func refusalOf(holder string, err *job.Error) wire.Reply {
	switch {
	case holder != "":
		return &wire.Referral{Addr: holder}
	case err != nil:
		return failed(err)
	}
	return nil
}

func (k *keyClaims) release(c call) { delete(k.wanted, c) }

func (k *keyClaims) releaseAll(client *clientLink) {
	maps.DeleteFunc(k.wanted, func(c call, _ bool) bool { return c.client == client })
}

// findHolder asks the rivals, and any that only they know of, until one has the key.
func (k *keyClaims) findHolder(key string, rivals []string) (holder string, err *job.Error) {
	ctx, found := context.WithTimeout(k.member.Node.Life, claimTimeout)
	defer found()
	var mu sync.Mutex
	var asking sync.WaitGroup
	asked := map[string]bool{k.member.Addr(): true}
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
					taken, others, failure := k.claimFrom(ctx, other, key)
					hear(other, taken, others, failure)
				})
			}
		}
	}
	hear(k.member.Addr(), false, rivals, nil)
	asking.Wait()
	return holder, err
}

// claimFrom insists for as long as gossip lists the rival. One that is gone has taken its jobs along.
func (k *keyClaims) claimFrom(ctx context.Context, addr, key string) (taken bool, others []string, _ *job.Error) {
	const pause = 20 * time.Millisecond
	for {
		try, cancel := context.WithTimeout(ctx, claimTryTimeout)
		taken, others, err := k.client.ClaimKey(try, addr, key, k.member.Addr())
		cancel()
		if err == nil || link.Gone(err) || errors.Is(err, job.Invalid) { // a worker may have its address by now
			return taken, others, nil
		}
		listed := false
		k.member.Node.Read(func() { listed = k.cluster.hasOwnerAt(addr) })
		if !listed && ctx.Err() == nil {
			return false, nil, nil
		}
		if err := daemon.Pause(ctx, pause); err != nil {
			return false, nil, job.Errorf(job.Unavailable,
				"job: the scheduler at %s may have it already, or another with its key, and does not answer; try again", addr)
		}
	}
}

// onClaim answers a rival that would take a key.
func (k *keyClaims) onClaim(now proto.Time, r *wire.ClaimKey) wire.Reply {
	k.newcomers[r.Claimant] = now // it may take the key before gossip tells of it
	answer := &wire.KeyVerdict{Others: k.rivals(now)}
	switch mine := k.underWay[r.Key]; {
	case k.store.WithKey(r.Key) != nil:
		answer.Taken = true
	case mine == nil || mine.winner != "":
	case k.member.Addr() < r.Claimant:
		answer.Taken = true
	default:
		mine.winner = r.Claimant
	}
	return answer
}

// claimThrough gives the claims their client. That links to the owner, and so comes after it.
func (k *keyClaims) claimThrough(c *client.Client) { k.client = c }
