package scheduler

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/will"
)

// awaitFreeing returns once the counts are exact, so that they can be handed over. It takes the lock.
func (p *passage) awaitFreeing(ctx context.Context) {
	_ = p.node.Await(ctx, func() bool { // a use that is missed only keeps its files until the job ends
		return !slices.ContainsFunc(slices.Collect(maps.Values(p.jobs)), func(open *passing) bool { return open.freeing > 0 })
	})
}

// bequeath adds the counts to a will.
func (p *passage) bequeath(w *will.Will) {
	for i := range w.Jobs {
		if open := p.jobs[w.Jobs[i].ID]; open != nil {
			w.Notes[i].Passage = open.save()
		}
	}
}

func (open *passing) save() *will.Passage {
	saved := &will.Passage{Returned: open.returned.Save()}
	saved.Blobs, saved.Manifests = open.sent.Save()
	for index, u := range open.inputs {
		saved.Inputs = append(saved.Inputs, will.Input{Index: index, Manifests: u.manifests})
	}
	for _, u := range open.failed {
		saved.Failed = append(saved.Failed, u.manifests...)
	}
	for index, o := range open.outputs {
		saved.Outputs = append(saved.Outputs, will.Output{Index: index, Attempt: o.attempt, Place: o.place})
	}
	return saved
}

// inherit goes on with a job's counts. It lists the job's holders, so it must come before anything else is put into those.
func (p *passage) inherit(j *core.Job, id string, saved *will.Passage) {
	if saved == nil || j.State.Ended() {
		return
	}
	p.begin(j, id)
	open := p.jobs[j.ID]
	for _, input := range saved.Inputs {
		open.inputs[input.Index] = use{manifests: input.Manifests}
	}
	open.failed = []use{{manifests: saved.Failed}}
	for _, o := range saved.Outputs {
		open.outputs[o.Index] = output{o.Attempt, o.Place}
	}
	if err := errors.Join(open.sent.Restore(saved.Blobs, saved.Manifests), open.returned.Restore(saved.Returned)); err != nil {
		p.node.Log.Warn("some files that a job has no more use for stay until it ends", zap.String("job", id), zap.Error(err))
	}
	p.free(open, nil, open.sent.Shed)
}

// onFollowed is for a client that has come back after so many results. Its word that it had received their files may have been lost.
func (p *passage) onFollowed(number proto.JobID, after int) {
	if open := p.jobs[number]; open != nil {
		for index, o := range open.outputs {
			if o.place <= after {
				p.receive(open, index)
			}
		}
	}
}
