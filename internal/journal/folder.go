package journal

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

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/job"
)

const (
	formatVersion = 2
	markerText    = "harrier journal format %d\n"

	markerFile   = "FORMAT"
	draftFile    = "FORMAT.new" // becomes the marker once everything else exists
	databaseFile = "log.db"
	snapshotsDir = "snapshots"
)

// folder is a data folder that this process has locked.
type folder struct {
	dir      string
	lock     *os.File
	outdated bool // its marker names an earlier format
}

// lockFolder returns a folder that has a marker of this format. If create is
// set, it makes one of a folder that is missing or empty.
func lockFolder(dir string, create bool) (*folder, error) {
	f := &folder{dir: dir}
	if create {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, f.cannotWrite(err)
		}
	}
	var err error
	if f.lock, err = os.Open(dir); err != nil {
		return nil, f.refuse("cannot be opened (%v); check the path and its permissions", err)
	}
	if err := f.claim(create); err != nil {
		f.unlock()
		return nil, err
	}
	return f, nil
}

func (f *folder) claim(create bool) error {
	if err := unix.Flock(int(f.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return f.refuse("is in use by another process; stop it, or give each daemon a folder of its own")
	} else if err != nil {
		return f.refuse("cannot be locked (%v); use a folder on a local disk", err)
	}
	for _, name := range []string{".", databaseFile, snapshotsDir} {
		if err := unix.Access(f.path(name), unix.R_OK|unix.W_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return f.cannotWrite(&fs.PathError{Op: "access", Path: f.path(name), Err: err})
		}
	}
	names, err := f.lock.Readdirnames(0)
	if err != nil {
		return f.refuse("cannot be listed (%v); check the path and its permissions", err)
	}
	foreign := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return name == "lost+found" || slices.Contains(names, draftFile) && (name == draftFile || name == databaseFile)
	})
	switch {
	case slices.Contains(names, markerFile):
		return f.checkMarker()
	case slices.Contains(foreign, databaseFile):
		return f.damaged(fmt.Errorf("%s is missing", markerFile))
	case len(foreign) > 0:
		return f.refuse("holds %q and no journal; use an empty folder, or one that a central has used", slices.Min(foreign))
	case !create:
		return f.refuse("holds no journal; name the folder of a stopped peer, or a copy of it")
	}
	if err := f.create(); err != nil {
		return f.cannotWrite(err)
	}
	return nil
}

func (f *folder) checkMarker() error {
	text, err := os.ReadFile(f.path(markerFile))
	if err != nil {
		return f.refuse("cannot be read (%v); check its permissions", err)
	}
	var version int
	if _, err := fmt.Sscanf(string(text), markerText, &version); err != nil || version < 1 {
		return f.damaged(fmt.Errorf("%s names no format", markerFile))
	}
	if version > formatVersion {
		return f.refuse("has format %d, and this program reads format %d; upgrade harrier", version, formatVersion)
	}
	f.outdated = version < formatVersion
	return nil
}

func (f *folder) writeDraft() error {
	draft, err := os.OpenFile(f.path(draftFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(draft, markerText, formatVersion)
	return cmp.Or(err, draft.Sync(), draft.Close(), f.lock.Sync())
}

// updateMarker keeps an earlier release from what this one will write. Each format reads all that an earlier one holds.
func (f *folder) updateMarker() error {
	if !f.outdated {
		return nil
	}
	if err := f.writeDraft(); err != nil {
		return err
	}
	return os.Rename(f.path(draftFile), f.path(markerFile))
}

// create can be interrupted anywhere: the draft marks the database as unfinished.
func (f *folder) create() error {
	if err := f.writeDraft(); err != nil {
		return err
	}
	if err := os.RemoveAll(f.path(databaseFile)); err != nil {
		return err
	}
	s, err := openStore(f.path(databaseFile), false)
	if err != nil {
		return err
	}
	self := identity{ID: raft.ServerID(rand.Text()[:idSize])}
	if err := cmp.Or(s.saveIdentity(self), s.setJSON(keySnapshot, snapshotRecord{}), s.reset(), s.Close(), f.lock.Sync()); err != nil {
		return err
	}
	if err := os.Rename(f.path(draftFile), f.path(markerFile)); err != nil {
		return err
	}
	if parent, err := os.Open(f.path("..")); err == nil { // which this user may have no right to read
		defer parent.Close()
		_ = parent.Sync()
	}
	return f.lock.Sync()
}

// openStore opens a checked folder for writing, and clears away unfinished snapshots.
func (f *folder) openStore() (*store, error) {
	_ = f.lock.Chmod(0o700) // a volume may belong to another user; what is in it is private anyway
	err := os.MkdirAll(f.path(snapshotsDir), 0o700)
	unfinished, _ := fs.Glob(os.DirFS(f.dir), snapshotsDir+"/*.tmp")
	for _, name := range unfinished {
		err = cmp.Or(err, os.RemoveAll(f.path(name)))
	}
	if err = cmp.Or(err, f.updateMarker(), f.lock.Sync()); err != nil {
		return nil, f.cannotWrite(err)
	}
	s, err := openStore(f.path(databaseFile), false)
	if err != nil {
		return nil, f.cannotWrite(err)
	}
	return s, nil
}

func (f *folder) snapshots() (*raft.FileSnapshotStore, error) {
	return raft.NewFileSnapshotStoreWithLogger(f.dir, 1, hclog.NewNullLogger())
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

// unlock does not rest on Close, since a child that has yet to exec shares the open file.
func (f *folder) unlock() {
	_ = unix.Flock(int(f.lock.Fd()), unix.LOCK_UN)
	f.lock.Close()
}

func (f *folder) refuse(format string, args ...any) error {
	return job.Errorf(job.Invalid, "the data folder %s %s", f.dir, fmt.Sprintf(format, args...))
}

func (f *folder) damaged(cause error) error {
	return f.refuse("is damaged (%v); move it aside, then start with an empty folder if most other peers are running, or else run harrier recover on a backup", cause)
}

func (f *folder) cannotWrite(cause error) error {
	for _, full := range []error{unix.ENOSPC, unix.EDQUOT, unix.EFBIG} {
		if strings.Contains(cause.Error(), full.Error()) { // bolt and Raft keep only an error's text
			return f.refuse("cannot grow: the disk is full (%v); make space and start again, and nothing acknowledged is lost", cause)
		}
	}
	return f.refuse("cannot be written (%v); check its permissions and its disk, or use another folder", cause)
}
