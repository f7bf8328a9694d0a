package bench

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// The causes of a Failure that are not codes of the HTTP API.
const (
	taskFailed job.Code = "task_failed"
	timedOut   job.Code = "timeout"
	otherCause job.Code = "other"
)

// outcome gathers the results of one job into its record.
type outcome struct {
	record
	work    time.Duration
	failure error // of the first task that did not succeed
}

func (o *outcome) add(r *job.Result) bool {
	if r.Queued+r.Ran >= o.Queued+o.Ran {
		o.Queued, o.Ran = max(r.Queued, 0), max(r.Ran, 0)
	}
	o.Ideal, o.work = max(o.Ideal, r.Ran), o.work+max(r.Ran, 0)
	if r.State != job.Succeeded && o.failure == nil {
		o.failure = job.Errorf(taskFailed, "task %d did not succeed: %s", r.Index, cmp.Or(r.Fault, &job.Fault{Message: r.State.String()}).Message)
	}
	return true
}

// settle completes the record. The task times of the user's own job are as measured.
func (o *outcome) settle(r *request, err error, cutShort bool) *record {
	o.Name, o.Tasks, o.TaskMean = r.name, len(r.tasks), o.work/time.Duration(len(r.tasks))
	if r.model != nil {
		o.TaskMean, o.Ideal = r.model.Mean(), r.model.Ideal()
	}
	switch err = cmp.Or(err, o.failure); {
	case cutShort:
		o.Outcome = cancelled
	case err == nil:
		o.Outcome = succeeded
	default:
		code, _ := errors.AsType[job.Code](err)
		o.Outcome, o.Cause, o.Error = failed, string(cmp.Or(code, otherCause)), fmt.Sprintf("%.500s", err)
		if code == job.Overloaded {
			o.Outcome = rejected
		}
	}
	return &o.record
}
