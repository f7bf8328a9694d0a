package httpapi

import (
	"cmp"
	"context"
	"net/url"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
)

// filesInResult is the most that a result names. The task's route lists any number.
const filesInResult = 1000

type fileView struct {
	Path       *string `json:"path"`
	PathBase64 []byte  `json:"path_base64,omitempty"`
	Kind       string  `json:"kind"`
	Size       int64   `json:"size"`
	Executable bool    `json:"executable"`
	Ref        string  `json:"ref,omitempty"`
	SHA256     string  `json:"sha256,omitempty"`
	Target     string  `json:"target,omitempty"`
}

func (all *returned) view(e files.Entry) fileView {
	v := fileView{Kind: e.Kind.String(), Size: e.Blob.Size, Executable: e.Run, Target: e.Target}
	v.Path, v.PathBase64 = textOrBytes([]byte(e.Path))
	if e.Kind == files.File {
		v.Ref, v.SHA256 = ref{e.Blob, all.task}.String(), e.Blob.Ref.String()
	}
	return v
}

// viewWithFiles names what a task has returned as a later job would send it.
func (l *lister) viewWithFiles(ctx context.Context, r *job.Result) (resultView, error) {
	v := viewResult(r)
	if l == nil || r.Made == nil {
		return v, nil
	}
	all, err := l.list(ctx, r)
	if err != nil {
		return v, err
	}
	v.Files = map[string]string{}
	for i := range all.manifest {
		switch e := &all.manifest[i]; {
		case e.Kind != files.File:
		case len(v.Files) == filesInResult || !utf8.ValidString(e.Path):
			v.MoreFiles = true
		default:
			v.Files[e.Path] = ref{e.Blob, all.task}.String()
		}
	}
	return v, nil
}

func (a api) listFiles(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	index, indexErr := taskIndex(ctx)
	first, firstErr := queryNumber(ctx.QueryArgs(), "cursor", 0, 0, files.MaxEntries)
	limit, limitErr := queryNumber(ctx.QueryArgs(), "limit", defaultTaskPage, 1, maxTaskPage)
	if err := cmp.Or(indexErr, firstErr, limitErr); err != nil {
		return nil, err
	}
	all, err := returnedBy(present, a.client, taskRef{jobID(ctx), index})
	if err != nil {
		return nil, err
	}
	page, next := all.manifest[min(first, len(all.manifest)):], 0
	if len(page) > limit {
		page, next = page[:limit], first+limit
	}
	return struct {
		Files []fileView `json:"files"`
		Next  int        `json:"next,omitempty,string"`
	}{viewAll(page, all.view), next}, nil
}

func (a api) getFile(ctx *fasthttp.RequestCtx) error {
	index, err := taskIndex(ctx)
	if err != nil {
		return err
	}
	escaped, _ := ctx.UserValue("path").(string)
	path, err := url.PathUnescape(escaped)
	if err != nil {
		return job.Errorf(job.Invalid, "%q is not a file's path; write a %% in it as %%25", shown(escaped))
	}
	return answerWithBlob(ctx, func(present context.Context) (job.Blob, opener, error) {
		all, err := returnedBy(present, a.client, taskRef{jobID(ctx), index})
		if err != nil {
			return job.Blob{}, nil, err
		}
		switch e := all.manifest.Find(path); {
		case e == nil:
			return job.Blob{}, nil, job.Errorf(job.NotFound, "task %d has returned no file %q; /v1/jobs/%s/tasks/%[1]d/files lists those that it has", index, shown(path), jobID(ctx))
		case e.Kind != files.File:
			return job.Blob{}, nil, job.Errorf(job.Invalid, "%q is a %v, and has no bytes; ask for a file", shown(path), e.Kind)
		default:
			return e.Blob, all.open, nil
		}
	})
}
