package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
)

// OpenJob is a job to which both its caller and its tasks add tasks. Those of a task come in its result, and are added
// from here, so that one party numbers them all and a backup has them. It is safe for concurrent use.
type OpenJob struct {
	job *Job

	// turn is held by whoever reads from the job, and guards the next two.
	turn    chan struct{}
	arrived []job.Result // whose tasks have yet to be added
	ready   []Outcome

	mu      sync.Mutex
	untaken int // tasks whose outcomes nobody has taken, with those that are being added
	inUse   int // outcomes whose readers may still add tasks for them
	sealing bool
	sealed  bool
	closed  bool
	onIdle  context.CancelFunc // of a reader that stops when nothing is untaken
}

// Outcome is a result, and the index that the first of its added tasks was given.
type Outcome struct {
	job.Result
	FirstAdded int
}

// OpenGrowing starts an OpenJob with no tasks.
func (c *Client) OpenGrowing(ctx context.Context, spec job.Spec, opts Options) (*OpenJob, error) {
	j, err := c.Open(ctx, spec, opts)
	if err != nil {
		return nil, err
	}
	j.outlivesContexts = true
	return &OpenJob{job: j, turn: make(chan struct{}, 1)}, nil
}

// Job is for what does not add, seal or read.
func (o *OpenJob) Job() *Job { return o.job }

// Add appends all of the tasks or none, and gives the index of the first.
func (o *OpenJob) Add(ctx context.Context, tasks []job.Task) (first int, err error) {
	o.update(func() {
		if o.sealed || o.closed {
			err = job.Errorf(job.Invalid, "job %s has ended, and takes no more tasks; add them before it is sealed, cancelled or closed, or open another", o.job.ID())
			return
		}
		o.untaken += len(tasks)
	})
	if err != nil {
		return 0, err
	}
	if first, err = o.job.append(ctx, tasks); err != nil {
		o.update(func() { o.untaken -= len(tasks) })
	}
	return first, err
}

// Seal ends the job as soon as nothing could add to it: when every outcome has been taken, and used.
func (o *OpenJob) Seal() { o.update(func() { o.sealing = true }) }

// Close cancels whatever has not ended, and ends every reading.
func (o *OpenJob) Close() {
	o.update(func() { o.closed = true })
	o.job.Release()
}

// update changes the counts, and acts on them if that has left the job idle.
func (o *OpenJob) update(change func()) {
	o.mu.Lock()
	change()
	if o.untaken == 0 && o.onIdle != nil {
		o.onIdle()
	}
	seal := !o.sealed && o.untaken == 0 && (o.closed || o.sealing && o.inUse == 0)
	o.sealed = o.sealed || seal
	o.mu.Unlock()
	if seal {
		o.job.Seal()
	}
}

// Each passes on the outcomes that nobody has taken yet, until use returns false or the job has ended, or with untilIdle until there are
// none to come. Nothing is lost if it stops early or fails.
func (o *OpenJob) Each(ctx context.Context, untilIdle bool, use func(*Outcome) bool) error {
	defer o.job.client.LendSlot(ctx)()
	for {
		outcome, err := o.take(ctx, untilIdle)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, errReleased):
			return o.closedError()
		case err != nil:
			return err
		}
		if !o.lend(&outcome, use) {
			return nil
		}
	}
}

func (o *OpenJob) closedError() error {
	return job.Errorf(job.NotFound, "job %s is closed, and its values are gone; read results and values before Close", o.job.ID())
}

func (o *OpenJob) lend(outcome *Outcome, use func(*Outcome) bool) bool {
	defer o.update(func() { o.inUse-- })
	return use(outcome)
}

func (o *OpenJob) take(ctx context.Context, untilIdle bool) (outcome Outcome, err error) {
	if err := ctx.Err(); err != nil {
		return outcome, err
	}
	select {
	case o.turn <- struct{}{}:
		defer o.endTurn()
	case <-ctx.Done():
		return outcome, ctx.Err()
	}
	for len(o.ready) == 0 && err == nil {
		if len(o.arrived) == 0 {
			err = o.await(ctx, untilIdle)
		} else {
			err = o.grow(ctx)
		}
	}
	if err != nil {
		return outcome, err
	}
	outcome, o.ready[0], o.ready = o.ready[0], Outcome{}, o.ready[1:]
	o.update(func() {
		o.untaken, o.inUse = o.untaken-1, o.inUse+1
		// A job that was stopped ends at once whatever is added, so nobody need wait for more.
		o.sealing = o.sealing || outcome.Fault != nil && (outcome.Fault.Code == job.FaultCancelled || outcome.Fault.Code == job.FaultDeadline)
	})
	return outcome, nil
}

func (o *OpenJob) endTurn() {
	o.job.stopLending()
	<-o.turn
}

// await returns io.EOF if no result is to come.
func (o *OpenJob) await(ctx context.Context, untilIdle bool) (err error) {
	reading := ctx
	if untilIdle {
		var idle context.CancelFunc
		reading, idle = context.WithCancel(ctx)
		defer idle()
		o.update(func() { o.onIdle = idle })
		defer o.update(func() { o.onIdle = nil })
	}
	if err = reading.Err(); err == nil {
		o.arrived, err = o.job.Next(reading)
	}
	if err != nil && reading.Err() != nil && ctx.Err() == nil {
		return io.EOF
	}
	return err
}

// grow adds the tasks of all the results that have arrived at once, or if that is refused those of one result after another.
func (o *OpenJob) grow(ctx context.Context) error {
	err := o.addFor(ctx, len(o.arrived))
	if !refused(err) {
		return err
	}
	for len(o.arrived) > 0 {
		switch err := o.addFor(ctx, 1); {
		case refused(err):
			r := &o.arrived[0]
			r.State, r.Output, r.Added = job.Failed, nil, nil
			r.Fault = &job.Fault{Code: job.FaultPermanent, Message: fmt.Sprintf("the tasks that it added were refused: %v", err)}
		case err != nil:
			return err
		}
	}
	return nil
}

func refused(err error) bool {
	return errors.Is(err, job.Invalid) || errors.Is(err, job.TooLarge) || errors.Is(err, job.Unschedulable)
}

// addFor adds the tasks of the first n results that have arrived, which are then ready.
func (o *OpenJob) addFor(ctx context.Context, n int) (err error) {
	var tasks []job.Task
	for i := range n {
		tasks = append(tasks, o.arrived[i].Added...)
	}
	next := 0
	if len(tasks) > 0 {
		if next, err = o.Add(ctx, tasks); err != nil {
			return err
		}
	}
	for _, r := range o.arrived[:n] {
		o.ready, next = append(o.ready, Outcome{r, next}), next+len(r.Added)
	}
	o.arrived = o.arrived[n:]
	return nil
}
