package scheduler

import (
	"cmp"
	"strings"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/wire"
)

// enterCluster adopts the settings of the schedulers that were there first, and links to the workers.
func (s *Scheduler) enterCluster(now proto.Time) error {
	members := s.Member.Gossip.Members() // under the lock, or it could replace newer news, which comes only once
	if err := s.adopt(now, *cmp.Or(s.oldestSettings(members), &s.settings)); err != nil {
		return err
	}
	for _, remark := range s.cfg.Settings.Overruled(s.charter.Current()) {
		s.Node.Log.Warn(remark)
	}
	s.own.cluster.join()
	s.Member.Gossip.Publish(daemon.SettingsKey, &s.settings)
	s.setMembers(now, members, divide(members, s.inForce))
	return nil
}

func (s *Scheduler) oldestSettings(members []gossip.Member) (oldest *wire.Settings) {
	for _, m := range members {
		value := s.Member.Gossip.Value(proto.NodeID(m.ID), daemon.SettingsKey)
		if value == nil {
			continue
		}
		record := daemon.Decode[wire.Settings](s.Node.Log, daemon.SettingsKey, value)
		if record != nil && (oldest == nil || settings.Older(*record, *oldest)) {
			oldest = record
		}
	}
	return oldest
}

// adopt takes the cluster's settings, unless they contradict those that this scheduler was given.
func (s *Scheduler) adopt(now proto.Time, record wire.Settings) error {
	_, err := settings.Parse(record)
	if err == nil {
		err = s.cfg.Settings.Contradiction(record, s.charter.Current())
	}
	if err == nil {
		s.settings = record
		s.enforce(now)
	}
	return err
}

// onSettings gives way to older settings, as when two clusters meet.
func (s *Scheduler) onSettings(now proto.Time, value []byte) {
	if !s.own.cluster.joined() {
		return
	}
	record := daemon.Decode[wire.Settings](s.Node.Log, daemon.SettingsKey, value)
	if record == nil || !settings.Older(*record, s.settings) {
		return
	}
	if err := s.adopt(now, *record); err != nil {
		s.Member.Fail(err)
		return
	}
	s.Member.Gossip.Publish(daemon.SettingsKey, &s.settings)
}

func (s *Scheduler) onValue(from uint64, key string, value []byte) {
	s.Node.Step(func(now proto.Time) {
		switch kind, _, _ := strings.Cut(key, "-"); kind {
		case daemon.InheritedKey:
			s.heir.readDirectory()
		case daemon.SettingsKey:
			s.onSettings(now, value)
		case daemon.CharterKey:
			s.charter.Stir()
		case daemon.JournalKey:
			s.journal.introducePeers()
		default:
			s.eachLinkedOwner(now, func(_ proto.Time, o *owner) { o.bulletin.hear(proto.NodeID(from), key, value) })
		}
	})
}

// onMembers divides the slots outside the lock, since that sorts them all.
func (s *Scheduler) onMembers(members []gossip.Member) {
	var inForce *proto.Settings
	s.Node.Read(func() { inForce = s.inForce })
	shares := divide(members, inForce)
	s.Node.Step(func(now proto.Time) {
		if inForce != s.inForce {
			shares = divide(members, s.inForce)
		}
		s.setMembers(now, members, shares)
	})
}

// Introduce tells a scheduler that has no gossip of the workers that Link will bring.
func (s *Scheduler) Introduce(workers []gossip.Member) {
	s.Node.Step(func(now proto.Time) {
		s.introduced = workers
		s.enforce(now)
	})
}

func (s *Scheduler) setMembers(now proto.Time, members []gossip.Member, shares division) {
	s.eachLinkedOwner(now, func(_ proto.Time, o *owner) {
		o.links.setDivision(shares)
		for _, id := range o.setMembers(members) {
			if o == s.own {
				s.notifier.meet(o.cluster.members[id])
			}
		}
	})
	s.journal.introducePeers()
	s.heir.readDirectory()
	s.charter.Stir()
}

// Gossip tells no member its own values, so the host has each of its owners read the others'.

// hearOwners needs the lock.
func (s *Scheduler) hearOwners() {
	s.eachLinkedOwner(0, func(_ proto.Time, o *owner) { o.bulletin.catchUp(s.Node.ID) })
}

// guestPublished uses a goroutine, since the host's lock comes before the one that is held.
func (s *Scheduler) guestPublished(guest *daemon.Node) {
	if !guest.Closed() {
		guest.Go(func() { s.Node.Step(func(proto.Time) { s.hearOwners() }) })
	}
}
