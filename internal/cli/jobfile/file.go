package jobfile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
)

// File is a valid job.
type File struct {
	Spec    job.Spec
	Tasks   []job.Task
	Durable *bool         // nil unless the file says
	JSON    []byte        // the job as the HTTP API takes it; nil for a sweep
	Dir     string        // from which its paths start
	Sender  *files.Sender // has the files that it sends

	name  string
	sends httpapi.Sends
}

var (
	errTooLarge = fmt.Errorf("it is over the limit of %d MiB; split the job", daemon.MaxBody>>20)
	errEmpty    = errors.New(`it is empty; write a job like {"tasks": [{"command": ["echo", "hello"]}]}`)
)

// Load reads the file at path, or stdin if that is "-". It gives up when ctx ends.
func Load(ctx context.Context, path string, stdin io.Reader) (*File, error) {
	return command.Interruptibly(ctx, func() (*File, error) {
		f, err := open(path, stdin)
		if err != nil {
			return nil, err
		}
		f.Dir = folderOf(path)
		return f, f.scan(ctx, f.sends)
	})
}

// folderOf is the current one for stdin, or for a pipe such as a shell's <(...).
func folderOf(path string) string {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/fd/") || path == "/dev/stdin" {
		return "."
	}
	folder, _ := filepath.Split(path) // Dir would misread ".." after a link
	if len(folder) > 1 {
		folder = strings.TrimSuffix(folder, "/")
	}
	return cmp.Or(folder, ".")
}

func open(path string, stdin io.Reader) (*File, error) {
	if path == "-" {
		return read("stdin", stdin)
	}
	opened, err := os.Open(path)
	if err != nil {
		return nil, job.Errorf(job.Invalid, `%v; give a file that holds a job, like {"tasks": [{"func": "noop"}]}`, err)
	}
	defer opened.Close()
	return read(path, opened)
}

// IsNamed reports whether a word can only be meant as a job's file.
func IsNamed(word string) bool {
	return word == "-" || slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(word)))
}

// isJSON goes by the name, or else by a brace at the start. Read as YAML, a missing comma could
// pass for part of a value.
func isJSON(name string, text []byte) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".json":
		return true
	case ".yaml", ".yml":
		return false
	}
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

func read(name string, from io.Reader) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), daemon.MaxBody+1))
	f := &File{name: name, JSON: text}
	switch {
	case err != nil:
	case len(text) > daemon.MaxBody:
		err = errTooLarge
	case len(bytes.TrimSpace(text)) == 0:
		err = errEmpty
	case !isJSON(name, text):
		f.JSON, err = fromYAML(text)
	}
	if err != nil {
		return nil, job.Errorf(job.Invalid, "%s: %v", name, err)
	}
	if f.Spec, f.Tasks, f.sends, err = httpapi.ParseJobFile(f.JSON); err != nil {
		return nil, f.Locate(err)
	}
	if err := job.ValidateWhole(f.Tasks); err != nil {
		return nil, f.Locate(err)
	}
	var stated struct{ Durable *bool }
	err = json.Unmarshal(f.JSON, &stated)
	f.Durable = stated.Durable
	return f, err
}

// Locate puts the file's name on a refusal of the job, and the line of the field that it names.
func (f *File) Locate(err error) error {
	refusal, ok := errors.AsType[*job.Error](err)
	if !ok {
		return err
	}
	problem, ofJob := strings.CutPrefix(refusal.Message, "job: ")
	if !ofJob || f.JSON == nil {
		return err
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(f.JSON), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if at := find(tokens, "."+problem); at > 0 {
		problem = fmt.Sprintf("line %d: %s", bytes.Count(f.JSON[:at], []byte("\n"))+1, problem)
	}
	return job.Errorf(refusal.Code, "%s: %s", f.name, problem)
}

// find reads a value, and returns the offset of the deepest part of it that is on a path such as
// ".tasks[3].timeout: ...", or zero. Of a field that is given twice, the second counts.
func find(tokens *jsontext.Decoder, path string) (at int64) {
	kind := tokens.PeekKind()
	if kind != '{' && kind != '[' {
		_ = tokens.SkipValue() // a mistake in the syntax stays, and ends the caller's loop
		return 0
	}
	_, err := tokens.ReadToken()
	for i := 0; err == nil && tokens.PeekKind() != '}' && tokens.PeekKind() != ']'; i++ {
		step := fmt.Sprintf("[%d]", i)
		if kind == '{' {
			key, _ := tokens.ReadToken()
			step = "." + key.String()
		}
		rest, onPath := strings.CutPrefix(path, step)
		if tokens.PeekKind() == 0 || !onPath || strings.IndexAny(rest, ".[:, ") != 0 {
			err = tokens.SkipValue()
			continue
		}
		if at = tokens.InputOffset(); kind == '[' {
			unread := tokens.UnreadBuffer()
			at += int64(len(unread) - len(bytes.TrimLeft(unread, ", \t\r\n")))
		}
		at = max(at, find(tokens, rest))
	}
	_, _ = tokens.ReadToken()
	return at
}
