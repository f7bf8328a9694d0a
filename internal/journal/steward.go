package journal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap/zapcore"
)

const (
	stewardInterval = 100 * time.Millisecond
	worthLogging    = 5 * time.Second // before a wait is worth a line in the log
)

// steward is the goroutine that acts on gossip: it announces, forms the journal,
// reports trouble and, on the leader, keeps the roster.
type steward struct {
	j         *Journal
	announced identity
	troubles  map[string]*trouble

	term      *Term // the last one seen, and since when
	termSince time.Time
}

// trouble is logged once for as long as it lasts.
type trouble struct {
	since           time.Time
	logged, lasting bool
}

func (s *steward) run() {
	s.troubles = map[string]*trouble{}
	tick := time.NewTicker(stewardInterval)
	defer tick.Stop()
	for {
		select {
		case <-s.j.ctx.Done():
			return
		case <-s.j.wake:
		case <-tick.C:
		}
		if others := s.j.others.Load(); others != nil {
			s.step(*others)
		}
	}
}

func (s *steward) step(peers []Peer) {
	others, readable := s.read(peers)
	if err := s.compare(others); err != nil {
		s.j.fail(err)
		return
	}
	self := s.j.identity()
	others = slices.DeleteFunc(others, func(m member) bool { return m.ID == self.ID })
	s.j.transport.learn(others)
	if readable { // what cannot be read may be a journal
		s.j.form(others)
	}
	s.announce()
	s.reportWaiting(others)
	s.keepRoster(others)
	for text, t := range s.troubles {
		if !t.lasting {
			delete(s.troubles, text)
		}
		t.lasting = false
	}
}

func (s *steward) announce() {
	if self := s.j.identity(); self != s.announced {
		s.announced = self
		value, _ := json.Marshal(member{identity: self, Peers: s.j.cfg.Peers}) // numbers and strings cannot fail
		s.j.cfg.Announce(value)
	}
}

// read returns the newest announcement of each peer, in order of id. Gossip
// lists a peer twice for a while after it has moved.
func (s *steward) read(peers []Peer) (members []member, readable bool) {
	readable = true
	for _, p := range peers {
		m := member{addr: p.Addr}
		switch {
		case p.Addr == s.j.cfg.Addr: // whoever had this address before
		case json.Unmarshal(p.Announcement, &m) != nil || len(m.ID) != idSize:
			readable = false
			s.report(zapcore.ErrorLevel, 0, "the central at %s cannot be understood; run the same version of harrier on all", p.Addr)
		default:
			members = append(members, m)
		}
	}
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.Recovered, a.Recovered), cmp.Compare(b.Run, a.Run))
	})
	return slices.CompactFunc(members, func(a, b member) bool { return a.ID == b.ID }), readable
}

// compare reports the members that contradict this peer, and returns an error if this peer must give way.
func (s *steward) compare(others []member) error {
	self, size, f := s.j.identity(), s.j.cfg.Peers, s.j.folder
	for _, m := range others {
		switch {
		case self.Journal != 0 && m.Journal == self.Journal && m.Recovered > self.Recovered:
			return f.refuse("dates from before the journal was recovered at %s; move it aside and start with an empty folder", m.addr)
		case m.ID == self.ID:
			if m.Recovered == self.Recovered && m.Run >= self.Run {
				s.report(zapcore.ErrorLevel, 0, "the central at %s runs on a copy of the folder %s; stop one of them and give it an empty folder", m.addr, f.dir)
			}
		case self.Journal != 0 && m.Journal != 0 && m.Journal != self.Journal:
			s.report(zapcore.ErrorLevel, 0, "the cluster has two journals, one in %s and one at %s; stop the centrals of one, and move their folders aside before they start again", f.dir, m.addr)
		case self.Journal == 0 && m.Journal != 0 && size == 1 && m.Peers == 1:
			return f.refuse("is empty, and the cluster already has a journal at %s; drop --data-dir here, or start three centrals with --central-peers 3", m.addr)
		case self.Journal == 0 && m.Journal != 0 && size < m.Peers:
			return f.refuse("is empty, and the cluster already has a journal of %d peers at %s; start with --central-peers %[1]d", m.Peers, m.addr)
		case m.Peers != size:
			s.report(zapcore.ErrorLevel, 0, "the central at %s has --central-peers %d and this one has %d; give all the same number", m.addr, m.Peers, size)
		}
	}
	return nil
}

func (s *steward) reportWaiting(others []member) {
	self := s.j.identity()
	_, leader := s.j.raft.LeaderWithID()
	switch {
	case leader != "":
	case self.Journal != 0 || slices.ContainsFunc(others, func(m member) bool { return m.Journal != 0 }):
		s.report(zapcore.WarnLevel, worthLogging, "the journal has no leader; start most of its peers, or if their folders are lost, run harrier recover on one that is left")
	case self.pledged() && !self.proposing() && !slices.ContainsFunc(others, func(m member) bool { return m.ID == self.Pledge.Founder }):
		s.report(zapcore.WarnLevel, worthLogging, "the central that began to form the journal has gone; start it again, or if it is lost, restart this one with an empty folder")
	default:
		s.report(zapcore.WarnLevel, worthLogging, "the journal forms when %d centrals meet, and this one sees %d; start the rest", s.j.cfg.Peers, len(others)+1)
	}
}

// report logs a trouble once every step has reported it for the given time.
func (s *steward) report(level zapcore.Level, after time.Duration, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	t := s.troubles[text]
	if t == nil {
		t = &trouble{since: time.Now()}
		s.troubles[text] = t
	}
	t.lasting = true
	if !t.logged && time.Since(t.since) >= after {
		t.logged = true
		s.j.cfg.Logger.Log(level, text)
	}
}
