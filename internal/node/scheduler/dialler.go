package scheduler

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// dialState is how the dialling of a member stands.
type dialState uint8

const (
	notDialled dialState = iota
	// firstDial lasts until the first dial fails, or the link that it opened ends.
	firstDial
	// redialling follows a dial or a link that ended without proof that the member has stopped.
	redialling
	// foundGone follows a dial that gave such proof. Gossip may list the member for a while yet.
	foundGone
)

// A dial costs a worker as much as hundreds of heartbeats. Where workers have gone silent for lack of CPU,
// dialling them all again at once would silence the rest. So only slowDials of those dials are under way, and
// one that hangs gives way after slowDialTurn. First dials, and those that may yet adopt attempts, never wait.
const (
	slowDials    = 8
	slowDialTurn = time.Second
)

var errUnlisted = errors.New("gossip has dropped the member while its dial waited")

// dialler keeps an owner linked to the workers and the centrals that gossip lists.
type dialler struct {
	node     *daemon.Node
	member   *daemon.Member
	cluster  *cluster
	links    *daemonLinks
	self     session.Peer
	dialling map[proto.NodeID]dialState
	turns    chan struct{} // holds a token for each slow dial
}

// dialNew starts to dial those of the members that it should, and does not yet.
func (d *dialler) dialNew(members []gossip.Member) {
	if !d.cluster.joined() || d.links.shut || d.node.Closed() {
		return
	}
	for _, m := range members {
		other := session.Peer{ID: proto.NodeID(m.ID), Worker: m.Role == gossip.Worker, Central: m.Central}
		if session.Dials(d.self, other) && d.dialling[other.ID] == notDialled {
			d.dialling[other.ID] = firstDial
			d.node.Go(func() { d.keepLinked(m) })
		}
	}
}

// keepLinked dials a member for as long as gossip lists it. An open link outlives that, since its
// heartbeats are the better evidence.
func (d *dialler) keepLinked(m gossip.Member) {
	id := proto.NodeID(m.ID)
	var urgentUntil time.Time
	for pause, listed, urgent := session.DialPauses.First, true, true; listed; pause = session.DialPauses.After(pause) {
		p, told, err := d.dial(m, urgent || m.Role != gossip.Worker)
		if err == nil {
			var cause error
			d.node.Own(p.Link, func() { cause = d.links.serve(p, told) })
			pause, urgentUntil = session.DialPauses.First, time.Now()
			if !errors.Is(cause, link.ErrSilent) {
				urgentUntil = urgentUntil.Add(proto.AdoptionTimeout)
			}
		}
		urgent = time.Now().Before(urgentUntil)
		if d.node.Life.Err() == nil {
			d.member.Gossip.Doubt(id)
		}
		d.node.Step(func(now proto.Time) {
			d.dialling[id] = redialling
			if link.Gone(err) && !d.links.shut {
				d.dialling[id] = foundGone
				d.links.workerDown(now, id)
			}
		})
		if err := daemon.Pause(d.node.Life, pause); err != nil {
			return
		}
		d.node.Step(func(now proto.Time) {
			listed = d.cluster.lists(id) && !d.links.shut
			if !listed {
				delete(d.dialling, id)
			}
			if !listed && !d.links.shut {
				d.links.workerDown(now, id)
			}
		})
	}
}

// dial opens a link, and returns the settings that the member was told.
func (d *dialler) dial(m gossip.Member, urgent bool) (*daemon.Peer, wire.Settings, error) {
	if !urgent {
		defer d.takeTurn()()
		var listed bool
		if d.node.Read(func() { listed = d.cluster.lists(proto.NodeID(m.ID)) }); !listed {
			return nil, wire.Settings{}, errUnlisted
		}
	}
	greeting := d.links.greeting(proto.NodeID(m.ID))
	l, hello, err := link.Dial(d.node.Life, m.Addr, d.member.Credentials(), greeting)
	if err != nil {
		d.node.Log.Debug("cannot link to a member", zap.String("member", m.Name), zap.Error(err))
	}
	return &daemon.Peer{Link: l, Hello: hello}, greeting.Settings, err
}

// takeTurn waits for one of the slow dials. Those ahead fail at once when the node stops.
func (d *dialler) takeTurn() (end func()) {
	d.turns <- struct{}{}
	overdue := time.AfterFunc(slowDialTurn, func() { <-d.turns })
	return func() {
		if overdue.Stop() {
			<-d.turns
		}
	}
}

func (d *dialler) firstDialUnderWay(id proto.NodeID) bool {
	return d.dialling[id] == firstDial && !d.node.Linked(id)
}

// meetsAWorker reports whether the first dial of some worker is under way.
func (d *dialler) meetsAWorker() bool {
	for id := range d.dialling {
		if d.firstDialUnderWay(id) && d.cluster.members[id].Role == gossip.Worker {
			return true
		}
	}
	return false
}

// outOfReach finds a worker of a name that has no link, and may still run.
func (d *dialler) outOfReach(name string) (_ gossip.Member, found bool) {
	for id, state := range d.dialling {
		if m := d.cluster.members[id]; m.Role == gossip.Worker && m.Name == name && !d.node.Linked(id) && state != foundGone {
			return m, true
		}
	}
	return gossip.Member{}, false
}
