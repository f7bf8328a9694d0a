package files

import (
	"context"
	"os"

	"github.com/harrier-sched/harrier/internal/job"
)

// Name is something to send, as a person wrote it.
type Name struct {
	Path string
	// Pattern is tried if nothing is at the path. It is empty unless the person wrote a wildcard.
	Pattern string
}

// Typed is the name of a path whose wildcards were all written as such.
func Typed(path string) Name {
	if HasWildcard(path) {
		return Name{Path: path, Pattern: path}
	}
	return Name{Path: path}
}

// Sender scans what the tasks of one job are sent, and supplies it.
type Sender struct {
	Supplier
	scanner *Scanner
}

// NewSender takes the folder to which names are relative.
func NewSender(root string) (*Sender, error) {
	scanner, err := NewScanner(root)
	return &Sender{scanner: scanner}, err
}

// DryRun has Send only find out whether the files are there and may be sent. It then reads none, and its manifests are of no use.
func (s *Sender) DryRun() { s.scanner.dry = true }

// Send returns the manifests for a job's or a task's Send, and the size of their files.
func (s *Sender) Send(ctx context.Context, names []Name) (manifests []job.Blob, size int64, err error) {
	var paths []string
	for _, name := range names {
		matches, err := s.scanner.expand(ctx, name)
		if err != nil {
			return nil, 0, err
		}
		paths = append(paths, matches...)
	}
	bundles, err := s.scanner.Scan(ctx, paths)
	for _, b := range bundles {
		s.Add(b)
		manifests, size = append(manifests, b.manifest), size+b.size
	}
	return manifests, size, err
}

func (s *Scanner) expand(ctx context.Context, name Name) ([]string, error) {
	if name.Pattern == "" {
		return []string{name.Path}, nil
	}
	plain, err := s.relative(name.Path)
	if err != nil {
		return nil, err
	}
	g := globber{root: s.root}
	if _, err := os.Lstat(g.onDisk(plain)); err == nil {
		return []string{plain}, nil
	}
	pattern, _ := Within(s.root, name.Pattern)
	steps, err := parsePattern(pattern)
	if err != nil {
		return nil, err
	}
	matches, err := g.match(ctx, steps)
	if err == nil && len(matches) == 0 {
		return nil, job.Errorf(job.Invalid, "nothing matches %s", Show(name.Path))
	}
	return matches, err
}
