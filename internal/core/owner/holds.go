package owner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// A job is held until its delay has passed and the jobs that it comes after have succeeded.
// It is then new work: it is ranked from that moment, and only then takes its turn among the jobs that are alike.

// holds releases jobs, and ends those that wait for another in vain.
type holds struct {
	jobs   *roster
	queuer *queuer
	siting *siting
	policy *policy
}

// delayEnds is the job's arrival if it has no delay, or has waited that out elsewhere.
func (j *Job) delayEnds() proto.Time {
	t := j.Spec.Timing
	if t == nil {
		return j.arrival
	}
	return j.arrival + max(0, t.Delay-t.Waited)
}

func (j *Job) awaitsJobs() bool {
	t := j.Spec.Timing
	return t != nil && len(t.Met) < len(t.AfterJobs)
}

func (j *Job) mustWait(now proto.Time) bool { return j.awaitsJobs() || now < j.delayEnds() }

// restEnds is when some of its resting tasks may start, as far as time alone decides that.
func (j *Job) restEnds() proto.Time {
	if j.tasks.Held() && !j.awaitsJobs() {
		return min(j.delayEnds(), j.tasks.NextPauseEnd())
	}
	return j.tasks.NextPauseEnd()
}

// Resting is how many of its pending tasks wait for a time or for other jobs, and not for a slot.
func (j *Job) Resting() int {
	if j.tasks.Held() {
		return j.Counts.Pending
	}
	paused, _ := j.tasks.Pauses()
	return paused
}

// Hold is nil unless some of its tasks rest, or it has waited for another job in vain.
func (j *Job) Hold(now proto.Time) *job.Hold {
	if t := j.Spec.Timing; t != nil && t.Broken != "" {
		return &job.Hold{Reason: job.WaitAfterJobs, Broken: t.Broken}
	}
	if !j.tasks.Rests() {
		return nil
	}
	hold := &job.Hold{Reason: job.WaitDelay, Tasks: j.Resting(), Left: max(0, j.delayEnds()-now)}
	switch {
	case !j.tasks.Held():
		hold.Reason, hold.Left = job.WaitRetryDelay, max(0, j.tasks.NextPauseEnd()-now)
	case j.awaitsJobs():
		unmet := j.Spec.Timing.Unmet()
		hold.Reason, hold.Jobs = job.WaitAfterJobs, unmet[:min(len(unmet), job.MaxShown)]
	}
	return hold
}

func whyRests(j *Job) (reason, message string) {
	const named = 3
	switch {
	case !j.tasks.Held():
		return job.WaitRetryDelay, fmt.Sprintf("they have failed, and pause before their next attempts: for %v after one failure, and at most %v after more",
			j.Spec.RetryPause(1), max(j.Spec.RetryPause(1), job.LongestRetryPause))
	case !j.awaitsJobs():
		return job.WaitDelay, fmt.Sprintf("the job's delay of %v has not passed", j.Spec.Timing.Delay)
	}
	unmet := j.Spec.Timing.Unmet()
	message = "the job comes after others that have yet to succeed: " + strings.Join(unmet[:min(len(unmet), named)], ", ")
	if len(unmet) > named {
		message += fmt.Sprintf(" and %d more", len(unmet)-named)
	}
	return job.WaitAfterJobs, message
}

// onAlarm lets the tasks go whose time has come.
func (h *holds) onAlarm(now proto.Time, j *Job, out *Outbox) {
	j.tasks.EndPauses(now)
	if j.tasks.Held() && !j.mustWait(now) {
		h.release(now, j, out)
	}
}

func (h *holds) release(now proto.Time, j *Job, out *Outbox) {
	j.heldFor = now - j.arrival
	j.tasks.Release()
	for index := range j.Counts.Total {
		if j.lease == nil && j.unfinished(index) != nil {
			h.policy.identify(j, j.tasks.Task(index))
			break
		}
	}
	j.affinity.noteReady()
	j.groups.attendToAll()
	if !j.affinity.sited && j.mayResite() {
		h.siting.chooseSite(now, j, out)
	}
	h.queuer.changed(j)
}

// preceded takes the end of a job that this one comes after.
func (h *holds) preceded(now proto.Time, j *Job, place int, failure string, out *Outbox) {
	j.Spec.SetTimes(j.Spec.Timing.Preceded(place, failure))
	h.jobs.journal.Note(ledger.Entry{Kind: ledger.Preceded, Job: j.ID, Number: place, Data: []byte(failure)})
	h.skipIfBroken(now, j, out)
	h.onAlarm(now, j, out)
	h.jobs.touch(j)
}

// skipIfBroken stops the job as a cancel would. The journal needs no entry for that, since the job's timing has the cause.
func (h *holds) skipIfBroken(now proto.Time, j *Job, out *Outbox) {
	if t := j.Spec.Timing; t != nil && t.Broken != "" && j.tasks.Stopped() == nil {
		skipped := &job.Result{State: job.Skipped, Fault: &job.Fault{Code: job.FaultAfterJobs, Message: t.Broken}}
		j.tasks.Stop(now, skipped, j.groups.lines, true, &out.Mail)
		h.queuer.changed(j)
	}
}

// startTiming sets the fields of a job's timing that only schedulers may set. The places come from a client, and may be anything.
func startTiming(spec *job.Spec, waited time.Duration, met []int) {
	if t := spec.Timing; t != nil {
		met = slices.DeleteFunc(slices.Clone(met), func(place int) bool { return place < 0 || place >= len(t.AfterJobs) })
		spec.SetTimes(job.Timing{Delay: t.Delay, RetryDelay: t.RetryDelay, AfterJobs: t.AfterJobs, Waited: max(0, waited)}.Meeting(met...))
	}
}
