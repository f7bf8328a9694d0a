package node

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	coresession "github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

// machine is a core with what its shell adds to it.
type machine interface {
	// apply carries out the effects in the outbox.
	apply(now proto.Time)
	tick(now proto.Time)
	nextWake() proto.Time
}

// peer is the other end of a link.
type peer struct {
	*link.Link
	hello *wire.Hello
	dirty bool
	// acknowledged says that a scheduler has entered this worker in its fleet.
	acknowledged bool
}

// driver steps a machine under a lock, and keeps its timer and its links.
type driver struct {
	id      proto.NodeID
	name    string
	log     *zap.Logger
	machine machine
	epoch   time.Time
	running sync.WaitGroup // every goroutine that must end with the node

	mu      sync.Mutex
	timer   *time.Timer
	armed   proto.Time
	now     proto.Time // of the latest step
	steps   uint64
	peers   coresession.Links[*peer] // the daemons, without the clients
	links   map[*link.Link]bool
	dirty   []*peer
	waiters []waiter
	closed  bool
	// gate is nil except in the owner of the durable jobs.
	gate *coresession.Gate[outgoing]
}

type waiter struct {
	condition func() bool
	met       chan struct{}
}

func (d *driver) init(m machine, name string, log *zap.Logger) {
	for d.id == 0 || d.id.Durable() {
		d.id = proto.NodeID(rand.Uint64())
	}
	if log == nil {
		log = zap.NewNop()
	}
	d.name, d.log, d.machine, d.epoch, d.armed = name, log, m, time.Now(), proto.Never
	d.links = map[*link.Link]bool{}
	d.timer = time.AfterFunc(proto.Never, func() {
		d.step(func(now proto.Time) {
			d.armed = proto.Never
			d.machine.tick(now)
		})
	})
}

func newRand() *rand.Rand { return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())) }

// step runs one event.
func (d *driver) step(event func(now proto.Time)) { d.stepAt(0, event) }

// stepAt spares a reading of the clock to a caller that has just made one.
func (d *driver) stepAt(at proto.Time, event func(now proto.Time)) {
	var few [8]*peer
	// Replies are queued before the core's messages, and are less urgent than those.
	for _, p := range slices.Backward(d.stepLocked(at, event, few[:0])) {
		p.Flush()
	}
}

func (d *driver) stepLocked(at proto.Time, event func(now proto.Time), toFlush []*peer) []*peer {
	d.mu.Lock()
	defer d.mu.Unlock()
	if at == 0 {
		at = time.Since(d.epoch)
	}
	now := max(at, d.now)
	d.now, d.steps = now, d.steps+1
	event(now)
	d.machine.apply(now)

	// The timer is only ever moved forward; ringing early is harmless, and cheaper than resetting.
	if wake := d.machine.nextWake(); wake < d.armed && !d.closed {
		d.armed = wake
		d.timer.Reset(wake - now)
	}
	if len(d.waiters) > 0 {
		d.waiters = slices.DeleteFunc(d.waiters, waiter.release)
	}
	for _, p := range d.dirty {
		p.dirty = false
	}
	toFlush = append(toFlush, d.dirty...)
	clear(d.dirty)
	d.dirty = d.dirty[:0]
	return toFlush
}

func (w waiter) release() bool {
	met := w.condition()
	if met {
		close(w.met)
	}
	return met
}

// when is closed after the first step that leaves the condition true.
func (d *driver) when(condition func() bool) <-chan struct{} {
	met := make(chan struct{})
	d.step(func(proto.Time) { d.waiters = append(d.waiters, waiter{condition, met}) })
	return met
}

// send queues a message, to be written at the end of the step or once that is committed.
func (d *driver) send(p *peer, m wire.Message) { d.letOut(outgoing{to: p, message: m}) }

// outgoing is a message, or else a bulk frame.
type outgoing struct {
	to      *peer
	message wire.Message
	frame   []byte
}

func (d *driver) letOut(o outgoing) {
	if d.gate != nil {
		d.gate.Hold(o)
	} else {
		d.queue(o)
	}
}

func (d *driver) queue(o outgoing) {
	if o.message != nil {
		o.to.Send(o.message)
	} else {
		o.to.SendFrame(o.frame)
	}
	d.flushLater(o.to)
}

// rouse ends the rest of a daemon's link, if there is one, so that its silence counts from now.
func (d *driver) rouse(p *peer) {
	if p != nil {
		d.send(p, &wire.Reply{})
	}
}

func (d *driver) flushLater(p *peer) {
	if !p.dirty {
		p.dirty = true
		d.dirty = append(d.dirty, p)
	}
}

// own runs serve with a link that closeLinks will close and wait for.
func (d *driver) own(l *link.Link, serve func()) {
	d.mu.Lock()
	closed := d.closed
	if !closed {
		d.links[l] = true
		d.running.Add(1)
	}
	d.mu.Unlock()
	defer l.Abort(errStopped)
	if closed {
		return
	}
	defer d.running.Done()
	defer func() {
		if cause := recover(); cause != nil {
			d.log.Error("a link's handler panicked", zap.Any("cause", cause), zap.Stack("stack"))
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.links, l)
	}()
	serve()
}

// closeLinks sends what is pending, and waits for the goroutines that serve the links.
func (d *driver) closeLinks() {
	d.mu.Lock()
	d.closed = true
	d.timer.Stop()
	for l := range d.links {
		l.Close()
	}
	d.mu.Unlock()
	d.running.Wait()
}

// register enters a daemon's link, in place of any older one from the same boot.
func (d *driver) register(p *peer) {
	if old := d.peers.Open(p.facts(), p); old != nil {
		old.Abort(errReplaced)
	}
	if d.gate != nil {
		d.gate.LinkOpened()
	}
}

func (p *peer) facts() coresession.Peer {
	return coresession.Peer{ID: p.hello.ID, Term: p.hello.Term, Worker: p.hello.Role == wire.Worker, Central: p.hello.Central}
}

func (d *driver) current(p *peer) bool { return d.peers.Current(p.hello.ID, p) }

// Name is the node's name, as given or generated.
func (d *driver) Name() string { return d.name }
