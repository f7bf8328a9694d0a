package sweep

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	curlyBraces = "{}"
	// wordBreak joins the words of a command to be searched as one text. No argument can hold it.
	wordBreak = "\x00"

	// What GNU parallel accepts between the braces, after an optional number that picks a source.
	offeredForms = `|\.|/|//|/\.|#|%`
	perlForms    = `=(?s:.*?)=`
	plusForms    = `\+/|\+\.{1,3}|/?\.{2,3}|##|0#|0%` // those of --plus that look like no other program's syntax
)

var (
	usableBraces = regexp.MustCompile(`^[][{}<>()@%:,+~^]{2}$`)
	offeredForm  = regexp.MustCompile(`^(?:` + offeredForms + `)$`)
	// A number in braces after one of these is most often a count in a regular expression, a step in
	// git's reflog or a key in Perl.
	beforeForeignNumber = regexp.MustCompile(`(?:[])@\\]|\\[dswDSW]|\$\w+)$`)
	// A word in braces after one of these is a variable, a format or a template of some other program.
	beforeForeignName = regexp.MustCompile(`[%@{\\]$|\$\w+$`)
	plainName         = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)
	withinFindAction  = regexp.MustCompile(`\bfind[\s\x00](?s:.*[\s\x00])?-(?:exec|ok)(?:dir)?[\s\x00][^;]*$`)
)

// braces finds placeholders. Whatever GNU parallel would replace is replaced or refused, unless it is
// plainly another program's syntax. A guess either way would run a wrong command in silence.
type braces struct {
	pair    string
	pattern *regexp.Regexp // of those without a name, at the start of a text
	shape
}

// mark is a placeholder in a text, or something like one that must be refused.
type mark struct {
	start, end int
	hole       placeholder
	refusal    error
}

func newBraces(pair string, sh shape) (*braces, error) {
	if pair = cmp.Or(pair, curlyBraces); !usableBraces.MatchString(pair) {
		return nil, invalid("--braces: %.40q is not two of the characters {}[]<>()@%%:,+~^; write it like @@ or '<>'", pair)
	}
	forms := strings.Join([]string{offeredForms, perlForms, plusForms}, "|")
	pattern := `^` + regexp.QuoteMeta(pair[:1]) + `(?:(-?[0-9]+)\s*)??(` + forms + `)` + regexp.QuoteMeta(pair[1:])
	return &braces{pair, regexp.MustCompile(pattern), sh}, nil
}

// find returns the marks of a text, in order.
func (b *braces) find(text string) (marks []mark) {
	for at := 0; at < len(text); at++ {
		if text[at] != b.pair[0] {
			continue
		}
		before := text[:at]
		if b.pair != curlyBraces {
			before = "" // the user chose these because nothing else in the command looks like them
		}
		length, hole, why := b.read(before, text[at:])
		if length == 0 {
			continue
		}
		m := mark{start: at, end: at + length, hole: hole}
		if why != "" {
			m.refusal = b.refuse(text[m.start:m.end], why)
		}
		marks, at = append(marks, m), m.end-1
	}
	return marks
}

// read takes the placeholder that a text starts with, or says why it is refused. The length is 0 if there is none.
func (b *braces) read(before, text string) (length int, hole placeholder, why string) {
	match := b.pattern.FindStringSubmatch(text)
	if match == nil {
		return b.readName(before, text)
	}
	source, form := match[1], match[2]
	if b.isForeign(before, source, form) {
		return 0, hole, ""
	}
	hole.form = "{" + form + "}"
	if b.several && !hole.isCounter() {
		hole.column, _ = strconv.Atoi(source) // no number is 0, and objection refuses one that is too large
	}
	return len(match[0]), hole, b.objection(before, source, form)
}

// readName refuses a word that names no column, which is most often a slip or a header that was misread.
func (b *braces) readName(before, text string) (length int, hole placeholder, why string) {
	end := strings.IndexAny(text[1:], b.pair+wordBreak) + 1
	if b.names == nil || end == 0 || text[end] != b.pair[1] || strings.HasSuffix(before, "$") {
		return 0, hole, ""
	}
	suspect := false
	for _, form := range []string{"", "//", "/.", "/", "."} {
		name, ok := strings.CutSuffix(text[1:end], form)
		if !ok || name == "" {
			continue
		}
		if column := slices.Index(b.names, name) + 1; column > 0 {
			if slices.Contains(b.names[column:], name) {
				why = "names more than one column; rename one, or write its number"
			} else if b.width > len(b.names) {
				why = "names a column of one row, and -N gives a task several; write numbers, or leave out -N"
			}
			return end + 1, placeholder{"{" + form + "}", column}, why
		}
		suspect = suspect || plainName.MatchString(name) || slices.ContainsFunc(b.names, func(n string) bool { return strings.EqualFold(n, name) })
	}
	if !suspect || beforeForeignName.MatchString(before) {
		return 0, hole, ""
	}
	return end + 1, hole, "names no column; " + b.describeNames()
}

// isForeign recognises a shell's ${1}, and a count such as that of [0-9]{4}.
func (b *braces) isForeign(before, source, form string) bool {
	if strings.HasSuffix(before, "$") {
		return source != "" || form == "%" || !offeredForm.MatchString(form)
	}
	return b.mayBeForeignNumber(before, source, form) && !b.hasColumn(source)
}

func (b *braces) mayBeForeignNumber(before, source, form string) bool {
	isAddress := b.several && strings.HasSuffix(before, "}@") // {1}@{2}
	return source != "" && form == "" && !isAddress && beforeForeignNumber.MatchString(before)
}

// objection says why a placeholder cannot be filled in, or is empty.
func (b *braces) objection(before, source, form string) string {
	switch {
	case strings.HasPrefix(form, "="):
		return "is GNU parallel's Perl expression, which is not offered; compute the value in a --shell script"
	case !offeredForm.MatchString(form):
		return "belongs to GNU parallel's --plus, which is not offered; compute the value in a --shell script"
	case b.piped && (source != "" || form != "#" && form != "%"):
		return "stands for an input, and with --pipe a task gets that on its stdin; leave it out"
	case source != "" && !b.hasColumn(source):
		return "names a list or a column, and " + b.describeWidth()
	case b.mayBeForeignNumber(before, source, form) && b.several:
		return "could be an input or a count here"
	case b.mayBeForeignNumber(before, source, form):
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
	if b.several {
		return fmt.Sprintf("To tell placeholders from text, pass --braces %s and write them like %c1%[2]c and %[2]c2.%[2]c", other, other[0])
	}
	return fmt.Sprintf("If it is meant as text, pass --braces %s and write placeholders like %[1]s and %c.%[2]c", other, other[0])
}
