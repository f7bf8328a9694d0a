package bench

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
)

// A file of records is lines of JSON: a heading, then each job as it ends, a sample after each second,
// and an ending. It is only ever appended to, so it reads up to wherever its writer died.
// This is a stored format. A reader passes over fields and kinds of line that it does not know.
const recordsVersion = 1

// recordLine has one of its pointers set. The first line also has the version.
type recordLine struct {
	Version int      `json:"harrier_bench_records,omitzero"`
	Heading *heading `json:"run,omitzero"`
	Job     *record  `json:"job,omitzero"`
	Second  *Sample  `json:"second,omitzero"`
	Ending  *ending  `json:"end,omitzero"`
}

// heading is what one generator set out to do.
type heading struct {
	ID         string        `json:"id"`
	Start      time.Time     `json:"start"`
	Policy     string        `json:"policy"`
	Slots      int           `json:"slots"`
	Seed       uint64        `json:"seed"`
	Rate       float64       `json:"rate,omitzero"`
	Fixed      bool          `json:"fixed,omitzero"`
	ClosedLoop int           `json:"closed_loop,omitzero"`
	Stages     []Stage       `json:"stages,omitzero"`
	Names      []string      `json:"names,omitzero"`
	Assert     []string      `json:"assert,omitzero"`
	Warmup     time.Duration `json:"warmup_ns,omitzero"`
	Cutoff     time.Duration `json:"cutoff_ns,omitzero"` // zero leaves the jobs without a class
	CutoffAuto bool          `json:"cutoff_auto,omitzero"`
	Speedup    float64       `json:"speedup,omitzero"`
	Skipped    int           `json:"skipped,omitzero"`
}

func (h *heading) pace() pace { return newPace(h.Rate, h.ClosedLoop, h.Stages) }

func (h *heading) hasPaceOf(other *heading) bool {
	return h.Rate == other.Rate && h.ClosedLoop == other.ClosedLoop && slices.Equal(h.Stages, other.Stages)
}

func (h *heading) check() (problem string) {
	switch {
	case h.ID == "" || h.Start.IsZero() || !isName(h.Policy):
		return "the run lacks its id, its start or its policy"
	case !areTimes(h.Warmup, h.Cutoff) || !(h.Rate >= 0 && h.Rate <= maxRate) || h.ClosedLoop < 0 || h.ClosedLoop > maxCallers:
		return "the run's warm-up, cutoff or pace is out of range"
	}
	return cmp.Or(checkStages(h.Stages, h.ClosedLoop > 0), checkNames(h.Names))
}

type ending struct {
	Stopped string `json:"stopped,omitzero"` // as in Live
}

// What becomes of a job.
const (
	succeeded = "succeeded"
	failed    = "failed"
	rejected  = "rejected"
	cancelled = "cancelled"
)

// record is what became of one job. Due, Sent and Ended count from the start of its generator's run.
type record struct {
	Name    string        `json:"name,omitzero"`
	Outcome string        `json:"outcome"`
	Due     time.Duration `json:"due_ns"`
	Sent    time.Duration `json:"sent_ns"`
	Ended   time.Duration `json:"ended_ns"`
	// Queued and Ran are of the task that ended last.
	Queued   time.Duration `json:"queued_ns"`
	Ran      time.Duration `json:"ran_ns"`
	Tasks    int           `json:"tasks"`
	TaskMean time.Duration `json:"task_mean_ns"`
	Ideal    time.Duration `json:"ideal_ns"`
	// Cause and Error are as in Failure.
	Cause string `json:"cause,omitzero"`
	Error string `json:"error,omitzero"`
}

func (r *record) isError() bool { return r.Outcome == failed || r.Outcome == rejected }

func (r *record) timedOut() bool { return r.Cause == string(timedOut) }

func (r *record) response() time.Duration { return r.Ended - r.Due }

func (r *record) check(h *heading) (problem string) {
	switch {
	case r.Outcome != succeeded && r.Outcome != cancelled && !r.isError():
		return fmt.Sprintf("%.40q is not a job's outcome", r.Outcome)
	case r.isError() && !isName(r.Cause):
		return "the job did not succeed, but has no cause"
	case !areTimes(r.Due, r.Sent, r.Ended, r.response(), r.Queued, r.Ran, r.TaskMean, r.Ideal) || r.Tasks < 1:
		return "the job's times or its number of tasks are out of range"
	case (r.Name != "" || len(h.Names) > 0) && !slices.Contains(h.Names, r.Name):
		return fmt.Sprintf("the run has no job called %.60q", r.Name)
	}
	return ""
}

func areTimes(all ...time.Duration) bool {
	return slices.Min(all) >= 0 && slices.Max(all) <= workload.MaxTime
}

// series is one of the times that a report sums up.
type series int

const (
	ofAll series = iota
	ofShort
	ofLong
	ofLag
	ofScheduling
	ofQueueing
	ofRunning
	seriesCount
)

var seriesNames = [seriesCount]string{"all", "short", "long", "lag", "scheduling", "queueing", "running"}

// in is its place in a report of a real cluster.
func (s series) in(r *Report) *Summary {
	return [seriesCount]*Summary{&r.All, &r.Short, &r.Long, &r.Live.Lag, &r.Live.Scheduling, &r.Live.Queueing, &r.Live.Running}[s]
}

// of is its time for a job, if the job belongs to it. Only a success can be divided into parts.
func (s series) of(r *record, cutoff time.Duration) (time.Duration, bool) {
	whole := r.Outcome == succeeded
	switch s {
	case ofShort:
		return r.response(), r.TaskMean < cutoff
	case ofLong:
		return r.response(), cutoff > 0 && r.TaskMean >= cutoff
	case ofLag:
		return r.Sent - r.Due, true
	case ofScheduling:
		return r.Ended - r.Sent - r.Queued - r.Ran, whole
	case ofQueueing:
		return r.Queued, whole
	case ofRunning:
		return r.Ran, whole
	}
	return r.response(), true
}

// isCutOff reports whether a job's timeout has shortened its time in the series.
func (s series) isCutOff(r *record) bool { return s < ofLag && r.timedOut() }
