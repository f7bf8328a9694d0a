package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/harrier-sched/harrier/internal/job"
)

// Collect hashes what a task returns from its folder. Each pattern must match something. Of the files that the task was
// given and has not changed, it returns only those that a pattern names outright.
func Collect(ctx context.Context, dir string, patterns []string, given ...Manifest) (*Bundle, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c := collector{listing: newListing(dir), named: map[string]bool{}}
	for _, pattern := range patterns {
		if err := c.collect(ctx, pattern); err != nil {
			return nil, err
		}
	}
	m := c.manifest()
	stamps, err := new(hashes).fill(ctx, dir, m)
	if err != nil {
		return nil, err
	}
	kept := 0
	for i, e := range m {
		if e.Kind == Folder || c.named[e.Path] || !unchanged(&e, given) {
			m[kept], stamps[kept] = e, stamps[i]
			kept++
		}
	}
	return newBundle(dir, m[:kept], stamps[:kept])
}

func unchanged(e *Entry, given []Manifest) bool {
	for _, m := range slices.Backward(given) {
		if was := m.Find(e.Path); was != nil {
			return was.Kind == e.Kind && was.Blob == e.Blob && was.Run == e.Run && was.Target == e.Target
		}
	}
	return false
}

type collector struct {
	*listing
	named map[string]bool // the paths of patterns without wildcards
}

func (c *collector) collect(ctx context.Context, pattern string) error {
	steps, err := parsePattern(pattern)
	if err != nil {
		return err
	}
	found := []string{"."}
	for i, s := range steps {
		if found, err = c.follow(ctx, found, s, i == len(steps)-1); err != nil {
			return err
		}
	}
	if len(found) == 0 {
		return c.errMissing(pattern, steps)
	}
	if !isWild(steps) {
		c.named[found[0]] = true
		if err := c.checkWithin(found[0]); err != nil {
			return err
		}
		return c.addNamed(ctx, found[0])
	}
	for _, name := range found {
		if err := c.addFound(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func isWild(steps []step) bool {
	return slices.ContainsFunc(steps, func(s step) bool { return s.wild })
}

// follow is what one step matches within some folders.
func (c *collector) follow(ctx context.Context, folders []string, s step, last bool) ([]string, error) {
	var found []string
	deep := s.wild && s.text == "**" && !last
	seen := map[string]bool{}
	for i := 0; i < len(folders); i++ {
		folder := folders[i]
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if seen[folder] {
			continue
		}
		seen[folder] = true
		children, err := c.children(folder, s)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		} else if err != nil {
			return nil, err
		}
		if deep {
			found = append(found, folder)
		}
		for _, child := range children {
			// As in a shell, a wildcard does not go through a link.
			switch name := path.Join(folder, child.Name()); {
			case deep && child.IsDir():
				folders = append(folders, name)
			case !deep && (last || !s.wild || child.IsDir()):
				found = append(found, name)
			}
		}
	}
	return found, nil
}

func (c *collector) children(folder string, s step) ([]fs.DirEntry, error) {
	if err := c.checkWithin(folder); err != nil {
		return nil, err
	}
	if !s.wild {
		info, err := os.Lstat(c.onDisk(folder) + "/" + s.text)
		if err != nil {
			return nil, about(path.Join(folder, s.text), err)
		}
		return []fs.DirEntry{fs.FileInfoToDirEntry(info)}, nil
	}
	children, err := os.ReadDir(c.onDisk(folder))
	if err != nil {
		return nil, about(folder, err)
	}
	return slices.DeleteFunc(children, func(child fs.DirEntry) bool { return !s.matches(child.Name()) }), nil
}

// checkWithin refuses to go through a link that leaves the folder.
func (c *collector) checkWithin(name string) error {
	if info, err := os.Lstat(c.onDisk(name)); err == nil && info.Mode()&fs.ModeSymlink != 0 && name != "." {
		if resolved, err := filepath.EvalSymlinks(c.onDisk(name)); err == nil {
			if _, within := Within(c.root, resolved); !within {
				return errLeaves(name, resolved)
			}
		}
	}
	return nil
}

// errMissing says what the folder has instead, since it is about to be removed.
func (c *collector) errMissing(pattern string, steps []step) error {
	folder, plain := ".", "."
	for _, s := range steps {
		plain = path.Join(plain, s.text)
		if info, err := os.Stat(c.onDisk(plain)); err == nil && info.IsDir() {
			folder = plain
		}
	}
	problem := "the task made no " + Show(plain)
	if isWild(steps) {
		problem = "the task made nothing that matches " + Show(pattern)
	}
	const most = 8
	children, _ := os.ReadDir(c.onDisk(folder))
	var names []string
	for _, child := range children[:min(len(children), most)] {
		names = append(names, Show(child.Name()))
	}
	if len(children) > most {
		names = append(names, "and more")
	} else if len(children) == 0 {
		names = append(names, "nothing")
	}
	where := "its folder"
	if folder != "." {
		where = Show(folder)
	}
	return job.Errorf(job.NotFound, "%s; %s has %s", problem, where, strings.Join(names, ", "))
}
