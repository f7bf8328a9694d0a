package node

import (
	"errors"
	"io"
	"net"
	"reflect"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	coresession "github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

var errNewSettings = errors.New("the cluster's settings have changed")

type dialState struct {
	failed bool
	gone   bool // the last call found that the member had stopped
}

// enterCluster adopts the settings of the schedulers that were there first, and links to the workers.
func (s *Scheduler) enterCluster() (err error) {
	node := s.gossip.Load()
	s.step(func(now proto.Time) {
		members := node.Members() // under the lock, or it could replace newer news, which comes only once
		var found *wire.Settings
		for _, m := range members {
			var other wire.Settings
			value := node.Value(m.ID, settingsKey)
			if value != nil && s.decoded(settingsKey, value, &other) && (found == nil || older(other, *found)) {
				found = &other
			}
		}
		if found != nil {
			err = s.adopt(now, *found)
		}
		if s.joined = err == nil; s.joined {
			s.publish(settingsKey, &s.settings)
			s.setMembers(members)
		}
	})
	return err
}

func older(a, b wire.Settings) bool {
	return a.Written < b.Written || a.Written == b.Written && a.Writer < b.Writer
}

// adopt takes the cluster's settings. Workers learn them from the hello, so if they differ the
// links are opened anew.
func (s *Scheduler) adopt(now proto.Time, record wire.Settings) error {
	settings, err := settingsOf(record)
	if err == nil {
		err = s.given.contradiction(record)
	}
	if err != nil {
		return err
	}
	before, _ := settingsOf(s.settings)
	s.settings = record
	if !reflect.DeepEqual(settings, before) {
		for _, p := range s.peers.All() {
			p.Abort(errNewSettings)
			s.unlink(now, p, false)
		}
		s.core.Configure(now, settings, &s.out)
	}
	if leader := s.leader; leader != nil {
		leader.step(func(now proto.Time) { _ = leader.adopt(now, record) }) // it was given the same
	}
	return nil
}

func (s *Scheduler) onValue(from uint64, key string, value []byte) {
	s.step(func(now proto.Time) {
		var occupancy proto.Occupancy
		var record wire.Settings
		if s.leader != nil && key != settingsKey && key != journalKey {
			s.leader.onValue(from, key, value)
		}
		switch {
		case key == journalKey:
			s.introducePeers()
		case key == occupancyKey && s.decoded(key, value, &occupancy):
			s.core.SetOccupancy(proto.NodeID(from), occupancy)
		case slices.Contains(ownerKeys, key):
			s.hearOwner(proto.NodeID(from), key, value)
		case key == settingsKey && s.joined && s.decoded(key, value, &record) && older(record, s.settings):
			if err := s.adopt(now, record); err != nil {
				s.fail(err)
				return
			}
			s.publish(settingsKey, &s.settings)
		}
	})
}

func (s *Scheduler) onMembers(members []gossip.Member) {
	s.step(func(proto.Time) { s.setMembers(members) })
}

func (s *Scheduler) setMembers(members []gossip.Member) {
	s.introduce(members)
	before := s.members
	s.members = make(map[proto.NodeID]gossip.Member, len(members))
	for _, m := range members {
		id := proto.NodeID(m.ID)
		s.members[id] = m
		if _, known := before[id]; !known && m.Role == gossip.Scheduler {
			s.catchUp(id)
		}
		wanted := coresession.Dials(coresession.Peer{ID: s.id, Central: s.isCentral}, coresession.Peer{ID: id, Worker: m.Role == gossip.Worker, Central: m.Central})
		if wanted && s.joined && !s.closed && s.dialling[id] == nil {
			state := &dialState{}
			s.dialling[id] = state
			s.background.Go(func() { s.keepLinked(m, state) })
		}
	}
	for id := range before {
		if _, listed := s.members[id]; !listed {
			s.rouse(s.peers.To(id))
		}
	}
	s.forgetSilenced()
	if s.introducePeers(); s.leader != nil {
		s.leader.onMembers(members)
	}
}

// keepLinked dials a member for as long as gossip lists it. An open link outlives that, since its
// heartbeats are the better evidence.
func (s *Scheduler) keepLinked(m gossip.Member, state *dialState) {
	id := proto.NodeID(m.ID)
	for pause, listed := coresession.FirstPause, true; listed; pause = min(2*pause, coresession.LongestDialPause) {
		greeting := s.hello(id)
		l, hello, err := link.Dial(s.life, m.Addr, s.cfg.credentials(), greeting)
		if err == nil {
			pause = coresession.FirstPause
			s.own(l, func() { s.serveDaemon(&peer{Link: l, hello: hello}, greeting.Settings) })
		} else {
			s.log.Debug("cannot link to a member", zap.String("member", m.Name), zap.Error(err))
		}
		s.step(func(now proto.Time) {
			if state.failed, state.gone = true, link.Gone(err); state.gone {
				s.workerDown(now, id)
			}
		})
		select {
		case <-time.After(pause):
		case <-s.life.Done():
			return
		}
		s.step(func(now proto.Time) {
			if _, listed = s.members[id]; !listed {
				delete(s.dialling, id)
				s.workerDown(now, id)
			}
		})
	}
}

func (s *Scheduler) hello(to proto.NodeID) wire.Hello {
	s.mu.Lock()
	defer s.mu.Unlock()
	return wire.Hello{
		Role: wire.Scheduler, ID: s.id, To: to, Addr: s.addr, Term: s.term,
		Central: s.isCentral, Settings: s.settings, MaxOutput: s.maxOutput,
	}
}

func (s *Scheduler) accept(p *peer) {
	greeting := s.hello(0)
	switch role := p.hello.Role; {
	case role == wire.Client && p.hello.Durable:
		s.passToLeader(p)
	case role == wire.Client:
		p.SendHello(greeting)
		s.serveClient(p)
	case role == wire.Scheduler:
		p.SendHello(greeting)
		s.serveDaemon(p, greeting.Settings)
	default:
		p.Refuse(job.Errorf(job.Invalid, "%s is a scheduler, which dials its workers itself", s.addr))
	}
}

// serveDaemon serves a link to a worker or to another scheduler, which was told the given settings.
func (s *Scheduler) serveDaemon(p *peer, told wire.Settings) {
	id, isWorker := p.hello.ID, p.hello.Role == wire.Worker
	s.step(func(now proto.Time) {
		if told != s.settings {
			p.Abort(errNewSettings)
			return
		}
		if s.peers.Deposed(p.facts()) {
			p.Abort(errDeposed)
			return
		}
		s.register(p)
		if isWorker {
			s.core.WorkerUp(now, &p.hello.Worker, p.hello.Status, p.hello.Held, &s.out)
			s.send(p, &wire.Reply{})
			s.noteJoined(p.hello)
		} else {
			s.chooseCentral(now)
		}
	})
	if isWorker {
		s.log.Debug("linked to a worker", zap.String("worker", p.hello.Worker.Name))
	}
	var cause error
	defer s.step(func(now proto.Time) { s.unlink(now, p, errors.Is(cause, link.ErrSilent)) })

	watch := link.Watch{Patience: coresession.WorkerTimeout, OnQuiet: func(quiet bool) {
		s.step(func(now proto.Time) {
			if s.core.SetOverdue(now, id, quiet, &s.out); quiet {
				s.suspectAll(now)
			}
		})
	}}
	// A worker waits long for a scheduler in any case, but other schedulers must soon replace a central.
	watch.MayRest = func() bool { return isWorker }
	cause = p.Serve(watch, func(messages []wire.Message) {
		s.step(func(now proto.Time) {
			for i := 0; i < len(messages) && s.current(p); i++ {
				s.fromDaemon(now, p, messages[i])
			}
		})
	})
	if drained := errors.Is(cause, io.EOF) && p.hello.Status.Draining; isWorker && !drained && !errors.Is(cause, net.ErrClosed) {
		s.step(func(now proto.Time) {
			s.tally.events[workersLost]++
			s.suspectAll(now)
		})
		s.log.Warn("lost the link to a worker", zap.String("worker", p.hello.Worker.Name), zap.Error(cause))
	}
}

// suspectAll ends the rest of every link, since workers often go together. Or else one task would
// find the dead ones in turn, and be blamed for each.
func (s *Scheduler) suspectAll(now proto.Time) {
	if now < s.awakeUntil {
		return
	}
	s.awakeUntil = now + coresession.WorkerTimeout // no link rests again so soon
	for _, p := range s.peers.All() {
		s.rouse(p)
	}
}

func (s *Scheduler) fromDaemon(now proto.Time, p *peer, m wire.Message) {
	switch m := m.(type) {
	case *wire.Chunk:
		s.onChunk(p, m)
	case *wire.Shared:
		s.onFetch(p, m)
	case *wire.Reply:
		s.onCensusReply(p, m)
	case *proto.WorkerStatus:
		p.hello.Status = *m
		s.core.Receive(now, p.hello.ID, m, &s.out)
	default:
		s.tally.countMessage(m)
		s.core.Receive(now, p.hello.ID, m, &s.out)
		wire.Reuse(m)
	}
}

// unlink lets a worker's attempts wait for the next link, unless its silence has used the time up.
func (s *Scheduler) unlink(now proto.Time, p *peer, silent bool) {
	switch s.peers.Close(p.hello.ID, p, silent) {
	case coresession.SchedulerLost:
		s.core.SchedulerDown(p.hello.ID)
		s.chooseCentral(now)
	case coresession.WorkerDown:
		s.workerDown(now, p.hello.ID)
	case coresession.WorkerAway:
		s.core.WorkerAway(now, p.hello.ID, &s.out)
	}
}

func (s *Scheduler) chooseCentral(now proto.Time) {
	var self proto.NodeID
	if s.isCentral {
		self = s.id
	}
	central := s.peers.Central(self)
	if central == s.id && s.chosenCentral != s.id {
		for _, p := range s.peers.All() { // idle workers may not have missed the last one yet
			s.rouse(p)
		}
	}
	s.chosenCentral = central
	s.core.SetCentral(now, central, &s.out)
}
