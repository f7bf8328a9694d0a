package files

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
)

// Scan hashes files and whole folders. Their paths are relative to root, or absolute and within it.
func Scan(ctx context.Context, root string, paths []string) (*Bundle, error) {
	s, err := NewScanner(root)
	if err != nil {
		return nil, err
	}
	return s.scan(ctx, paths)
}

// Scanner scans for the many tasks of one job. However many of them name a file or a folder, it is hashed once.
// It may be used by several goroutines.
type Scanner struct {
	root    string
	dry     bool // it only lists, and its bundles are empty
	hashes  hashes
	folders sync.Map // by path, a func() (*Bundle, error) that scans once
}

// NewScanner takes the folder to which paths are relative.
func NewScanner(root string) (*Scanner, error) {
	root, err := absolute(root)
	return &Scanner{root: root}, err
}

// Scan is a bundle for each folder among the paths, which all the tasks that name it share, and one for the rest.
func (s *Scanner) Scan(ctx context.Context, paths []string) ([]*Bundle, error) {
	var bundles []*Bundle
	var rest []string
	for _, typed := range paths {
		name, err := s.relative(typed)
		if err != nil {
			return nil, err
		}
		if info, err := os.Stat(filepath.Join(s.root, name)); err != nil || !info.IsDir() {
			rest = append(rest, name)
			continue
		}
		once, _ := s.folders.LoadOrStore(name, sync.OnceValues(func() (*Bundle, error) { return s.scan(ctx, []string{name}) }))
		b, err := once.(func() (*Bundle, error))()
		if err != nil {
			return nil, err
		}
		bundles = append(bundles, b)
	}
	if len(rest) == 0 {
		return bundles, nil
	}
	b, err := s.scan(ctx, rest)
	if err != nil {
		return nil, err
	}
	return append(bundles, b), nil
}

func (s *Scanner) scan(ctx context.Context, paths []string) (*Bundle, error) {
	l := newListing(s.root)
	for _, typed := range paths {
		name, err := s.relative(typed)
		if err == nil {
			err = l.addNamed(ctx, name)
		}
		if err != nil {
			return nil, err
		}
	}
	if s.dry {
		return new(Bundle), nil
	}
	m := l.manifest()
	stamps, err := s.hashes.fill(ctx, s.root, m)
	if err != nil {
		return nil, err
	}
	return newBundle(s.root, m, stamps)
}

func (s *Scanner) relative(typed string) (string, error) {
	if typed == "" {
		return tidy(typed)
	}
	name, within := Within(s.root, typed)
	if !within {
		return "", job.Errorf(job.Invalid, "%s is outside %s, so it has no place in the task's folder; start from a folder that holds it, or make a link to it here and send that",
			Show(typed), Show(s.root))
	}
	return tidy(name)
}
