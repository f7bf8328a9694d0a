package scheduler

import (
	"errors"
	"sync"

	"go.uber.org/zap"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/wire"
)

// passage lets the files of open jobs pass through the store, so that a sweep may be larger than that. What a task was sent
// goes once it has succeeded. What it has returned to a client that takes all as it comes goes once the store is half full.
type passage struct {
	node   *daemon.Node
	keeper *keeper.Keeper
	// jobs has only those that began at this owner, since the counts are not handed over.
	jobs     map[proto.JobID]*passing
	settling sync.Mutex // one task at a time waits for the disk, without the owner's lock
}

// passing is one open job.
type passing struct {
	sent     *keeper.Claims
	returned *keeper.Claims   // nil unless the job is streamed
	inputs   map[int]use      // of the tasks that have no result
	outputs  map[int]job.Blob // the manifests that the client has yet to receive
	freeing  int              // the uses that are being settled
}

// use is some manifests of one task.
type use struct {
	manifests []job.Blob
	held      <-chan struct{} // unless it is nil, they are claimed and in their holder only once it is closed
}

func (p *passage) begin(j *core.Job, id string) {
	open := &passing{sent: p.keeper.NewClaims(keeper.SentHolder(id)), inputs: map[int]use{}, outputs: map[int]job.Blob{}}
	if j.Streamed() {
		open.returned = p.keeper.NewClaims(id)
	}
	p.jobs[j.ID] = open
}

func (p *passage) forget(j *core.Job) { delete(p.jobs, j.ID) }

// claimsOf is nil where nothing is counted.
func (p *passage) claimsOf(number proto.JobID) (sent, returned *keeper.Claims) {
	if open := p.jobs[number]; open != nil {
		return open.sent, open.returned
	}
	return nil, nil
}

// allReturned is the claims on what the jobs have returned.
func (p *passage) allReturned() (all []*keeper.Claims) {
	for _, open := range p.jobs {
		all = append(all, open.returned)
	}
	return all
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

// onResult keeps what a retry would need, what a task needs to make its values again, and what later tasks may get by its id.
func (p *passage) onResult(j *core.Job, r *job.Result) {
	open := p.jobs[j.ID]
	if open == nil {
		return
	}
	if input, sent := open.inputs[r.Index]; sent {
		delete(open.inputs, r.Index)
		if r.State == job.Succeeded && (r.Made == nil || len(r.Made.Values) == 0) {
			p.settle(open, open.sent, input)
		}
	}
	if open.returned != nil && r.Made != nil && r.Made.Files != nil && r.ID == "" {
		open.outputs[r.Index] = *r.Made.Files
	}
}

func (p *passage) onReceived(m *wire.Received) {
	owner, number, _ := wire.ParseJobID(m.Job)
	open := p.jobs[number]
	if open == nil || owner != p.node.ID {
		return
	}
	if manifest, returned := open.outputs[m.Index]; returned {
		delete(open.outputs, m.Index)
		p.settle(open, open.returned, use{manifests: []job.Blob{manifest}})
	}
}

func (p *passage) settle(open *passing, claims *keeper.Claims, u use) {
	if p.node.Closed() {
		return
	}
	open.freeing += len(u.manifests)
	p.node.Go(func() {
		defer p.node.Step(func(proto.Time) { open.freeing -= len(u.manifests) })
		if u.held != nil {
			<-u.held
		}
		p.settling.Lock()
		defer p.settling.Unlock()
		var err error
		for _, manifest := range u.manifests {
			err = errors.Join(err, claims.Settle(p.node.Life, manifest))
		}
		err = errors.Join(err, open.sent.Shed())
		if p.keeper.HalfFullWith(0) {
			err = errors.Join(err, open.returned.Shed())
		}
		if err != nil { // as when the job has ended meanwhile
			p.node.Log.Debug("some files of an open job stay in the store", zap.Error(err))
		}
	})
}
