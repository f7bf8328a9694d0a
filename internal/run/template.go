package run

import (
	"regexp"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// pattern is a word divided at its placeholders. It is divided once, before any input is
// seen, so an input that looks like a placeholder stays as it is.
type pattern []piece

type piece struct {
	text string
	hole placeholder // follows the text, unless it is ""
}

func literal(word string) pattern { return pattern{{text: word}} }

func literals(words ...string) (patterns []pattern) {
	for _, word := range words {
		patterns = append(patterns, literal(word))
	}
	return patterns
}

// parseWords searches the words together, since what braces mean can depend on the words around them.
func parseWords(b *braces, words ...string) ([]pattern, error) {
	text, patterns, done := strings.Join(words, wordBreak), []pattern{nil}, 0
	for _, m := range append(b.find(text), mark{start: len(text)}) {
		if m.refusal != nil {
			return nil, m.refusal
		}
		parts := strings.Split(text[done:m.start], wordBreak)
		patterns[len(patterns)-1] = append(patterns[len(patterns)-1], piece{text: parts[0]})
		patterns = append(patterns, literals(parts[1:]...)...)
		last := patterns[len(patterns)-1]
		last[len(last)-1].hole, done = m.hole, m.end
	}
	return patterns, nil
}

func (p pattern) hasPlaceholder() bool {
	return slices.ContainsFunc(p, func(p piece) bool { return p.hole != "" })
}

func (p pattern) hasNumber() bool {
	return slices.ContainsFunc(p, func(p piece) bool { return p.hole == inputNumber })
}

func (p pattern) fill(input string, number int) string {
	word := ""
	for _, piece := range p {
		word += piece.text
		if piece.hole != "" {
			word += piece.hole.value(input, number)
		}
	}
	return word
}

// template makes the command for each input.
type template struct {
	args       []pattern
	dir        pattern
	env        []string
	parameters []parameter // of a script; they follow args
}

// newTemplate leaves the words as they are written if there is no input to put in them.
func newTemplate(f *Flags, words []string, noInput bool) (*template, error) {
	env, err := f.environment()
	if err != nil {
		return nil, err
	}
	b, err := newBraces(f.Braces)
	if err != nil {
		return nil, err
	}
	if noInput {
		if f.Shell {
			words = []string{"sh", "-c", strings.Join(words, " ")}
		}
		return &template{args: literals(words...), dir: literal(string(f.Workdir)), env: env}, nil
	}
	if err := checkVariables(b, f.Env); err != nil {
		return nil, err
	}
	dir, err := parseWords(b, string(f.Workdir))
	if err != nil {
		return nil, invalid("--workdir: %v", err)
	}
	t := &template{dir: dir[0], env: env}
	if f.Shell {
		return t, t.setScript(b, strings.Join(words, " "))
	}
	return t, t.setWords(b, words)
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
	t.args, err = parseWords(b, words...)
	if !slices.ContainsFunc(t.args, pattern.hasPlaceholder) {
		t.args = append(t.args, pattern{{hole: wholeInput}})
	}
	return err
}

func (t *template) setScript(b *braces, source string) error {
	s, err := compileScript(source, b.find(source))
	if err == nil && !s.refers {
		if source = strings.TrimRight(source, " \t\r\n"); endsCommand.MatchString(source) {
			return invalid("--shell: appended to this script, the input would run as a command; write %s where it belongs", b.pair)
		}
		appended := mark{start: len(source) + 1, end: len(source) + 1 + len(wholeInput), hole: wholeInput}
		s, err = compileScript(source+" "+string(wholeInput), append(b.find(source), appended))
		if err == nil && s.endsInComment() {
			return invalid("--shell: appended to this script, the input would be lost in a comment; write %s where it belongs", b.pair)
		}
	}
	if err != nil {
		return err
	}
	t.args, t.parameters = literals("sh", "-c", s.text(), "sh"), s.parameters
	return nil
}

// usesNumber reports whether a task's command depends on its input's position.
func (t *template) usesNumber() bool {
	return t.dir.hasNumber() || slices.ContainsFunc(t.args, pattern.hasNumber) ||
		slices.ContainsFunc(t.parameters, func(p parameter) bool { return p.hole == inputNumber })
}

var endsCommand = regexp.MustCompile(`^$|[^\\][;&|]$`)

func (t *template) command(input string, number int) (*job.Command, error) {
	c := &job.Command{Args: make([]string, len(t.args), len(t.args)+len(t.parameters)), Env: t.env, Dir: t.dir.fill(input, number)}
	if c.Dir == "" && t.dir.hasPlaceholder() {
		return nil, invalid("input %d: %.80q makes --workdir empty, so it names no folder; leave that input out", number, input)
	}
	for i, p := range t.args {
		c.Args[i] = p.fill(input, number)
	}
	for _, p := range t.parameters {
		value, err := p.value(input, number)
		if err != nil {
			return nil, err
		}
		c.Args = append(c.Args, value)
	}
	return c, nil
}
