package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
)

// sending is the files that a request maps paths to. Each such map becomes a manifest.
type sending struct {
	manifests map[job.Blob][]byte
	returned  map[taskRef][]job.Blob // those that other jobs have
}

// postedJobs has what a job and its tasks may have over HTTP, and not in a job file.
var postedJobs = dialectWith(field[request]{"files", func(r reader, q *request) error {
	manifest, err := q.sending.read(r)
	switch {
	case manifest == nil:
	case q.inTask:
		made(&q.tasks[len(q.tasks)-1].Overrides).Send = []job.Blob{*manifest}
	default:
		q.spec.Send = []job.Blob{*manifest}
	}
	return err
}})

type sentFile struct {
	ref        *ref
	executable bool
}

var sentFileFields = []field[sentFile]{
	{"ref", readRef},
	{"executable", func(r reader, f *sentFile) error { return r.flag(&f.executable) }},
}

func readRef(r reader, f *sentFile) error {
	return scalar(r, wantString, func(text string) error {
		parsed, err := parseRef(text)
		f.ref = &parsed
		return err
	})
}

func readSentFile(r reader) (f sentFile, err error) {
	const want = `a file; write its ref, or {"ref": "...", "executable": true}`
	if r.peek() == '"' {
		err = readRef(r, &f)
	} else {
		err = readFields(r, want, sentFileFields, &f)
	}
	if err == nil && f.ref == nil {
		err = errors.New("it has no ref; use the one that PUT /v1/blobs gave")
	}
	return f, err
}

// read gives no manifest for no files.
func (s *sending) read(r reader) (*job.Blob, error) {
	if s.manifests == nil {
		s.manifests, s.returned = map[job.Blob][]byte{}, map[taskRef][]job.Blob{}
	}
	byPath, executable := map[string]job.Blob{}, map[string]bool{}
	err := r.object(`an object of paths and refs; write it like {"in.txt": "REF"}`, func(name string) error {
		if _, taken := byPath[name]; taken {
			return errTwice
		}
		f, err := readSentFile(r)
		if err != nil {
			return err
		}
		byPath[name], executable[path.Clean(name)] = f.ref.blob, f.executable
		if f.ref.task.job != "" {
			s.returned[f.ref.task] = append(s.returned[f.ref.task], f.ref.blob)
		}
		return nil
	})
	if err != nil || len(byPath) == 0 {
		return nil, err
	}
	m, err := files.OfBlobs(byPath)
	if err != nil {
		return nil, errors.New(err.Error()) // without its code, so that it gets its place in the request
	}
	for i := range m {
		m[i].Run = executable[m[i].Path]
	}
	encoded := m.Encode()
	manifest := job.BlobOf(encoded)
	s.manifests[manifest] = encoded
	return &manifest, nil
}

// stock puts the manifests and the returned files in this scheduler's cache, where the job's owner will find them.
// The job may be a repeat, and then needs none, so it goes on past a file that is gone, and says so in missed.
func (a api) stock(ctx context.Context, s *sending) (missed, err error) {
	for task, blobs := range s.returned {
		if err := a.stockReturned(ctx, task, blobs); err != nil {
			missed = cmp.Or(missed, fmt.Errorf("job: files: one from task %d of job %s cannot be had: %w", task.index, task.job, err))
		}
	}
	for manifest, encoded := range s.manifests {
		if err := a.keeper.Put(ctx, "", manifest, bytes.NewReader(encoded)); err != nil {
			return nil, err
		}
	}
	return missed, nil
}

func (a api) stockReturned(ctx context.Context, task taskRef, blobs []job.Blob) error {
	lacking, err := a.keeper.Lacks(ctx, "", blobs)
	if err != nil || len(lacking) == 0 {
		return err
	}
	all, err := returnedBy(ctx, a.client, task)
	if err != nil {
		return err
	}
	for _, blob := range lacking {
		r, err := all.open(ctx, blob, 0)
		if err != nil {
			return err
		}
		if err := cmp.Or(a.keeper.Put(ctx, "", blob, r), r.Close()); err != nil {
			return err
		}
	}
	return nil
}
