package run

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/files"
)

// joblog records finished tasks, and remembers those of earlier runs.
type joblog struct {
	path    string
	command string   // this run's, as a heading has it
	file    *os.File // nil in a dry run that found none
	plain   bool     // it is no pipe or device, and not where the output goes
	lockErr error    // why its file system would not lock it

	earlier   history // what this run builds on
	displaces bool    // the file holds results that this run does not build on
	rows      []byte  // not written yet
	syncer    *syncer // nil until it has begun, and unless it is plain
}

// openJoblog takes the file for this run, and checks that it is a joblog that the flags allow to be used.
// It changes nothing that the file holds.
func openJoblog(f *Flags, command string, c *console) (*joblog, error) {
	l := &joblog{path: string(f.Joblog), command: command}
	info, err := os.Stat(l.path)
	stream := c.fileThatIs(info)
	l.plain = err != nil || info.Mode().IsRegular() && stream == nil
	mode := os.O_RDWR | os.O_CREATE | os.O_APPEND
	switch {
	case !l.plain && f.resumes():
		return nil, invalid("--joblog: %s is not a plain file of its own, so there is nothing to resume from; name one", l.path)
	case f.DryRun && (!l.plain || errors.Is(err, fs.ErrNotExist)):
		return l, nil
	case f.DryRun:
		mode = os.O_RDONLY
	case stream != nil && info.Mode().IsRegular():
		return l, l.share(stream)
	case !l.plain:
		mode = os.O_WRONLY | os.O_APPEND
	}
	if l.file, err = os.OpenFile(l.path, mode, 0o666); err != nil {
		return nil, invalid("--joblog: %v", err)
	}
	if !l.plain {
		return l, nil
	}
	if !f.DryRun {
		err = l.lock()
	}
	if err == nil {
		err = l.read(f)
	}
	if err != nil {
		l.file.Close()
		return nil, err
	}
	return l, nil
}

// share writes at the stream's own position. Opened anew, the file's rows and the output would overwrite each other.
func (l *joblog) share(stream *os.File) error {
	descriptor, err := unix.FcntlInt(stream.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return invalid("--joblog: %v", err)
	}
	l.file = os.NewFile(uintptr(descriptor), l.path)
	return nil
}

// lock lasts while the file is open, so it ends with this process, however that ends. Go opens files
// so that no task inherits them.
func (l *joblog) lock() error {
	l.lockErr = unix.Flock(int(l.file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(l.lockErr, unix.EWOULDBLOCK) {
		return invalid("--joblog: another run is using %s; wait until it has ended, or name another file", l.path)
	}
	return nil
}

func (l *joblog) read(f *Flags) error {
	found, err := readHistory(l.file)
	_, damaged := errors.AsType[damagedError](err)
	switch {
	case !f.resumes() && (err == nil || damaged):
		l.displaces = damaged || len(found.records) > 0
	case err != nil:
		return invalid("--joblog: %s %v", l.path, err)
	case len(found.records) > 0:
		l.earlier = found
	}
	if l.changesCommand() && !f.ResumeFailed {
		return invalid("--resume: %s was written for another command\n  then: %s\n  now:  %s\n"+
			"Repeat that command, with the same values for any --env. Or use --resume-failed to run the new one on what has not succeeded, "+
			"or leave out --resume to run it on everything.", l.path, l.earlier.command, l.command)
	}
	return nil
}

// changesCommand is false if the earlier command is not known.
func (l *joblog) changesCommand() bool {
	return l.earlier.command != "" && l.earlier.command != l.command
}

// begin leaves in the file only what the run builds on, and makes it ready for rows.
func (l *joblog) begin(say func(format string, args ...any)) error {
	if l.lockErr != nil {
		say("%s cannot be locked (%v), so see that no other run uses it", l.path, l.lockErr)
	}
	if l.changesCommand() {
		say("the command has changed; inputs that succeeded with the earlier one do not run again")
	}
	if l.displaces {
		name, err := backUp(l.file)
		if err != nil {
			return fmt.Errorf("cannot keep a copy of the earlier joblog: %w; move it away, or add --resume", err)
		}
		say("the earlier joblog is kept as %s; to go on from it, move it back and add --resume", name)
	}
	if l.plain {
		if err := l.cutBack(); err != nil {
			return fmt.Errorf("cannot write the joblog: %w", err)
		}
		file := l.file
		l.syncer = startSyncer(func() error { return files.Sync(file) })
	}
	if l.earlier.unended {
		l.rows = append(l.rows, '\n')
	}
	if l.earlier.command != l.command {
		l.rows = append(l.rows, headingV3+l.command+"\n"...)
	}
	return l.commit()
}

// cutBack also syncs the file and its name, so that a loss of power neither brings back old rows nor takes the file.
func (l *joblog) cutBack() error {
	if err := l.file.Truncate(l.earlier.length); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(l.path)); err == nil { // one may write in a folder that one cannot read
		defer folder.Close()
		if err := files.Sync(folder); err != nil {
			return err
		}
	}
	return files.Sync(l.file)
}

// add notes a task for the next commit.
func (l *joblog) add(t *task) { l.rows = appendRow(l.rows, t) }

func (l *joblog) commit() error {
	if len(l.rows) == 0 {
		return nil
	}
	_, err := l.file.Write(l.rows)
	l.rows = l.rows[:0]
	if err == nil && l.syncer != nil {
		err = l.syncer.ask()
	}
	if err != nil {
		return fmt.Errorf("cannot write the joblog: %w", err)
	}
	return nil
}

// close may be called again. A network file system may report a failed write only here.
func (l *joblog) close() error {
	file := l.file
	if file == nil {
		return nil
	}
	l.file = nil
	var syncErr error
	if l.syncer != nil {
		syncErr = l.syncer.finish()
	}
	if err := cmp.Or(syncErr, file.Close()); err != nil {
		return fmt.Errorf("cannot write the joblog: %w", err)
	}
	return nil
}
