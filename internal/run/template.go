package run

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// placeholder is the text that stands for a part of the input, such as "{/}".
type placeholder string

const (
	wholeInput  placeholder = "{}"
	inputNumber placeholder = "{#}"
)

var placeholders = []placeholder{wholeInput, "{.}", "{/}", "{//}", "{/.}", inputNumber}

// placeholderAt is the placeholder that text starts with, or "".
func placeholderAt(text string) placeholder {
	for _, p := range placeholders {
		if strings.HasPrefix(text, string(p)) {
			return p
		}
	}
	return ""
}

func (p placeholder) value(input string, number int) string {
	switch p {
	case "{.}":
		return dropExtension(input)
	case "{/}":
		return baseName(input)
	case "{//}":
		return dirName(input)
	case "{/.}":
		return dropExtension(baseName(input))
	case inputNumber:
		return strconv.Itoa(number)
	}
	return input
}

// These follow GNU parallel. Package path would clean the input, and differs on a final slash.

func baseName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

func dropExtension(path string) string {
	if dot := strings.LastIndexByte(path, '.'); dot > strings.LastIndexByte(path, '/') {
		return path[:dot]
	}
	return path
}

func dirName(path string) string {
	trimmed := strings.TrimRight(path, "/")
	if dir := strings.TrimRight(strings.TrimSuffix(trimmed, baseName(trimmed)), "/"); dir != "" {
		return dir
	}
	if strings.HasPrefix(path, "/") {
		return "/"
	}
	return "."
}

// pattern is a word divided at its placeholders. It is divided once, before any input is
// seen, so an input that looks like a placeholder stays as it is.
type pattern []piece

type piece struct {
	text string
	hole placeholder // follows the text, unless it is ""
}

func parsePattern(word string) pattern {
	var p pattern
	for i := 0; i < len(word); i++ {
		if hole := placeholderAt(word[i:]); hole != "" {
			p = append(p, piece{word[:i], hole})
			word, i = word[i+len(hole):], -1
		}
	}
	if word != "" {
		p = append(p, piece{text: word})
	}
	return p
}

func hasPlaceholder(word string) bool {
	return slices.ContainsFunc(parsePattern(word), func(p piece) bool { return p.hole != "" })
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
	args    []pattern
	dir     pattern
	env     []string
	numeric []placeholder // used in shell arithmetic, which would evaluate anything but a number
}

// newTemplate leaves the words as they are written if there is no input to put in them.
func newTemplate(f *Flags, words []string, noInput bool) (*template, error) {
	env, err := f.environment()
	if err != nil {
		return nil, err
	}
	t := &template{env: env}
	literal := func(word string) pattern { return pattern{{text: word}} }
	parse := parsePattern
	if noInput {
		parse = literal
	} else if !slices.ContainsFunc(words, hasPlaceholder) {
		if f.Shell {
			script := strings.TrimRight(strings.Join(words, " "), " \t\r\n")
			if endsCommand.MatchString(script) {
				return nil, invalid("--shell: appended to this script, the input would run as a command; write {} where it belongs")
			}
			words = []string{script}
		}
		words = append(words, string(wholeInput))
	}
	t.dir = parse(string(f.Workdir))
	switch {
	case !f.Shell:
	case noInput:
		words = []string{"sh", "-c", strings.Join(words, " ")}
	default:
		s, err := compileScript(strings.Join(words, " "))
		if err != nil {
			return nil, err
		}
		t.args, t.numeric = []pattern{literal("sh"), literal("-c"), literal(s.text()), literal("sh")}, s.numeric
		for _, p := range s.parameters {
			t.args = append(t.args, pattern{{hole: p}})
		}
		return t, nil
	}
	for _, word := range words {
		t.args = append(t.args, parse(word))
	}
	return t, nil
}

var (
	wholeNumber = regexp.MustCompile(`^[-+]?[0-9]+$`)
	endsCommand = regexp.MustCompile(`^$|[^\\][;&|]$`)
)

func (t *template) command(input string, number int) (*job.Command, error) {
	for _, p := range t.numeric {
		if value := p.value(input, number); !wholeNumber.MatchString(value) {
			return nil, invalid("input %d: %s stands in $(( )), so it must be a whole number, not %.80q", number, p, value)
		}
	}
	c := &job.Command{Args: make([]string, len(t.args)), Env: t.env, Dir: t.dir.fill(input, number)}
	for i, p := range t.args {
		c.Args[i] = p.fill(input, number)
	}
	return c, nil
}
