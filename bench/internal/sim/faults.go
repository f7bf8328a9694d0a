package sim

import (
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
	inject func(*faults) (found bool) // false if its victim is already down
}

var (
	linkReset      = kind{"link_reset", func(f *faults) bool { return f.breakLink(f.reset) }}
	leaderChange   = kind{"leader_change", (*faults).depose}
	workerDrain    = kind{"drain", func(f *faults) bool { return f.drain(pick(f.dice, f.workers...)) }}
	workerStop     = kind{"worker_stop", func(f *faults) bool { return f.stopPolitely(pick(f.dice, f.workers...)) }}
	schedulerStop  = kind{"scheduler_stop", func(f *faults) bool { return f.stopPolitely(pick(f.dice, f.owners[:f.Schedulers]...)) }}
	ordinaryFaults = []kind{
		{"worker_crash", func(f *faults) bool { return f.crash(pick(f.dice, f.workers...)) }},
		{"scheduler_crash", func(f *faults) bool { return f.crash(pick(f.dice, f.owners[:f.Schedulers]...)) }},
		{"freeze", func(f *faults) bool { return f.freeze(f.anyDaemon()) }},
		workerDrain,
		{"partition", (*faults).partition},
		linkReset,
		{"link_silence", func(f *faults) bool { return f.breakLink(f.silence) }},
		{"bad_gossip", (*faults).spoilGossip},
	}
)

// scenario is what goes wrong in a run.
type scenario struct {
	kinds  []kind
	until  time.Duration // from the first job
	jitter time.Duration // the most that is added to a message's delay
	commit time.Duration // the most that the journal takes; zero if there is none
	plans  []plan        // by job, or nil
	// gentle says that the kinds are no reason to restart a task.
	gentle bool
	// slowPlans makes some of the central's plans take as long as an outage.
	slowPlans bool
	log       func(format string, args ...any)
}

// faults is the state of a simulation in which things fail.
type faults struct {
	*simulation
	scenario
	dice
	// fate seeds the dice of each fault, so that every policy meets the same ones.
	fate dice

	workers   []*daemon // the latest boot on each host
	owners    []*daemon // the same for schedulers: the central first, and any journal's leader last
	byID      map[proto.NodeID]*daemon
	boots     int
	badGossip int // how many such faults last
	closing   bool
	journal   journal

	orders     []*order
	executions int
	serial     int // orders grants and write-offs
	injected   map[string]int
	total      int
	repeated   int
	failed     int
}

// addFaults forms the cluster as daemons do, and sets the first fault.
func (s *simulation) addFaults(sc scenario) error {
	if sc.until/s.Faults > maxFaults {
		return job.Errorf(job.Invalid, "faults: that is over a million in this workload; make it at least %v", sc.until/maxFaults+1)
	}
	f := &faults{
		simulation: s, scenario: sc, dice: newDice(s.Seed, 1), fate: newDice(s.Seed, 3),
		workers: make([]*daemon, s.Workers), owners: make([]*daemon, s.Schedulers),
		byID: map[proto.NodeID]*daemon{}, injected: map[string]int{},
	}
	s.faults = f
	for place := range f.workers {
		f.bootWorker(place)
	}
	f.divide()
	for place := range f.owners {
		f.bootScheduler(place)
	}
	if sc.commit > 0 {
		f.owners = append(f.owners, nil)
		f.elect()
	}
	for s.events.next() != proto.Never {
		s.now = s.events.next()
		s.events.pop()()
	}
	s.begin()
	f.awaitFault()
	return nil
}

func (f *faults) awaitFault() {
	wait := f.fate.ExpFloat64() * float64(f.Faults)
	if wait > float64(f.origin+f.until-f.now) {
		return
	}
	f.after(time.Duration(wait), func() {
		if f.closing {
			return
		}
		f.dice = newDice(f.fate.Uint64(), 1)
		if k := pick(f.dice, f.kinds...); k.inject(f) {
			f.note("that was a fault: %s", k.name)
			f.injected[k.name]++
			f.total++
			f.progress = f.now
		}
		f.awaitFault()
	})
}

// seemingDeaths counts the faults that can make an owner take a worker for dead.
func (f *faults) seemingDeaths() int {
	return f.injected["worker_crash"] + f.injected["freeze"] + f.injected["partition"] + f.injected["link_silence"]
}

// draining reports, once every job has ended, whether a worker has yet to drain and stop.
func (f *faults) draining() bool {
	if f == nil {
		return false
	}
	if !f.closing {
		f.closing, f.progress = true, f.now
		for _, d := range f.workers {
			f.drain(d)
		}
	}
	return len(f.byID) > 0
}

func (f *faults) executing() bool { return f != nil && f.executions > 0 }

// outage is how long a fault lasts: a blink, or less or more than each patience of the daemons.
func (f *faults) outage() time.Duration {
	return f.upTo(pick(f.dice, 10*time.Millisecond, time.Second, 5*time.Second, 40*time.Second))
}

func (f *faults) anyDaemon() *daemon { return pick(f.dice, pick(f.dice, f.workers, f.owners)...) }

// island is the daemons that a partition has cut off from all others.
type island struct{ daemons []*daemon }

func (i *island) add(d *daemon) { d.island, i.daemons = i, append(i.daemons, d) }

func reaches(a, b *daemon) bool { return a.island == b.island }

func (f *faults) partition() bool {
	const largest = 20
	cut := &island{}
	for range 1 + f.IntN(min(largest, (f.Workers+f.Schedulers)/2)) {
		if d := f.anyDaemon(); d.island == nil {
			f.note("%s is cut off", d.name)
			cut.add(d)
		}
	}
	f.review(cut.daemons...)
	f.after(f.outage(), func() {
		for _, d := range cut.daemons {
			f.note("%s is no longer cut off", d.name)
			d.island = nil
		}
		f.review(cut.daemons...)
	})
	return len(cut.daemons) > 0
}

func (f *faults) breakLink(how func(*end)) bool {
	d := pick(f.dice, f.owners...)
	if d.dead || len(d.ends) == 0 {
		return false
	}
	e := pick(f.dice, d.ends...)
	f.note("the link from %s to %s breaks", d.name, e.far.at.name)
	how(e)
	return true
}

func (f *faults) spoilGossip() bool {
	f.badGossip++
	f.after(f.outage(), func() { f.badGossip-- })
	return true
}

func (f *faults) after(delay time.Duration, do func()) { f.events.push(f.now+delay, do) }

func (f *faults) note(format string, args ...any) {
	if f.log != nil {
		f.log("%v "+format, slices.Concat([]any{f.now - f.origin}, args)...)
	}
}

type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(most time.Duration) time.Duration { return time.Duration(d.Int64N(int64(most) + 1)) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
