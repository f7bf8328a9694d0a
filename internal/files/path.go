package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/harrier-sched/harrier/internal/job"
)

// maxPath is the most that Linux takes.
const maxPath = 4095

var errDamaged = errors.New("its bytes do not match its hash")

// Show is a path for a message. It is quoted unless it is plain.
func Show(path string) string {
	odd := func(c rune) bool { return !unicode.IsPrint(c) || c == ' ' || c == '"' || c == utf8.RuneError }
	if len(path) > 300 {
		return strconv.Quote(path[:300]) + "..."
	} else if path == "" || strings.ContainsFunc(path, odd) {
		return strconv.Quote(path)
	}
	return path
}

// about names a path in an error, in place of the system call and of the name that was passed to that.
func about(path string, err error) error {
	switch cause := err.(type) { //nolint:errorlint // one that is wrapped has been explained
	case *fs.PathError:
		err = cause.Err
	case *os.LinkError:
		err = cause.Err
	}
	return fmt.Errorf("%s: %w", Show(path), err)
}

func climbs(clean string) bool { return clean == ".." || strings.HasPrefix(clean, "../") }

// tidy is the clean form of a relative path that somebody typed. It is "." for the folder itself.
func tidy(typed string) (string, error) {
	clean := path.Clean(typed)
	switch {
	case typed == "":
		return "", job.Errorf(job.Invalid, "a path is empty")
	case strings.ContainsRune(typed, 0):
		return "", job.Errorf(job.Invalid, "%s: a path cannot hold a NUL byte", Show(typed))
	case len(typed) > maxPath:
		return "", job.Errorf(job.Invalid, "%s: a path may have up to %d bytes", Show(typed), maxPath)
	case path.IsAbs(clean) || climbs(clean):
		return "", job.Errorf(job.Invalid, "%s is outside the task's folder; write a relative path that stays within it", Show(typed))
	}
	return clean, nil
}

func checkPath(name string) error {
	clean, err := tidy(name)
	if err == nil && (clean != name || name == ".") {
		return job.Errorf(job.Invalid, "%s is not the plain path of a file", Show(name))
	}
	return err
}

// Within is the plain relative form of a path that is absolute, or relative to root, if it is within root.
// A folder may have many names, so it asks the disk, unless the path is relative and has no "..".
func Within(root, name string) (relative string, ok bool) {
	if !path.IsAbs(name) && !hasDots(name) {
		return path.Clean(name), true
	}
	top, err := os.Stat(root)
	if err != nil {
		return "", false
	}
	if !path.IsAbs(name) {
		name = root + "/" + name
	}
	if name, err = absolute(name); err != nil {
		return "", false
	}
	for folder := name; ; folder = path.Dir(folder) {
		if info, err := os.Stat(folder); err == nil && os.SameFile(info, top) {
			relative, err = filepath.Rel(folder, name)
			return relative, err == nil
		} else if folder == "/" {
			return "", false
		}
	}
}

func hasDots(name string) bool { return strings.Contains("/"+name+"/", "/../") }

// absolute is like filepath.Abs, but takes ".." after a link as the system does.
func absolute(name string) (string, error) {
	if !path.IsAbs(name) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		name = here + "/" + name
	}
	if last := strings.LastIndex(name+"/", "/../"); last >= 0 {
		end := last + len("/..")
		if resolved, err := filepath.EvalSymlinks(name[:end]); err == nil {
			name = resolved + "/" + name[end:]
		}
	}
	return path.Clean(name), nil
}

// staysWithin says whether a link is sure to lead to a place in its manifest's folder. It may climb only at its start,
// since ".." after a name that is itself a link could lead anywhere.
func staysWithin(link, target string) bool {
	if target == "" || len(target) > maxPath || path.IsAbs(target) || strings.ContainsRune(target, 0) {
		return false
	}
	return !climbsLate(target) && !climbs(path.Join(path.Dir(link), target))
}

func climbsLate(target string) bool {
	parts := strings.Split(target, "/")
	first := slices.IndexFunc(parts, func(part string) bool { return part != ".." && part != "." && part != "" })
	return first >= 0 && slices.Contains(parts[first:], "..")
}

func errLeaves(link, target string) error {
	return job.Errorf(job.Invalid, "%s is a link to %s, which is outside the folder; put a copy in its place", Show(link), Show(target))
}
