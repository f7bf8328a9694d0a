package sim

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// The figures that the manual promises. They are not taken from the code that they check.
const (
	keptFrom    = time.Second // the run time from which an outcome survives its link
	lossBudget  = 3           // the attempts before a task can end lost
	crashBudget = 10          // the links that a job may lose before its client gives up
)

// referee checks the promises from outside the state machines. It decides nothing for them.
type referee struct {
	*clock
	gentle   bool
	dossiers []*dossier // by job
	injected map[string]int
	faults   int // with the deaths that tasks have caused
	running  int
	roomless int // attempts that were given back at a full store
}

func (r *referee) noteFault(kind string) {
	r.injected[kind]++
	r.faults++
	r.noteProgress()
}

func (r *referee) noteKill() { r.faults++ }

func (r *referee) countRunning(by int) { r.running += by }

func (r *referee) report(result *Result) {
	result.Faults = r.injected
	for _, d := range r.dossiers {
		for _, h := range d.tasks {
			result.Repeated += max(0, h.starts-1)
		}
		if !d.succeeded() {
			result.Failed++
		}
	}
}

// seemingDeaths counts the faults that can make an owner take a worker for dead.
func (r *referee) seemingDeaths() int {
	return r.injected["worker_crash"] + r.injected["freeze"] + r.injected["partition"] + r.injected["link_silence"] + r.injected["rack_failure"]
}

// open starts the next job's dossier. It marks the tasks with the job's number, and a durable job too.
func (r *referee) open(work *workload.Job, sub *owner.Submission, q quirks) *dossier {
	number := len(r.dossiers)
	for i := range sub.Tasks {
		sub.Tasks[i].Input = []byte(strconv.Itoa(number))
	}
	if sub.Spec.Durable {
		sub.Spec.Key = strconv.Itoa(number)
	}
	d := &dossier{referee: r, number: number, work: work, spec: sub.Spec, quirks: q, opened: r.now, tasks: make([]history, len(sub.Tasks))}
	r.dossiers = append(r.dossiers, d)
	return d
}

func (r *referee) dossierOf(task *job.Task) *dossier { return r.dossierByKey(string(task.Input)) }

func (r *referee) dossierByKey(key string) *dossier {
	number, _ := strconv.Atoi(key) // open wrote it
	return r.dossiers[number]
}

// checkLedger compares the results that a new leader has with what the clients were told.
func (r *referee) checkLedger(resultsOf func(key string) ([]job.Result, bool)) {
	for _, d := range r.dossiers {
		if !d.spec.Durable {
			continue
		}
		saved, found := resultsOf(d.spec.Key)
		if !found && len(d.ids) > 0 {
			r.fail("durable job %d was acknowledged, and is lost", d.number)
		}
		for i, seen := range d.results {
			if i >= len(saved) {
				r.fail("the result of task %d of durable job %d was delivered, and is lost", seen.Index, d.number)
			} else if !bytes.Equal(encoded(seen), encoded(&saved[i])) {
				r.fail("result %d of durable job %d has changed from %+v to %+v", i, d.number, *seen, saved[i])
			}
		}
	}
}

func encoded(r *job.Result) []byte {
	data, _ := r.MarshalMsg(nil) // plain fields cannot fail
	return data
}

// dossier is all that has become of one job, at any owner and at its client.
type dossier struct {
	referee *referee
	number  int
	work    *workload.Job
	spec    job.Spec
	quirks  quirks
	opened  proto.Time
	tasks   []history
	running []*execution
	tenures []*tenure

	// What its client has seen and done.
	ids        []proto.JobRef
	results    []*job.Result
	forecast   *job.Forecast
	linkLosses int
	unanswered bool // a request had no answer, so an ordinary job may have been made twice
	cancelled  bool
	closed     bool
}

// history is what has become of a task.
type history struct {
	restarts  int
	excused   int        // starts that came to nothing for want of an input, or that made a lost value again
	values    []job.Blob // that its attempts have made
	starts    int
	attempt   int // of a gang's task: the last that has started, unless that has failed
	failures  int
	pause     pause // the last that its client has heard of
	delivered bool
	succeeded bool // some attempt has
	// protected says that its last run must be the last, unless a fault is a reason for another.
	protected bool
}

// pause is the time before a task's next attempt. It binds the owner that began it, and those that get the job afterwards.
type pause struct {
	began   *tenure
	ends    proto.Time
	tenures int // that the job had had when its client heard of it
}

func (d *dossier) succeeded() bool {
	return len(d.results) == len(d.tasks) && !slices.ContainsFunc(d.results, func(r *job.Result) bool { return r.State != job.Succeeded })
}

func (d *dossier) replicas() int { return max(1, d.spec.Replicas) }

// output names an attempt.
func (d *dossier) output(index int, worker proto.NodeID, attempt int) []byte {
	return fmt.Appendf(nil, "attempt %d of %d/%d on %d", attempt, d.number, index, worker)
}

// fails reports whether the task's latest start is one of those that fail.
func (d *dossier) fails(index int) bool {
	return d.quirks.failures != nil && d.tasks[index].starts <= d.quirks.failures[index]
}

func (d *dossier) kills(index int) bool { return d.quirks.killers != nil && d.quirks.killers[index] }

// adoptable reports whether nothing that has happened is a reason to give up a task's last run.
func (d *dossier) adoptable(index int) bool {
	protected := d.tasks[index].protected
	if d.spec.IsGang() {
		protected = d.runsWhole()
	}
	return d.referee.gentle && d.replicas() == 1 && protected && (d.spec.Durable || !d.unanswered)
}

// noteStart checks that a task may start once more.
func (d *dossier) noteStart(x *execution) {
	r, index := d.referee, x.attempt.ID.Index
	h := &d.tasks[index]
	h.starts++
	if h.succeeded && d.quirks.data && !d.spec.AtMostOnce {
		h.excused++
	}
	switch {
	case d.spec.AtMostOnce && h.starts-h.excused > 1+min(d.failuresOf(index), d.spec.Retries):
		r.fail("task %d of job %d may run at most once a try, and has started %d times", index, d.number, h.starts)
	case slices.ContainsFunc(d.running, func(other *execution) bool {
		return other.job == x.job && other.attempt.ID == x.attempt.ID && other.worker == x.worker
	}):
		r.fail("task %d of job %d has two attempts with the number %d on one worker", index, d.number, x.attempt.ID.Number)
	case r.now < d.opened+d.spec.Times().Delay:
		r.fail("task %d of job %d has started before its delay has passed", index, d.number)
	case d.adoptable(index):
		r.fail("task %d of job %d was restarted, though it could have been adopted", index, d.number)
	case h.starts-h.restarts-h.excused > d.replicas()*(1+d.spec.Retries)*(1+2*r.faults),
		h.excused > d.replicas()*3*len(d.tasks)*r.faults+2*(d.replicas()-1)+r.roomless: // a late replica may also lack its input
		r.fail("task %d of job %d has started %d times, after %d faults", index, d.number, h.starts, r.faults)
	case slices.ContainsFunc(d.tenures, func(t *tenure) bool { return t.id == x.job && t.overlaps() }):
		r.fail("task %d of job %d has started beside an attempt that the job left behind when it moved", index, d.number)
	}
	h.attempt = x.attempt.ID.Number
	h.protected, d.running = true, append(d.running, x)
	r.countRunning(1)
}

// noteYield is for an attempt that is suspended or restarted.
func (d *dossier) noteYield(x *execution, how string) {
	const mostRestarts = 20 // that its owner hears of
	index := x.attempt.ID.Index
	h := &d.tasks[index]
	if how == job.YieldRestart {
		h.restarts++
		h.protected = false
	}
	if d.spec.Yields() != how || h.restarts > d.replicas()*(mostRestarts+d.referee.faults) {
		d.referee.fail("task %d of job %d has to %s, though its yield is %s and it was restarted %d times", index, d.number, how, d.spec.Yields(), h.restarts)
	}
}

// noteEnd takes an attempt's outcome, which has no output if the attempt was cut short.
func (d *dossier) noteEnd(x *execution, outcome proto.Outcome) {
	h := &d.tasks[x.attempt.ID.Index]
	h.succeeded = h.succeeded || outcome.State == job.Succeeded
	switch {
	case outcome.Fault != nil:
		h.failures++
		h.protected, h.attempt = false, 0
	case outcome.Output != nil && outcome.Ran < keptFrom && !d.spec.Durable:
		h.protected = false
	}
	d.running = slices.DeleteFunc(d.running, func(other *execution) bool { return other == x })
	d.referee.countRunning(-1)
}

func (d *dossier) noteAcceptance(id proto.JobRef) { d.ids = append(d.ids, id) }

func (d *dossier) notePause(index int, began *tenure, ends proto.Time) {
	d.tasks[index].pause = pause{began, ends, len(d.tenures)}
}

func (d *dossier) noteForecast(f *job.Forecast) { d.forecast = f }

func (d *dossier) noteCancel() { d.cancelled = true }

func (d *dossier) noteLinkLoss(answered bool) {
	d.linkLosses++
	d.unanswered = d.unanswered || !answered
}

// noteResult checks a result as the client gets it.
func (d *dossier) noteResult(r *job.Result) {
	switch {
	case d.tasks[r.Index].delivered:
		d.referee.fail("task %d of job %d has a second result", r.Index, d.number)
	case r.Fault != nil && r.Fault.Code == job.FaultFiles && !d.mayLackInputs():
		d.referee.fail("task %d of job %d lacks an input, though that could have been made again", r.Index, d.number)
	case r.State == job.Cancelled && !d.cancelled && d.spec.HaltAfter == 0:
		d.referee.fail("task %d of job %d is cancelled for no reason", r.Index, d.number)
	}
	d.tasks[r.Index].delivered, d.results = true, append(d.results, r)
}

// close checks how the job has ended for its client.
func (d *dossier) close(err error) {
	r, missing := d.referee, slices.IndexFunc(d.tasks, func(h history) bool { return !h.delivered })
	switch {
	case d.closed:
		r.fail("job %d ended twice", d.number)
	case err == nil && missing >= 0:
		r.fail("job %d ended without a result for task %d", d.number, missing)
	case err == nil && d.spec.IsGang() && d.isSplit():
		r.fail("only some tasks of the gang %d have succeeded", d.number)
	case err != nil && d.spec.Durable:
		r.fail("durable job %d was acknowledged, and is lost: %v", d.number, err)
	case err != nil && !d.spec.AtMostOnce && !d.cancelled && d.linkLosses <= crashBudget:
		r.fail("job %d is lost, though it could have moved: %v", d.number, err)
	}
	d.closed = true
}
