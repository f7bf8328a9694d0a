package httpapi

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// ref names some bytes to a caller. No scheduler knows all blobs, so that of a returned file also says which task's it is.
type ref struct {
	blob job.Blob
	task taskRef // zero for an upload
}

type taskRef struct {
	job   string
	index int
}

func (r ref) String() string {
	if r.task.job == "" {
		return fmt.Sprintf("%s-%d", r.blob.Ref, r.blob.Size)
	}
	return fmt.Sprintf("%s-%d-%s-%d", r.blob.Ref, r.blob.Size, r.task.job, r.task.index)
}

var refPattern = regexp.MustCompile(`^([0-9a-f]{64})-([0-9]{1,18})(?:-([0-9a-f]{16}-[0-9]{1,20})-([0-9]{1,9}))?$`)

func parseRef(text string) (r ref, err error) {
	match := refPattern.FindStringSubmatch(text)
	if match == nil {
		return r, mismatch(text, "a ref; use the whole of one that PUT /v1/blobs or a task's files gave")
	}
	// The pattern leaves nothing else to go wrong.
	r.blob.Size, _ = strconv.ParseInt(match[2], 10, 64)
	r.task.job = match[3]
	r.task.index, _ = strconv.Atoi(match[4])
	return r, r.blob.Ref.UnmarshalText([]byte(match[1]))
}

// returned is the files of one task.
type returned struct {
	task     taskRef
	from     store.Blobs
	manifest files.Manifest
	byBlob   map[job.Blob]*files.Entry // made when it is first needed
}

// returnedBy fails for a task that has no result yet. One that did not succeed has returned nothing.
func returnedBy(ctx context.Context, c *client.Client, task taskRef) (*returned, error) {
	status, err := c.Task(ctx, task.job, task.index)
	switch state := status.Result.State; {
	case err != nil:
		return nil, err
	case state == job.Unknown:
		return nil, job.Errorf(job.NotFound, "the result of task %d was read and is no longer kept, and the list of its files went with it", task.index)
	case !state.Ended():
		return nil, job.Errorf(job.NotFound, "task %d is %v, and has files only once it has succeeded; ask again then", task.index, state)
	}
	return (&lister{client: c, jobID: task.job}).list(ctx, &status.Result)
}

// lister reads the manifests of one job's results.
type lister struct {
	client *client.Client
	jobID  string
	from   store.Blobs // nil until some result has files
}

func (l *lister) list(ctx context.Context, r *job.Result) (_ *returned, err error) {
	all := &returned{task: taskRef{l.jobID, r.Index}}
	if r.Made == nil || r.Made.Files == nil {
		return all, nil
	}
	if l.from == nil {
		if l.from, err = l.client.BlobsOf(ctx, l.jobID); err != nil {
			return nil, err
		}
	}
	all.from = l.from
	all.manifest, err = files.Read(ctx, l.from, l.jobID, *r.Made.Files)
	return all, err
}

func (all *returned) open(ctx context.Context, blob job.Blob, offset int64) (io.ReadCloser, error) {
	if all.byBlob == nil {
		all.byBlob = map[job.Blob]*files.Entry{}
		for i := range all.manifest {
			if e := &all.manifest[i]; e.Kind == files.File {
				all.byBlob[e.Blob] = e
			}
		}
	}
	switch e := all.byBlob[blob]; {
	case e == nil:
		return nil, job.Errorf(job.NotFound, "task %d of job %s has returned no file with that ref", all.task.index, all.task.job)
	case e.Inline:
		return io.NopCloser(bytes.NewReader(e.Data[offset:])), nil
	}
	return all.from.Get(ctx, all.task.job, blob, offset)
}
