package owner

import (
	"cmp"
	"math"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// This file tells workers apart: by what they declare, and by how their long tasks turn out.

const (
	// trialMemory is over about how many tasks a worker is judged, and minTrials from how many on.
	trialMemory = 32
	minTrials   = 8
	// A worker's pace counts once it is off by leastPace and by so many standard errors, so that
	// equal workers with uneven tasks stay equal. No one task counts as off by more than mostPace.
	leastPace, mostPace = 1.25, 4
	standardErrors      = 6
	// leastFailure is the least share of failed tasks that counts, and the least change that is passed on.
	leastFailure = 0.15
)

// traits is all in which workers may differ to a plan.
type traits struct {
	speed, cost float64
	proto.Record
}

func (v *workerView) traits() traits { return traits{v.declaredSpeed(), v.info.Cost, v.record} }

func (v *workerView) declaredSpeed() float64 { return cmp.Or(v.info.Speed, 1) }

func (v *workerView) speed() float64 { return v.declaredSpeed() / (1 + v.record.Slower) }

// price is what a second of a task's estimate costs there.
func (v *workerView) price() float64 { return v.info.Cost / v.speed() }

func (f *fleet) unequal() bool { return len(f.kinds) > 1 }

// tally counts a worker in, or with -1 out.
func (f *fleet) tally(v *workerView, by int) {
	traits := v.traits()
	if f.kinds[traits] += by; f.kinds[traits] == 0 {
		delete(f.kinds, traits)
	}
	f.power += float64(by*v.slots) * v.speed()
	f.long += by * v.occupancy.Long
}

func (s *Scheduler) setRecord(now proto.Time, id proto.NodeID, r proto.Record) {
	if v := s.fleet.byID[id]; v != nil && v.record != r && r.Slower > -1 && r.Slower < mostPace*mostPace && r.Failure >= 0 && r.Failure <= 1 {
		s.fleet.tally(v, -1)
		v.record = r
		s.fleet.tally(v, 1)
		s.central.workersChanged(now)
	}
}

// average is the mean and the variance of recent samples.
type average struct{ mean, variance, samples float64 }

func (a *average) add(sample, memory float64) {
	a.samples = min(a.samples+1, memory)
	off := sample - a.mean
	a.mean += off / a.samples
	a.variance += (off*(sample-a.mean) - a.variance) / a.samples
}

// trials is how long tasks have turned out, on one worker or on all.
type trials struct {
	slowness average // the logarithm of a task's time over that of its job's others
	failure  average
}

// measurements is what an owner has found out of its workers.
type measurements struct {
	all   trials
	noise average // the square of a task's slowness beyond its worker's
	news  []*workerView
}

// measured is the same of one worker.
type measured struct {
	trials
	found  proto.Record
	untold bool // it is in the news
}

// measure judges a worker by an attempt of a long task. Tasks are compared within their job, so
// that a wrong estimate or a broken program says nothing of any worker.
func (s *Scheduler) measure(now proto.Time, j *Job, v *workerView, o *proto.Outcome) {
	if v.measured == nil {
		v.measured = &measured{}
	}
	m, failed := &s.measurements, 1.0
	if o.State == job.Succeeded {
		failed = 0
		took := math.Log(float64(max(1, o.Ran)) * v.declaredSpeed())
		if j.sizes != nil {
			took -= math.Log(float64(j.sizeOf(o.ID.Index)))
		}
		if j.took.samples > 0 {
			slowness := max(-math.Log(mostPace), min(math.Log(mostPace), took-j.took.mean))
			v.slowness.add(slowness, trialMemory)
			m.all.slowness.add(slowness, trialMemory*trialMemory)
			off := slowness - v.slowness.mean
			m.noise.add(off*off, trialMemory*trialMemory)
		}
		j.took.add(took, job.MaxTasks)
	}
	if j.took.samples > 0 {
		v.failure.add(failed, trialMemory)
		m.all.failure.add(failed, trialMemory*trialMemory)
	}
	found := proto.Record{Slower: m.slower(v), Failure: s.failureOf(v)}
	if math.Abs(found.Slower-v.found.Slower) < 0.1*(1+found.Slower) && math.Abs(found.Failure-v.found.Failure) < leastFailure {
		return
	}
	v.found = found
	s.setRecord(now, v.id, found)
	if s.centralID != 0 { // or else the next central is told
		m.report(v)
	}
	for _, g := range j.groups {
		if s.leftToCentral(g) {
			g.covered = 0 // the news goes with its next demand
		}
	}
}

func (m *measurements) slower(v *workerView) float64 {
	off, variance := v.slowness.mean-m.all.slowness.mean, max(v.slowness.variance, m.noise.mean)
	sure := v.found.Slower != 0 || off*off*v.slowness.samples > standardErrors*standardErrors*variance
	if v.slowness.samples >= minTrials && math.Abs(off) > math.Log(leastPace) && sure {
		return math.Exp(off) - 1
	}
	return 0
}

// failureOf is zero for a worker that fails no more than chance and the others explain, so that a
// flaky program leaves equal workers equal.
func (s *Scheduler) failureOf(v *workerView) float64 {
	const compared, errors = 64, 4
	own := v.failure
	if own.samples < minTrials || own.mean < leastFailure {
		return 0
	}
	var failed, samples float64
	for _, other := range s.fleet.workers[:min(compared, len(s.fleet.workers))] {
		if other != v && other.measured != nil && other.found.Failure == 0 {
			failed, samples = failed+other.failure.mean*other.failure.samples, samples+other.failure.samples
		}
	}
	both := (failed + own.mean*own.samples) / (samples + own.samples)
	variance := both * (1 - both) * (1/own.samples + 1/samples)
	if samples > 0 && (v.found.Failure > 0 || own.mean-failed/samples > errors*math.Sqrt(variance)) {
		return own.mean
	}
	return 0
}

func (m *measurements) report(v *workerView) {
	if !v.untold {
		v.untold, m.news = true, append(m.news, v)
	}
}

func (m *measurements) takeNews() (news []proto.Finding) {
	for _, v := range m.news {
		v.untold, news = false, append(news, proto.Finding{Worker: v.id, Record: v.found})
	}
	m.news = reuse.Emptied(m.news)
	return news
}
