package files

import (
	"context"
	"io"
	"os"
	"path"
	"slices"
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
)

// Target is the folder to which the tasks of one job return their files. It may be used by several goroutines.
type Target struct {
	dir string

	mu      sync.Mutex
	claims  map[string]*Task // by the path of a file or a link
	cleaned map[string]bool  // folders
}

// Task is a task that returns files.
type Task struct {
	Index   int
	ID      string
	Updates []string // the ids of the tasks whose files it may replace
	Name    string   // for messages, such as `task merge`
}

// NewTarget takes a folder, which is made once there is something to put in it.
func NewTarget(dir string) *Target {
	return &Target{dir: dir, claims: map[string]*Task{}, cleaned: map[string]bool{}}
}

// Receive writes what a task has returned, as Write does, and lists it. It may be called again for the same task.
// An error that is job.Invalid concerns only this task: another has returned one of its paths, or something is in the way.
func (t *Target) Receive(ctx context.Context, from Source, jobID string, task Task, manifest job.Blob) (Manifest, error) {
	m, err := Read(ctx, from, jobID, manifest)
	if err != nil {
		return nil, err
	}
	newFolders, err := t.claim(&task, m)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(t.dir, 0o777); err != nil {
		return nil, about(t.dir, err)
	}
	if len(newFolders) > 0 {
		t.clean(newFolders)
	}
	return m, Write(ctx, t.dir, m, func(blob job.Blob) (io.ReadCloser, error) { return from.Get(ctx, jobID, blob, 0) })
}

func (t *Target) claim(task *Task, m Manifest) (newFolders []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range m {
		if other := t.claims[m[i].Path]; other != nil && other.Index != task.Index && !slices.Contains(task.Updates, other.ID) {
			return nil, job.Errorf(job.Invalid, "%s was also returned by %s; give each task's files names of their own", Show(m[i].Path), other.Name)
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
