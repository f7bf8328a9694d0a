package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier/internal/job"
)

const (
	getAtOnce = 4
	// syncAtOnce is large because a file system serves all the syncs that are waiting with one flush of its disk.
	syncAtOnce = 64
)

// Write puts a manifest's files into a folder that exists, in place of any files or links at their paths. All are first
// written under hidden names, checked and synced, so none appears unless all could be had, and once it returns they outlast
// a loss of power. Nothing is written outside the folder, whatever links it has. Several goroutines call open.
// An error that is job.Invalid means that something is in the way.
func Write(ctx context.Context, dir string, m Manifest, open func(job.Blob) (io.ReadCloser, error)) error {
	return write(ctx, dir, m, open, new(sync.Map))
}

// write keeps in lasting the folders whose own names have been synced, so that later calls need not do that again.
func write(ctx context.Context, dir string, m Manifest, open func(job.Blob) (io.ReadCloser, error), lasting *sync.Map) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return about(dir, err)
	}
	defer root.Close()
	w := writer{root: root, open: open, lasting: lasting, getting: make(chan struct{}, getAtOnce), partial: make([]string, len(m)), linked: map[string]bool{".": false}}
	if err = w.stage(ctx, m); err == nil {
		err = w.commit(m)
	}
	if err != nil {
		w.undo()
		return err
	}
	return w.syncFolders(m)
}

type writer struct {
	root    *os.Root
	open    func(job.Blob) (io.ReadCloser, error)
	lasting *sync.Map
	getting chan struct{}   // has an element for each file that is being copied
	partial []string        // the hidden name of each entry, while it has one
	linked  map[string]bool // for each folder that is known to exist, whether the way to it has a link
	made    []string        // folders
}

func (w *writer) stage(ctx context.Context, m Manifest) error {
	for i := range m {
		e := &m[i]
		if err := w.makeFolder(e.folder()); err != nil {
			return err
		}
		if e.Kind == Link && w.linked[e.folder()] && climbs(path.Clean(e.Target)) {
			return job.Errorf(job.Invalid, "%s is a link to %s, which would lead elsewhere here, since the way to it has a link", Show(e.Path), Show(e.Target))
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(syncAtOnce)
	for i := 0; i < len(m) && groupCtx.Err() == nil; i++ {
		if e := &m[i]; e.Kind != Folder {
			w.partial[i] = path.Join(e.folder(), partialName())
			group.Go(func() error {
				err := w.stageOne(groupCtx, e, w.partial[i])
				// Another Write, which made the folder and then failed, may have removed it just now.
				if errors.Is(err, syscall.ENOENT) && w.root.MkdirAll(e.folder(), 0o777) == nil {
					_ = w.root.Remove(w.partial[i])
					err = w.stageOne(groupCtx, e, w.partial[i])
				}
				if err != nil {
					return about(e.Path, err)
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

func (w *writer) makeFolder(name string) error {
	if _, exists := w.linked[name]; exists {
		return nil
	}
	if err := w.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	w.linked[name] = w.linked[path.Dir(name)]
	err := w.root.Mkdir(name, 0o777)
	if err == nil {
		w.made = append(w.made, name)
		w.lasting.Delete(name)
		return nil
	}
	info, statErr := w.root.Lstat(name)
	if statErr != nil {
		return about(name, err)
	}
	w.linked[name] = w.linked[name] || !info.IsDir()
	return checkFolder(w.root, name)
}

// checkFolder refuses what has the place of a folder, unless files can be written in it.
func checkFolder(root *os.Root, name string) error {
	info, err := root.Stat(name)
	if err == nil && !info.IsDir() {
		return job.Errorf(job.Invalid, "%s is a file, where a folder is needed; move it away", Show(name))
	} else if err == nil {
		return nil
	}
	if target, err := root.Readlink(name); err == nil {
		return job.Errorf(job.Invalid, "%s is a link to %s, and returned files follow only relative links to folders within the target; return them to another path",
			Show(name), Show(target))
	}
	return nil
}

func (w *writer) stageOne(ctx context.Context, e *Entry, partial string) error {
	old, err := w.root.Lstat(e.Path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case err == nil && old.IsDir():
		return job.Errorf(job.Invalid, "a folder is in its place; move that away")
	case e.Kind == Link:
		return w.root.Symlink(e.Target, partial)
	}
	file, err := w.root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, e.mode())
	if err != nil {
		return err
	}
	defer file.Close()
	if old != nil && old.Mode().IsRegular() {
		// A private file stays private. Some file systems have no modes.
		mode := old.Mode() & 0o666
		_ = file.Chmod(mode | mode>>2&e.mode()&0o111)
	}
	if err := w.get(ctx, e, file); err != nil {
		return err
	}
	if err := Sync(file); err != nil {
		return err
	}
	return file.Close()
}

func (w *writer) get(ctx context.Context, e *Entry, to io.Writer) error {
	w.getting <- struct{}{}
	defer func() { <-w.getting }()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return e.copyTo(ctx, to, w.open, true)
}

func (w *writer) commit(m Manifest) error {
	for i, partial := range w.partial {
		if partial == "" {
			continue
		}
		if err := w.root.Rename(partial, m[i].Path); err != nil {
			return about(m[i].Path, err)
		}
		w.partial[i] = ""
	}
	return nil
}

// syncFolders syncs those that have new names in them. One that was there already may count, as another write may have just made it.
func (w *writer) syncFolders(m Manifest) error {
	changed := map[string]bool{}
	for i := range m {
		if m[i].Kind != Folder {
			changed[m[i].folder()] = true
		}
	}
	for name := range w.linked {
		if _, lasts := w.lasting.Load(name); !lasts {
			changed[path.Dir(name)] = true
		}
	}
	var group errgroup.Group
	group.SetLimit(syncAtOnce)
	for name := range changed {
		group.Go(func() error {
			folder, err := w.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
			if err == nil {
				defer folder.Close()
				err = Sync(folder)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) { // an empty one goes if the Write that made it fails
				return about(name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for name := range w.linked {
		w.lasting.Store(name, true)
	}
	return nil
}

func (w *writer) undo() {
	for _, partial := range w.partial {
		if partial != "" {
			_ = w.root.Remove(partial)
		}
	}
	// This fails for a folder in which something else has been put meanwhile.
	for _, folder := range slices.Backward(w.made) {
		_ = w.root.Remove(folder)
	}
}
