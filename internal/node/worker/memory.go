package worker

import (
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/node/daemon"
)

const (
	// The machine is looked at again before tasks that grow by fastestGrowth bytes a second could use up its memory, within these bounds.
	shortestLookGap, longestLookGap = 10 * time.Millisecond, 500 * time.Millisecond
	fastestGrowth                   = 8 << 30
	// foresight is how far ahead the present growth is reckoned with. A small reserve would be gone before the next look, and
	// the kernel's choice is the largest task, which is most often the one that has got furthest.
	foresight = 3 * shortestLookGap
	// futileLookGap follows a look that found the machine short, and no task to stop.
	futileLookGap = 50 * time.Millisecond
	// dyingTime is how long a task that was stopped has to give its memory back, before another is stopped too.
	dyingTime = 2 * time.Second
	// killMemory is for how long a death is put down to a kill by the kernel.
	killMemory = 3 * time.Second
)

// machineMemory is shared by the workers of a process, since their tasks draw on the same memory.
var machineMemory = memoryWatcher{watches: map[*memoryWatch]bool{}}

// memoryWatcher looks at the machine's memory for the workers that run something, and stops a task when it runs short.
type memoryWatcher struct {
	mu             sync.Mutex // is taken before a node's lock
	watches        map[*memoryWatch]bool
	seen           hardware.Headroom
	seenAt, nextAt time.Time
	killSeenAt     time.Time
	stopped        *gauge // the last, until it has ended
	stoppedAt      time.Time
}

// look does nothing if another worker has just looked. It says when to come again.
func (mw *memoryWatcher) look() (toSpare bool, again time.Duration) {
	mw.mu.Lock()
	defer mw.mu.Unlock()
	if !time.Now().Before(mw.nextAt) {
		before, at := mw.seen.Left, mw.seenAt
		mw.refresh()
		growth := float64(before-mw.seen.Left) * float64(foresight) / float64(max(mw.seenAt.Sub(at), shortestLookGap))
		needed := mw.seen.Reserve() + min(max(int64(growth), 0), 2*mw.seen.Reserve())
		gap := longestLookGap
		if mw.seen.Total > 0 {
			gap = min(max(time.Duration(float64(mw.seen.Left-mw.seen.Reserve())/fastestGrowth*float64(time.Second)), shortestLookGap), gap)
		}
		if began := time.Now(); mw.seen.Left < needed && !mw.relieve(needed) {
			gap = max(futileLookGap, min(10*time.Since(began), 2*time.Second)) // it has measured every task
		}
		mw.nextAt = time.Now().Add(gap)
	}
	return mw.seen.ToSpare(), time.Until(mw.nextAt)
}

func (mw *memoryWatcher) refresh() {
	kills, lately := mw.seen.Kills, time.Since(mw.seenAt) < killMemory
	mw.seen, mw.seenAt = hardware.MemoryHeadroom(), time.Now()
	if lately && mw.seen.Kills > kills {
		mw.killSeenAt = mw.seenAt
	}
}

// isFreeing reports whether something has just been killed. Its memory is still in use for a moment, and seems to be nobody's.
func (mw *memoryWatcher) isFreeing() bool {
	return time.Since(mw.killSeenAt) < longestLookGap || mw.stopped != nil && !mw.stopped.hasEnded() && time.Since(mw.stoppedAt) < dyingTime
}

// relieve reports false if it can do nothing about having less left than is needed.
func (mw *memoryWatcher) relieve(needed int64) bool {
	if mw.isFreeing() {
		return true
	}
	mw.stopped = nil
	for m := range mw.watches {
		if m.dismissIdle != nil && m.dismissIdle(mw.seen.Reserve()/8) {
			return true
		}
	}
	gauges, consumers, held := mw.measure()
	i, found := core.ChooseVictim(consumers, mw.seen.Reserve())
	if !found {
		return false
	}
	if mw.refresh(); mw.seen.Left >= needed || mw.isFreeing() { // its files are not read at one instant, and a task may have ended
		return true
	}
	exhausts := consumers[i].Exhausts(mw.seen.Total-mw.seen.Left, held-consumers[i].Holds)
	if exhausts && !mw.seen.Short() { // no task fails on a forecast
		return true
	}
	if gauges[i].stop(shortage{total: mw.seen.Total, exhausts: exhausts}) {
		mw.stopped, mw.stoppedAt = gauges[i], time.Now()
	}
	return true
}

// measure goes through the attempts that run in processes.
func (mw *memoryWatcher) measure() (gauges []*gauge, consumers []core.Consumer, held int64) {
	for m := range mw.watches {
		m.node.Read(func() {
			for _, s := range m.slots.all {
				if s.attempt == nil {
					continue
				}
				if g := s.ctx.gauge.Load(); g != nil {
					gauges, consumers = append(gauges, g), append(consumers, s.attempt.Consumer(m.node.Clock()))
				}
			}
		})
	}
	for i, g := range gauges {
		consumers[i].Holds = g.holds()
		held += consumers[i].Holds
	}
	return gauges, consumers, held
}

// explainKill is for a task that has died of SIGKILL. It is nil unless the kernel has just killed for want of memory,
// as it does when a task grows too fast for the looks.
func (mw *memoryWatcher) explainKill(dead core.Consumer) *shortage {
	mw.mu.Lock()
	defer mw.mu.Unlock()
	if mw.refresh(); time.Since(mw.killSeenAt) > killMemory {
		return nil
	}
	_, _, held := mw.measure()
	held = max(held, (mw.seen.Total-dead.Holds)/2) // what the others had at the time is not known, and they may have ended since
	return &shortage{total: mw.seen.Total, exhausts: dead.Exhausts(mw.seen.Total, held)}
}

func (mw *memoryWatcher) include(m *memoryWatch) (leave func()) {
	mw.mu.Lock()
	defer mw.mu.Unlock()
	mw.watches[m] = true
	return func() {
		mw.mu.Lock()
		defer mw.mu.Unlock()
		delete(mw.watches, m)
	}
}

// memoryWatch has the watcher look while one worker runs something, and stops that worker from lending while memory is scarce.
type memoryWatch struct {
	watcher     *memoryWatcher
	node        *daemon.Node
	core        *core.Worker
	out         *core.Outbox
	slots       *slots
	dismissIdle func(atLeast int64) bool

	watching bool       // needs the lock
	turn     sync.Mutex // held by the goroutine that watches, which may outlast watching by a moment
}

// watchIfBusy needs the lock.
func (m *memoryWatch) watchIfBusy() {
	if !m.watching && m.core.Running() > 0 && !m.node.Closed() {
		m.watching = true
		m.node.Go(m.watch)
	}
}

// watch goes on for a while in any case, so that tiny tasks do not each start it.
func (m *memoryWatch) watch() {
	m.turn.Lock()
	defer m.turn.Unlock()
	defer m.watcher.include(m)()
	for was, began := false, time.Now(); ; {
		toSpare, again := m.watcher.look()
		cramped, goOn := !toSpare, true
		if cramped != was {
			m.node.Step(func(now proto.Time) { m.core.SetCramped(now, cramped, m.out) })
		}
		if was = cramped; !cramped && time.Since(began) >= longestLookGap {
			began = time.Now()
			m.node.Step(func(proto.Time) {
				m.watching = m.core.Running() > 0
				goOn = m.watching
			})
		}
		if !goOn || daemon.Pause(m.node.Life, again) != nil {
			return
		}
	}
}

func (m *memoryWatch) warnOfStop(t work, message string) {
	m.node.Step(func(now proto.Time) {
		m.slots.tally.log.Warn(m.node.Log, now, "a task was stopped for want of memory", daemon.AttemptFields(t.Owner, t.ID, zap.String("error", message))...)
	})
}
