package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
)

// Target is the folder to which the tasks of one job return their files. It may be used by several goroutines.
type Target struct {
	dir     string
	lasting sync.Map // for write

	mu      sync.Mutex
	claims  map[string]*claimant // by the path of a file or a link
	cleaned map[string]bool      // folders
}

// claimant is a task that has returned files.
type claimant struct {
	index    int // ofEarlierJob if it is not of this one
	id, name string
}

const ofEarlierJob = -1

// NewTarget takes a folder, which is made once there is something to put in it.
func NewTarget(dir string) *Target {
	return &Target{dir: dir, claims: map[string]*claimant{}, cleaned: map[string]bool{}}
}

// Protect refuses a path to all tasks for as long as a file is there, since a task of an earlier job has returned that.
func (t *Target) Protect(path, taskName string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.claims[path] = &claimant{index: ofEarlierJob, name: taskName}
}

// Receive writes what a task has returned, as Write does, and lists it. A task that has not succeeded returns nothing.
// The name, such as `task merge`, is for messages. It may be called again for the same task.
// An error that is job.Invalid concerns only this task: another has returned one of its paths, or something is in the way.
func (t *Target) Receive(ctx context.Context, from Source, jobID string, r *job.Result, name string) (Manifest, error) {
	if !hasFiles(r) {
		return nil, nil
	}
	m, err := Read(ctx, from, jobID, *r.Made.Files)
	if err != nil {
		return nil, err
	}
	newFolders, err := t.claim(&claimant{r.Index, r.ID, name}, r.Made.Updates, m)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(t.dir, 0o777); err != nil {
		return nil, about(t.dir, err)
	}
	if len(newFolders) > 0 {
		t.clean(newFolders)
	}
	return m, write(ctx, t.dir, m, func(blob job.Blob) (io.ReadCloser, error) { return from.Get(ctx, jobID, blob, 0) }, &t.lasting)
}

func hasFiles(r *job.Result) bool {
	return r.State == job.Succeeded && r.Made != nil && r.Made.Files != nil
}

// claim lets a task replace only its own files, and those of the tasks whose ids are in updates.
func (t *Target) claim(task *claimant, updates []string, m Manifest) (newFolders []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range m {
		switch other := t.claims[m[i].Path]; {
		case other == nil, other.index == task.index, slices.Contains(updates, other.id):
		case other.index == ofEarlierJob && t.lacks(m[i].Path):
		default:
			return nil, job.Errorf(job.Invalid, "%s was also returned by %s; give each task's files names of their own", Show(m[i].Path), other.name)
		}
	}
	for i := range m {
		if m[i].Kind != Folder {
			t.claims[m[i].Path] = task
		}
		if folder := m[i].folder(); !t.cleaned[folder] {
			t.cleaned[folder] = true
			newFolders = append(newFolders, folder)
		}
	}
	return newFolders, nil
}

func (t *Target) lacks(name string) bool {
	_, err := os.Lstat(filepath.Join(t.dir, name))
	return errors.Is(err, fs.ErrNotExist)
}

func (t *Target) clean(folders []string) {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return
	}
	defer root.Close()
	for _, folder := range folders {
		removeAbandoned(root, folder)
	}
}

// Check says, before any task has run, why what matches a pattern could not be written.
func (t *Target) Check(pattern string) error {
	steps, err := parsePattern(pattern)
	if err != nil || len(steps) == 1 {
		return err
	}
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return nil //nolint:nilerr // it is yet to be made
	}
	defer root.Close()
	folder := "."
	for i := 0; i < len(steps)-1 && !steps[i].wild && err == nil; i++ {
		folder = path.Join(folder, steps[i].text)
		err = checkFolder(root, folder)
	}
	return err
}
