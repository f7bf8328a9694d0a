package node

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// keeper is the scheduler that a key belongs to: the one whose id hashes highest with it, so a
// key moves only when its own scheduler leaves or a newcomer beats that.
func (s *Scheduler) keeper(key string) (keeper gossip.Member) {
	var highest uint64
	for _, m := range s.members {
		if m.Role != gossip.Scheduler {
			continue
		}
		sum := sha256.Sum256(binary.BigEndian.AppendUint64([]byte(key), m.ID))
		if weight := binary.BigEndian.Uint64(sum[:]); weight >= highest {
			keeper, highest = m, weight
		}
	}
	return keeper
}

// fingerprint tells a repeated job from another that reuses its key.
func fingerprint(shared []byte, tasks []job.Task) string {
	hash := sha256.New()
	hash.Write(shared)
	var encoded []byte
	for _, t := range tasks {
		encoded, _ = t.MarshalMsg(encoded[:0]) // plain fields cannot fail
		hash.Write(encoded)
	}
	return string(hash.Sum(nil))
}

// answerKeyed answers a job that has been seen before, or that another scheduler should see.
// It returns nil for one that is to start here.
func (s *Scheduler) answerKeyed(c *session, r *wire.Request, tasks []job.Task) *wire.Reply {
	if r.Spec.Key != "" {
		r.Spec.Fingerprint = fingerprint(r.Spec.Shared, tasks)
	}
	first := s.store.keys[keyOf(r.Spec)]
	if first == nil {
		if r.Here || s.id.Durable() {
			return nil
		}
		if keeper := s.keeper(r.Spec.Key); keeper.ID != 0 && core.NodeID(keeper.ID) != s.id {
			return &wire.Reply{Ask: []string{keeper.Addr}}
		}
		return nil
	}
	answer := &wire.Reply{Job: s.store.id(first)}
	switch {
	case first.job.Spec.Fingerprint != r.Spec.Fingerprint:
		answer.Error = job.Errorf(job.Invalid, "job: key: %.100q belongs to job %s, which has other tasks; choose another", r.Spec.Key, answer.Job)
	case !r.Unread:
		answer.Error = s.followFrom(c, r.Ref, first, 0)
	}
	return answer
}
