package scheduler

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/charter"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/wire"
)

// This file ties the charter to the scheduler's gossip, its links and its settings.

func (s *Scheduler) newCharter() *charter.Replica {
	replica := charter.NewReplica(charter.Config{
		Writer: s.Node.ID, Dir: s.cfg.DataDir, Log: s.Node.Log, Peers: s.charterPeers, Ask: s.client.Reconcile,
		Announce: func(digest uint64) {
			s.Member.Gossip.PublishBytes(daemon.CharterKey, binary.BigEndian.AppendUint64(nil, digest))
		},
	})
	replica.Watch(s.reception.onCharter)
	replica.Watch(func(*charter.Record) {
		s.Node.Step(func(now proto.Time) {
			if s.own.cluster.joined() { // or else it will read the charter as it enters
				s.enforce(now)
			}
		})
	})
	return replica
}

func (s *Scheduler) charterPeers() (peers []charter.Peer) {
	for _, m := range s.Member.Gossip.Members() {
		if m.Role != gossip.Scheduler || m.Addr == s.Addr() { // this one's last run may still be listed
			continue
		}
		peer := charter.Peer{Addr: m.Addr}
		if value := s.Member.Gossip.Value(proto.NodeID(m.ID), daemon.CharterKey); len(value) == 8 {
			peer.Digest = binary.BigEndian.Uint64(value)
		}
		peers = append(peers, peer)
	}
	return peers
}

// enforce has every owner follow the founding record and the changes to it. It needs the lock.
func (s *Scheduler) enforce(now proto.Time) {
	s.inForce = settings.InForce(s.settings, s.charter.Current())
	shares := divide(slices.AppendSeq(slices.Clone(s.introduced), maps.Values(s.own.cluster.members)), s.inForce)
	s.eachLinkedOwner(now, func(now proto.Time, o *owner) {
		o.links.configure(now, s.settings, s.inForce)
		o.links.setDivision(shares)
	})
}

func (s *Scheduler) onReconcile(c call, m *wire.Reconcile) {
	s.Node.Go(func() {
		if reply, refusal := s.charter.OnReconcile(m); refusal != nil {
			c.answerLater(failed(refusal))
		} else {
			c.answerLater(reply)
		}
	})
}

func (s *Scheduler) getConfig() wire.Reply {
	if !s.own.cluster.joined() {
		return failed(errNotJoined)
	}
	return settings.Describe(s.settings, s.charter.Current())
}

// setConfig returns nil unless it refuses at once.
func (s *Scheduler) setConfig(c call, m *wire.SetConfig) wire.Reply {
	if !s.own.cluster.joined() {
		return failed(errNotJoined)
	}
	founding := s.settings
	s.Node.Go(func() {
		var written map[string]string
		reach, err := s.charter.Amend(s.Node.Life, func(r *charter.Record) (_ map[string]string, err error) {
			written, err = settings.Amendments(m, founding, r)
			return written, err
		})
		if err != nil {
			refusal, _ := errors.AsType[*job.Error](err)
			c.answerLater(failed(cmp.Or(refusal, job.Errorf(job.Invalid, "%v", err))))
			return
		}
		s.Node.Log.Info("has changed the cluster's settings", zap.Any("to", written))
		config := settings.Describe(founding, s.charter.Current())
		config.Missed, config.Saved = reach.Missed, reach.Saved
		c.answerLater(config)
	})
	return nil
}
