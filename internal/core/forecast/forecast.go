// Package forecast says when a job should end. It only informs users; no decision depends on it.
package forecast

import (
	"math"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/moving"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// LeastTask is the task time from which a job teaches the forecaster, so quicker ones pay nothing for it.
	LeastTask = 50 * time.Millisecond
	// firstSpread stands in for the median error until there are errors to go by.
	firstSpread = 0.2
)

// Job is how a job stands at one moment.
type Job struct {
	Spec     *job.Spec
	Counts   job.Counts
	Class    hybrid.Class
	Lane     proto.Lane
	Arrival  proto.Time
	Pool     *fleet.Pool
	Mean     time.Duration // of a task
	Longest  time.Duration // that one task, or a chain of them, should take
	Extras   int           // the attempts that run beside their tasks' leading ones
	Rivals   int           // the ready tasks of its tenant's other jobs
	Planned  proto.Time    // its end by the central's plan; zero unless that covers all that waits
	Delay    time.Duration // until any task may start
	Pause    time.Duration // until the last of those that have failed may start again
	Progress *Progress
}

// Progress is what a job keeps for its forecast.
type Progress struct {
	started   proto.Time    // when its first task was granted
	lastEnd   proto.Time    // when those that were granted should all have ended
	lastTakes time.Duration // the task that ends then
	lesson    *lesson
}

// Start notes when the first task was granted.
func (p *Progress) Start(at proto.Time) { p.started = at }

// ExpectEnd notes a task that was granted.
func (p *Progress) ExpectEnd(start proto.Time, takes time.Duration) {
	if start+takes > p.lastEnd {
		p.lastEnd, p.lastTakes = start+takes, takes
	}
}

// basis is what a forecast goes by. Each has an error of its own.
type basis int

const (
	byLoad  basis = iota // the regression
	byPlan               // the central's
	byTasks              // all have started
	bases
)

func (j *Job) basis(now proto.Time) basis {
	switch {
	case j.Counts.Pending == 0:
		return byTasks
	case j.Planned > now:
		return byPlan
	}
	return byLoad
}

// untilLastEnd expects a task that is late to take as long again.
func (j *Job) untilLastEnd(now proto.Time, overrun float64) float64 {
	if j.Counts.Running == 0 {
		return 0
	}
	return math.Abs((j.Progress.lastEnd - now).Seconds() + overrun)
}

// model is what has been learnt from the jobs of one class.
type model struct {
	regression regression
	usual      moving.Average // task time
	spread     [bases]float64 // the median of the errors, as logarithms
	uneven     float64        // how much the slowest of many tasks outlasts its estimate: see overrun
}

// lesson is a job's first forecast on each basis, to learn from when it ends.
type lesson struct {
	of      *model
	load    load // at the first forecast by load
	at      [bases]proto.Time
	seconds [bases]float64
}

// Forecaster learns from an owner's jobs.
type Forecaster struct {
	fleet       *fleet.Fleet
	short, long model
}

// New has learnt nothing.
func New(f *fleet.Fleet) *Forecaster {
	first := model{regression: regression{weights: priorWeights}, spread: [bases]float64{firstSpread, firstSpread, firstSpread}}
	return &Forecaster{fleet: f, short: first, long: first}
}

func (f *Forecaster) modelOf(j *Job) *model {
	if j.Class == hybrid.Long {
		return &f.long
	}
	return &f.short
}

// overrun is the seconds by which a job's slowest task should pass its estimate. It grows with their
// number as the greatest of so many log-normal draws does.
func (f *Forecaster) overrun(j *Job) float64 {
	abreast := float64(min(j.Counts.Total, f.fleet.Slots()))
	return j.Mean.Seconds() / f.fleet.MeanSpeed() * math.Expm1(f.modelOf(j).uneven*math.Sqrt(math.Log(abreast)))
}

func (f *Forecaster) loadOf(now proto.Time, j *Job) (x load) {
	speed, places := f.fleet.MeanSpeed(), float64(max(1, j.Pool.Places()))
	slots := places
	if j.Class == hybrid.Long {
		slots = float64(max(1, j.Pool.General()))
	}
	abreast := slots
	if j.Spec.MaxRunning > 0 {
		abreast = min(slots, float64(j.Spec.MaxRunning))
	}
	pending, running, each := float64(j.Counts.Pending), float64(j.Counts.Running), j.Mean.Seconds()/speed
	thisWave := each
	if running > 0 {
		thisWave = min(each, j.untilLastEnd(now, 0))
	}
	x[ownWork] = max(j.untilLastEnd(now, 0), j.Longest.Seconds()/speed, thisWave+(math.Ceil((pending+running)/abreast)-1)*each)

	usual := f.modelOf(j).usual
	usual.Add(each, memory)
	busy := min(1, float64(f.fleet.LongSlots())/float64(f.fleet.Slots())*places/slots)
	wanted := float64(j.Rivals) + min(pending, abreast-running)
	x[shortage] = max(0, wanted/slots-(1-busy)) * usual.Mean
	x[crowding] = math.Pow(busy, 8) * usual.Mean
	return x
}

// remaining is the seconds until a job should end.
func (f *Forecaster) remaining(now proto.Time, j *Job, by basis) float64 {
	switch by {
	case byTasks:
		return j.untilLastEnd(now, f.overrun(j))
	case byPlan:
		return max((j.Planned-now).Seconds(), j.untilLastEnd(now, 0)) + f.overrun(j)
	}
	x, n := f.loadOf(now, j), j.Counts
	seconds := f.modelOf(j).regression.predict(x)
	if n.Succeeded > 0 {
		// The more waves it has been through, the more its own pace says.
		left := float64(n.Pending + n.Running)
		done, underWay := float64(n.Total)-left, float64(n.Running)/2
		pace := (now - j.Progress.started).Seconds() * (left - underWay) / (done + underWay)
		seconds += (max(x[ownWork], pace) - seconds) * done / (done + 4*float64(max(1, n.Running)))
	}
	return seconds
}

// untilPlace is how long other jobs' long tasks will keep a job's next task from every worker. What was learnt
// from earlier jobs says nothing of that.
func (f *Forecaster) untilPlace(now proto.Time, j *Job) time.Duration {
	const bidTakes = 2 * time.Second // at most, so one that has brought nothing by then has failed
	wait, mayBid := time.Duration(0), j.Counts.Running > 0 || now-j.Arrival < bidTakes
	for v := range f.fleet.Members(j.Pool) {
		if !j.Pool.Blocked(v, j.Lane) || mayBid && (v.YieldsTo(proto.PriorityOf(j.Spec)) || j.Spec.Depth > 0) {
			return 0
		}
		if end := v.NextEnd(now); end > 0 && (wait == 0 || end < wait) {
			wait = end
		}
	}
	return wait
}

// Note makes a job's first forecast on its present basis, to compare with its end.
func (f *Forecaster) Note(now proto.Time, j *Job) {
	if j.Progress.lesson == nil {
		j.Progress.lesson = &lesson{of: f.modelOf(j)}
		if j.Counts.Pending > 0 && !j.Spec.QoS.Choosy() {
			j.Progress.lesson.load = f.loadOf(now, j)
		}
	}
	l, by := j.Progress.lesson, j.basis(now)
	if by != byTasks {
		l.seconds[byTasks] = 0 // a task has come back
	}
	// The load was noted at the first forecast, so a later one by load could not be learnt from.
	if l.seconds[by] == 0 && (by != byLoad || l.at == [bases]proto.Time{}) {
		l.at[by], l.seconds[by] = now, f.remaining(now, j, by)
	}
}

// Learn takes the end of a job, with its tasks' mean time. Only one that has succeeded teaches anything.
func (f *Forecaster) Learn(now proto.Time, p *Progress, counts *job.Counts, mean time.Duration) {
	const nudge, leastSpread, mostUneven = 1.05, 0.001, 2
	l := p.lesson
	p.lesson = nil
	if l == nil || counts.Succeeded != counts.Total {
		return
	}
	l.of.usual.Add(mean.Seconds()/f.fleet.MeanSpeed(), memory)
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
			l.of.regression.add(l.load, took)
		} else if by == byTasks && counts.Total > 1 {
			l.of.uneven = max(0, min(mostUneven, l.of.uneven+math.Copysign(*spread/8, took-l.seconds[by])))
		}
	}
}

// Of is the forecast of a job, given the share of attempts that fail.
func (f *Forecaster) Of(now proto.Time, j *Job, at Places, failure float64) *job.Forecast {
	failure = min(failure, 0.99)
	by, failsForGood := j.basis(now), math.Pow(failure, float64(j.Spec.Retries+1))
	seconds, spread := f.remaining(now, j, by), f.modelOf(j).spread[by]
	if by != byLoad { // the regression has learnt what retries add
		seconds *= (1 - failsForGood) / (1 - failure)
	}
	if by == byLoad {
		if wait := f.untilPlace(now, j); wait > 0 {
			seconds = max(seconds, wait.Seconds()+j.Longest.Seconds()/f.fleet.MeanSpeed())
		}
	}
	doubt := spread * seconds
	if by == byTasks { // what is left of a task is in as much doubt as all of it was
		doubt = spread * max(seconds, j.Progress.lastTakes.Seconds())
	}
	seconds += j.Delay.Seconds() // of which there is no doubt
	if j.Pause > 0 {
		seconds = max(seconds, j.Pause.Seconds()+j.Mean.Seconds()/f.fleet.MeanSpeed())
	}
	forecast := &job.Forecast{Remaining: proto.Scaled(time.Second, seconds), Margin: proto.Scaled(time.Second, doubt), Chance: 1}
	if j.Spec.Deadline > 0 {
		const quartile = 0.6745 // of a normal distribution
		slack := float64(j.Arrival+j.Spec.Deadline-now-forecast.Remaining) / float64(max(1, forecast.Margin))
		inTime := (1 + math.Erf(slack*quartile/math.Sqrt2)) / 2
		forecast.Chance = inTime * math.Pow(1-failsForGood, float64(j.Counts.Pending+j.Counts.Running))
		forecast.Chance *= f.survival(now, j, at, seconds, (j.Arrival+j.Spec.Deadline-now).Seconds()-seconds)
	}
	return forecast
}
