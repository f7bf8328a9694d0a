package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/archive"
	"github.com/harrier-sched/harrier/internal/wire"
)

// maxExpiredOwners is how many are remembered, so that their jobs are not said to be lost.
const maxExpiredOwners = 1024

// notices lets a scheduler answer for jobs that wait in the store of a stopped one, and for inherited ones that have expired.
// Without it both would look lost. It needs the host's lock.
type notices struct {
	byAddr  map[string]wire.Notice
	expired []proto.NodeID // the latest last
}

// note takes a scheduler's word of itself.
func (n *notices) note(notice wire.Notice) {
	notice.FirstHand = true
	n.put(notice)
}

// merge takes hearsay, where that is better than what is known.
func (n *notices) merge(heard wire.Notices, self string) {
	for _, notice := range heard.Kept {
		if known := n.byAddr[notice.Addr]; notice.Addr != self && !known.FirstHand && (notice.FirstHand || notice.Written > known.Written) {
			notice.FirstHand = false
			n.put(notice)
		}
	}
	for _, owner := range heard.Expired {
		n.expire(owner)
	}
}

func (n *notices) put(notice wire.Notice) {
	if n.byAddr == nil {
		n.byAddr = map[string]wire.Notice{}
	}
	n.byAddr[notice.Addr] = notice
}

func (n *notices) expire(owner proto.NodeID) {
	if !n.hasExpired(owner) {
		n.expired = append(n.expired[max(0, len(n.expired)-maxExpiredOwners+1):], owner)
	}
}

func (n *notices) hasExpired(owner proto.NodeID) bool { return slices.Contains(n.expired, owner) }

// settle forgets the jobs that have gone on at some host or expired, and the schedulers that are long gone and keep none.
func (n *notices) settle(hosts map[proto.NodeID]speaker, present []string) {
	now := time.Now().UnixNano()
	for addr, notice := range n.byAddr {
		notice.Estates = slices.DeleteFunc(slices.Clone(notice.Estates), func(e wire.Estate) bool { return hosts[e.Owner].term >= e.Term || e.Expires < now })
		n.byAddr[addr] = notice
		if len(notice.Estates) == 0 && notice.Written < now-int64(defaultRetain) && !slices.Contains(present, addr) {
			delete(n.byAddr, addr)
		}
	}
}

func (n *notices) all() wire.Notices {
	return wire.Notices{Kept: slices.Collect(maps.Values(n.byAddr)), Expired: slices.Clone(n.expired)}
}

// keeperOf is the address of a stopped scheduler that keeps such an estate, or empty.
func (n *notices) keeperOf(match func(*wire.Estate) bool) string {
	for addr, notice := range n.byAddr {
		for i := range notice.Estates {
			if e := &notice.Estates[i]; match(e) && time.Now().UnixNano() <= e.Expires {
				return addr
			}
		}
	}
	return ""
}

// refuseJob is nil unless a stopped scheduler keeps the jobs of an owner.
func (n *notices) refuseJob(owner proto.NodeID, id string) *job.Error {
	if addr := n.keeperOf(func(e *wire.Estate) bool { return e.Owner == owner }); addr != "" {
		return untilRestart("job %s is not lost: the scheduler at %s keeps its jobs for its restart; start that, and ask again", id, addr)
	}
	return nil
}

// refuseKey is nil unless a stopped scheduler may have a key.
func (n *notices) refuseKey(key string) *job.Error {
	if addr := n.keeperOf(func(e *wire.Estate) bool { return archive.MayHaveKey(e.Keys, key) }); addr != "" {
		return untilRestart("job: the scheduler at %s has it already, or another with its key, and keeps that for its restart; start it, and try again", addr)
	}
	return nil
}

func untilRestart(format string, args ...any) *job.Error {
	refusal := job.Errorf(job.Unavailable, format, args...)
	refusal.Lasting = true
	return refusal
}
