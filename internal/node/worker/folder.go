package worker

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/proc"
)

// folder is an attempt's private folder.
type folder struct {
	path      string
	given     files.Manifest
	inherited []files.Manifest // from each of the tasks before it
	remove    func()           // may be called again
}

// makeFolder gives an attempt copies of its files, so that it can spoil nothing in the cache.
func (s *supplies) makeFolder(t work) (*folder, error) {
	manifests, err := s.loadManifests(t)
	if err != nil {
		return nil, err
	}
	given, err := combine(t.Files, manifests)
	if err != nil {
		return nil, err
	}
	path, remove, err := s.member.Store.WorkDir()
	if err != nil {
		return nil, err
	}
	f := &folder{path: path, given: given, inherited: manifests[len(manifests)-len(t.Files.From):], remove: sync.OnceFunc(remove)}
	bytes, largest := sizeOf(given)
	err = s.room.fill(path, bytes, largest, func() error { return s.fill(t, f, sourcesOf(t.Files, manifests)) })
	if c := t.Task.Command; err == nil && c != nil {
		err = f.makeWorkingFolder(c.Dir)
	}
	if err != nil {
		f.remove()
		return nil, err
	}
	return f, nil
}

func (s *supplies) loadManifests(t work) ([]files.Manifest, error) {
	manifests := make([]files.Manifest, len(t.Files.Send))
	var group errgroup.Group
	group.SetLimit(fetchesAtOnce)
	for i, source := range t.Files.Send {
		group.Go(func() (err error) {
			manifests[i], err = files.Load(source.Blob, func(job.Blob) (io.ReadCloser, error) { return s.courier.open(t.ctx, source) })
			if err != nil {
				return fmt.Errorf("the list of the files from %s: %w", giverOf(t.Files, i), err)
			}
			return nil
		})
	}
	return manifests, group.Wait()
}

// combine lets a task's own files, and those of the tasks before it, replace the job's. They must not replace each other.
func combine(f *proto.Files, manifests []files.Manifest) (files.Manifest, error) {
	if len(manifests)-f.Common > 1 {
		first := map[string]int{} // the manifest that has a path
		for i := f.Common; i < len(manifests); i++ {
			for _, e := range manifests[i] {
				j, taken := first[e.Path]
				if !taken {
					first[e.Path] = i
				} else if other := manifests[j].Find(e.Path); other.Kind != e.Kind || other.Blob != e.Blob || other.Run != e.Run || other.Target != e.Target {
					return nil, fmt.Errorf("it would get one %s from %s, and another from %s; give them different names",
						files.Show(e.Path), giverOf(f, j), giverOf(f, i))
				}
			}
		}
	}
	return files.Merge(manifests...)
}

// giverOf says whose one of the manifests is.
func giverOf(f *proto.Files, i int) string {
	switch parent := i - (len(f.Send) - len(f.From)); {
	case parent >= 0:
		return fmt.Sprintf("the task %.100q", f.From[parent])
	case i < f.Common:
		return "its job's send"
	}
	return "its send"
}

// sourcesOf says where each file is: where its manifest is.
func sourcesOf(f *proto.Files, manifests []files.Manifest) map[job.Blob]proto.Source {
	sources := map[job.Blob]proto.Source{}
	for i, m := range manifests {
		for _, blob := range m.Blobs() {
			sources[blob] = proto.Source{Blob: blob, Worker: f.Send[i].Worker, Addr: f.Send[i].Addr}
		}
	}
	return sources
}

func sizeOf(m files.Manifest) (bytes, largest int64) {
	for i := range m {
		bytes, largest = bytes+m[i].Blob.Size, max(largest, m[i].Blob.Size)
	}
	return bytes, largest
}

// fill needs only one blob at a time in the cache, so a task's files may be larger than that.
func (s *supplies) fill(t work, f *folder, sources map[job.Blob]proto.Source) error {
	lacking, err := s.member.Cache.Blobs().Lacks(t.ctx, "", f.given.Blobs())
	if err == nil && len(lacking) > 1 {
		err = s.fetchAhead(t.ctx, len(lacking), func(ctx context.Context, i int) (int64, error) {
			unpin, err := s.courier.file(ctx, t.ctx, sources[lacking[i]])
			if err != nil {
				e := f.given[slices.IndexFunc(f.given, func(e files.Entry) bool { return e.Blob == lacking[i] })]
				return 0, fmt.Errorf("%s: %w", files.Show(e.Path), err)
			}
			unpin()
			return lacking[i].Size, nil
		})
	}
	if err != nil {
		return err
	}
	return files.Fill(t.ctx, f.path, f.given, func(blob job.Blob) (io.ReadCloser, error) { return s.courier.open(t.ctx, sources[blob]) })
}

// makeWorkingFolder makes a command's dir, if that is relative. Nobody else could have.
func (f *folder) makeWorkingFolder(dir string) error {
	switch {
	case dir == "" || filepath.IsAbs(dir):
		return nil
	case !filepath.IsLocal(dir):
		return fmt.Errorf("dir: %s leads out of the task's folder; name a folder within it, or give a full path", files.Show(dir))
	}
	root, err := os.OpenRoot(f.path)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Clean(dir), 0o777); err != nil {
		return fmt.Errorf("dir: %w", err)
	}
	return nil
}

// settle has a command run in the folder, and find the programs there before any others.
func (f *folder) settle(c *proc.Command) {
	c.Env = append(slices.Clip(c.Env), "HARRIER_TASK_DIR="+f.path)
	if !filepath.IsAbs(c.Dir) {
		c.Dir = filepath.Join(f.path, c.Dir)
		c.Search = []string{c.Dir}
	}
	if c.Dir != f.path {
		c.Search = append(c.Search, f.path)
	}
	if slices.ContainsFunc(c.Search, func(dir string) bool { return strings.Contains(dir, ":") }) { // which PATH cannot hold
		c.Search = []string{"."}
	}
}
