package command

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// Output is a file that a flag asks to be written. Its Path is empty if the flag was not given.
type Output struct {
	Flag, Path string
}

// CheckOutputs finds the usual mistakes in the names of files to write, before the work has been waited for.
func CheckOutputs(inputs []string, outputs ...Output) error {
	outputs = slices.DeleteFunc(slices.Clone(outputs), func(o Output) bool { return o.Path == "" })
	for i, o := range outputs {
		if _, err := os.Stat(filepath.Dir(o.Path) + "/"); err != nil {
			return job.Errorf(job.Invalid, "%s: %v; create the folder first", o.Flag, err)
		}
		if info, err := os.Stat(o.Path); err == nil && info.IsDir() {
			return job.Errorf(job.Invalid, "%s: %q is a folder; name a file", o.Flag, o.Path)
		}
		if slices.ContainsFunc(inputs, o.isAt) {
			return job.Errorf(job.Invalid, "%s: %q is also an input, and would be overwritten; name another file", o.Flag, o.Path)
		}
		for _, earlier := range outputs[:i] {
			if o.isAt(earlier.Path) {
				return job.Errorf(job.Invalid, "%s and %s name the same file", earlier.Flag, o.Flag)
			}
		}
	}
	return nil
}

// isAt reports whether path is another name for the file, which need not exist yet.
func (o Output) isAt(path string) bool {
	same := func(a, b string) bool {
		first, _ := os.Stat(a) // a file that is not there is the same as no other
		second, _ := os.Stat(b)
		return os.SameFile(first, second)
	}
	return same(o.Path, path) || filepath.Base(o.Path) == filepath.Base(path) && same(filepath.Dir(o.Path), filepath.Dir(path))
}

// CheckImage refuses a name that tells no format of a plot.
func (o Output) CheckImage() error {
	if format := o.ImageFormat(); o.Path != "" && format != "svg" && format != "png" {
		return job.Errorf(job.Invalid, "%s: %q names no format; end it in .svg or .png", o.Flag, o.Path)
	}
	return nil
}

// ImageFormat is what the file's name ends in.
func (o Output) ImageFormat() string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(o.Path), "."))
}

// Write replaces the file at once, so that a full disk or a kill leaves the earlier one whole.
func (o Output) Write(data []byte) error {
	if err := replaceFile(o.Path, data); err != nil {
		return fmt.Errorf("%s: cannot write %s: %w", o.Flag, o.Path, err)
	}
	return nil
}

func replaceFile(path string, data []byte) error {
	old, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !old.Mode().IsRegular() || old.Mode().Perm()&0o200 == 0:
		// A link or a device such as /dev/stdout must stay what it is, and a read-only file must refuse.
		return os.WriteFile(path, data, 0o666)
	}
	folder, _ := filepath.Split(path)
	draft, err := os.OpenFile(folder+".harrier-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrPermission) {
		return os.WriteFile(path, data, 0o666) // the file may be ours, though its folder is not
	} else if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if old != nil {
		_ = draft.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	_, err = draft.Write(data)
	if err := cmp.Or(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
