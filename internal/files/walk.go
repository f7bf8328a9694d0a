package files

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/harrier-sched/harrier/internal/job"
)

// listing gathers entries beneath a root. It reads no file, so that a mistake or a limit shows before the slow part.
type listing struct {
	root    string
	entries map[string]Entry // of a file's blob, only the size is known
}

func newListing(root string) *listing { return &listing{root: root, entries: map[string]Entry{}} }

func (l *listing) onDisk(name string) string { return filepath.Join(l.root, name) }

// addNamed adds what somebody has named. If that is a link, they mean what it leads to.
func (l *listing) addNamed(ctx context.Context, name string) error {
	info, err := os.Stat(l.onDisk(name))
	if err == nil {
		return l.add(ctx, name, info)
	}
	if target, linkErr := os.Readlink(l.onDisk(name)); linkErr == nil && os.IsNotExist(err) {
		return job.Errorf(job.Invalid, "%s is a link to %s, which does not exist", Show(name), Show(target))
	}
	return fmt.Errorf("%w%s", about(name, err), l.hint(name))
}

// hint explains a missing name that looks right to whoever wrote it.
func (l *listing) hint(name string) string {
	exists := func(other string) bool {
		_, err := os.Stat(l.onDisk(other))
		return err == nil
	}
	switch {
	case exists(norm.NFC.String(name)), exists(norm.NFD.String(name)):
		return "; the name on the disk looks the same, but encodes its accents in another way, so copy it from ls"
	case exists(strings.ReplaceAll(name, `\`, "/")):
		return "; write / between folders"
	}
	return ""
}

// addFound adds what was found in a folder. A link stays a link.
func (l *listing) addFound(ctx context.Context, name string) error {
	info, err := os.Lstat(l.onDisk(name))
	if err != nil {
		return about(name, err)
	}
	return l.add(ctx, name, info)
}

func (l *listing) add(ctx context.Context, name string, info fs.FileInfo) (err error) {
	if known, listed := l.entries[name]; listed && known.Kind != Link {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if len(l.entries) >= MaxEntries {
		return errTooMany()
	}
	e := Entry{Path: name}
	switch mode := info.Mode(); {
	case mode.IsRegular():
		e.Run, e.Blob.Size = mode&0o100 != 0, info.Size()
	case mode.IsDir():
		return l.addFolder(ctx, name)
	case mode&fs.ModeSymlink != 0:
		e.Kind = Link
		e.Target, err = l.targetOf(name)
	default:
		err = job.Errorf(job.Invalid, "%s is a pipe, a socket or a device; only files, folders and links can travel", Show(name))
	}
	l.entries[name] = e
	return err
}

func (l *listing) addFolder(ctx context.Context, name string) error {
	if name != "." {
		l.entries[name] = Entry{Path: name, Kind: Folder}
	}
	children, err := os.ReadDir(l.onDisk(name))
	if err != nil {
		return about(name, err)
	}
	for _, child := range children {
		if isPartial(child.Name()) {
			continue
		}
		if err := l.addFound(ctx, path.Join(name, child.Name())); err != nil {
			return err
		}
	}
	return nil
}

// targetOf is a link's target, in a form that means the same in another folder.
func (l *listing) targetOf(link string) (string, error) {
	target, err := os.Readlink(l.onDisk(link))
	if err != nil {
		return "", about(link, err)
	}
	// One that climbs may be in a folder that was reached through another link, and so lead elsewhere than it seems to.
	if staysWithin(link, target) && !hasDots(target) {
		return target, nil
	}
	place := target
	if !path.IsAbs(target) {
		place = path.Join(path.Dir(link), target)
	}
	place, within := Within(l.root, place)
	if !within || !samePlace(l.onDisk(link), l.onDisk(place)) {
		return "", errLeaves(link, target)
	}
	if staysWithin(link, target) {
		return target, nil
	}
	return filepath.Rel(path.Dir(link), place)
}

// samePlace says whether two paths lead to the same thing, or both to nothing.
func samePlace(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA != nil && errB != nil || os.SameFile(infoA, infoB)
}

func (l *listing) manifest() Manifest { return sorted(l.entries).withoutFollowedLinks() }
