package proc

import (
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/proc/shepherd"
)

const (
	// The time between two looks at a command is a quarter of its age, within these bounds.
	shortestGap, longestGap = 10 * time.Millisecond, 250 * time.Millisecond
	// unlimitedGap replaces the shortest for a command with no limit, whose peak the kernel tells anyway.
	unlimitedGap = 50 * time.Millisecond
	// Looks take at most one part in lookShare of a CPU.
	lookShare = 50
	// Below roughBytes it is not worth finding out which pages the processes share.
	roughBytes = 16 << 20
)

// Meter measures one command with all its descendants, and kills them if their memory passes a limit.
// It measures from Begin to End, which a process that serves many tasks repeats.
//
// Memory is what the system cannot take back: private pages, also those in swap, and shared memory that no file's name
// leads to. A page that several processes have is divided between them. Mapped files do not count.
type Meter struct {
	Limit int64 // in bytes, or zero; it is set before the command runs

	mu       sync.Mutex
	task     *task // nil unless it runs
	timer    *time.Timer
	armed    bool
	began    time.Time // zero unless it measures
	lookedAt time.Time
	killed   bool

	reading     Reading
	now, atOpen totals
	mapped      int64 // the most that one process has had of files, which the kernel's peaks include
}

// totals only grow in a command's life.
type totals struct {
	highest            int64 // the largest resident size that one process has had
	leaderCPU, restCPU time.Duration
}

// Reading is what a command has used since Begin.
type Reading struct {
	// Measured is false if it never started, or goes on and was not looked at.
	Measured bool
	Peak     int64
	CPU      time.Duration
	// Exceeded says that it was killed for passing its limit.
	Exceeded bool
	// Struck says that something else than the Meter has ended it as the kernel does when memory runs out.
	Struck bool
}

// survey is one look at a command's processes.
type survey struct {
	processes []process
	atMost    int64 // their memory, if they shared none
	shares    bool  // they may share some
	highest   int64
	mapped    int64
	restCPU   time.Duration // of all but the leader itself
}

type process struct {
	pid             int
	private, shared int64
}

// Begin starts a reading.
func (m *Meter) Begin() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.began, m.reading = time.Now(), Reading{}
	if m.task != nil {
		m.now.leaderCPU = max(m.now.leaderCPU, cpuOf(m.task.leader))
		m.arm(m.gap())
	}
	m.atOpen = m.now
}

// End finishes a reading.
func (m *Meter) End() Reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.task != nil && time.Since(m.began) >= shortestGap {
		m.look(false)
	}
	m.began = time.Time{}
	r := m.reading
	if m.now.highest > m.atOpen.highest { // a peak that fell between two looks
		r.Peak = max(r.Peak, m.now.highest-m.mapped)
	}
	r.CPU = max(0, m.now.leaderCPU+m.now.restCPU-m.atOpen.leaderCPU-m.atOpen.restCPU)
	return r
}

// Holds is the command's memory at this moment.
func (m *Meter) Holds() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.task == nil {
		return 0
	}
	s := m.task.survey()
	holds := s.atMost
	if s.shares && holds > roughBytes {
		holds = s.exact()
	}
	m.reading.Peak = max(m.reading.Peak, holds)
	return holds
}

// Kill ends the command with no grace, in which it would go on growing. It reports whether that ran.
func (m *Meter) Kill() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.kill()
}

func (m *Meter) kill() bool {
	if m.task != nil {
		m.killed = true
		m.task.shepherd.hangUp()
	}
	return m.task != nil
}

func (m *Meter) gap() time.Duration {
	shortest := shortestGap
	if m.Limit == 0 {
		shortest = unlimitedGap
	}
	return min(max(time.Since(m.began)/4, shortest), longestGap)
}

// arm leaves a timer that is set as it is, so a run of brief readings does not touch it.
func (m *Meter) arm(after time.Duration) {
	switch {
	case m.armed:
	case m.timer == nil:
		m.timer = time.AfterFunc(after, m.ring)
	default:
		m.timer.Reset(after)
	}
	m.armed = true
}

func (m *Meter) ring() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.armed = false
	if m.task == nil || m.killed {
		return
	}
	// Brief tasks are spared, but a process that grows a little with each is found out.
	var cost time.Duration
	if measuring := !m.began.IsZero(); measuring && time.Since(m.began) >= shortestGap || time.Since(m.lookedAt) >= longestGap {
		cost = cpuTakenBy(func() { m.look(measuring) })
	}
	if !m.began.IsZero() {
		m.arm(max(m.gap(), cost*lookShare))
	}
}

func (m *Meter) look(enforce bool) {
	s := m.task.survey()
	m.lookedAt = time.Now()
	if len(s.processes) == 0 {
		return
	}
	m.now = totals{max(m.now.highest, s.highest), max(m.now.leaderCPU, cpuOf(m.task.leader)), max(m.now.restCPU, s.restCPU)}
	m.mapped = max(m.mapped, s.mapped)
	holds := s.atMost
	suspect := enforce && m.Limit > 0 && holds > m.Limit
	if suspect || s.shares && holds > max(m.reading.Peak, roughBytes) {
		holds = s.exact()
	}
	if suspect && holds > m.Limit { // a process that ends during a look may have had its share counted twice
		again := m.task.survey()
		holds = min(holds, again.exact())
	}
	m.reading.Measured, m.reading.Peak = true, max(m.reading.Peak, holds)
	if suspect && holds > m.Limit {
		m.reading.Exceeded = m.kill()
	}
}

// attach is for a command that has not ended at once. Like the next methods, it works on a nil Meter.
func (m *Meter) attach(t *task) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.task, m.lookedAt = t, time.Now()
	if !m.began.IsZero() {
		m.arm(m.gap())
	}
}

// settle takes the kernel's account of a command that is gone. It reports whether the Meter has hung up on its shepherd.
func (m *Meter) settle(used shepherd.Usage, exit Exit, group *cgroup) (killed bool) {
	if m == nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.task = nil; m.timer != nil {
		m.timer.Stop()
	}
	m.now.highest = max(m.now.highest, used.Resident)
	m.now.restCPU = max(m.now.restCPU, time.Duration(used.CPUNanos)-m.now.leaderCPU)
	m.reading.Measured = true
	if group.wasExceeded() {
		m.reading.Exceeded, m.reading.Peak = true, max(m.reading.Peak, m.Limit)
	}
	m.reading.Struck = exit.Code == exitOfKill.Code && !m.killed && !m.reading.Exceeded
	return m.killed
}
