package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

type fetchCommand struct {
	jobArgument
	Task *string    `short:"t" placeholder:"TASK" help:"Write only the files of the task with this id or index."`
	Dir  sweep.Word `default:"." placeholder:"DIR" help:"Write them in this folder, which is made if need be (default: the current one)."`
	askFlags
}

func (*fetchCommand) Help() string {
	return `Each file gets the path that it had in its task's folder, in place of any file there. Only a task that has succeeded returns files. If a task has not, or some files cannot be written, it writes the rest and exits with status 1.

Examples:

	id=$(harrier submit --send {} --return {}.gz -- gzip ::: *.log)
	harrier wait "$id"; harrier fetch "$id"
	harrier fetch "$id" --task merge --dir results`
}

func (f *fetchCommand) Run(p *command.Process) error {
	if err := checkDir(f.Dir); err != nil {
		return err
	}
	return f.converse(p, func(c *conversation) error {
		from, err := c.cluster.BlobsOf(c.Stop, f.ID)
		if err != nil {
			return err
		}
		r := newReceiver(c, string(f.Dir))
		r.listsJSON = c.json
		if f.Task != nil {
			err = f.one(r, from)
		} else {
			err = f.all(r, from)
		}
		switch {
		case err != nil:
			return err
		case r.tasks == 0 && !r.incomplete:
			r.lacks("no files were returned; a job names them with return, or --return")
		}
		r.summarise()
		return r.outcome()
	})
}

func (f *fetchCommand) one(r *receiver, from files.Source) error {
	index, err := r.findTask(f.ID, *f.Task)
	if err != nil {
		return err
	}
	task, err := r.task(f.ID, index)
	switch result := &task.Result; {
	case err != nil:
		return err
	case result.State == job.Unknown:
		return job.Errorf(job.NotFound, "the job's reader has had the result of task %d, which the scheduler has since dropped", index)
	case result.State != job.Succeeded:
		r.lacks("task %s has returned nothing, since its state is %v", nameTask(index, result.ID), result.State)
	}
	return r.receiveAll(r.Stop, from, f.ID, []job.Result{task.Result})
}

func (f *fetchCommand) all(r *receiver, from files.Source) error {
	status, err := r.catchUp(from, f.ID)
	if err != nil {
		return err
	}
	if r.dropped > 0 {
		r.lacksDropped()
	}
	if r.failed > 0 {
		r.lacks("%s not succeed, and returned nothing; `harrier status %s` says why", english.Plural(r.failed, "task did", "tasks did"), f.ID)
	}
	if left := status.Counts.Total - r.seen; left > 0 {
		r.lacks("%s not ended; run `harrier wait %s`, and fetch again", english.Plural(left, "task has", "tasks have"), f.ID)
	}
	return nil
}

// checkDir is for the flag that names where returned files go.
func checkDir(dir sweep.Word) error {
	if info, err := os.Stat(string(dir)); dir == "" || err == nil && !info.IsDir() {
		return job.Errorf(job.Invalid, "--dir: %s is not a folder", files.Show(string(dir)))
	}
	return nil
}

// receiver writes the files that a job's tasks have returned, and keeps count.
type receiver struct {
	*conversation
	dir       string
	target    *files.Target
	listsJSON bool

	seen, failed, dropped int // results that catchUp has passed

	mu           sync.Mutex
	tasks, files int
	size         int64
	incomplete   bool
}

func newReceiver(c *conversation, dir string) *receiver {
	return &receiver{conversation: c, dir: dir, target: files.NewTarget(dir)}
}

// catchUp receives the files of the tasks that have ended since its last call.
func (r *receiver) catchUp(from files.Source, jobID string) (job.Status, error) {
	for {
		glimpse, err := r.peek(jobID, r.seen)
		if err == nil {
			err = r.receiveAll(r.Stop, from, jobID, glimpse.Results)
		}
		if err != nil {
			return glimpse.Status, err
		}
		for i := range glimpse.Results {
			if glimpse.Results[i].State != job.Succeeded {
				r.failed++
			}
		}
		r.dropped += glimpse.Skipped
		r.seen += glimpse.Skipped + len(glimpse.Results)
		if r.seen >= glimpse.Status.Counts.Ended() || len(glimpse.Results) == 0 {
			return glimpse.Status, nil
		}
	}
}

func (r *receiver) receiveAll(ctx context.Context, from files.Source, jobID string, results []job.Result) error {
	return files.ReceiveAll(ctx, results, func(ctx context.Context, result *job.Result) error { return r.receive(ctx, from, jobID, result) })
}

// receive goes on after a problem that concerns only one task. It may be called by several goroutines.
func (r *receiver) receive(ctx context.Context, from files.Source, jobID string, result *job.Result) error {
	name := "task " + nameTask(result.Index, result.ID)
	m, err := r.target.Receive(ctx, from, jobID, result, name)
	_, ofCluster := errors.AsType[job.Code](err)
	switch {
	case err == nil:
		return r.count(result, m)
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, job.Invalid), errors.Is(err, job.NotFound):
		r.lacks("%s: %v", name, err)
		return nil
	case ofCluster:
		return err
	}
	return fmt.Errorf("%s: cannot write %w; the cluster still has the files, for `harrier fetch %s`", name, err, jobID)
}

func (r *receiver) count(result *job.Result, m files.Manifest) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tasks++
	for i := range m {
		if m[i].Kind != files.Folder {
			r.files, r.size = r.files+1, r.size+m[i].Blob.Size
		}
	}
	if !r.listsJSON {
		return nil
	}
	return r.report(viewFetched(result, m), "")
}

func (r *receiver) lacks(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.incomplete = true
	r.remark("harrier: "+format, args...)
}

func (r *receiver) lacksDropped() {
	r.lacks("the job's reader has had %s, which the scheduler has since dropped", english.Plural(r.dropped, "result", ""))
}

// summarise says nothing with --json, or if no task has returned files.
func (r *receiver) summarise() {
	if r.tasks == 0 || r.json {
		return
	}
	where := files.Show(r.dir)
	if r.dir == "." {
		where = "this folder"
	}
	r.remark("Wrote %s (%s) from %s in %s.", english.Plural(r.files, "file", ""), humanize.IBytes(uint64(r.size)), english.Plural(r.tasks, "task", ""), where)
}

func (r *receiver) outcome() error {
	if r.incomplete {
		return command.ErrReported
	}
	return nil
}

type fetchedView struct {
	Index int           `json:"index"`
	ID    string        `json:"id"`
	Files []writtenView `json:"files"`
}

type writtenView struct {
	Path       *string `json:"path"` // null unless it is UTF-8
	PathBase64 []byte  `json:"path_base64,omitempty"`
	Kind       string  `json:"kind"`
	Size       int64   `json:"size"`
}

func viewFetched(result *job.Result, m files.Manifest) fetchedView {
	view := fetchedView{Index: result.Index, ID: result.ID, Files: make([]writtenView, len(m))}
	for i := range m {
		e := &m[i]
		if view.Files[i] = (writtenView{Path: &e.Path, Kind: e.Kind.String(), Size: e.Blob.Size}); !utf8.ValidString(e.Path) {
			view.Files[i].Path, view.Files[i].PathBase64 = nil, []byte(e.Path)
		}
	}
	return view
}
