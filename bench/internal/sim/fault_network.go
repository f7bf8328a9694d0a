package sim

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
)

// network is what the processes of a faulty cluster and their links share. It knows nothing of what they say.
type network struct {
	*clock
	dice
	delay, jitter, gossip time.Duration
	badGossip             int // how many such faults last
	log                   func(format string, args ...any)
}

func (n *network) note(format string, args ...any) {
	if n.log != nil {
		n.log("%v "+format, slices.Concat([]any{n.elapsed()}, args)...)
	}
}

func (n *network) spoilGossip() bool {
	n.badGossip++
	n.after(n.outage(), func() { n.badGossip-- })
	return true
}

// life is the state of a process.
type life uint8

const (
	awake  life = iota
	frozen      // it handles nothing until it thaws
	dark        // it has died with its host, so nothing even refuses a dial
	dead
)

// process is a daemon or a client, as the network sees it.
type process struct {
	net     *network
	name    string
	life    life
	backlog []func() // what fell due while it was frozen
	island  *island
	ends    []*end // of the links that either side still has
}

func (p *process) alive() bool { return p.life < dark }

func (p *process) reaches(other *process) bool { return p.island == other.island }

// on does something in a process: now, when it thaws, or never.
func (p *process) on(do func()) {
	switch p.life {
	case awake:
		do()
	case frozen:
		p.backlog = append(p.backlog, do)
	case dark, dead:
	}
}

func (p *process) later(delay time.Duration, do func()) { p.net.after(delay, func() { p.on(do) }) }

// whisper is gossip on its way to another process. Bad gossip loses some, and lets others overtake.
func (p *process) whisper(to *process, hear func()) {
	switch n := p.net; {
	case !p.reaches(to):
	case n.badGossip == 0:
		to.later(n.gossip, hear)
	case n.oneIn(2):
		to.later(n.upTo(10*n.gossip), hear)
	}
}

// die ends a process. Its links close once its host has been dark for the given time.
func (p *process) die(darkFor time.Duration) {
	p.net.note("%s stops, and is dark for %v", p.name, darkFor)
	p.life, p.backlog = dead, nil
	if darkFor > 0 {
		p.life = dark
	}
	p.review()
	p.net.after(darkFor, func() {
		p.life = dead
		for _, e := range slices.Clone(p.ends) {
			e.hangUp()
		}
	})
}

// freeze stops a process for a while, after which it catches up in any order that its links allow.
func (p *process) freeze() bool {
	if p.life != awake {
		return false
	}
	p.net.note("%s freezes", p.name)
	p.life = frozen
	p.review()
	p.net.after(p.net.outage(), func() {
		if p.life != frozen {
			return
		}
		p.net.note("%s thaws", p.name)
		p.life = awake
		p.review()
		for _, do := range p.backlog {
			p.later(p.net.upTo(p.net.delay), do)
		}
		p.backlog = nil
	})
	return true
}

// review follows a change in what a process can hear or say.
func (p *process) review() {
	for _, near := range p.ends {
		for _, e := range []*end{near, near.far} {
			e.listen()
			p.net.after(p.net.upTo(p.net.delay), e.read)
		}
	}
}

func (p *process) breakLink(how func(*end)) bool {
	if !p.alive() || len(p.ends) == 0 {
		return false
	}
	e := pick(p.net.dice, p.ends...)
	p.net.note("the link from %s to %s breaks", p.name, e.far.at.name)
	how(e)
	return true
}

// connect begins a link. If the other process is dead, the link soon closes.
func (p *process) connect(to *process) *end {
	near := &end{at: p}
	near.far = &end{at: to, far: near}
	p.ends, to.ends = append(p.ends, near), append(to.ends, near.far)
	if to.life == dead {
		near.far.hangUp()
	}
	return near
}

// forget looks from the back, since a scheduler's links to clients are its newest and the shortest-lived.
func (p *process) forget(e *end) {
	for i, other := range slices.Backward(p.ends) {
		if other == e {
			p.ends = slices.Delete(p.ends, i, i+1)
			return
		}
	}
}

// island is the processes that a partition has cut off from all others.
type island struct{ processes []*process }

func (p *process) moveTo(i *island) {
	p.net.note("%s is cut off: %v", p.name, i != nil)
	p.island = i
	if i != nil {
		i.processes = append(i.processes, p)
	}
}

// review follows the start or the end of the partition.
func (i *island) review() {
	for _, p := range i.processes {
		p.review()
	}
}

func (i *island) heal() {
	for _, p := range i.processes {
		p.moveTo(nil)
	}
	i.review()
}

// end is one end of a link. As with TCP, what cannot arrive yet waits, in order.
type end struct {
	at      *process
	far     *end
	handler handler
	inbox   line[func()]
	closed  bool
	lost    bool // nothing arrives any more
	silent  bool // no heartbeat would arrive now
	changes int  // of silent
}

// handler is what a process does about its end of a link. With no timeout it ignores silence.
type handler struct {
	timeout   time.Duration
	onMessage func(proto.Message)
	onQuiet   func(quiet bool) // may be nil
	onClose   func(silent bool)
}

func (e *end) serve(h handler) {
	e.handler = h
	e.listen()
}

// send has something happen at the far end, once it has crossed the link.
func (e *end) send(arrive func()) {
	if n := e.at.net; !e.closed {
		delay := n.delay + n.upTo(n.jitter)
		e.far.inbox.push(n.now+delay, arrive)
		n.after(delay, e.far.read)
	}
}

func (e *end) sendMessage(m proto.Message) {
	e.send(func() {
		if n := e.at.net; n.log != nil { // or the arguments would be allocated for each message
			n.note("%s > %s %T %+v", e.at.name, e.far.at.name, m, m)
		}
		e.far.handler.onMessage(m)
	})
}

func (e *end) read() {
	for e.inbox.next() <= e.at.net.now && !e.closed && !e.lost && e.at.life == awake && e.at.reaches(e.far.at) {
		e.inbox.pop()()
	}
}

// hangUp closes an end. The other learns of that after what is on its way.
func (e *end) hangUp() {
	e.send(func() { e.far.close(false) })
	e.closed = true
	if e.far.closed {
		e.at.forget(e)
		e.far.at.forget(e.far)
	}
}

// close tells a process that its link has ended, unless it has hung up itself.
func (e *end) close(silent bool) {
	if !e.closed {
		e.at.net.note("%s loses %s (silent: %v)", e.at.name, e.far.at.name, silent)
		e.hangUp()
		e.handler.onClose(silent)
	}
}

// reset loses what is on its way, and each end soon notices.
func (e *end) reset() {
	n := e.at.net
	for _, side := range []*end{e, e.far} {
		side.lost = true
		side.at.later(n.upTo(pick(n.dice, n.delay, 100*time.Millisecond)), func() { side.close(false) })
	}
}

// silence loses all that a link carries, and tells neither end.
func (e *end) silence() {
	e.lost, e.far.lost = true, true
	e.listen()
	e.far.listen()
}

// listen stands in for heartbeats: it sets their timers when an end's silence starts or stops.
func (e *end) listen() {
	other := e.far.at
	silent := e.lost || other.life == frozen || other.life == dark || !e.at.reaches(other)
	if silent == e.silent {
		return
	}
	e.silent = silent
	e.changes++
	changes := e.changes
	ifUnchanged := func(delay time.Duration, do func()) {
		e.at.later(delay, func() {
			if e.changes == changes && !e.closed {
				do()
			}
		})
	}
	if silent && e.handler.timeout > 0 {
		ifUnchanged(e.handler.timeout, func() { e.close(true) })
	}
	switch onQuiet := e.handler.onQuiet; {
	case onQuiet == nil:
	case silent:
		ifUnchanged(session.QuietAfter, func() { onQuiet(true) })
	default:
		ifUnchanged(0, func() { onQuiet(false) })
	}
}

// sound returns a test of whether the link has carried everything in good time since this call.
func (e *end) sound() func() bool {
	changes := e.changes + e.far.changes
	works := func(e *end) bool { return !e.closed && !e.lost && !e.silent }
	return func() bool { return works(e) && works(e.far) && e.changes+e.far.changes == changes }
}
