package sim

import (
	"context"
	"fmt"
	"slices"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

// perfect is a cluster in which nothing fails. It is built for size: all messages wait in one line,
// and the nodes share one board and one outbox for each role.
type perfect struct {
	world
	nodes   []node // by id, from 1: the schedulers, then the workers
	workers perfectWorkers
	clients *receipts
	stores  *stores // nil without racks
	out     owner.Outbox
	network line[packet]
	gossip  line[rumour]
	timers  agenda[*node]
}

// perfectWorkers is what the workers of a perfect cluster share.
type perfectWorkers struct {
	out       worker.Outbox
	board     worker.Board
	idle      []*node // those with a free slot
	ends      agenda[runEnd]
	running   int
	fetching  int // attempts that wait for their inputs
	occupancy Occupancy
}

// node is a scheduler or a worker.
type node struct {
	id        proto.NodeID
	timer     timer
	scheduler *owner.Scheduler
	worker    *worker.Worker
	idleAt    int // in perfectWorkers.idle, from 1
	machine   machine
	runs      []run // by slot
	lent      bool  // some of them are slowed
}

type packet struct {
	from proto.NodeID
	proto.Envelope
}

// newPerfect links every worker to every scheduler, and makes the first scheduler the central.
func newPerfect(w world) *perfect {
	const central = 1
	c := w.cores
	p := &perfect{world: w, clients: newReceipts(w), network: line[packet]{delay: c.Delay}, gossip: line[rumour]{delay: c.Gossip}}
	p.nodes = make([]node, 1+c.Schedulers+c.Workers)
	for id := range p.nodes {
		p.nodes[id] = node{id: proto.NodeID(id), timer: timer{alarm: proto.Never}}
	}
	if c.Racks > 0 {
		p.stores = newStores(p)
	}
	schedulers, workers := p.schedulers(), p.nodes[1+c.Schedulers:]
	for i := range schedulers {
		n := &schedulers[i]
		n.scheduler = c.newScheduler(n.id, 0)
		n.scheduler.SetCentral(p.now, central, &p.out)
		p.carryOutScheduler(n)
	}
	members := make([]hybrid.Worker, len(workers))
	for i := range workers {
		n := &workers[i]
		n.machine = c.machine(n.id, i)
		members[i] = hybrid.Worker{ID: uint64(n.id), Slots: n.machine.Slots, Lends: n.machine.lends}
	}
	for i, share := range c.settings.Shares(members) {
		p.join(&workers[i], fmt.Sprint("worker-", i+1), share, central)
	}
	p.quiesce()
	p.begin()
	return p
}

func (p *perfect) schedulers() []node { return p.nodes[1 : 1+p.cores.Schedulers] }

func (p *perfect) join(n *node, name string, share hybrid.Share, central proto.NodeID) {
	core, info := p.cores.newWorker(&n.machine, name, &p.workers.board)
	n.worker, n.machine.share = core, share
	core.SetShare(p.now, share, &p.workers.out)
	for i := range p.schedulers() {
		s := &p.schedulers()[i]
		core.SchedulerUp(s.id, &p.workers.out)
		p.carryOutWorker(n)
		s.scheduler.WorkerUp(p.now, info, core.Status(), nil, &p.out)
		p.carryOutScheduler(s)
	}
	core.SetCentral(p.now, central, &p.workers.out)
	p.carryOutWorker(n)
	if n.machine.generalSlots() > 0 {
		p.workers.board.General = append(p.workers.board.General, n.id)
	}
}

func (p *perfect) run(ctx context.Context) (Result, error) {
	if err := p.repeat(ctx, p.step, p.arrivals.allEnded); err != nil {
		return Result{}, err
	}
	// The last cancellations count too, and no further result may come of them.
	p.quiesce()
	if left := p.workers.running; left > 0 {
		p.fail("%d tasks still run after every job has ended", left)
	}
	result := p.result()
	result.Occupancy, result.Forecasts, result.Ends = p.workers.occupancy, p.clients.forecasts, p.clients.ends
	if p.stores != nil {
		result.Moved = p.stores.moved
	}
	return result, p.err
}

func (p *perfect) quiesce() {
	for limit := p.now + stallLimit; p.network.next() < limit && p.err == nil; {
		p.jump(p.network.next())
		p.deliver(p.network.pop())
	}
}

// step handles the next event. At one instant, messages come before the timers that wait for them.
func (p *perfect) step() {
	ends := &p.workers.ends
	message, news, arrival, ending := p.network.next(), p.gossip.next(), p.arrivals.next(), ends.next()
	p.advance(min(message, news, arrival, ending, p.events.next(), p.timers.next()), p.workers.running+p.workers.fetching)
	switch {
	case p.err != nil:
	case p.now == message:
		p.deliver(p.network.pop())
	case p.now == ending:
		p.finish(ends.pop())
	case p.now == news:
		p.spread(p.gossip.pop())
	case p.now == p.events.next():
		p.events.pop()()
	case p.now == arrival:
		p.submit(p.arrive())
	default:
		p.tick(p.timers.pop())
	}
}

func (p *perfect) submit(number int) {
	n := &p.schedulers()[p.arrivals.homes[number]]
	sub := p.arrivals.submission(number)
	p.stores.describe(number, &sub)
	j, refusal := n.scheduler.Submit(p.now, sub, &p.out)
	if refusal != nil {
		p.fail("job %d was refused: %v", number, refusal)
		return
	}
	p.clients.accepted(n, number, j)
	p.carryOutScheduler(n)
}

func (p *perfect) deliver(m packet) {
	n := &p.nodes[m.To]
	if located, is := m.Message.(*proto.Located); is {
		p.stores.onLocated(located)
	} else if n.worker != nil {
		n.worker.Receive(p.now, m.from, m.Message, &p.workers.out)
		p.carryOutWorker(n)
	} else {
		n.scheduler.Receive(p.now, m.from, m.Message, &p.out)
		p.carryOutScheduler(n)
	}
}

func (p *perfect) tick(n *node) {
	switch due, early := n.timer.ring(p.now); {
	case early:
		p.setTimer(n, n.timer.wake)
	case due && n.worker != nil:
		n.worker.Tick(p.now, &p.workers.out)
		p.carryOutWorker(n)
	case due:
		n.scheduler.Tick(p.now, &p.out)
		p.carryOutScheduler(n)
	}
}

func (p *perfect) finish(e runEnd) {
	n, r := e.node, &e.node.runs[e.slot]
	if r.attempt == nil || r.ends != p.now { // it was put off
		return
	}
	a := r.attempt
	r.setSuspended(&n.machine, false)
	r.attempt = nil
	p.workers.running--
	if !r.killed {
		p.workers.occupancy.Add(p.elapsed()-r.length, p.elapsed())
	}
	p.monitor.stop(&n.machine, a, p.clients.jobOf(a), !r.killed)
	n.worker.Finished(p.now, a, proto.Outcome{State: a.Ending(job.Succeeded), Made: p.stores.make(n, a)}, &p.workers.out)
	p.carryOutWorker(n)
}

// spread takes a rumour to all other nodes at the same moment. Busy workers see a flag when a slot frees.
func (p *perfect) spread(r rumour) {
	if r.flag == nil {
		for i := range p.schedulers() {
			n := &p.schedulers()[i]
			r.tell(p.now, n.id, n.scheduler)
		}
		return
	}
	raised := r.pin(p.now, &p.workers.board)
	// Backwards, since a worker that answers leaves the list and the last takes its place.
	for i := len(p.workers.idle) - 1; i >= 0 && raised != nil; i-- {
		n := p.workers.idle[i]
		n.worker.FlagRaised(p.now, raised, &p.workers.out)
		p.carryOutWorker(n)
	}
}

// carryOutScheduler does what a scheduler's last event asked for.
func (p *perfect) carryOutScheduler(n *node) {
	p.send(n, p.out.Sends)
	publish(n.id, n.scheduler, &p.out, func(r rumour) { p.gossip.push(p.now, r) })
	for _, number := range p.clients.collect(&p.out, p.nodes) {
		p.after(4*p.cores.Delay, func() { // by when nothing that was granted is on its way
			p.clients.keepRest(number)
			p.submit(number)
		})
	}
	if request := p.out.Plan; request != nil {
		p.cores.solve(request)
		p.after(planDelay, func() {
			n.scheduler.Planned(p.now, request, &p.out)
			p.carryOutScheduler(n)
		})
	}
	p.setTimer(n, n.scheduler.NextWake())
	p.out.Reset()
}

// carryOutWorker does what a worker's last event asked for.
func (p *perfect) carryOutWorker(n *node) {
	out := &p.workers.out
	p.send(n, out.Sends)
	if out.OccupancyChanged {
		p.gossip.push(p.now, rumour{from: n.id, occupancy: n.worker.Occupancy()})
	}
	n.setSuspended(out.Suspends, true)
	for _, a := range out.Starts {
		p.start(n, a)
		n.setSuspended(out.Suspends, true)
	}
	n.setSuspended(out.Resumes, false)
	p.workers.chargeHosts(p.now, n)
	kills := slices.Clone(out.Kills)
	p.workers.setIdle(n, n.worker.Idle())
	p.setTimer(n, n.worker.NextWake())
	out.Reset()
	for _, a := range kills {
		p.kill(n, a)
	}
}

// kill ends an attempt at once.
func (p *perfect) kill(n *node, a *worker.Attempt) {
	if p.arrivals.jobs[p.clients.jobOf(a)].Choices == nil {
		p.fail("worker %d kills a task, though nothing was cancelled", n.id)
	}
	n.runs[a.Slot].killed, n.runs[a.Slot].ends = true, p.now
	p.finish(runEnd{n, a.Slot})
}

func (p *perfect) send(from *node, envelopes []proto.Envelope) {
	for _, e := range envelopes {
		p.monitor.count(e.Message)
		p.network.push(p.now, packet{from.id, e})
	}
}

func (p *perfect) start(n *node, a *worker.Attempt) {
	number := p.clients.jobOf(a)
	n.machine.outranked = a.Lane == proto.LongLane && slices.ContainsFunc(n.runs, func(r run) bool { return r.attempt != nil && r.attempt.Priority < a.Priority })
	length := p.monitor.start(&n.machine, a, number)
	p.clients.started(number, a.ID.Index)
	if p.stores.dataOf(number) == nil {
		p.workers.begin(p.now, n, a, length)
		return
	}
	p.workers.fetching++
	p.stores.gather(n, a, func() {
		p.workers.fetching--
		p.workers.begin(p.now, n, a, length)
		p.workers.chargeHosts(p.now, n)
	})
}

func (p *perfect) setTimer(n *node, wake proto.Time) {
	sooner := n.timer.set(p.now, wake)
	if sooner {
		p.timers.push(n.timer.alarm, n)
	}
}

func (w *perfectWorkers) setIdle(n *node, idle bool) {
	switch {
	case idle && n.idleAt == 0:
		w.idle = append(w.idle, n)
		n.idleAt = len(w.idle)
	case !idle && n.idleAt != 0:
		last := w.idle[len(w.idle)-1]
		w.idle[n.idleAt-1], last.idleAt = last, n.idleAt
		w.idle, n.idleAt = w.idle[:len(w.idle)-1], 0
	}
}
