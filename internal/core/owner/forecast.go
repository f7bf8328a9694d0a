package owner

import (
	"math"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// leastForeseen is the task time from which a job teaches the forecast, so quicker ones pay nothing for it.
	leastForeseen = 50 * time.Millisecond
	// firstSpread stands in for the median error until there are errors to go by.
	firstSpread = 0.2
)

// basis is what a forecast goes by. Each has an error of its own.
type basis int

const (
	byLoad  basis = iota // the regression
	byPlan               // the central's
	byTasks              // all have started
	bases
)

// forecaster is what an owner has learnt from its jobs of one class.
type forecaster struct {
	regression
	usual  average        // task time
	spread [bases]float64 // the median of the errors, as logarithms
	uneven float64        // how much the slowest of many tasks outlasts its estimate: see overrun
}

func newForecaster() forecaster {
	return forecaster{regression: regression{weights: priorWeights}, spread: [bases]float64{firstSpread, firstSpread, firstSpread}}
}

// foresight is what a job keeps for its forecast.
type foresight struct {
	started   proto.Time    // when its first task was bound
	lastEnd   proto.Time    // when those that were bound should all have ended
	lastTakes time.Duration // the task that ends then
	lesson    *lesson
}

func (f *foresight) expectEnd(start proto.Time, takes time.Duration) {
	if start+takes > f.lastEnd {
		f.lastEnd, f.lastTakes = start+takes, takes
	}
}

// lesson is a job's first forecast on each basis, to learn from when it ends.
type lesson struct {
	of      *forecaster
	load    load // at the first by load
	at      [bases]proto.Time
	seconds [bases]float64
}

func (s *Scheduler) forecasterOf(j *Job) *forecaster {
	if j.Class == hybrid.Long {
		return &s.forecasters[1]
	}
	return &s.forecasters[0]
}

func (s *Scheduler) meanSpeed() float64 {
	return max(s.fleet.power/float64(max(1, s.fleet.slots)), job.MinSpeed)
}

// untilLastEnd expects a task that is late to take as long again.
func (j *Job) untilLastEnd(now proto.Time, overrun float64) float64 {
	if j.Counts.Running == 0 {
		return 0
	}
	return math.Abs((j.lastEnd - now).Seconds() + overrun)
}

// overrun is the seconds by which a job's slowest task should pass its estimate. It grows with their
// number as the greatest of so many log-normal draws does.
func (s *Scheduler) overrun(j *Job) float64 {
	abreast := float64(min(j.Counts.Total, s.fleet.slots))
	return j.estimate.Mean().Seconds() / s.meanSpeed() * math.Expm1(s.forecasterOf(j).uneven*math.Sqrt(math.Log(abreast)))
}

func (s *Scheduler) loadOf(now proto.Time, j *Job) (x load) {
	pool, speed := j.groups[0].pool, s.meanSpeed()
	slots := float64(max(1, pool.places))
	if j.Class == hybrid.Long {
		slots = float64(max(1, pool.general))
	}
	pending, running, each, abreast := float64(j.Counts.Pending), float64(j.Counts.Running), j.estimate.Mean().Seconds()/speed, slots
	if j.Spec.MaxRunning > 0 {
		abreast = min(slots, float64(j.Spec.MaxRunning))
	}
	longest, thisWave := each, each
	if j.sizes != nil && j.State != job.Running {
		longest = j.sizes.largest.Seconds() / speed
	}
	for _, g := range j.groups {
		longest = max(longest, g.path.Seconds()/speed)
	}
	if running > 0 {
		thisWave = min(each, j.untilLastEnd(now, 0))
	}
	x[ownWork] = max(j.untilLastEnd(now, 0), longest, thisWave+(math.Ceil((pending+running)/abreast)-1)*each)

	usual := s.forecasterOf(j).usual
	usual.add(each, forecastMemory)
	busy := min(1, float64(s.fleet.long)/float64(s.fleet.slots)*float64(max(1, pool.places))/slots)
	wanted := float64(j.tenant.ready-j.ready) + min(pending, abreast-running)
	x[shortage] = max(0, wanted/slots-(1-busy)) * usual.mean
	x[crowding] = math.Pow(busy, 8) * usual.mean
	return x
}

// plannedEnd is zero unless a plan covers all of a job's waiting tasks.
func (j *Job) plannedEnd() (end proto.Time) {
	planned := 0
	for _, g := range j.groups {
		if g.plannedEnd != 0 {
			end, planned = max(end, g.plannedEnd), planned+g.ready
		}
	}
	if planned < j.Counts.Pending {
		return 0
	}
	return end
}

func (j *Job) basis(now proto.Time) basis {
	switch {
	case j.Counts.Pending == 0:
		return byTasks
	case j.plannedEnd() > now:
		return byPlan
	}
	return byLoad
}

// remaining is the seconds until a job should end.
func (s *Scheduler) remaining(now proto.Time, j *Job, by basis) float64 {
	switch by {
	case byTasks:
		return j.untilLastEnd(now, s.overrun(j))
	case byPlan:
		return max((j.plannedEnd()-now).Seconds(), j.untilLastEnd(now, 0)) + s.overrun(j)
	}
	x, n := s.loadOf(now, j), j.Counts
	seconds := s.forecasterOf(j).predict(x)
	if left := float64(n.Pending + n.Running); n.Succeeded > 0 {
		// The more waves it has been through, the more its own pace says.
		done, underWay := float64(n.Total)-left, float64(n.Running)/2
		pace := (now - j.started).Seconds() * (left - underWay) / (done + underWay)
		seconds += (max(x[ownWork], pace) - seconds) * done / (done + 4*float64(max(1, n.Running)))
	}
	return seconds
}

func (s *Scheduler) foreseeable(j *Job) bool {
	return j.Counts.Pending+j.Counts.Running > 0 && !j.State.Ended() && j.estimate.Known() && j.groups[0].pool.workers > 0
}

func (s *Scheduler) foresee(now proto.Time, j *Job) {
	if j.estimate.Mean() < leastForeseen || !j.sealed || !s.foreseeable(j) {
		return
	}
	if j.lesson == nil {
		j.lesson = &lesson{of: s.forecasterOf(j)}
		if j.Counts.Pending > 0 && !j.Spec.QoS.Choosy() {
			j.lesson.load = s.loadOf(now, j)
		}
	}
	l, by := j.lesson, j.basis(now)
	if by != byTasks {
		l.seconds[byTasks] = 0 // a task has come back
	}
	// A job that falls back on the load later would teach of another than the one that was noted.
	if l.seconds[by] == 0 && (by != byLoad || l.at == [bases]proto.Time{}) {
		l.at[by], l.seconds[by] = now, s.remaining(now, j, by)
	}
}

func (s *Scheduler) learnFrom(now proto.Time, j *Job) {
	const nudge, leastSpread, mostUneven = 1.05, 0.001, 2
	l := j.lesson
	if l == nil {
		return
	}
	if j.lesson = nil; j.State != job.Succeeded {
		return
	}
	l.of.usual.add(j.estimate.Mean().Seconds()/s.meanSpeed(), forecastMemory)
	for by := range bases {
		took, spread := (now - l.at[by]).Seconds(), &l.of.spread[by]
		if l.seconds[by] == 0 || took == 0 {
			continue
		}
		// Equal steps up and down come to rest at the median.
		if math.Abs(math.Log(l.seconds[by]/took)) > *spread {
			*spread *= nudge
		} else {
			*spread = max(*spread/nudge, leastSpread)
		}
		if by == byLoad && l.load[ownWork] > 0 {
			l.of.add(l.load, took)
		} else if by == byTasks && j.Counts.Total > 1 {
			l.of.uneven = max(0, min(mostUneven, l.of.uneven+math.Copysign(*spread/8, took-l.seconds[by])))
		}
	}
}

// Forecast is nil for a job that has ended, is paused or has no worker, and while nothing is known of its tasks' times.
func (s *Scheduler) Forecast(now proto.Time, j *Job) *job.Forecast {
	if j.Paused || !s.foreseeable(j) {
		return nil
	}
	by, failure := j.basis(now), min(s.measurements.all.failure.mean, 0.99)
	seconds, spread, fails := s.remaining(now, j, by), s.forecasterOf(j).spread[by], math.Pow(failure, float64(j.Spec.Retries+1))
	if by != byLoad { // the regression has learnt what retries add
		seconds *= (1 - fails) / (1 - failure)
	}
	// What is left of a task is in as much doubt as all of it was.
	doubt := spread * seconds
	if by == byTasks {
		doubt = spread * max(seconds, j.lastTakes.Seconds())
	}
	f := &job.Forecast{Remaining: proto.Scaled(time.Second, seconds), Margin: proto.Scaled(time.Second, doubt), Chance: 1}
	if j.Spec.Deadline > 0 {
		const quartile = 0.6745 // of a normal distribution
		slack := float64(j.arrival+j.Spec.Deadline-now-f.Remaining) / float64(max(1, f.Margin))
		inTime := (1 + math.Erf(slack*quartile/math.Sqrt2)) / 2
		f.Chance = inTime * math.Pow(1-fails, float64(j.Counts.Pending+j.Counts.Running))
	}
	return f
}
