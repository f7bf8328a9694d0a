package scheduler

import (
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/node/daemon"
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

// dialler keeps an owner linked to the workers and the centrals that gossip lists.
type dialler struct {
	node     *daemon.Node
	member   *daemon.Member
	cluster  *cluster
	links    *daemonLinks
	self     session.Peer
	dialling map[proto.NodeID]dialState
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
	for pause, listed := session.DialPauses.First, true; listed; pause = session.DialPauses.After(pause) {
		err := d.dialAndServe(m)
		if err == nil {
			pause = session.DialPauses.First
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

// dialAndServe returns why the dial failed, or nil once the link has ended.
func (d *dialler) dialAndServe(m gossip.Member) error {
	greeting := d.links.greeting(proto.NodeID(m.ID))
	l, hello, err := link.Dial(d.node.Life, m.Addr, d.member.Credentials(), greeting)
	if err != nil {
		d.node.Log.Debug("cannot link to a member", zap.String("member", m.Name), zap.Error(err))
		return err
	}
	d.node.Own(l, func() { d.links.serve(&daemon.Peer{Link: l, Hello: hello}, greeting.Settings) })
	return nil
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
