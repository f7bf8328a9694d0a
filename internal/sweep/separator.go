package sweep

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"
)

// separator divides a record into columns. Quotes work as in CSV, but package csv takes no
// regular expression, and sets no limit on a field whose quote is never closed.
type separator struct {
	pattern *regexp.Regexp
}

var tabs = &separator{regexp.MustCompile(`\t`)}

func newSeparator(text string) (*separator, error) {
	expression := text
	if utf8.RuneCountInString(text) == 1 {
		expression = regexp.QuoteMeta(text) // nobody means | or . as a pattern
	}
	pattern, err := regexp.Compile(expression)
	switch {
	case err != nil:
		return nil, invalid("--colsep: %v; write one character, or a pattern like '\\t' or ' +'", err)
	case pattern.MatchString(""), pattern.MatchString(`"`):
		return nil, invalid("--colsep: %.40q matches a quote or no text at all; write one character, or a pattern like '\\t' or ' +'", text)
	}
	return &separator{pattern}, nil
}

const padding = " \t\r\n\v\f"

var (
	errOpenQuote  = errors.New(`a quote opens a value and none closes it; close it, or write a quote that is text as in """a"`)
	errAfterQuote = errors.New(`text follows the quote that closes a value; check --colsep, or write quotes that are text as in """a"" b"`)
	errEmptyMatch = errors.New("--colsep matches no text at all; write a pattern that takes at least one character")
)

// split trims each value, but for what stands in quotes. More gives the next line of a value that goes on.
func (s *separator) split(rest string, more func() (string, error)) (values []string, err error) {
	for {
		value, after, found, err := s.cut(rest)
		if err != nil {
			return nil, err
		}
		if trimmed := strings.TrimLeft(value, padding); strings.HasPrefix(trimmed, `"`) {
			if value, rest, err = unquote(rest[len(value)-len(trimmed)+1:], more); err != nil {
				return nil, err
			}
			var stray string
			if stray, after, found, err = s.cut(rest); err != nil {
				return nil, err
			} else if strings.Trim(stray, padding) != "" {
				return nil, errAfterQuote
			}
		} else {
			value = strings.TrimRight(trimmed, padding)
		}
		if values, rest = append(values, value), after; !found {
			return values, nil
		}
	}
}

func (s *separator) cut(text string) (before, after string, found bool, err error) {
	at := s.pattern.FindStringIndex(text)
	switch {
	case at == nil:
		return text, "", false, nil
	case at[0] == at[1]:
		return "", "", false, errEmptyMatch
	}
	return text[:at[0]], text[at[1]:], true, nil
}

// unquote reads a value from after its opening quote.
func unquote(rest string, more func() (string, error)) (value, after string, err error) {
	var text strings.Builder
	for {
		part, after, closed := strings.Cut(rest, `"`)
		text.WriteString(part)
		switch {
		case closed && strings.HasPrefix(after, `"`):
			text.WriteByte('"')
			rest = after[1:]
		case closed:
			return text.String(), after, nil
		default:
			text.WriteByte('\n')
			if rest, err = more(); errors.Is(err, io.EOF) {
				return "", "", errOpenQuote
			} else if err != nil {
				return "", "", err
			}
		}
	}
}

// otherSeparator is advice if a text holds one of the usual separators, and not this one.
func (s *separator) otherSeparator(text string) string {
	for _, other := range []string{"\t", ";", ",", "|"} {
		if strings.Contains(text, other) && !s.pattern.MatchString(other) {
			return fmt.Sprintf("pass --colsep '%s'", strings.ReplaceAll(other, "\t", `\t`))
		}
	}
	return ""
}
