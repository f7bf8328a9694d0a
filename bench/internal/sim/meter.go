package sim

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Shares are judged over every window that starts at a multiple of the step.
const (
	shareWindow = 2 * time.Second
	shareStep   = 20 * time.Millisecond
	windowSteps = int(shareWindow / shareStep)
)

// Share is what a tenant got while every tenant had tasks waiting. Fair and Got are parts of the sum
// of all tenants' dominant shares.
type Share struct {
	Fair, Got  float64
	WorstError float64       // in any window, as a part of Fair
	Contended  time.Duration // the time that the windows cover
}

// meter measures from outside what tasks wait for and hold. Plain workloads do without it.
type meter struct {
	*clock
	jobs     []workload.Job
	warmup   time.Duration
	capacity job.Resources // with the slots
	held     []int64
	peaks    []int64
	tenants  []*tenantMeter
	byName   map[string]*tenantMeter
	at       proto.Time // up to which the shares are known, from the end of the warm-up
	steps    int        // in a row, in which every tenant had tasks waiting
	covered  time.Duration

	waits  [][]time.Duration // by job and task, until the first start; negative before it
	doneAt [][]proto.Time    // of the tasks of graphs: when they first succeeded, or Never
}

type tenantMeter struct {
	Share
	name    string
	waiting int
	held    []int64
	share   float64              // the dominant one
	steps   [windowSteps]float64 // its dominant share, summed over each of the last steps
	step    float64              // and over this one so far
	total   float64
}

func newMeter(clock *clock, c *Cluster, settings proto.Settings, jobs []workload.Job) *meter {
	m := &meter{clock: clock, jobs: jobs, warmup: c.Warmup, capacity: c.Capacity(), byName: map[string]*tenantMeter{}}
	m.waits, m.doneAt = make([][]time.Duration, len(jobs)), make([][]proto.Time, len(jobs))
	m.held, m.peaks = make([]int64, len(m.capacity)), make([]int64, len(m.capacity))
	weights := 0.0
	for i := range jobs {
		j := &jobs[i]
		m.waits[i] = slices.Repeat([]time.Duration{-1}, len(j.Tasks))
		if j.After != nil {
			m.doneAt[i] = slices.Repeat([]proto.Time{proto.Never}, len(j.Tasks))
		}
		if m.byName[j.Tenant] == nil {
			t := &tenantMeter{name: j.Tenant, held: make([]int64, len(m.capacity))}
			t.Fair = cmp.Or(settings.Tenants[j.Tenant].Weight, 1)
			m.tenants, m.byName[j.Tenant], weights = append(m.tenants, t), t, weights+t.Fair
		}
	}
	for _, t := range m.tenants {
		t.Fair /= weights
	}
	return m
}

// advance brings the shares up to date.
func (m *meter) advance() {
	now := m.elapsed() - m.warmup
	if len(m.tenants) < 2 || now <= m.at {
		return
	}
	if slices.ContainsFunc(m.tenants, func(t *tenantMeter) bool { return t.waiting == 0 }) {
		m.at, m.steps = now, -1 // the step that is under way is spoilt
		return
	}
	for same := 0; m.at < now; same++ {
		if skipped := (now - m.at) / shareStep * shareStep; same == windowSteps+2 { // further windows are all alike
			for _, t := range m.tenants {
				t.total += t.share * skipped.Seconds()
			}
			m.at, m.covered = m.at+skipped, m.covered+skipped
		}
		end := (m.at/shareStep + 1) * shareStep
		for _, t := range m.tenants {
			t.step += t.share * (min(now, end) - m.at).Seconds()
		}
		m.at = min(now, end)
		if m.at == end {
			m.endStep()
		}
	}
}

func (m *meter) endStep() {
	m.steps++
	sums, all := make([]float64, len(m.tenants)), 0.0
	for i, t := range m.tenants {
		t.steps[m.steps%windowSteps] = t.step
		for _, step := range t.steps {
			sums[i], all = sums[i]+step, all+step
		}
		if m.steps == windowSteps {
			t.total += sums[i]
		} else if m.steps > windowSteps {
			t.total += t.step
		}
		t.step = 0
	}
	if m.steps < windowSteps {
		return
	}
	m.covered += shareStep
	if m.steps == windowSteps {
		m.covered += shareWindow - shareStep
	}
	for i, t := range m.tenants {
		t.WorstError = max(t.WorstError, math.Abs(sums[i]/max(all, math.SmallestNonzeroFloat64)/t.Fair-1))
	}
}

func (m *meter) hold(j *workload.Job, tasks int) {
	t := m.byName[j.Tenant]
	t.share = 0
	for i, all := range m.capacity {
		more := int64(tasks) * j.Holds(all.Name)
		t.held[i], m.held[i] = t.held[i]+more, m.held[i]+more
		t.share = max(t.share, float64(t.held[i])/float64(all.Count))
		m.peaks[i] = max(m.peaks[i], m.held[i])
	}
}

func (m *meter) report(r *Result) {
	r.Waits, r.Peaks, r.Shares = m.waits, map[string]float64{}, map[string]Share{}
	for i, all := range m.capacity {
		r.Peaks[all.Name] = float64(m.peaks[i]) / float64(all.Count)
	}
	all := math.SmallestNonzeroFloat64
	for _, t := range m.tenants {
		all += t.total
	}
	for _, t := range m.tenants {
		t.Got, t.Contended = t.total/all, m.covered
		if len(m.tenants) > 1 {
			r.Shares[t.name] = t.Share
		}
	}
}

func (m *meter) arrive(number int) {
	m.advance()
	m.byName[m.jobs[number].Tenant].waiting += len(m.jobs[number].Tasks)
}

// start checks that a task may run on a machine now.
func (m *meter) start(on *machine, number, index int) {
	m.advance()
	j, ready := &m.jobs[number], m.origin+m.jobs[number].Due
	if !on.Meets(j) {
		m.fail("task %d of job %d requires %v, and started on a worker with %v", index, number, j.Require, on.Labels)
	}
	on.hold(j.Resources, 1)
	if on.mostHeld().Holds(on.holds, 1) == 0 {
		m.fail("worker %d is overbooked: tasks hold %v of its %v", on.id, on.holds, on.Resources)
	}
	for _, parent := range j.Parents(index) {
		ready = max(ready, m.doneAt[number][parent])
		if ready == proto.Never {
			m.fail("task %d of job %d started before its parent %d had succeeded", index, number, parent)
		}
	}
	m.hold(j, 1)
	if m.waits[number][index] < 0 {
		m.waits[number][index] = m.now - ready
		m.byName[j.Tenant].waiting--
	}
}

func (m *meter) stop(on *machine, number, index int, succeeded bool) {
	m.advance()
	j := &m.jobs[number]
	on.hold(j.Resources, -1)
	m.hold(j, -1)
	if succeeded && j.After != nil {
		m.doneAt[number][index] = min(m.doneAt[number][index], m.now)
	}
}
