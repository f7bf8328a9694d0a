package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
)

// globber finds the paths beneath a root that match a pattern.
type globber struct {
	root     string
	confined bool // it is an error to go through a link that leaves the root
}

func (g *globber) onDisk(name string) string { return filepath.Join(g.root, name) }

func (g *globber) match(ctx context.Context, steps []step) (found []string, err error) {
	found = []string{"."}
	for i := 0; i < len(steps) && err == nil; i++ {
		found, err = g.follow(ctx, found, steps[i], i == len(steps)-1)
	}
	return found, err
}

func isWild(steps []step) bool {
	return slices.ContainsFunc(steps, func(s step) bool { return s.wild })
}

// follow is what one step matches within some folders.
func (g *globber) follow(ctx context.Context, folders []string, s step, last bool) ([]string, error) {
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
		children, err := g.children(folder, s)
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

func (g *globber) children(folder string, s step) ([]fs.DirEntry, error) {
	if err := g.checkWithin(folder); err != nil {
		return nil, err
	}
	if !s.wild {
		info, err := os.Lstat(g.onDisk(folder) + "/" + s.text)
		if err != nil {
			return nil, about(path.Join(folder, s.text), err)
		}
		return []fs.DirEntry{fs.FileInfoToDirEntry(info)}, nil
	}
	children, err := os.ReadDir(g.onDisk(folder))
	if err != nil {
		return nil, about(folder, err)
	}
	return slices.DeleteFunc(children, func(child fs.DirEntry) bool { return !s.matches(child.Name()) }), nil
}

// checkWithin refuses to go through a link that leaves the folder.
func (g *globber) checkWithin(name string) error {
	if info, err := os.Lstat(g.onDisk(name)); err == nil && info.Mode()&fs.ModeSymlink != 0 && name != "." && g.confined {
		if resolved, err := filepath.EvalSymlinks(g.onDisk(name)); err == nil {
			if _, within := Within(g.root, resolved); !within {
				return errLeaves(name, resolved)
			}
		}
	}
	return nil
}
