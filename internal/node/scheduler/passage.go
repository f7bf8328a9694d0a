package scheduler

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// passage lets the files of open jobs pass through the store, so that a sweep may be larger than that. What a task was sent
// goes once it has succeeded. If the job's client takes all as it comes, the inputs of failed tasks and the returned
// files that it has received go too, once the store is half full.
type passage struct {
	node     *daemon.Node
	keeper   *keeper.Keeper
	cluster  *cluster
	jobs     map[proto.JobID]*passing
	settling sync.Mutex // one task at a time waits for the disk, without the owner's lock
}

// passing is one open job.
type passing struct {
	job      *core.Job
	sent     *keeper.Claims
	returned *keeper.Returns // nil unless the job is streamed
	inputs   map[int]use     // of the tasks that have no result
	failed   []use           // the inputs that are kept for a retry while there is room
	outputs  map[int]output  // by task: those that the client has yet to receive
	freeing  int             // the uses that are being settled
}

// output is a result with files.
type output struct {
	attempt int
	place   int // among the job's results, from 1
}

// use is some manifests of one task.
type use struct {
	manifests []job.Blob
	held      <-chan struct{} // unless it is nil, they are claimed and in their holder only once it is closed
}

func (u use) isHeld() bool {
	select {
	case <-u.held:
		return true
	default:
		return u.held == nil
	}
}

func (p *passage) begin(j *core.Job, id string) {
	open := &passing{job: j, sent: p.keeper.NewClaims(keeper.SentHolder(id)), inputs: map[int]use{}, outputs: map[int]output{}}
	if j.Streamed() {
		open.returned = p.keeper.NewReturns(id)
	}
	p.jobs[j.ID] = open
}

func (p *passage) forget(j *core.Job) { delete(p.jobs, j.ID) }

// sentTo is nil where nothing is counted.
func (p *passage) sentTo(j *core.Job) *keeper.Claims {
	if open := p.jobs[j.ID]; open != nil {
		return open.sent
	}
	return nil
}

// returnedTo is nil where nothing is counted. The files of a task with an id are claimed for good, since later tasks may get them.
func (p *passage) returnedTo(number proto.JobID, by store.Attempt) (_ *keeper.Returns, claimant store.Attempt) {
	open := p.jobs[number]
	switch {
	case open == nil:
		return nil, by
	case open.job.HasID(by.Index):
		return open.returned, keeper.ForGood
	}
	return open.returned, by
}

// claimFirst counts the cargo with which a job begins. What is not one task's own stays until the job ends.
// It waits for nobody, since nothing of the job is being shed yet.
func (p *passage) claimFirst(j *core.Job, cargo *keeper.Cargo, sends [][]job.Blob) {
	claims := p.sentTo(j)
	claims.Claim(j.Spec.Kept...)
	if shared := j.Spec.SharedBlob; shared != nil {
		claims.Claim(*shared)
	}
	claims.ClaimSent(cargo, append(slices.Concat(sends...), j.Spec.Send...))
}

// onAdded notes the manifests of each task from an index on. Those of failed tasks that a job has moved here with stay.
func (p *passage) onAdded(j *core.Job, first int, sends [][]job.Blob, held <-chan struct{}) {
	open := p.jobs[j.ID]
	for i := 0; open != nil && i < len(sends); i++ {
		if len(sends[i]) > 0 && !j.HasEnded(first+i) {
			open.inputs[first+i] = use{sends[i], held}
		}
	}
}

// makesRoom reports whether some of a job's files may go without its caller's adding more.
func (p *passage) makesRoom(j *core.Job) bool {
	open := p.jobs[j.ID]
	return open != nil && len(open.inputs)+len(open.outputs)+open.freeing > 0
}

// onResult keeps what a retry would need, and what a task needs to make its values again.
func (p *passage) onResult(rec *results.Record, r *job.Result) {
	open := p.jobs[rec.Job().ID]
	if open == nil {
		return
	}
	if input, sent := open.inputs[r.Index]; sent {
		delete(open.inputs, r.Index)
		switch {
		case r.State == job.Succeeded && (r.Made == nil || len(r.Made.Values) == 0):
			p.free(open, input.held, func() error { return p.settle(open, input) })
		case r.State != job.Succeeded && open.job.Streamed():
			open.failed = append(open.failed, input)
			p.free(open, input.held, func() error { return nil }) // which sheds, if the store is half full
		}
	}
	if open.returned != nil && r.Made != nil && r.Made.Files != nil && r.ID == "" {
		open.outputs[r.Index] = output{r.Attempt, rec.Results()}
	}
}

func (p *passage) settle(open *passing, inputs ...use) (err error) {
	for _, input := range inputs {
		for _, manifest := range input.manifests {
			err = errors.Join(err, open.sent.Settle(p.node.Life, manifest))
		}
	}
	return errors.Join(err, open.sent.Shed())
}

func (p *passage) onReceived(m *wire.Received) {
	if owner, number, _ := wire.ParseJobID(m.Job); p.jobs[number] != nil && owner == p.node.ID {
		p.receive(p.jobs[number], m.Index)
	}
}

func (p *passage) receive(open *passing, index int) {
	if o, returned := open.outputs[index]; returned {
		delete(open.outputs, index)
		p.free(open, nil, func() error {
			open.returned.Release(store.Attempt{Index: index, Number: o.attempt})
			return nil
		})
	}
}

// free ends a use in the background, once held is closed unless that is nil.
func (p *passage) free(open *passing, held <-chan struct{}, end func() error) {
	if p.node.Closed() {
		return
	}
	open.freeing++
	p.node.Go(func() {
		defer p.node.Step(func(proto.Time) { open.freeing-- })
		if held != nil {
			<-held
		}
		p.settling.Lock()
		defer p.settling.Unlock()
		err := end()
		if p.keeper.HalfFullWith(0) {
			err = errors.Join(err, p.shed(open))
		}
		if err != nil { // as when the job has ended meanwhile
			p.node.Log.Debug("some files of an open job stay in the store", zap.Error(err))
		}
	})
}

// makeRoom sheds for all the jobs. It takes the lock.
func (p *passage) makeRoom() {
	var all []*passing
	p.node.Read(func() { all = slices.Collect(maps.Values(p.jobs)) })
	for _, open := range all {
		_ = p.shed(open) // a write will say if there is no room
	}
}

// shed drops the files that the client has received, those of attempts that will have no result, and the inputs of failed tasks.
// It takes the lock.
func (p *passage) shed(open *passing) error {
	if open.returned == nil {
		return nil
	}
	var accepted, over []store.Attempt
	var failed []use
	undecided := open.returned.Undecided()
	p.node.Step(func(proto.Time) {
		if p.jobs[open.job.ID] != open || p.cluster.phase == leaving { // its results are no longer followed here
			return
		}
		// An input that is still on its way into the holder may be waiting for the very room that this makes.
		open.failed = slices.DeleteFunc(open.failed, func(u use) bool {
			held := u.isHeld()
			if held {
				failed = append(failed, u)
			}
			return held
		})
		for _, a := range undecided {
			if open.outputs[a.Index].attempt == a.Number {
				accepted = append(accepted, a)
			} else if !open.job.Runs(a.Index, a.Number) {
				over = append(over, a)
			}
		}
	})
	open.returned.Accept(accepted...)
	open.returned.Release(over...)
	return errors.Join(open.returned.Shed(), p.settle(open, failed...))
}
