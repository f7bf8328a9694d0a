package timing

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/moving"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Times is what is known of the times of one job's tasks. All are as on a worker of speed 1.
type Times struct {
	classifier *Classifier
	spec       *job.Spec
	estimate   hybrid.Estimate
	guess      time.Duration // by its name or its like
	early      early
	sizes      *sizes     // nil unless the tasks have estimates of their own
	busySince  proto.Time // when the job last went from holding no slot to holding one
	profiled   bool
	likeness   Likeness // zero until it is identified
	recalled   bool     // its like has been seen to be quick
	logs       moving.Average

	family family
	traits traits
	tasks  int           // that it began with
	hint   time.Duration // by its program, which only ranks it
	own    tally
	heard  uint64 // the history's news of memory, when it last asked
}

// tally is what the job's own tasks have used.
type tally struct {
	finished, measured int
	took, cpu          float64
	peak               int64
}

func (t *tally) use() use {
	return use{took: max(1, time.Duration(t.took/float64(max(1, t.finished)))), cpu: time.Duration(t.cpu / float64(max(1, t.measured))), peak: t.peak}
}

// early is the finished tasks that do not count yet.
type early struct {
	tasks int
	took  time.Duration
}

// sizes is about the tasks' own estimates.
type sizes struct {
	usual, largest time.Duration
	stated, took   float64 // of the finished tasks, and of a usual one that took as stated
}

// Begin is what is known of a job before any of it has run.
func (c *Classifier) Begin(now proto.Time, spec *job.Spec, tasks []job.Task) Times {
	t := Times{classifier: c, spec: spec, estimate: stated(spec, tasks), busySince: now, tasks: len(tasks)}
	if spec.Name != "" {
		var first *job.Task
		if len(tasks) > 0 {
			first = &tasks[0]
		}
		t.family, t.traits = describe(spec, first, len(tasks))
		if !t.estimate.Known() {
			t.estimate = hybrid.Guess(c.history.classify(t.family, t.traits).took)
		}
	}
	t.guess = t.estimate.Mean()
	own := func(task job.Task) bool { return task.Overrides != nil && task.Overrides.Estimate > 0 }
	if t.estimate.Known() && slices.ContainsFunc(tasks, own) {
		usual := t.estimate.Mean()
		t.sizes = &sizes{usual: usual, stated: float64(usual), took: float64(usual)}
		for i := range tasks {
			t.sizes.largest = max(t.sizes.largest, spec.EstimateOf(&tasks[i]))
		}
	}
	return t
}

// Identify is for when the job has its first task. What its like took outweighs a name, and an estimate that says less.
// One program does all kinds of work, so that alone never spares a job its pilot. One function may serve every call of an executor.
func (t *Times) Identify(first *job.Task) {
	t.likeness, t.heard = likenessOf(t.spec, first), 0
	t.family, t.traits = describe(t.spec, first, t.tasks)
	t.Recall()
	if !t.Known() && first.Command != nil {
		if class := t.classifier.history.classify(t.family, t.traits); class.sure {
			t.hint = class.took
		}
	}
}

// Likeness is zero until the job is identified.
func (t *Times) Likeness() Likeness { return t.likeness }

// Recall takes up what the job's like took, unless one of its own tasks has finished.
func (t *Times) Recall() {
	took := t.classifier.history.likes.recall(t.likeness).took
	if took == 0 || t.estimate.Measured() {
		return
	}
	t.recalled = took < t.classifier.quick()
	if stated := t.spec.Estimate > 0 || t.sizes != nil; !stated || t.sizes == nil && took >= t.cutoff() && took > t.Mean() {
		t.estimate, t.guess = hybrid.Guess(took), took
	}
}

// Remember leaves what was measured for the job's like.
func (t *Times) Remember() {
	used := t.own.use()
	used.took = max(1, t.Mean())
	t.classifier.history.addLike(t.likeness, used)
}

// NewsOfMemory reports whether earlier jobs may say more of its memory than they did. It says so once.
func (t *Times) NewsOfMemory() bool {
	before := t.heard
	t.heard = t.classifier.history.news
	return t.heard != before
}

// Learned is what earlier jobs say of this one by now. It is zero if there were none.
func (t *Times) Learned() job.Learned {
	if t.family == 0 {
		return job.Learned{}
	}
	h := &t.classifier.history
	if like := h.likes.recall(t.likeness); like.took > 0 && t.likeness != 0 {
		return job.Learned{From: job.FromLike, Jobs: 1, Sure: true, Took: like.took, CPU: like.cpu, Memory: like.peak}
	}
	class, from := h.classify(t.family, t.traits), job.FromProgram
	switch {
	case class.jobs == 0:
		return job.Learned{}
	case t.spec.Name != "":
		from = job.FromName
	}
	return job.Learned{From: from, Jobs: class.jobs, Sure: class.sure, Took: class.took, CPU: class.cpu, Memory: class.peak}
}

// Used takes what was measured of a task that ran to its end.
func (t *Times) Used(u *job.Usage) {
	t.own.measured++
	t.own.cpu += float64(u.CPU)
	t.own.peak = max(t.own.peak, u.PeakMemory)
}

// Seen reports whether the job, or its like, has shown that it is short.
func (t *Times) Seen() bool { return t.recalled || t.estimate.Measured() }

// Slow reports whether a short job is so only because the cutoff has set itself high.
func (t *Times) Slow() bool { return t.Mean() >= t.classifier.quick() }

// A task counts as long once it has run for overdueFactor times its job's mean, or for overdueCutoffs times the cutoff.
// At the cutoff itself, the ordinary tasks of a job that is just under it would give way shortly before they end.
const (
	overdueFactor  = 8
	overdueCutoffs = 2
)

// LongAfter is the time from which one of the job's tasks counts as long.
func (t *Times) LongAfter() time.Duration {
	expected := time.Duration(0)
	if t.Known() {
		expected = min(max(t.Mean(), t.Largest()), job.MaxDuration)
	}
	return min(overdueCutoffs*t.cutoff(), max(t.classifier.quick(), overdueFactor*expected))
}

// Outlasted takes a task that has turned long. Unless another has finished, that disproves whatever the job was taken for.
func (t *Times) Outlasted(running time.Duration) {
	if !t.estimate.Measured() && t.sizes == nil {
		t.estimate, t.recalled = hybrid.Estimate{}, false
	}
	t.estimate.Lasted(running)
}

// Known reports whether there is a guess or a finished task to go by.
func (t *Times) Known() bool { return t.estimate.Known() }

// Mean is the expected time of a task. Unless it is Known, it is only a lower bound.
func (t *Times) Mean() time.Duration { return t.estimate.Mean() }

// Takes is the time to allow for a task that has no estimate of its own, or zero if there is nothing to go by.
// The job's word counts until its tasks show that they take longer.
func (t *Times) Takes() time.Duration {
	if t.estimate.Measured() {
		return max(t.spec.Estimate, t.Mean(), 1)
	}
	return cmp.Or(t.spec.Estimate, t.guess)
}

// RankedMean is the task time that the job is ranked by. An unproven job is taken to be typical, of its program if possible.
func (t *Times) RankedMean(class hybrid.Class) time.Duration {
	if class == hybrid.Unproven {
		return max(t.Mean(), cmp.Or(min(t.hint, t.cutoff()), t.classifier.typical))
	}
	return t.Mean()
}

// Largest is the largest of the tasks' own estimates, or zero if they have none.
func (t *Times) Largest() time.Duration {
	if t.sizes == nil {
		return 0
	}
	return t.sizes.largest
}

// SizeOf is the estimate that a task came with, or zero if the job's tasks have none of their own.
func (t *Times) SizeOf(task *job.Task) time.Duration {
	if t.sizes == nil {
		return 0
	}
	return cmp.Or(t.spec.EstimateOf(task), t.sizes.usual)
}

// Scale is what finished tasks took, over their own estimates. They must have some.
func (t *Times) Scale() float64 { return t.sizes.took / t.sizes.stated }

// Expected is what one task should take.
func (t *Times) Expected(task *job.Task) time.Duration {
	if t.sizes == nil {
		return t.Mean()
	}
	return proto.Scaled(t.SizeOf(task), t.Scale())
}

// The first tasks to finish are a job's quickest, and many a long job has a few that end at once.
// So they count only when they are one in sampleOneIn of those that have started.
const sampleOneIn = 4

// Finished corrects the estimates by a task that ran to its end, out of so many that were running.
func (t *Times) Finished(task *job.Task, ran time.Duration, running int) {
	t.own.finished++
	t.own.took += float64(ran)
	if e := &t.early; !t.estimate.Measured() && sampleOneIn*(e.tasks+1) < e.tasks+running {
		e.tasks, e.took = e.tasks+1, e.took+ran
	} else {
		for range e.tasks {
			t.estimate.Finished(e.took / time.Duration(e.tasks))
		}
		t.estimate.Finished(ran)
		*e = early{}
	}
	if t.sizes != nil {
		t.sizes.stated += float64(t.SizeOf(task))
		t.sizes.took += float64(ran)
	}
}

// Logs is the logarithms of the times of its long tasks, by which workers are judged.
func (t *Times) Logs() *moving.Average { return &t.logs }

// NoteBusy is called when the job goes from holding no slot to holding one.
func (t *Times) NoteBusy(now proto.Time) { t.busySince = now }

// StillBusy raises the estimate of a job of which no task has finished yet.
func (t *Times) StillBusy(now proto.Time) { t.estimate.Lasted(now - t.busySince) }

// ProvesLongAt is when a job that stays busy turns long, unless a task finishes first.
func (t *Times) ProvesLongAt() proto.Time {
	if t.estimate.Measured() {
		return proto.Never
	}
	return t.busySince + t.cutoff()
}

// PresumeLong makes the job long until a task shows otherwise.
func (t *Times) PresumeLong() { t.estimate.Lasted(t.cutoff()) }

// cutoff keeps a cutoff that sets itself from taking a job's qos away, which only long jobs have.
func (t *Times) cutoff() time.Duration {
	if t.spec.QoS.Choosy() && t.classifier.settings.Cutoff == 0 {
		return hybrid.MinCutoff
	}
	return t.classifier.cutoff
}

// Class is the job's class by all that is known by now.
func (t *Times) Class() hybrid.Class { return t.estimate.Class(t.cutoff()) }

// ReachesCutoff reports whether the estimate is at least the cluster's cutoff.
func (t *Times) ReachesCutoff() bool { return t.Mean() >= t.classifier.cutoff }

// Profiled reports whether AddToProfile was called.
func (t *Times) Profiled() bool { return t.profiled }

// AddToProfile counts the job's work towards the cutoff, once.
func (t *Times) AddToProfile(now proto.Time, tasks int) {
	if !t.profiled {
		t.profiled = true
		t.classifier.addToProfile(now, tasks, t.Mean())
	}
}

// End leaves what was measured for the next job of its family, and for its like.
func (t *Times) End(class hybrid.Class) {
	if !t.estimate.Measured() {
		return
	}
	c := t.classifier
	if class == hybrid.Short {
		c.typical = proto.Smooth(c.typical, max(1, t.Mean()))
	}
	if used := t.own.use(); t.family != 0 && (t.spec.Name != "" || !used.trifling()) {
		c.history.add(t.family, sample{t.traits, used})
	}
	t.Remember()
}
