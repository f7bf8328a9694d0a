package run

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	curlyBraces = "{}"
	// wordBreak joins the words of a command to be searched as one text. No argument can hold it.
	wordBreak = "\x00"

	// What GNU parallel accepts between the braces, after an optional number that picks a source.
	offeredForms = `|\.|/|//|/\.|#`
	slotForms    = `0?%`
	perlForms    = `=(?s:.*?)=`
	plusForms    = `\+/|\+\.{1,3}|/?\.{2,3}|##|0#` // those of --plus that look like no other program's syntax
)

var (
	usableBraces = regexp.MustCompile(`^[][{}<>()@%:,+~^]{2}$`)
	offeredForm  = regexp.MustCompile(`^(?:` + offeredForms + `)$`)
	// A number in braces after one of these is most often a count in a regular expression, a step in
	// git's reflog or a key in Perl.
	beforeForeignNumber = regexp.MustCompile(`(?:[])@\\]|\\[dswDSW]|\$\w+)$`)
	withinFindAction    = regexp.MustCompile(`\bfind[\s\x00](?s:.*[\s\x00])?-(?:exec|ok)(?:dir)?[\s\x00][^;]*$`)
)

// braces finds placeholders. Whatever GNU parallel would replace is replaced or refused, unless it is
// plainly another program's syntax. A guess either way would run a wrong command in silence.
type braces struct {
	pair    string
	pattern *regexp.Regexp
}

// mark is a placeholder in a text, or something like one that must be refused.
type mark struct {
	start, end int
	hole       placeholder
	refusal    error
}

func newBraces(pair string) (*braces, error) {
	if pair = cmp.Or(pair, curlyBraces); !usableBraces.MatchString(pair) {
		return nil, invalid("--braces: %.40q is not two of the characters {}[]<>()@%%:,+~^; write it like @@ or '<>'", pair)
	}
	forms := strings.Join([]string{offeredForms, slotForms, perlForms, plusForms}, "|")
	pattern := regexp.QuoteMeta(pair[:1]) + `(?:(-?[0-9]+)\s*)??(` + forms + `)` + regexp.QuoteMeta(pair[1:])
	return &braces{pair, regexp.MustCompile(pattern)}, nil
}

// find returns the marks of a text, in order.
func (b *braces) find(text string) (marks []mark) {
	for _, at := range b.pattern.FindAllStringSubmatchIndex(text, -1) {
		m := mark{start: at[0], end: at[1]}
		source, form := "", text[at[4]:at[5]]
		if at[2] >= 0 {
			source = text[at[2]:at[3]]
		}
		before := text[:m.start]
		if b.pair != curlyBraces {
			before = "" // the user chose these because nothing else in the command looks like them
		}
		if isForeign(before, source, form) {
			continue
		}
		if why := objection(before, source, form); why != "" {
			m.refusal = b.refuse(text[m.start:m.end], why)
		} else {
			m.hole = placeholder("{" + form + "}")
		}
		marks = append(marks, m)
	}
	return marks
}

// isForeign recognises a shell's ${1}, and a count such as that of [0-9]{4}.
func isForeign(before, source, form string) bool {
	if strings.HasSuffix(before, "$") {
		return source != "" || !offeredForm.MatchString(form)
	}
	return mayBeForeignNumber(before, source, form) && !isOnlySource(source)
}

func mayBeForeignNumber(before, source, form string) bool {
	return source != "" && form == "" && beforeForeignNumber.MatchString(before)
}

// isOnlySource is true of the first source, and of the last.
func isOnlySource(source string) bool {
	n, err := strconv.Atoi(source)
	return err == nil && (n == 1 || n == -1)
}

// objection says why a placeholder cannot be filled in, or is empty.
func objection(before, source, form string) string {
	switch {
	case strings.HasSuffix(form, "%"):
		return "is GNU parallel's slot number, which is not offered; use {#} for a name of the task's own, or --resource gpu=1 for a GPU"
	case strings.HasPrefix(form, "="):
		return "is GNU parallel's Perl expression, which is not offered; compute the value in a --shell script"
	case !offeredForm.MatchString(form):
		return "belongs to GNU parallel's --plus, which is not offered; compute the value in a --shell script"
	case source != "" && !isOnlySource(source):
		return "names a source of inputs, and a run has only one; write {} for the input"
	case mayBeForeignNumber(before, source, form):
		return "could be the input or a count here; write {} for the input"
	case source == "" && form == "" && withinFindAction.MatchString(before):
		return "could be the input or the file that find has found; write {1} for the input"
	}
	return ""
}

func (b *braces) refuse(spelling, why string) error {
	return invalid("%.60q %s. %s", strings.ReplaceAll(spelling, wordBreak, " "), why, b.escapeAdvice())
}

func (b *braces) escapeAdvice() string {
	other := "@@"
	if b.pair == other {
		other = "::"
	}
	return fmt.Sprintf("If it is meant as text, pass --braces %s and write placeholders like %[1]s and %c.%[2]c", other, other[0])
}
