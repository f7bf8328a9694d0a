package gossip

import (
	"net/netip"
	"slices"
	"time"
)

const (
	// A round sends workers about roundPackets datagrams at most, besides answers. The rest waits, and
	// is then sent only the newest versions. That rate holds for two datagrams to each worker, and
	// steadyRate a second after that: a first version is news, but one that keeps changing is not.
	roundPackets = 256
	steadyRate   = 1000
	roundGap     = 50 * time.Millisecond
	packetBytes  = 1300
	maxNotes     = 1 << 14
)

// outbox is what a member has yet to send. It needs the view's lock.
type outbox struct {
	workers   []*peer   // that may be owed a call or values, oldest first; schedulers never wait
	published bool      // all workers may be owed values
	paidUp    time.Time // when all that workers were sent would have gone at steadyRate
	notes     []note
	exchanges []netip.AddrPort // for the next tick
}

// note is an answer, or a call to a member that is not listed.
type note struct {
	kind byte
	to   contact
}

type datagram struct {
	to   contact
	data []byte
}

func (o *outbox) wantExchange(with netip.AddrPort) {
	if len(o.exchanges) < maxExchanges && !slices.Contains(o.exchanges, with) {
		o.exchanges = append(o.exchanges, with)
	}
}

func (v *view) postLocked(p *peer) {
	if p.Role == Worker && !p.queued {
		p.queued = true
		v.out.workers = append(v.out.workers, p)
	}
	v.hasMail.raise()
}

func (v *view) noteLocked(kind byte, to contact) {
	if len(v.out.notes) < maxNotes {
		v.out.notes = append(v.out.notes, note{kind, to})
		v.hasMail.raise()
	}
}

// deliver empties the outbox. It does not use memberlist's broadcasts, which reach only the pool and wait for its tick.
func (n *Node) deliver() {
	for n.await(n.view.hasMail) {
		round := n.view.takeRound(time.Now())
		for _, d := range round {
			n.send(d.to, d.data)
		}
		if len(round) > 0 || n.view.holdsMail() {
			sleep(n.ctx, roundGap)
		}
	}
}

func (v *view) holdsMail() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.out.workers) > 0
}

// takeRound returns the datagrams of one round.
func (v *view) takeRound(now time.Time) (round []datagram) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.out.published {
		v.out.published = false
		for _, p := range v.workers {
			v.postLocked(p)
		}
	}
	for _, p := range v.schedulers {
		round = v.appendOwedLocked(round, p)
	}
	round = append(round, v.takeForWorkersLocked(now)...)
	for _, n := range v.out.notes {
		round = append(round, datagram{n.to, v.wordLocked(n.kind, n.to.id)})
	}
	v.out.notes = nil
	return round
}

func (v *view) takeForWorkersLocked(now time.Time) (round []datagram) {
	const each = time.Second / steadyRate
	if v.out.paidUp.Before(now) {
		v.out.paidUp = now
	}
	credit, served := roundPackets+2*len(v.workers)-int(v.out.paidUp.Sub(now)/each), 0
	for ; served < len(v.out.workers) && len(round) < min(credit, roundPackets); served++ {
		p := v.out.workers[served]
		p.queued = false
		round = v.appendOwedLocked(round, p)
	}
	v.out.paidUp = v.out.paidUp.Add(time.Duration(len(round)) * each)
	if v.out.workers = slices.Delete(v.out.workers, 0, served); len(v.out.workers) > 0 {
		v.hasMail.raise()
	}
	return round
}

// appendOwedLocked puts the values first, so that the answer to the call counts them.
func (v *view) appendOwedLocked(round []datagram, p *peer) []datagram {
	if !p.listed {
		return round
	}
	if p.told < v.version {
		for _, packet := range v.self.packetsAfter(p.told, p.Role) {
			round = append(round, datagram{p.contact(), packet})
		}
		p.told = v.version
	}
	if p.callDue {
		p.callDue = false
		p.missed++
		round = append(round, datagram{p.contact(), v.wordLocked(kindCall, p.ID)})
	}
	return round
}

// exchangeSoon asks for an exchange with addr at the next tick.
func (v *view) exchangeSoon(addr netip.AddrPort) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.out.wantExchange(addr)
}

func (v *view) takeExchanges() (addrs []netip.AddrPort) {
	v.mu.Lock()
	defer v.mu.Unlock()
	addrs, v.out.exchanges = v.out.exchanges, nil
	return addrs
}
