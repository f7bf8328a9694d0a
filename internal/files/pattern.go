package files

import (
	"path"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// A pattern is matched a name at a time by path.Match. The libraries that match whole paths work on io/fs, which
// refuses names that are not UTF-8.

// CheckPattern says what is wrong with a pattern of files to return. A pattern is a relative path, in which *, ? and
// [a-z] are as in a shell, ** stands for any folders, and \ makes the next character plain.
func CheckPattern(pattern string) error {
	_, err := parsePattern(pattern)
	return err
}

// QuotePattern is the pattern that matches only the path itself.
func QuotePattern(path string) string { return quoter.Replace(path) }

var quoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// step is the part of a pattern between two slashes.
type step struct {
	text string // the name itself, unless it is wild
	wild bool
}

func parsePattern(pattern string) ([]step, error) {
	clean, err := tidy(pattern)
	if err != nil {
		return nil, err
	}
	var steps []step
	for part := range strings.SplitSeq(clean, "/") {
		s, ok := parseStep(part)
		if !ok {
			return nil, job.Errorf(job.Invalid, `%s is not a valid pattern; write \[ for a bracket, and \\ for a backslash`, Show(pattern))
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func parseStep(part string) (s step, ok bool) {
	var name []byte
	glob := []byte(part)
	for i := 0; i < len(glob); i++ {
		switch glob[i] {
		case '\\':
			if i++; i == len(glob) {
				return s, false
			}
		case '[':
			if i+1 < len(glob) && glob[i+1] == '!' {
				glob[i+1] = '^' // as path.Match spells it
			}
			s.wild = true
		case '*', '?':
			s.wild = true
		}
		name = append(name, glob[i])
	}
	if !s.wild {
		s.text = string(name)
		return s, s.text != ".."
	}
	s.text = string(glob)
	_, err := path.Match(s.text, "")
	return s, err == nil
}

// matches leaves out a hidden name unless the step has its dot, as a shell does.
func (s step) matches(name string) bool {
	if name[0] == '.' && s.text[0] != '.' {
		return false
	}
	matched, _ := path.Match(s.text, name)
	return matched
}

// HasWildcard reports whether some text may be meant as a pattern.
func HasWildcard(text string) bool { return strings.ContainsAny(text, "*?[") }
