package main

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/timing"
	"github.com/harrier-sched/harrier/internal/job"
)

// method estimates each job when it is submitted, or gives zero, and hears of it when it has ended.
type method interface {
	estimate(number int, j submitted) time.Duration
	ended(number int, j submitted, took time.Duration)
}

// submitted is all that a method may know of a job beforehand.
type submitted struct {
	user, program string
	processors    int
	requested     time.Duration
}

func submission(j *workload.Logged) submitted {
	return submitted{j.User, j.Program, j.Processors, j.Requested}
}

// learner is a scheduler's own. A user is a tenant whose jobs all have one name, and each processor a task. The requested
// time is a timeout, as it was on those machines. A log does not say which jobs ran the same input, so none are alike.
type learner struct {
	classifier *timing.Classifier
	running    map[int]*timing.Times
}

func newLearner() *learner {
	l := &learner{timing.NewClassifier(), map[int]*timing.Times{}}
	l.classifier.Configure(proto.Settings{Policy: proto.Policies[0]})
	return l
}

func (l *learner) estimate(number int, j submitted) time.Duration {
	task := job.Task{Command: &job.Command{Args: []string{j.program, strconv.Itoa(number)}}}
	tasks := slices.Repeat([]job.Task{task}, j.processors)
	times := l.classifier.Begin(0, &job.Spec{Tenant: j.user, Name: "log", Timeout: j.requested}, tasks)
	times.Identify(&task)
	l.running[number] = &times
	return times.Mean()
}

func (l *learner) ended(number int, _ submitted, took time.Duration) {
	times := l.running[number]
	delete(l.running, number)
	times.Finished(&job.Task{}, took, 1)
	times.End(times.Class())
}

// lastJobs gives the mean time of the user's last few jobs to have ended.
type lastJobs struct {
	few  int
	took map[string][]time.Duration
}

func (l lastJobs) estimate(_ int, j submitted) (mean time.Duration) {
	last := l.took[j.user]
	for _, took := range last {
		mean += took / time.Duration(len(last))
	}
	return mean
}

func (l lastJobs) ended(_ int, j submitted, took time.Duration) {
	last := l.took[j.user]
	l.took[j.user] = append(last[max(0, len(last)+1-l.few):], took)
}

// lastOfKind gives the time of the user's last job with the same program, size and request, or else of the last of all.
type lastOfKind struct {
	lastJobs
	byKind map[submitted]time.Duration
}

func (l lastOfKind) estimate(number int, j submitted) time.Duration {
	return cmp.Or(l.byKind[j], l.lastJobs.estimate(number, j))
}

func (l lastOfKind) ended(number int, j submitted, took time.Duration) {
	l.byKind[j] = took
	l.lastJobs.ended(number, j, took)
}

type usersOwn struct{}

func (usersOwn) estimate(_ int, j submitted) time.Duration { return j.requested }
func (usersOwn) ended(int, submitted, time.Duration)       {}

// tookOf counts a job of no time as one of a second, which is the logs' unit.
func tookOf(j *workload.Logged) time.Duration { return max(time.Second, j.Took) }

// replay gives a method's estimate of each job. It is told of a job only after the second in which that ended,
// and of none from number learnsUntil on.
func replay(log []workload.Logged, m method, learnsUntil int) []time.Duration {
	byEnd := make([]int, learnsUntil)
	for i := range byEnd {
		byEnd[i] = i
	}
	slices.SortStableFunc(byEnd, func(a, b int) int { return cmp.Compare(log[a].Ended, log[b].Ended) })
	estimates := make([]time.Duration, len(log))
	for i := range log {
		for ; len(byEnd) > 0 && log[byEnd[0]].Ended < log[i].Submitted; byEnd = byEnd[1:] {
			j := &log[byEnd[0]]
			m.ended(byEnd[0], submission(j), tookOf(j))
		}
		estimates[i] = m.estimate(i, submission(&log[i]))
	}
	return estimates
}

type score struct {
	method    string
	jobs      int
	error     time.Duration // the median
	factor    float64       // the median of the greater over the lesser of estimate and time
	withinTwo float64
}

// judge scores the methods on the jobs of the second half for which each has an estimate. Further rows do the same
// for methods that stop learning at the half, and so know fewer of the users.
func judge(log []workload.Logged) []score {
	last := func(few int) lastJobs { return lastJobs{few, map[string][]time.Duration{}} }
	all, half := len(log), len(log)/2
	methods := []column{
		{"learned", replay(log, newLearner(), all)},
		{"the user's last job", replay(log, last(1), all)},
		{"the mean of the last two", replay(log, last(2), all)},
		{"the last with the same traits", replay(log, lastOfKind{last(1), map[submitted]time.Duration{}}, all)},
	}
	frozen := []column{
		{"frozen at the half: learned", replay(log, newLearner(), half)},
		{"frozen at the half: the last job", replay(log, last(1), half)},
	}
	if slices.ContainsFunc(log, func(j workload.Logged) bool { return j.Requested > 0 }) {
		own := column{"the user's own", replay(log, usersOwn{}, all)}
		methods, frozen = append(methods, own), append(frozen, column{"on those jobs: " + own.method, own.estimates})
	}
	return append(compare(log, methods), compare(log, frozen)...)
}

type column struct {
	method    string
	estimates []time.Duration
}

func compare(log []workload.Logged, columns []column) (scores []score) {
	var judged []int
	for i := len(log) / 2; i < len(log); i++ {
		if !slices.ContainsFunc(columns, func(c column) bool { return c.estimates[i] == 0 }) {
			judged = append(judged, i)
		}
	}
	if len(judged) == 0 {
		return nil
	}
	for _, c := range columns {
		var errors []time.Duration
		var factors []float64
		within := 0
		for _, i := range judged {
			low, high := min(c.estimates[i], tookOf(&log[i])), max(c.estimates[i], tookOf(&log[i]))
			errors, factors = append(errors, high-low), append(factors, float64(high)/float64(low))
			if high <= 2*low {
				within++
			}
		}
		scores = append(scores, score{c.method, len(judged), median(errors), median(factors), float64(within) / float64(len(judged))})
	}
	return scores
}

func median[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}
