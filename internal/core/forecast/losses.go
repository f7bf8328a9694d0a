package forecast

import (
	"iter"
	"math"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// A task is lost when the branches of all its attempts fail. It then starts afresh, which costs the job the deadline if too
// little time is left. So the chance is worked out for one task, and raised to the number of tasks that fail apart.

// steps is into how many parts a task's time, and the time to spare, are cut.
const steps = 32

// Places is where a job's tasks run, and where they may.
type Places struct {
	Running iter.Seq[[]*fleet.Worker] // the workers of each task that does
	Reach   *proto.Need               // nil unless the job's pool is only what it prefers
}

// exposure is how a job's tasks stand to the failures of branches.
type exposure struct {
	rates    [fleet.Levels]float64 // of one branch, in a second
	branches [fleet.Levels]int     // that the tasks are in, or may be
}

// placings is in how many different ways some tasks' attempts lie over the branches of each level. Tasks that lie alike are lost together.
type placings [fleet.Levels]float64

var oneTask = placings{1, 1, 1, 1}

// loss is the chance that within some seconds one of some tasks loses all of its attempts.
func (e *exposure) loss(seconds float64, tasks placings, attempts float64) float64 {
	if whole, part := math.Modf(attempts); part > 0 { // some tasks have one more than the others
		return (1-part)*e.loss(seconds, tasks, whole) + part*e.loss(seconds, tasks, whole+1)
	}
	spared := 1.0
	for level := 0; level < fleet.Levels; level++ {
		branches, rate := float64(max(1, e.branches[level])), e.rates[level]
		for level+1 < fleet.Levels && e.branches[level+1] == e.branches[level] { // the same branches
			level++
			rate += e.rates[level]
		}
		// However many tasks there are, none is lost unless a branch fails on every side.
		sides := min(attempts, branches)
		one, everySide := math.Pow(-math.Expm1(-rate*seconds), sides), math.Pow(-math.Expm1(-rate*seconds*branches/sides), sides)
		spared *= max(math.Pow(1-one, tasks[level]), 1-everySide)
	}
	return 1 - spared
}

// apart is as how many tasks that fail apart those of a wave count.
func (w *wave) apart() float64 {
	one, all := w.loss(w.left, oneTask, w.attempts), w.loss(w.left, w.tasks, w.attempts)
	if one <= 0 || all >= 1 {
		return w.tasks[fleet.Levels-1]
	}
	return math.Log1p(-all) / math.Log1p(-one)
}

// survey takes the workers of each running task, and also counts the branches that they are in.
func survey(running iter.Seq[[]*fleet.Worker]) (tasks placings, branches [fleet.Levels]int) {
	for level := range tasks {
		ways, used := map[uint64]bool{}, map[fleet.Path]bool{}
		for workers := range running {
			var way uint64 // a sum of hashes, so that the order does not matter
			for _, v := range workers {
				branch := v.Path().Branch(level)
				way, used[branch] = way+xxhash.Sum64String(strings.Join(branch[:], "\x00")), true
			}
			ways[way] = true
		}
		tasks[level], branches[level] = float64(len(ways)), len(used)
	}
	return tasks, branches
}

// wave is the tasks of a job that end last. Its times are in seconds.
type wave struct {
	exposure
	tasks    placings
	attempts float64 // that each has now
	takes    float64 // one from its start
	left     float64 // of that
	spare    float64 // between their end and the deadline
}

// survival is the chance that failures of branches do not make it late, given how a task that starts afresh will stand.
func (w *wave) survival(then exposure, replicas float64) float64 {
	delay := proto.AdoptionTimeout.Seconds()
	spare := max(0, min(w.spare, steps/2*(w.takes+delay))) // more changes next to nothing

	// inTime is the chance of tasks that start afresh, by the time that they have to spare.
	var inTime [steps + 1]float64
	// chance is that of a task whose loss at once would leave its next start so much to spare.
	chance := func(losses *[steps + 1]float64, span, spareThen float64) float64 {
		sum := 1 - losses[steps]
		for i := 0; i < steps && spare > 0; i++ {
			from, width := span*float64(i)/steps, span/steps
			if early := min(1, (spareThen-from)/width); early > 0 {
				left := spareThen - from - early*width/2
				sum += (losses[i+1] - losses[i]) * early * inTime[min(steps, int(left/spare*steps))]
			}
		}
		return sum
	}
	afresh := then.losses(w.takes, replicas)
	for i := range inTime {
		inTime[i] = 1 - afresh[steps]
		inTime[i] = chance(afresh, w.takes, spare*min(1, (float64(i)+0.5)/steps)-delay)
	}
	return math.Pow(min(1, chance(w.losses(w.left, w.attempts), w.left, spare-delay-(w.takes-w.left))), w.apart())
}

// losses is the chance that one task has been lost, after each step of some seconds.
func (e *exposure) losses(seconds, attempts float64) (by *[steps + 1]float64) {
	by = new([steps + 1]float64)
	for i := range by {
		by[i] = e.loss(seconds*float64(i)/steps, oneTask, attempts)
	}
	return by
}

// survival is the chance that no failure of a branch costs a job its deadline, which is so many seconds after its expected end.
func (f *Forecaster) survival(now proto.Time, j *Job, at Places, remaining, spare float64) float64 {
	rates := f.fleet.FailureRates(now)
	if rates == [fleet.Levels]float64{} || remaining <= 0 {
		return 1
	}
	pool := j.Pool
	if at.Reach != nil {
		pool = f.fleet.Pool(*at.Reach)
	}
	reach, stranded := f.fleet.Branches(pool), 0.0
	// A job that keeps together has nowhere to go once all that it may use has failed.
	for level := 0; j.Spec.Together.Label != "" && !j.Spec.Together.Soft && level < fleet.Levels && reach[level] == 1; level++ {
		stranded, rates[level] = stranded+rates[level], 0
	}
	places, running := float64(max(1, pool.Places())), float64(j.Counts.Running)
	if j.Spec.MaxRunning > 0 {
		places = min(places, float64(j.Spec.MaxRunning))
	}
	unfinished, replicas := running+float64(j.Counts.Pending), float64(max(1, min(j.Spec.Replicas, pool.Workers())))
	w := wave{exposure: exposure{rates: rates}, spare: spare}
	w.tasks, w.branches = survey(at.Running)
	if j.Counts.Pending == 0 {
		w.takes, w.attempts = max(j.Progress.lastTakes.Seconds(), remaining), 1+float64(j.Extras)/running
	} else { // each task that has yet to start is taken to lie in a way of its own
		abreast := min(unfinished, places)
		w.takes, w.attempts, w.branches = j.Mean.Seconds()/f.fleet.MeanSpeed(), min(replicas, places/abreast), reach
		for level := range w.tasks {
			w.tasks[level] += max(0, abreast-running)
		}
	}
	w.left = min(w.takes, remaining)
	sited := math.Exp(-stranded * remaining)
	if j.Spec.AtMostOnce { // any loss counts, in every wave
		return sited * (1 - w.loss(remaining, w.tasks, 1))
	}
	return sited * w.survival(exposure{rates, reach}, replicas)
}
