package files

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// Collect hashes what a task returns from its folder. Each pattern must match something. Of the files that the task was
// given and has not changed, it returns only those that a pattern names outright.
func Collect(ctx context.Context, dir string, patterns []string, given ...Manifest) (*Bundle, error) {
	dir, err := absolute(dir)
	if err != nil {
		return nil, err
	}
	c := collector{listing: newListing(dir), glob: globber{root: dir, confined: true}, named: map[string]bool{}, matches: map[string][]string{}}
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
	m = m[:kept]
	for _, pattern := range patterns {
		if found := c.matches[pattern]; found != nil && !slices.ContainsFunc(found, func(name string) bool { return m.Find(name) != nil || m.beneath(name) != nil }) {
			return nil, job.Errorf(job.NotFound, "the task made nothing that matches %s; it only has what it was sent, such as %s", Show(pattern), Show(found[0]))
		}
	}
	return newBundle(dir, m, stamps[:kept])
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
	glob    globber
	named   map[string]bool     // the paths of patterns without wildcards
	matches map[string][]string // of the other patterns
}

func (c *collector) collect(ctx context.Context, pattern string) error {
	steps, err := parsePattern(pattern)
	if err != nil {
		return err
	}
	found, err := c.glob.match(ctx, steps)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		// As in a shell, a pattern that matches nothing is a name.
		if _, err := os.Lstat(c.onDisk(pattern)); err == nil && isWild(steps) {
			return c.collect(ctx, QuotePattern(pattern))
		}
		return c.errMissing(pattern, steps)
	}
	if !isWild(steps) {
		c.named[found[0]] = true
		if err := c.glob.checkWithin(found[0]); err != nil {
			return err
		}
		return c.addNamed(ctx, found[0])
	}
	c.matches[pattern] = found
	for _, name := range found {
		if err := c.addFound(ctx, name); err != nil {
			return err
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
