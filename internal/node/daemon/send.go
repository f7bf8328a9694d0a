package daemon

import (
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/wire"
)

// outbound is what a node has to say. It needs the lock.
type outbound struct {
	dirty []*Peer                 // to be flushed when the step ends
	gate  *session.Gate[outgoing] // nil except in the owner of the durable jobs
}

// outgoing is a message, a bulk frame, or else something to do after a commit.
type outgoing struct {
	to      *Peer
	message wire.Message
	frame   []byte
	do      func()
}

// send is the one way out of a node.
func (o *outbound) send(m outgoing) {
	if o.gate != nil {
		o.gate.Hold(m)
	} else {
		o.queue(m)
	}
}

func (o *outbound) queue(m outgoing) {
	if m.message != nil {
		m.to.Send(m.message)
	} else {
		m.to.SendFrame(m.frame)
	}
	o.markDirty(m.to)
}

func (o *outbound) markDirty(p *Peer) {
	if !p.dirty {
		p.dirty = true
		o.dirty = append(o.dirty, p)
	}
}

func (o *outbound) takeDirty(into []*Peer) []*Peer {
	for _, p := range o.dirty {
		p.dirty = false
	}
	into = append(into, o.dirty...)
	clear(o.dirty)
	o.dirty = o.dirty[:0]
	return into
}

// Send queues a message, to be written when the step ends or, in the owner of the durable jobs,
// once the step is committed. Only there is the message kept, and not encoded at once. It needs the lock.
func (n *Node) Send(p *Peer, m wire.Message) { n.out.send(outgoing{to: p, message: m}) }

// SendFrame is Send for an encoded message, which links may share. Other messages overtake it,
// and other frames do not.
func (n *Node) SendFrame(p *Peer, frame []byte) { n.out.send(outgoing{to: p, frame: frame}) }

// SendBulk is SendFrame for a message that has yet to be encoded.
func (n *Node) SendBulk(p *Peer, m wire.Message) {
	frame, err := wire.Append(nil, m)
	if err != nil {
		p.Abort(err)
		return
	}
	n.SendFrame(p, frame)
}

// SendLazily is Send, but the message may wait for the next one on its link, or for Flush.
func (n *Node) SendLazily(p *Peer, m wire.Message) {
	if n.out.gate != nil {
		n.Send(p, m)
	} else {
		p.Send(m)
	}
}

// Flush writes what was sent lazily when the step ends. It needs the lock.
func (n *Node) Flush(p *Peer) { n.out.markDirty(p) }

// Rouse ends the rest of the link to a daemon, if there is one. It needs the lock.
func (n *Node) Rouse(id proto.NodeID) {
	if p := n.Links.To(id); p != nil {
		n.Send(p, &wire.Rouse{})
	}
}

// Record notes changes for the journal, if the node owns the durable jobs. It needs the lock.
func (n *Node) Record(entries ...ledger.Entry) {
	if n.out.gate != nil {
		n.out.gate.Record(entries...)
	}
}

// AfterCommit calls a function under the lock once all that the node has recorded is in the journal, which may be never.
// A node that keeps no journal calls it at once. It needs the lock.
func (n *Node) AfterCommit(do func()) {
	if n.out.gate != nil {
		n.out.gate.Hold(outgoing{do: do})
	} else {
		do()
	}
}

// Commit has write put all that the node records in the journal, and lets the messages that waited
// for that go. It goes on until write fails, or the term is over and it returns nil.
func (n *Node) Commit(over <-chan struct{}, write func(session.Commit) error) error {
	for gate := n.out.gate; ; {
		select {
		case <-n.When(gate.Due):
		case <-over:
			return nil
		}
		var commit session.Commit
		n.Step(func(proto.Time) { commit = gate.Begin() })
		if err := write(commit); err != nil {
			return err
		}
		n.Step(func(proto.Time) {
			for _, m := range gate.Committed() {
				if m.do != nil {
					m.do()
				} else {
					n.out.queue(m)
				}
			}
		})
	}
}
