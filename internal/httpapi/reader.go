package httpapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/harrier-sched/harrier/internal/job"
)

// reader walks JSON. Unlike json.Unmarshal, it knows the path of a wrong value,
// matches names exactly, and refuses a field that is given twice. A null field counts as left out.
type reader struct{ *cursor }

type cursor struct {
	source   bytes.Buffer
	tokens   jsontext.Decoder
	lastName string
}

var cursors = sync.Pool{New: func() any { return new(cursor) }}

// lenient leaves repeated names to the reader, and turns half a surrogate pair into U+FFFD.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// readBody reads a body that is one object, in one pass. If the body is malformed anywhere, that is the error.
func readBody[T any](body []byte, want string, fields []field[T], into *T) error {
	if !utf8.Valid(body) {
		return errors.New("the body is not UTF-8; save it as UTF-8, and put other bytes in the _base64 fields")
	}
	r := reader{cursors.Get().(*cursor)}
	r.source = *bytes.NewBuffer(body)
	r.tokens.Reset(&r.source, lenient...)
	err := readFields(r, want, fields, into)
	if err == nil && len(bytes.TrimLeft(body[r.tokens.InputOffset():], " \t\r\n")) > 0 {
		err = errors.New("the body goes on after its first value")
	}
	r.source, r.lastName = bytes.Buffer{}, ""
	r.tokens.Reset(&r.source) // so that the pool does not keep the body
	cursors.Put(r.cursor)
	if err != nil {
		return cmp.Or(checkSyntax(body), err)
	}
	return nil
}

func checkSyntax(body []byte) error {
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return errors.New("the body is empty; send the job as JSON")
	case jsontext.Value(body).IsValid(lenient...):
		return nil
	}
	err := json.Unmarshal(body, new(struct{}))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := body[:max(syntax.Offset-1, 0)]
		line := bytes.Count(before, []byte("\n")) + 1
		column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
		return fmt.Errorf("malformed JSON at line %d, column %d: %w", line, column, err)
	}
	return err
}

// peek is the kind of the value that comes next: its first byte, or '0' for any number.
func (r reader) peek() jsontext.Kind { return r.tokens.PeekKind() }

// next is nil, a string, a bool, a json.Number or a json.Delim.
func (r reader) next() (json.Token, error) {
	token, err := r.tokens.ReadToken()
	switch kind := token.Kind(); {
	case err != nil, kind == 'n':
		return nil, err
	case kind == '"':
		return token.String(), nil
	case kind == '0':
		return json.Number(token.String()), nil
	case kind == 't', kind == 'f':
		return token.Bool(), nil
	default:
		return json.Delim(kind), nil
	}
}

func (r reader) atNull() bool { return r.peek() == 'n' }

// pathError gathers its path on the way out, so that good input pays nothing for it.
type pathError struct {
	path    string
	problem error
}

func (e *pathError) Error() string {
	return strings.TrimPrefix(e.path, ".") + ": " + e.problem.Error()
}

func under(step string, err error) error {
	if inner, ok := errors.AsType[*pathError](err); ok {
		return &pathError{step + inner.path, inner.problem}
	}
	if _, ok := errors.AsType[*job.Error](err); ok {
		return err // it names its own place
	}
	return &pathError{step, err}
}

// shown keeps a huge value out of a message.
func shown(text string) string {
	const most = 60
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

func mismatch(got json.Token, want string) error {
	found := shown(fmt.Sprint(got))
	switch got := got.(type) {
	case nil:
		found = "null"
	case string:
		found = strconv.Quote(found)
	case json.Delim:
		found = map[json.Delim]string{'[': "a list", '{': "an object"}[got]
	}
	return fmt.Errorf("%s is not %s", found, want)
}

// group reads an object or a list, calling member until it has no more.
func (r reader) group(opener jsontext.Kind, want string, member func(i int) error) error {
	if r.peek() != opener {
		return r.onlyNull(want)
	}
	_, err := r.tokens.ReadToken()
	for i := 0; err == nil; i++ {
		if next := r.peek(); next == ']' || next == '}' {
			_, err = r.tokens.ReadToken()
			break
		}
		err = member(i)
	}
	return err
}

// onlyNull reads a value that is not of the wanted kind.
func (r reader) onlyNull(want string) error {
	token, err := r.next()
	if err != nil || token == nil {
		return err
	}
	return mismatch(token, want)
}

func (r reader) list(want string, item func(i int) error) error {
	return r.group('[', want, func(i int) error {
		if err := item(i); err != nil {
			return under(fmt.Sprintf("[%d]", i), err)
		}
		return nil
	})
}

func (r reader) object(want string, value func(key string) error) error {
	return r.group('{', want, func(int) error {
		key, err := r.word()
		if err != nil {
			return err
		}
		if err := value(key); err != nil {
			return under("."+shown(key), err)
		}
		return nil
	})
}

// field is one name that an object may have, and how its value gets into a T.
type field[T any] struct {
	name string
	read func(reader, *T) error
}

func readFields[T any](r reader, want string, fields []field[T], into *T) error {
	var seen uint64
	return r.group('{', want, func(int) error {
		token, err := r.tokens.ReadToken()
		if err != nil {
			return err
		}
		name := token.String() // it stays on the stack
		switch i := slices.IndexFunc(fields, func(f field[T]) bool { return f.name == name }); {
		case i < 0:
			err = fmt.Errorf("unknown field; the fields are %s", strings.Join(namesOf(fields), ", "))
		case seen&(1<<i) != 0:
			err = errTwice
		default:
			seen |= 1 << i
			err = fields[i].read(r, into)
		}
		if err != nil {
			return under("."+shown(name), err)
		}
		return nil
	})
}

func namesOf[T any](fields []field[T]) []string {
	return viewAll(fields, func(f field[T]) string { return f.name })
}

// scalar hands the next value to use, if it is a T.
func scalar[T any](r reader, want string, use func(T) error) error {
	token, err := r.next()
	if err != nil || token == nil {
		return err
	}
	value, ok := token.(T)
	if !ok {
		return mismatch(token, want)
	}
	return use(value)
}

const wantString = "a string; put it in double quotes"

// word reads a string in a place where null cannot mean "left out".
func (r reader) word() (string, error) {
	if r.peek() == '"' {
		token, err := r.tokens.ReadToken()
		return token.String(), err
	}
	token, err := r.next()
	return "", cmp.Or(err, mismatch(token, wantString))
}

// words reads a list of strings.
func (r reader) words(want string, use func(string) error) error {
	return r.list(want, func(int) error {
		text, err := r.word()
		if err != nil {
			return err
		}
		return use(text)
	})
}

func (r reader) text(into *string) (err error) {
	if r.peek() != '"' {
		return r.onlyNull(wantString)
	}
	*into, err = r.word()
	return err
}

// name is text for a value that task after task repeats. They then share one string.
func (r reader) name(into *string) error {
	if r.peek() != '"' {
		return r.onlyNull(wantString)
	}
	token, err := r.tokens.ReadToken()
	if text := token.String(); text != r.lastName {
		r.lastName = strings.Clone(text)
	}
	*into = r.lastName
	return err
}

func (r reader) flag(into *bool) error {
	return scalar(r, "true or false", func(value bool) error { *into = value; return nil })
}

func (r reader) integer(set func(int)) error {
	const want = "a whole number; write it like 3"
	return scalar(r, want, func(number json.Number) error {
		digits := string(number)
		if whole, fraction, _ := strings.Cut(digits, "."); strings.Trim(fraction, "0") == "" {
			digits = whole // some encoders write 3.0
		}
		n, err := strconv.ParseInt(digits, 10, 32)
		if errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("%s is too far from 0; it must fit in 32 bits", shown(string(number)))
		} else if err != nil {
			return mismatch(number, want)
		}
		set(int(n))
		return nil
	})
}

func (r reader) duration(set func(time.Duration)) error {
	token, err := r.next()
	if err != nil || token == nil {
		return err
	}
	d, err := job.ParseDuration(fmt.Sprint(token))
	if err != nil {
		return mismatch(token, "a duration; write it like 250ms, 5s or 48h")
	}
	set(d)
	return nil
}

func (r reader) pairs(into *map[string]string) error {
	return r.object(`an object; write it like {"name": "value"}`, func(key string) (err error) {
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[key], err = r.word()
		return err
	})
}

// compact reads any value without its spacing, so that how a file was saved never reaches a task.
func (r reader) compact() ([]byte, error) {
	raw, err := r.tokens.ReadValue()
	if err != nil {
		return nil, err
	}
	if kind := raw.Kind(); kind != '{' && kind != '[' || !hasSpacing(raw) {
		return raw.Clone(), nil
	}
	compacted := raw.Clone()
	err = compacted.Compact(lenient...)
	return compacted, err
}

func hasSpacing(text []byte) bool {
	return slices.ContainsFunc(text, func(c byte) bool { return c <= ' ' })
}

// A spelling turns a string of the request into the bytes that it stands for.
type spelling func(text string) ([]byte, error)

func plain(text string) ([]byte, error) { return []byte(text), nil }

func inBase64(text string) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, mismatch(text, "base64; use the standard alphabet, with padding")
	}
	return data, nil
}
