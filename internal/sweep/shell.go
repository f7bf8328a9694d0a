package sweep

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// script is a sh script whose placeholders become references to its parameters. No value is ever
// part of its text. Only the quoting around a reference depends on where it stands.
type script struct {
	references []reference
	body       strings.Builder // what follows the last of them
	parameters []parameter
	nesting    []scope
}

// reference is a placeholder in a script, with the text before it.
type reference struct {
	before    string
	parameter int
	in        scopeKind
}

// parameter is the values of one placeholder.
type parameter struct {
	hole    placeholder
	numeric bool // it stands in arithmetic
}

// values gives arithmetic a plain decimal number. It would evaluate other text, and take 010 for 8.
func (p parameter) values(f filling) ([]string, error) {
	values := p.hole.values(f)
	if !p.numeric {
		return values, nil
	}
	text := strings.Join(values, " ")
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return nil, invalid("input %d: a placeholder stands in $(( )), so it must be a whole number of 64 bits, not %.80q", f.Number, text)
	}
	return []string{strconv.FormatInt(n, 10)}, nil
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
func compileScript(source string, marks []mark, sh shape) (*script, error) {
	s := &script{parameters: []parameter{{hole: placeholder{form: wholeValue}}}, nesting: []scope{{kind: code}}}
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
			if sh.several && m.hole.isAll() && !mayBeSeveral(source[:at], source[m.end:], in.kind, sh) {
				return nil, invalid("--shell: %s stands for several values, so it must be a word of its own; "+
					"pick one by its number, as in {1}, or loop with: for x in %[1]s; do ...; done", source[at:m.end])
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

// mayBeSeveral is false where several values would do harm: x={} would run the second as a command.
// GNU parallel repeats the word for each value of -N, which cannot be done in a script without parsing it.
func mayBeSeveral(before, after string, in scopeKind, sh shape) bool {
	const breaks = " \t\n;&|()<>`"
	switch in {
	case arithmetic:
		return false
	case comment:
		return true
	case singleQuoted, doubleQuoted:
		if !sh.gathered {
			return true
		}
		before, after = strings.TrimRight(before, `'"`), strings.TrimLeft(after, `'"`)
	case code:
	}
	return (before == "" || strings.Contains(breaks, before[len(before)-1:]) || in != code && strings.HasSuffix(before, "=")) &&
		(after == "" || strings.Contains(breaks, after[:1]))
}

func (s *script) refer(hole placeholder, in scopeKind) {
	p := parameter{hole, in == arithmetic || in == doubleQuoted && s.nesting[len(s.nesting)-2].kind == arithmetic}
	if !slices.Contains(s.parameters, p) {
		s.parameters = append(s.parameters, p)
	}
	s.references = append(s.references, reference{s.body.String(), slices.Index(s.parameters, p), in})
	s.body.Reset()
}

// args copies the values to variables first, since functions, set and shift change $1.
func (s *script) args(f filling) ([]string, error) {
	var all []string
	starts := make([]int, len(s.parameters)+1) // of each parameter's values in all
	for i, p := range s.parameters {
		values, err := p.values(f)
		if err != nil {
			return nil, err
		}
		all = append(all, values...)
		starts[i+1] = len(all)
	}
	var text []byte
	for n := 1; n <= len(all); n++ {
		text = fmt.Appendf(text, "_h%d=${%[1]d} ", n)
	}
	if len(all) > 0 {
		text = append(text[:len(text)-1], "; "...)
	}
	for _, r := range s.references {
		text = r.appendTo(text, starts[r.parameter], starts[r.parameter+1])
	}
	return append([]string{"sh", "-c", string(text) + s.body.String(), "sh"}, all...), nil
}

// appendTo refers to some of the values, with spaces between them.
func (r reference) appendTo(text []byte, start, end int) []byte {
	format := "${_h%d}"
	switch r.in {
	case code:
		format = `"` + format + `"`
	case singleQuoted:
		format = `'"` + format + `"'`
	}
	text = append(text, r.before...)
	if start == end && r.in == code {
		return append(text, "${_h0-}"...) // no word, and yet what follows does not start one
	}
	for i := start; i < end; i++ {
		if i > start {
			text = append(text, ' ')
		}
		text = fmt.Appendf(text, format, i+1)
	}
	return text
}
