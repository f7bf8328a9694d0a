package sweep

import (
	"regexp"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// template makes the command for each input. With neither args nor a script, the input is the script.
type template struct {
	args     []pattern
	script   *script
	dir      pattern
	paths    pathPatterns
	gathered bool
}

// literalTemplate leaves the words as they are written, since there is no input to put in them.
func (s *Sweep) literalTemplate() (*template, error) {
	words := s.Words
	if s.flags.Shell {
		words = []string{"sh", "-c", strings.Join(words, " ")}
	}
	if _, err := newBraces(s.flags.Braces, shape{}); err != nil {
		return nil, err
	}
	t := &template{args: literals(words...), dir: literal(string(s.flags.Workdir))}
	if s.empty { // nothing runs, so nothing is sent
		return t, nil
	}
	return t, t.parsePaths(s.flags, nil, s.Words)
}

func (s *Sweep) newTemplate(sh shape) (*template, error) {
	f := s.flags
	b, err := newBraces(f.Braces, sh)
	if err != nil {
		return nil, err
	}
	if err := checkVariables(b, f.Env); err != nil {
		return nil, err
	}
	dir, err := parseWords(b, string(f.Workdir))
	if err != nil {
		return nil, invalid("--workdir: %v", err)
	}
	t := &template{dir: dir[0], gathered: sh.gathered}
	if err := t.parsePaths(f, b, s.Words); err != nil {
		return nil, err
	}
	switch {
	case sh.several && t.dir.has(placeholder.isAll):
		return nil, invalid("--workdir: a task has several values and one folder; pick a value by its number, as in {1}")
	case len(s.Words) == 0:
		return t, nil
	case f.Shell:
		return t, t.setScript(b, strings.Join(s.Words, " "))
	}
	return t, t.setWords(b, s.Words)
}

// checkVariables refuses placeholders in --env, whose values are never changed. It does not show the
// value, which may be a secret.
func checkVariables(b *braces, pairs []Word) error {
	for _, pair := range pairs {
		if key, value, _ := strings.Cut(string(pair), "="); len(b.find(value)) > 0 {
			return invalid("--env: the value of %s holds a placeholder, and none is replaced there; "+
				"start the command with env %[1]s=VALUE. %s", key, b.escapeAdvice())
		}
	}
	return nil
}

func (t *template) setWords(b *braces, words []string) (err error) {
	if t.args, err = parseWords(b, words...); err != nil {
		return err
	}
	refers := false
	for i, p := range t.args {
		refers = refers || p.has(placeholder.isSet)
		// GNU parallel would repeat only the part between the spaces.
		if t.gathered && p.has(placeholder.isAll) && slices.ContainsFunc(p, func(p piece) bool { return strings.ContainsAny(p.text, " \t\n") }) {
			return invalid("%.60q would be repeated for each value of -N, spaces and all; make the placeholder a word of its own, or use --shell", words[i])
		}
	}
	if !refers && b.width > 0 {
		t.args = append(t.args, pattern{{hole: placeholder{form: wholeValue}}})
	}
	return nil
}

var endsCommand = regexp.MustCompile(`^$|[^\\][;&|]$`)

func (t *template) setScript(b *braces, source string) (err error) {
	if t.script, err = compileScript(source, b.find(source), b.shape); err != nil || len(t.script.references) > 0 || b.width == 0 {
		return err
	}
	if source = strings.TrimRight(source, " \t\r\n"); endsCommand.MatchString(source) {
		return invalid("--shell: appended to this script, the input would run as a command; write %s where it belongs", b.pair)
	}
	appended := mark{start: len(source) + 1, end: len(source) + 1 + len(wholeValue), hole: placeholder{form: wholeValue}}
	t.script, err = compileScript(source+" "+wholeValue, append(b.find(source), appended), b.shape)
	if err == nil && t.script.endsInComment() {
		return invalid("--shell: appended to this script, the input would be lost in a comment; write %s where it belongs", b.pair)
	}
	return err
}

// has reports whether any placeholder passes the test.
func (t *template) has(test func(placeholder) bool) bool {
	return t.dir.has(test) || slices.ContainsFunc(slices.Concat(t.args, t.paths.sends, t.paths.backs), func(p pattern) bool { return p.has(test) }) ||
		t.script != nil && slices.ContainsFunc(t.script.parameters, func(p parameter) bool { return test(p.hole) })
}

func (t *template) command(f filling) (c *job.Command, err error) {
	c = &job.Command{Dir: strings.Join(t.dir.appendWords(nil, f), "")}
	switch {
	case c.Dir == "" && t.dir.has(placeholder.isSet):
		return nil, invalid("input %d: %.80q makes --workdir empty, so it names no folder; leave that input out", f.Number, f.Key)
	case t.script != nil:
		c.Args, err = t.script.args(f)
		return c, err
	case t.args == nil:
		c.Args = []string{"sh", "-c", strings.Join(f.Values, " ")}
		return c, nil
	}
	c.Args = make([]string, 0, len(t.args))
	for _, p := range t.args {
		if t.gathered && p.has(placeholder.isAll) {
			c.Args = p.appendForEach(c.Args, f)
		} else {
			c.Args = p.appendWords(c.Args, f)
		}
	}
	return c, nil
}
