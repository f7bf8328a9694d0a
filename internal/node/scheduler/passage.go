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
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// passage lets the files of open jobs pass through the store, so that a sweep may be larger than that. What a task was sent
// goes once it has succeeded. What it has returned to a client that takes all as it comes goes once the store is half full.
type passage struct {
	node    *daemon.Node
	keeper  *keeper.Keeper
	cluster *cluster
	// jobs has only those that began at this owner, since the counts are not handed over.
	jobs     map[proto.JobID]*passing
	settling sync.Mutex // one task at a time waits for the disk, without the owner's lock
}

// passing is one open job.
type passing struct {
	job      *core.Job
	sent     *keeper.Claims
	returned *keeper.Returns // nil unless the job is streamed
	inputs   map[int]use     // of the tasks that have no result
	outputs  map[int]int     // by task: the attempt whose files the client has yet to receive
	freeing  int             // the uses that are being settled
}

// use is some manifests of one task.
type use struct {
	manifests []job.Blob
	held      <-chan struct{} // unless it is nil, they are claimed and in their holder only once it is closed
}

func (p *passage) begin(j *core.Job, id string) {
	open := &passing{job: j, sent: p.keeper.NewClaims(keeper.SentHolder(id)), inputs: map[int]use{}, outputs: map[int]int{}}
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

// onAdded notes the manifests of each task from an index on.
func (p *passage) onAdded(j *core.Job, first int, sends [][]job.Blob, held <-chan struct{}) {
	open := p.jobs[j.ID]
	for i := 0; open != nil && i < len(sends); i++ {
		if len(sends[i]) > 0 {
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
func (p *passage) onResult(j *core.Job, r *job.Result) {
	open := p.jobs[j.ID]
	if open == nil {
		return
	}
	if input, sent := open.inputs[r.Index]; sent {
		delete(open.inputs, r.Index)
		if r.State == job.Succeeded && (r.Made == nil || len(r.Made.Values) == 0) {
			p.free(open, input.held, func() (err error) {
				for _, manifest := range input.manifests {
					err = errors.Join(err, open.sent.Settle(p.node.Life, manifest))
				}
				return errors.Join(err, open.sent.Shed())
			})
		}
	}
	if open.returned != nil && r.Made != nil && r.Made.Files != nil && r.ID == "" {
		open.outputs[r.Index] = r.Attempt
	}
}

func (p *passage) onReceived(m *wire.Received) {
	owner, number, _ := wire.ParseJobID(m.Job)
	open := p.jobs[number]
	if open == nil || owner != p.node.ID {
		return
	}
	if attempt, returned := open.outputs[m.Index]; returned {
		delete(open.outputs, m.Index)
		p.free(open, nil, func() error {
			open.returned.Release(store.Attempt{Index: m.Index, Number: attempt})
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
			err = errors.Join(err, p.shedReturned(open))
		}
		if err != nil { // as when the job has ended meanwhile
			p.node.Log.Debug("some files of an open job stay in the store", zap.Error(err))
		}
	})
}

// makeRoom sheds what all the jobs have returned. It takes the lock.
func (p *passage) makeRoom() {
	var all []*passing
	p.node.Read(func() { all = slices.Collect(maps.Values(p.jobs)) })
	for _, open := range all {
		_ = p.shedReturned(open) // a write will say if there is no room
	}
}

// shedReturned drops the files that the client has received, and those of attempts that will have no result. It takes the lock.
func (p *passage) shedReturned(open *passing) error {
	if open.returned == nil {
		return nil
	}
	var accepted, over []store.Attempt
	undecided := open.returned.Undecided()
	p.node.Read(func() {
		if p.jobs[open.job.ID] != open || p.cluster.phase == leaving { // its results are no longer followed here
			return
		}
		for _, a := range undecided {
			if open.outputs[a.Index] == a.Number {
				accepted = append(accepted, a)
			} else if !open.job.Runs(a.Index, a.Number) {
				over = append(over, a)
			}
		}
	})
	open.returned.Accept(accepted...)
	open.returned.Release(over...)
	return open.returned.Shed()
}
