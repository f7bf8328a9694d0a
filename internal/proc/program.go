package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// program is a Command in the terms of execve.
type program struct {
	path      string
	args, env []string
	dir       string
}

func prepare(c Command, baseEnv []string) (program, error) {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return program{}, errors.New("the command is empty; name a program to run")
	}
	p := program{path: c.Args[0], args: c.Args, env: baseEnv, dir: c.Dir}
	for _, entry := range c.Env {
		if strings.IndexByte(entry, '=') < 1 {
			return p, fmt.Errorf("cannot run %q: the environment entry %q is not of the form KEY=value", p.path, entry)
		}
	}
	extra := c.Env
	if c.Dir != "" {
		abs, err := filepath.Abs(c.Dir)
		if err != nil {
			return p, fmt.Errorf("cannot run %q in %q: %w", p.path, c.Dir, err)
		}
		extra = append([]string{"PWD=" + abs}, extra...)
	}
	if len(extra) > 0 {
		p.env = overlay(baseEnv, extra)
	}
	if len(c.Search) > 0 {
		p.env = overlay(p.env, []string{"PATH=" + strings.Join(c.Search, ":") + ":" + p.searchPath()})
	}
	if strings.Contains(p.path, "/") {
		return p, nil
	}
	err := p.lookUp()
	return p, err
}

// overlay returns base with the entries of extra set in it. The last of a key wins.
func overlay(base, extra []string) []string {
	env := append(make([]string, 0, len(base)+len(extra)), base...)
	for _, entry := range extra {
		key := entry[:strings.IndexByte(entry, '=')+1]
		if key == "" {
			continue
		}
		if i := indexOfKey(env, key); i >= 0 {
			env[i] = entry
		} else {
			env = append(env, entry)
		}
	}
	return env
}

// indexOfKey finds the entry that begins with key, which ends in "=".
func indexOfKey(env []string, key string) int {
	return slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, key) })
}

func (p *program) searchPath() string {
	if i := indexOfKey(p.env, "PATH="); i >= 0 {
		return p.env[i][len("PATH="):]
	}
	return defaultPath
}

// lookUp searches the program's own PATH, where exec.LookPath would search ours.
// Nothing is cached: a program may be installed or removed between two tasks.
func (p *program) lookUp() error {
	name, search := p.path, p.searchPath()
	denied := ""
	for folder := range strings.SplitSeq(search, ":") {
		if folder == "" {
			folder = "."
		}
		path := folder + "/" + name
		var stat unix.Stat_t
		if unix.Stat(p.fromHere(path), &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		if unix.Access(p.fromHere(path), unix.X_OK) == nil {
			p.path = path
			return nil
		}
		if denied == "" {
			denied = path
		}
	}
	if denied != "" {
		p.path = denied
		return p.explain(syscall.EACCES)
	}
	return fmt.Errorf("cannot run %q: program not found in PATH (%s); %s", name, search, p.ifNotFound("install it on the worker, give its full path, or send it with the task"))
}

// ifNotFound is the advice for a program that is not there. It knows two common slips.
func (p *program) ifNotFound(otherwise string) string {
	name := p.args[0]
	info, err := os.Stat(p.fromHere(name))
	switch {
	case err == nil && info.Mode().IsRegular():
		return fmt.Sprintf("for the file in the current folder, write %q", "./"+name)
	case strings.ContainsAny(name, " \t\n|;&<>"):
		return "to run a line of shell, use harrier run --shell, or sh -c; otherwise give each word as an argument of its own"
	}
	return otherwise
}

// fromHere turns a path that is relative to the program's folder into one that we can open.
func (p *program) fromHere(path string) string {
	if p.dir == "" || filepath.IsAbs(path) {
		return path
	}
	return p.dir + "/" + path
}

// explain says why the program did not start. The system gives one error
// number, which may be about the folder, the program or its interpreter.
func (p *program) explain(err error) error {
	if p.dir != "" && !IsShortage(err) {
		// The "/." makes this fail for a file, and for a folder that we may not enter.
		switch dirErr := unix.Access(p.dir+"/.", unix.X_OK); {
		case errors.Is(dirErr, fs.ErrNotExist):
			return fmt.Errorf("cannot run %q: the folder %q is missing; create it on the worker or choose another", p.args[0], p.dir)
		case dirErr != nil:
			return fmt.Errorf("cannot run %q: cannot enter the folder %q: %w", p.args[0], p.dir, dirErr)
		}
	}
	info, statErr := os.Stat(p.fromHere(p.path))
	var hint string
	switch {
	case errors.Is(err, syscall.ENOENT) && statErr == nil:
		hint = "the file is there but its interpreter is not; check its #! line, and that its lines do not end in CRLF"
	case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ENAMETOOLONG):
		hint = "program not found; " + p.ifNotFound("check its path on the worker, or send it with the task")
	case errors.Is(err, syscall.EACCES) && statErr == nil && info.IsDir():
		hint = "it is a folder; name a program"
	case errors.Is(err, syscall.EACCES):
		hint = "make it executable for the worker's user with chmod +x, or if it is sent, before you send it"
	case errors.Is(err, syscall.ENOEXEC):
		hint = "build it for the worker's system, or begin a script with a #! line"
	case errors.Is(err, syscall.E2BIG):
		hint = "pass long input on stdin or in a file"
	case errors.Is(err, syscall.EINVAL):
		hint = "arguments and environment cannot hold a NUL byte; pass such data on stdin"
	default:
		return fmt.Errorf("cannot run %q: %w", p.path, err)
	}
	return fmt.Errorf("cannot run %q: %w: %s", p.path, err, hint)
}
