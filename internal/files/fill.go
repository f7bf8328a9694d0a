package files

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/harrier-sched/harrier/internal/job"
)

// Fill puts copies of a manifest's files into a new, private folder. It is quicker than Write, as it trusts open to check
// the bytes, and leaves it to its caller to remove the folder after an error. Use Merge for several manifests.
func Fill(ctx context.Context, dir string, m Manifest, open func(job.Blob) (io.ReadCloser, error)) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	made := map[string]bool{".": true}
	for i := range m {
		e := &m[i]
		if folder := e.folder(); !made[folder] {
			made[folder] = true
			err = root.MkdirAll(folder, 0o777)
		}
		switch {
		case err != nil:
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case e.Kind == Link:
			err = root.Symlink(e.Target, e.Path)
		case e.Kind == File:
			err = fillFile(ctx, root, e, open)
		}
		if err != nil {
			return about(e.Path, err)
		}
	}
	return nil
}

// folder is that which must exist for the entry.
func (e *Entry) folder() string {
	if e.Kind == Folder {
		return e.Path
	}
	return path.Dir(e.Path)
}

// mode is that of a new file, before the umask.
func (e *Entry) mode() fs.FileMode {
	if e.Run {
		return 0o777
	}
	return 0o666
}

func fillFile(ctx context.Context, root *os.Root, e *Entry, open func(job.Blob) (io.ReadCloser, error)) error {
	file, err := root.OpenFile(e.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, e.mode())
	if err != nil {
		return err
	}
	defer file.Close()
	if err := e.copyTo(ctx, file, open, false); err != nil {
		return err
	}
	if e.Run {
		return closeProgram(root, e.Path, file)
	}
	return file.Close()
}

// closeProgram also waits for any child that was forked meanwhile to let go of the file. Until then, running it would
// fail with "text file busy". The child shares the lock.
func closeProgram(root *os.Root, name string, file *os.File) error {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	if err := file.Close(); err != nil {
		return err
	}
	again, err := root.Open(name)
	if err != nil {
		return err
	}
	_ = syscall.Flock(int(again.Fd()), syscall.LOCK_SH)
	return again.Close()
}

func (e *Entry) copyTo(ctx context.Context, to io.Writer, open func(job.Blob) (io.ReadCloser, error), checkHash bool) error {
	if e.Inline {
		_, err := to.Write(e.Data)
		return err
	}
	from, err := open(e.Blob)
	if err != nil {
		return err
	}
	defer from.Close()
	copied := e.Blob
	if checkHash {
		copied, err = copyHashed(ctx, to, from, e.Blob.Size)
	} else {
		copied.Size, err = copyUpTo(ctx, to, from, e.Blob.Size)
	}
	if err == nil && copied != e.Blob {
		return errDamaged
	}
	return err
}
