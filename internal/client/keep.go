package client

import (
	"context"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Keep has the job hold a blob, wherever it moves, for any of its tasks to read by its hash. It does nothing if the job holds it already.
// It does not wait for room in the store, since that may take a Drop.
func (o *OpenJob) Keep(ctx context.Context, blob job.Blob) error {
	j := o.job
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.kept[blob] {
		return nil
	}
	if err := j.changeKept(ctx, j.where.Load(), []job.Blob{blob}, nil); err != nil {
		return err
	}
	if j.kept == nil {
		j.kept = map[job.Blob]bool{}
	}
	j.kept[blob] = true
	return nil
}

// Drop undoes Keep. Once it has returned, the blobs are no longer read.
func (o *OpenJob) Drop(ctx context.Context, blobs []job.Blob) {
	j := o.job
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, blob := range blobs {
		delete(j.kept, blob)
	}
	_ = j.changeKept(ctx, j.where.Load(), nil, blobs) // they go with the job otherwise
}

// changeKept has no error if the job has lost its scheduler, since the next is told all that it keeps.
func (j *Job) changeKept(ctx context.Context, at *placement, blobs, dropped []job.Blob) error {
	_, sent, err := j.askWith(ctx, at.conn, cargo{blobs: blobs}, &wire.Keep{JobID: wire.JobID(at.id), Blobs: blobs, Dropped: dropped}, nil)
	if j.goesAlong(at, sent, err) {
		return nil
	}
	return err
}

// goesAlong reports whether what a request has failed to give a job will reach it at its next scheduler.
// A store that does not answer, beside a link that lives, moves no job.
func (j *Job) goesAlong(at *placement, sent bool, err error) bool {
	return j.backup != nil && session.Displaced(err) && (sent || at.conn.failure() != nil)
}
