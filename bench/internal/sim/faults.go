package sim

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// maxFaults bounds the faults that a run may expect.
const maxFaults = 1_000_000

// kind is a kind of fault. Each heals by itself.
type kind struct {
	name   string
	inject func(*faulty) (found bool) // false if its victim is already down
}

var (
	linkReset      = kind{"link_reset", func(f *faulty) bool { return f.hosts.anyOwner().breakLink((*end).reset) }}
	leaderChange   = kind{"leader_change", func(f *faulty) bool { return f.journal.depose() }}
	workerDrain    = kind{"drain", func(f *faulty) bool { return f.hosts.anyWorker().drain() }}
	workerStop     = kind{"worker_stop", func(f *faulty) bool { return f.hosts.anyWorker().stopPolitely() }}
	schedulerStop  = kind{"scheduler_stop", func(f *faulty) bool { return f.hosts.anyScheduler().stopPolitely() }}
	ordinaryFaults = []kind{
		{"worker_crash", func(f *faulty) bool { return f.hosts.anyWorker().crash() }},
		{"scheduler_crash", func(f *faulty) bool { return f.hosts.anyScheduler().crash() }},
		{"freeze", func(f *faulty) bool { return f.hosts.anyDaemon().freeze() }},
		workerDrain,
		{"partition", func(f *faulty) bool { return f.hosts.partition() }},
		linkReset,
		{"link_silence", func(f *faulty) bool { return f.hosts.anyOwner().breakLink((*end).silence) }},
		{"bad_gossip", func(f *faulty) bool { return f.net.spoilGossip() }},
	}
)

// scenario is what goes wrong in a run.
type scenario struct {
	kinds  []kind
	until  time.Duration // from the first job
	jitter time.Duration // the most that is added to a message's delay
	commit time.Duration // the most that the journal takes; zero if there is none
	quirks []quirks      // by job, or nil
	// gentle says that the kinds are no reason to restart a task.
	gentle bool
	// slowPlans makes some of the central's plans take as long as an outage.
	slowPlans bool
	forecasts bool // each job's first is kept
	log       func(format string, args ...any)
}

// quirks is how a job departs from the workload's plain ones.
type quirks struct {
	vary     func(*job.Spec)
	failures []int         // by task, how many of its first runs fail; or nil
	killers  []bool        // by task, whether it kills its worker in place of ending; or nil
	cancel   time.Duration // from when it is due, or zero
	attached bool
	gang     bool
	data     bool // its tasks get a file and their parents' values, and each makes a value
}

// faulty is a cluster in which things fail. Its parts find each other through it.
type faulty struct {
	world
	scenario scenario
	net      *network
	hosts    *hosts
	journal  *journal
	referee  *referee
	// At each fault, fate seeds the source of the network's dice, so that every policy meets the same faults.
	fate   dice
	source *rand.PCG
}

// newFaulty forms the cluster as daemons do, and sets the first fault.
func newFaulty(w world, sc scenario) *faulty {
	f := &faulty{world: w, scenario: sc, fate: newDice(w.seed, 3), source: rand.NewPCG(w.seed, 1)}
	f.net = &network{clock: w.clock, dice: dice{rand.New(f.source)}, delay: w.cores.Delay, jitter: sc.jitter, gossip: w.cores.Gossip, log: sc.log}
	f.referee = &referee{clock: w.clock, gentle: sc.gentle, injected: map[string]int{}}
	f.hosts, f.journal = &hosts{f: f}, &journal{f: f}
	f.hosts.bootAll()
	if sc.commit > 0 {
		f.journal.elect()
	}
	for f.events.next() != proto.Never {
		f.jump(f.events.next())
		f.events.pop()()
	}
	f.begin()
	f.awaitFault()
	return f
}

// run goes on after the last job until every worker has drained.
func (f *faulty) run(ctx context.Context) (Result, error) {
	if err := f.repeat(ctx, f.step, f.arrivals.allEnded); err != nil {
		return Result{}, err
	}
	if slices.ContainsFunc(f.scenario.quirks, func(q quirks) bool { return q.data || q.gang }) {
		healed := false
		f.after(2*time.Minute, func() { healed = true })
		if err := f.repeat(ctx, f.step, func() bool { return healed }); err != nil {
			return Result{}, err
		}
		f.referee.checkShelves(f.hosts)
		f.referee.checkNoSlotLeaks(f.hosts)
	}
	f.noteProgress()
	f.hosts.close()
	if err := f.repeat(ctx, f.step, f.hosts.closed); err != nil {
		return Result{}, err
	}
	result := f.result()
	f.referee.report(&result)
	return result, nil
}

func (f *faulty) step() {
	f.advance(min(f.events.next(), f.arrivals.next()), f.referee.running)
	switch {
	case f.err != nil:
	case f.now == f.events.next():
		f.events.pop()()
	default:
		startClient(f, f.arrive())
	}
}

func (f *faulty) awaitFault() {
	wait := f.fate.ExpFloat64() * float64(f.cores.Faults)
	if wait > float64(f.scenario.until-f.elapsed()) {
		return
	}
	f.after(time.Duration(wait), func() {
		if f.arrivals.allEnded() {
			return
		}
		f.source.Seed(f.fate.Uint64(), 1)
		k := pick(f.net.dice, f.scenario.kinds...)
		found := k.inject(f)
		if found {
			f.net.note("that was a fault: %s", k.name)
			f.referee.noteFault(k.name)
		}
		f.awaitFault()
	})
}

type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(most time.Duration) time.Duration { return time.Duration(d.Int64N(int64(most) + 1)) }

// outage is how long a fault lasts: a blink, or less or more than each timeout of the daemons.
func (d dice) outage() time.Duration {
	return d.upTo(pick(d, 10*time.Millisecond, time.Second, 5*time.Second, 40*time.Second))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
