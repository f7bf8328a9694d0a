package run

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// script is a sh script whose placeholders have become references to its parameters. The text
// is the same for every input. Only the quoting around a reference depends on where it stands.
type script struct {
	body       strings.Builder
	parameters []parameter // $1, $2, ...
	refers     bool        // to any of them
	nesting    []scope
}

// parameter is a value that a script is given.
type parameter struct {
	hole    placeholder
	numeric bool // it stands in arithmetic
}

// value gives arithmetic a plain decimal number. It would evaluate other text, and take 010 for 8.
func (p parameter) value(input string, number int) (string, error) {
	value := p.hole.value(input, number)
	if !p.numeric {
		return value, nil
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return "", invalid("input %d: %s stands in $(( )), so it must be a whole number of 64 bits, not %.80q", number, p.hole, value)
	}
	return strconv.FormatInt(n, 10), nil
}

// scope is a construct that changes what quotes mean.
type scope struct {
	kind   scopeKind
	closer string
}

type scopeKind int

const (
	code scopeKind = iota
	singleQuoted
	doubleQuoted
	arithmetic
	comment
)

// compileScript replaces the marks of a script, but for those that a backslash escapes.
func compileScript(source string, marks []mark) (*script, error) {
	s := &script{parameters: []parameter{{hole: wholeInput}}, nesting: []scope{{kind: code}}}
	markAt := map[int]*mark{}
	for i, m := range marks {
		markAt[m.start] = &marks[i]
	}
	hereDocument := false
	for at := 0; at < len(source); {
		rest, in := source[at:], s.nesting[len(s.nesting)-1]
		if m := markAt[at]; m != nil {
			if m.refusal != nil {
				return nil, m.refusal
			}
			s.refer(m.hole, in.kind)
			at = m.end
			continue
		}
		length := 1
		expands := in.kind != singleQuoted && in.kind != comment
		switch {
		case hereDocument && expands && rest[0] == '\n':
			if len(marks) > 0 && marks[len(marks)-1].start > at {
				return nil, invalid("--shell: a placeholder cannot stand in or after a here-document; start with x={}; and use $x")
			}
			length = len(rest)
		case in.closer != "" && strings.HasPrefix(rest, in.closer):
			s.nesting = s.nesting[:len(s.nesting)-1]
			if length = len(in.closer); in.kind == comment {
				length = 0 // the newline also belongs to the code around it
			}
		case !expands:
		case (rest[0] == '$' || rest[0] == '\\' && in.kind == doubleQuoted) && markAt[at+1] != nil:
			s.body.WriteByte('\\') // or it would join the reference that follows
		case rest[0] == '\\' || strings.HasPrefix(rest, "$$") && markAt[at+2] != nil:
			length = min(2, len(rest))
		case strings.HasPrefix(rest, "$(("):
			length = s.enter("$((", arithmetic, "))")
		case strings.HasPrefix(rest, "$("):
			length = s.enter("$(", code, ")")
		case rest[0] == '`':
			s.enter("`", code, "`")
		case in.kind == doubleQuoted:
		case rest[0] == '(':
			s.enter("(", in.kind, ")")
		case rest[0] == '"':
			s.enter(`"`, doubleQuoted, `"`)
		case in.kind == arithmetic:
		case rest[0] == '\'':
			s.enter("'", singleQuoted, "'")
		case rest[0] == '#' && startsWord.MatchString(source[max(0, at-2):at]):
			s.enter("#", comment, "\n")
		case startsCase.MatchString(rest) && startsCommand.MatchString(source[:at]):
			length = s.enter("case", code, "esac") // or the ) after a pattern would end a $(
		case strings.HasPrefix(rest, "<<<"):
			length = len("<<<")
		case strings.HasPrefix(rest, "<<"):
			hereDocument = true
		}
		s.body.WriteString(rest[:length])
		at += length
	}
	return s, nil
}

var (
	startsWord    = regexp.MustCompile(`^$|(^|[^\\])[\s;&|(]$`)
	startsCase    = regexp.MustCompile(`^case\s`)
	startsCommand = regexp.MustCompile("(^|[;&|(){`\n]|\\b(if|then|else|elif|while|until|do)\\s)\\s*$")
)

func (s *script) endsInComment() bool { return s.nesting[len(s.nesting)-1].kind == comment }

func (s *script) enter(opener string, kind scopeKind, closer string) int {
	s.nesting = append(s.nesting, scope{kind, closer})
	return len(opener)
}

func (s *script) refer(hole placeholder, in scopeKind) {
	s.refers = true
	p := parameter{hole, in == arithmetic || in == doubleQuoted && s.nesting[len(s.nesting)-2].kind == arithmetic}
	if !slices.Contains(s.parameters, p) {
		s.parameters = append(s.parameters, p)
	}
	reference := fmt.Sprintf("${_h%d}", slices.Index(s.parameters, p)+1)
	switch in {
	case code:
		reference = `"` + reference + `"`
	case singleQuoted:
		reference = `'"` + reference + `"'`
	}
	s.body.WriteString(reference)
}

// text copies the parameters to variables first, since functions, set and shift change $1.
func (s *script) text() string {
	var copies []string
	for i := range s.parameters {
		copies = append(copies, fmt.Sprintf("_h%d=${%[1]d}", i+1))
	}
	return strings.Join(copies, " ") + "; " + s.body.String()
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+:,./=-]*$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellQuote(word)
	}
	return strings.Join(quoted, " ")
}

// shellLine is a command as one would type it.
func shellLine(c *job.Command) string {
	var words []string
	if len(c.Env) > 0 {
		words = append([]string{"env"}, c.Env...)
	}
	line := shellWords(append(words, c.Args...))
	if c.Dir != "" {
		return "(cd -- " + shellQuote(c.Dir) + " && " + line + ")"
	}
	return line
}
