package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Supplier has the files that a job sends.
type Supplier interface {
	// Supply puts into a scheduler's cache what that lacks of some manifests and their blobs.
	Supply(ctx context.Context, to files.Sink, manifests []job.Blob) error
}

// maxSupplies bounds how often a request's blobs are sent to one scheduler, whose cache may drop them before the request arrives.
const maxSupplies = 3

// cargo is the blobs that a scheduler must have before it takes a request.
type cargo struct {
	manifests []job.Blob
	blobs     []job.Blob // the shared data, and those that the job keeps
}

// withoutShared is a spec as it is sent. Its shared data goes ahead, as cargo.
func withoutShared(spec job.Spec) job.Spec {
	spec.Shared = nil
	return spec
}

// cargoOf is for some tasks, and for their job's spec unless that is nil.
func (j *Job) cargoOf(spec *job.Spec, tasks []job.Task) (c cargo) {
	if spec != nil {
		c.blobs = slices.Clip(spec.Kept)
		if len(j.spec.Shared) > 0 {
			c.blobs = append(c.blobs, *spec.SharedBlob)
		}
	}
	if j.opts.Files == nil {
		return c
	}
	seen := map[job.Blob]bool{}
	add := func(manifests []job.Blob) {
		for _, m := range manifests {
			if !seen[m] {
				seen[m], c.manifests = true, append(c.manifests, m)
			}
		}
	}
	if spec != nil {
		add(spec.Send)
	}
	for i := range tasks {
		if o := tasks[i].Overrides; o != nil {
			add(o.Send)
		}
	}
	return c
}

// askWith puts a request once the scheduler has its cargo. It reports whether the request may have reached the scheduler.
func (j *Job) askWith(ctx context.Context, s *conn, c cargo, r wire.Request, reader *Job) (answered *call, sent bool, err error) {
	asking := ctx
	if _, adds := r.(*wire.Add); adds && j.outlivesContexts && ctx.Err() == nil {
		asking = context.WithoutCancel(ctx)
	}
	if len(c.blobs)+len(c.manifests) == 0 {
		answered, err = s.ask(asking, r, reader)
		return answered, true, err
	}
	for range maxSupplies {
		if err := s.whileLinked(ctx, func(ctx context.Context) error { return j.supply(ctx, s.blobs, c) }); err != nil {
			return nil, false, err
		}
		if answered, err = s.ask(asking, r, reader); !errors.Is(err, job.NotFound) {
			break
		}
	}
	return answered, true, err
}

func (j *Job) supply(ctx context.Context, to store.Blobs, c cargo) error {
	if len(c.blobs) > 0 {
		lacking, err := to.Lacks(ctx, "", c.blobs)
		for i := 0; err == nil && i < len(lacking); i++ {
			err = j.put(ctx, to, lacking[i])
		}
		if err != nil {
			return err
		}
	}
	if len(c.manifests) == 0 {
		return nil
	}
	return j.opts.Files.Supply(ctx, to, c.manifests)
}

func (j *Job) put(ctx context.Context, to store.Blobs, blob job.Blob) error {
	if len(j.spec.Shared) > 0 && blob == *j.spec.SharedBlob {
		return to.Put(ctx, "", blob, bytes.NewReader(j.spec.Shared))
	}
	r, err := j.opts.OpenKept(blob)
	if err != nil {
		return err
	}
	defer r.Close()
	return to.Put(ctx, "", blob, r)
}

// add gives an open job's scheduler more tasks. It reports whether they are safe: there, or in the backup of a job that has lost its scheduler.
func (j *Job) add(ctx context.Context, at *placement, tasks []job.Task) (safe bool, err error) {
	c, sent := j.cargoOf(nil, tasks), false
	err = persist(ctx, session.Persist(0, len(c.manifests) > 0), nil, func() (err error) {
		_, sent, err = j.askWith(ctx, at.conn, c, &wire.Add{JobID: wire.JobID(at.id), Tasks: tasks}, nil)
		return err
	})
	return err == nil || j.goesAlong(at, sent, err), err
}

// whileLinked persists with the scheduler's store, which may fail to answer while the link lives. If the link is lost, it stops
// at once, with the link's error.
func (s *conn) whileLinked(ctx context.Context, try func(context.Context) error) error {
	linked, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	err := persist(linked, session.Persist(session.FailoverTimeout, false), nil, func() error { return try(linked) })
	if err == nil {
		return nil
	}
	return cmp.Or(ctx.Err(), s.failure(), err)
}
