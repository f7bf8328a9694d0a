package token

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
)

const (
	// Variable is the environment variable that holds the token.
	Variable = "HARRIER_TOKEN"
	// File is the name of the token in a TLS folder, and in the config folder.
	File = "token"

	maxLength = 1024
	maxFile   = 64 << 10
)

// ErrNone matches the error of Find when no source holds a token.
var ErrNone = errors.New("no token")

// Token is the secret and the place that it came from.
type Token struct {
	Value  string
	Source string // a path, Variable, or other words
}

// New makes up a token.
func New() string { return rand.Text() }

// Find reads the token from the first of file, Variable, the task that this process serves, the TLS folder and the config folder.
// Either argument may be empty.
func Find(file, tlsDir string) (Token, error) {
	if file != "" {
		t, err := read(file)
		if errors.Is(err, fs.ErrNotExist) {
			err = job.Errorf(job.Invalid, "token: the file %s does not exist; save the output of `harrier token` there, from a machine of the cluster", file)
		}
		return t, err
	}
	if text := os.Getenv(Variable); text != "" {
		return Parse(text, Variable)
	}
	if parent := nest.FromEnvironment(context.Background()); parent != nil {
		if h := parent.Heritage(); h.Token != "" { // the files would have the cluster's
			return Token{Value: h.Token, Source: "the task that started this process"}, nil
		}
	}
	if tlsDir != "" {
		if t, err := read(filepath.Join(tlsDir, File)); !errors.Is(err, fs.ErrNotExist) {
			return t, err
		}
	}
	path, err := defaultPath()
	if err != nil {
		return Token{}, err
	}
	t, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", ErrNone, job.Errorf(job.Unauthorized,
			"run `harrier token` on the machine of the first scheduler, and copy what it prints into %s or %s; "+
				"or start a new cluster, which makes one, with `harrier dev` or `harrier scheduler`", path, Variable))
	}
	return t, err
}

// FindOrCreate is Find for the first daemon of a cluster: with no token anywhere, it saves a new
// one in the user's config folder. Daemons that do so at the same time get the same token.
func FindOrCreate(file, tlsDir string) (Token, error) {
	t, err := Find(file, tlsDir)
	if !errors.Is(err, ErrNone) {
		return t, err
	}
	path, err := defaultPath()
	if err != nil {
		return Token{}, err
	}
	if err := create(path); err != nil {
		return Token{}, job.Errorf(job.Invalid, "token: cannot save a new one: %v; make that folder writable, or set %s", err, Variable)
	}
	return read(path)
}

// Parse takes the token out of text as an editor may have saved it.
func Parse(text, source string) (Token, error) {
	value := strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	unfit := strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' })
	switch {
	case value == "":
		return Token{}, job.Errorf(job.Invalid, "token: %s is empty; put the cluster's token in it, or remove it", source)
	case unfit || len(value) > maxLength:
		return Token{}, job.Errorf(job.Invalid,
			"token: %s must hold one word of at most %d ASCII characters; put only the output of `harrier token` in it", source, maxLength)
	}
	return Token{Value: value, Source: source}, nil
}

// Explain adds to the cluster's refusal of t the place where the right token belongs.
func (t Token) Explain(err error) error {
	if errors.Is(err, job.Unauthorized) && access.IsTenants(t.Value) {
		return fmt.Errorf("%w (it came from %s)", err, t.Source)
	}
	if errors.Is(err, job.Unauthorized) {
		return fmt.Errorf("%w (the refused token came from %s: put the cluster's token there, or a tenant's secret)", err, t.Source)
	}
	return err
}

func defaultPath() (string, error) {
	folder, err := os.UserConfigDir()
	if err != nil {
		return "", job.Errorf(job.Invalid, "token: no config folder to keep it in: %v; set %s", err, Variable)
	}
	return filepath.Join(folder, "harrier", File), nil
}

func read(path string) (Token, error) {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, maxFile))
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Token{}, err
	case err != nil:
		return Token{}, job.Errorf(job.Invalid, "token: %v; name a file that this user can read, or set %s", err, Variable)
	}
	return Parse(string(text), path)
}

// create links a finished file into place. Unlike a rename, a link never replaces the token of a
// daemon that got there first.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".token-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(New() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
