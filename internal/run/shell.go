package run

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// script is a sh script whose placeholders have become references to its parameters. The text
// is the same for every input. Only the quoting around a reference depends on where it stands.
type script struct {
	body       strings.Builder
	parameters []placeholder // $1, $2, ...
	numeric    []placeholder
	nesting    []scope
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

func compileScript(source string) (*script, error) {
	s := &script{parameters: []placeholder{wholeInput}, nesting: []scope{{kind: code}}}
	hereDocument := false
	for at := 0; at < len(source); {
		rest, in := source[at:], s.nesting[len(s.nesting)-1]
		if p := placeholderAt(rest); p != "" {
			s.refer(p, in.kind)
			at += len(p)
			continue
		}
		length := 1
		expands := in.kind != singleQuoted && in.kind != comment
		switch {
		case hereDocument && expands && rest[0] == '\n':
			if hasPlaceholder(rest) {
				return nil, invalid("--shell: a placeholder cannot stand in or after a here-document; start with x={}; and use $x")
			}
			length = len(rest)
		case in.closer != "" && strings.HasPrefix(rest, in.closer):
			s.nesting = s.nesting[:len(s.nesting)-1]
			if length = len(in.closer); in.kind == comment {
				length = 0 // the newline also belongs to the code around it
			}
		case !expands:
		case (rest[0] == '$' || rest[0] == '\\' && in.kind == doubleQuoted) && placeholderAt(rest[1:]) != "":
			s.body.WriteByte('\\') // or it would join the reference that follows
		case rest[0] == '\\' || strings.HasPrefix(rest, "$$") && placeholderAt(rest[2:]) != "":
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

var startsWord = regexp.MustCompile(`^$|(^|[^\\])[\s;&|(]$`)

func (s *script) enter(opener string, kind scopeKind, closer string) int {
	s.nesting = append(s.nesting, scope{kind, closer})
	return len(opener)
}

func (s *script) refer(p placeholder, in scopeKind) {
	if !slices.Contains(s.parameters, p) {
		s.parameters = append(s.parameters, p)
	}
	if in == arithmetic || in == doubleQuoted && s.nesting[len(s.nesting)-2].kind == arithmetic {
		s.numeric = append(s.numeric, p)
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
		copies = append(copies, fmt.Sprintf("_h%d=$%[1]d", i+1))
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

// shellLine is a command as one would type it.
func shellLine(c *job.Command) string {
	var words []string
	if len(c.Env) > 0 {
		words = append([]string{"env"}, c.Env...)
	}
	words = append(words, c.Args...)
	for i, word := range words {
		words[i] = shellQuote(word)
	}
	line := strings.Join(words, " ")
	if c.Dir != "" {
		return "(cd -- " + shellQuote(c.Dir) + " && " + line + ")"
	}
	return line
}
