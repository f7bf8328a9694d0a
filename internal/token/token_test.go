package token

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

// newUser gives the test an empty home, and returns where its token belongs.
func newUser(t *testing.T) string {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv(Variable, "")
	path, err := defaultPath()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSourcesInOrder(t *testing.T) {
	path := newUser(t)
	expect := func(file string, want Token) {
		t.Helper()
		if got, err := Find(file, ""); got != want || err != nil {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	}
	made, err := FindOrCreate("", "")
	if err != nil {
		t.Fatal(err)
	}
	expect("", Token{made.Value, path})
	t.Setenv(Variable, "from-env")
	expect("", Token{"from-env", Variable})
	file := save(t, "from-file")
	expect(file, Token{"from-file", file})
}

func TestTheTLSFolderComesBetweenTheVariableAndTheConfigFolder(t *testing.T) {
	newUser(t)
	expect := func(dir, want string) {
		t.Helper()
		if got, err := Find("", dir); got.Value != want || err != nil {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
	usual, _ := FindOrCreate("", "")
	dir := filepath.Dir(save(t, "from-folder"))
	expect(dir, "from-folder")
	expect(t.TempDir(), usual.Value)
	t.Setenv(Variable, "from-env")
	expect(dir, "from-env")
}

func TestFindCreatesNothingAndSaysWhatToCopy(t *testing.T) {
	path := newUser(t)
	_, err := Find("", "")
	if !errors.Is(err, ErrNone) || !errors.Is(err, job.Unauthorized) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
	if _, err := FindOrCreate(filepath.Join(t.TempDir(), "misspelt"), ""); !errors.Is(err, job.Invalid) {
		t.Errorf("a missing named file: got %v", err)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("a token was created")
	}
}

func TestRacingDaemonsAgree(t *testing.T) {
	path := newUser(t)
	tokens := make([]Token, 16)
	var daemons sync.WaitGroup
	for i := range tokens {
		daemons.Go(func() {
			var err error
			if tokens[i], err = FindOrCreate("", ""); err != nil {
				t.Error(err)
			}
		})
	}
	daemons.Wait()
	for _, got := range tokens {
		if got != tokens[0] || len(got.Value) < 26 {
			t.Fatalf("got %v", tokens)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info, err)
	}
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("drafts were left: %v", files)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{"abc", "abc\n", "\uFEFFabc\r\n", "\r\n\n\tabc \n\n"} {
		if got, err := Find(save(t, text), ""); got.Value != "abc" || err != nil {
			t.Errorf("%q: got %q, %v", text, got.Value, err)
		}
	}
	for _, text := range []string{"", "\n", "abc\ndef", "ab c", "\xff\xfea\x00", strings.Repeat("a", maxLength+1)} {
		path := save(t, text)
		if _, err := Find(path, ""); !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), path) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
