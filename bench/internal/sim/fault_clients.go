package sim

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/job"
)

// plan is how a job departs from the workload's plain ones.
type plan struct {
	vary     func(*job.Spec)
	failures []int         // by task, how many of its first runs fail; or nil
	killers  []bool        // by task, whether it kills its worker in place of ending; or nil
	cancel   time.Duration // from when it is due, or zero
}

// order is a job as its client sees it, from one owner to the next.
type order struct {
	number       int
	spec         job.Spec
	tasks        []progress
	owner        *daemon
	job          *owner.Job // at the owner, once that has taken it
	acknowledged bool
	cancelled    bool
	ended        bool
}

// progress is what has become of a task.
type progress struct {
	result   *job.Result
	toFail   int
	kills    bool
	starts   int
	failures int
	// protected says that its last run must be the last, unless a fault is a reason for another.
	protected bool
}

func (f *faults) order(number int) {
	o := &order{number: number, spec: f.submission(number).Spec, tasks: make([]progress, len(f.jobs[number].Tasks))}
	o.spec.WaitForWorkers, o.spec.Key = true, strconv.Itoa(number)
	f.orders = append(f.orders, o)
	if f.plans != nil {
		p := f.plans[number]
		p.vary(&o.spec)
		for i, failures := range p.failures {
			o.tasks[i].toFail = failures
		}
		for i, kills := range p.killers {
			o.tasks[i].kills = kills
		}
		if p.cancel > 0 {
			f.after(p.cancel, func() {
				o.cancelled = true
				f.passOnCancel(o)
			})
		}
	}
	f.place(o)
}

// place submits the tasks that have no result: to the leader, or to the next scheduler that takes jobs.
func (f *faults) place(o *order) {
	d := f.journal.leader
	if !o.spec.Durable {
		d = nil
		for i := 0; i < f.Schedulers && d == nil; i++ {
			if next := f.owners[(f.homes[o.number]+i)%f.Schedulers]; !next.dead && !next.draining {
				d = next
			}
		}
	}
	if o.owner, o.job = d, nil; d == nil {
		if !o.spec.Durable { // else the election sees to it
			f.after(longestPause/10, func() { f.place(o) })
		}
		return
	}
	f.on(d, func() {
		if o.owner == d {
			f.submitTo(d, o)
		}
	})
}

func (f *faults) submitTo(d *daemon, o *order) {
	all, t := f.submission(o.number).Tasks, &tenure{order: o}
	sub := owner.Submission{Spec: o.spec}
	for index, task := range all {
		if o.tasks[index].result == nil {
			if task.Overrides != nil {
				task.Overrides.After = slices.DeleteFunc(task.Overrides.After, o.succeeded)
			}
			task.Input = binary.BigEndian.AppendUint64(nil, uint64(o.number)<<32|uint64(index))
			sub.Tasks, t.tasks = append(sub.Tasks, task), append(t.tasks, custody{index: index})
		}
	}
	j, refusal := d.scheduler.Submit(f.now, sub, &f.out)
	if refusal != nil {
		f.fail("job %d was refused: %v", o.number, refusal)
		return
	}
	f.note("%s has job %d as %d: %d tasks, %+v", d.name, o.number, j.ID, len(sub.Tasks), o.spec)
	d.tenures[j.ID], o.job = t, j
	f.carryOut(d)
	f.letOut(d, func() { o.acknowledged = true })
	f.passOnCancel(o)
}

// succeeded reports whether a task has, by its id. Another owner must not be told to wait for it.
func (o *order) succeeded(id string) bool {
	index, _ := strconv.Atoi(id) // the ids are the indexes
	return o.tasks[index].result != nil && o.tasks[index].result.State == job.Succeeded
}

// taskOf reads a task's input.
func (f *faults) taskOf(task *job.Task) (o *order, index int) {
	input := binary.BigEndian.Uint64(task.Input)
	return f.orders[input>>32], int(uint32(input))
}

func (f *faults) passOnCancel(o *order) {
	if d, j := o.owner, o.job; o.cancelled && j != nil {
		f.later(d, f.Delay, func() {
			d.scheduler.Cancel(f.now, j, &f.out)
			f.carryOut(d)
		})
	}
}

// failOver moves the clients of a dead scheduler on. What may run at most once is in doubt, and lost.
func (f *faults) failOver(dead *daemon) {
	for _, o := range f.orders {
		switch {
		case o.owner != dead || o.ended:
		case o.spec.AtMostOnce:
			for index := range o.tasks {
				if o.tasks[index].result == nil {
					f.hand(o, index, &job.Result{State: job.Lost})
				}
			}
			f.conclude(o)
		default:
			f.place(o)
		}
	}
}

// reattach finds a durable job's client by its key, and compares the ledger with what that has seen.
func (f *faults) reattach(d *daemon, j *owner.Job, saved *ledger.SavedJob) {
	number, err := strconv.Atoi(saved.Spec.Key)
	f.check(err)
	o := f.orders[number]
	if o.owner == d {
		f.fail("durable job %d is in the ledger twice", number)
	}
	t := &tenure{order: o, tasks: make([]custody, len(o.tasks))}
	d.tenures[j.ID], o.owner, o.job, o.acknowledged = t, d, j, true
	for _, try := range saved.Tries {
		t.tasks[try.Index] = custody{worker: try.Worker, attempt: try.Attempt, serial: f.nextSerial()}
	}
	var cursor job.Cursor
	for data := saved.Results.Read(&cursor); len(data) > 0 && f.err == nil; {
		var r job.Result
		data, err = r.UnmarshalMsg(data)
		f.check(err)
		if seen := o.tasks[r.Index].result; seen == nil || t.tasks[r.Index].ended {
			f.hand(o, r.Index, &r)
		} else if !bytes.Equal(encoded(seen), encoded(&r)) {
			f.fail("the result of task %d of durable job %d has changed from %+v to %+v", r.Index, number, *seen, r)
		}
		if t.tasks[r.Index].ended = true; len(data) == 0 {
			data = saved.Results.Read(&cursor)
		}
	}
	for index := range t.tasks {
		if t.tasks[index].index = index; o.tasks[index].result != nil && !t.tasks[index].ended {
			f.fail("the result of task %d of durable job %d was delivered, and is lost", index, number)
		}
	}
	if saved.State.Ended() && !o.ended {
		f.conclude(o)
	}
	f.passOnCancel(o)
}

func encoded(r *job.Result) []byte {
	data, _ := r.MarshalMsg(nil) // plain fields cannot fail
	return data
}

// collect takes the results and the ended jobs from the outbox, to the clients that are still there.
func (f *faults) collect(d *daemon) {
	tell := func(o *order, do func()) {
		f.letOut(d, func() {
			if o.owner == d {
				do()
			}
		})
	}
	for _, delivery := range f.out.Results {
		t, r := d.tenures[delivery.Job.ID], delivery.Result
		f.audit(d, t, &r)
		tell(t.order, func() { f.hand(t.order, t.tasks[r.Index].index, &r) })
	}
	for _, j := range f.out.Ended {
		o := d.tenures[j.ID].order
		delete(d.tenures, j.ID)
		tell(o, func() { f.conclude(o) })
	}
}

func (f *faults) hand(o *order, index int, r *job.Result) {
	if o.tasks[index].result != nil {
		f.fail("task %d of job %d has a second result", index, o.number)
	}
	o.tasks[index].result = r
}

func (f *faults) conclude(o *order) {
	if index := slices.IndexFunc(o.tasks, func(p progress) bool { return p.result == nil }); index >= 0 {
		f.fail("job %d ended without a result for task %d", o.number, index)
		return
	}
	if o.ended {
		f.fail("job %d ended twice", o.number)
	}
	if slices.ContainsFunc(o.tasks, func(p progress) bool { return p.result.State != job.Succeeded }) {
		f.failed++
	}
	o.ended = true
	f.noteEnd(o.number)
}
