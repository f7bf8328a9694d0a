package proc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestExit(t *testing.T) {
	r := newRunner(t, 0)
	for script, want := range map[string]Exit{"exit 0": {}, "exit 137": {Code: 137}, "kill -9 $$": {Code: 137, Signal: 9}} {
		if got, err := r.Run(t.Context(), Command{Args: shell(script)}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v, want %+v", script, got, err, want)
		}
	}
}

func TestArgumentsKeepTheirBytes(t *testing.T) {
	args := []string{`a "b" 'c'`, "two\nlines", "$x", "-n", "\xff\xfe", ""}
	got := output(t, newRunner(t, 0), Command{Args: shell(`printf '%s|' "$@"`, args...)})
	if want := strings.Join(args, "|") + "|"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLongArgumentsArriveWhole(t *testing.T) {
	r, long := newRunner(t, 0), strings.Repeat("0123456789", 10_000)
	for _, args := range [][]string{{long, long, long, long}, {"short"}} {
		if got := output(t, r, Command{Args: shell(`printf %s "$@"`, args...)}); got != strings.Join(args, "") {
			t.Errorf("got %d bytes of %d arguments", len(got), len(args))
		}
	}
}

func TestStreamsKeepTheirBytes(t *testing.T) {
	input := make([]byte, 3<<20)
	for i := range input {
		input[i] = byte(i + i>>8)
	}
	var stdout, stderr bytes.Buffer
	_, err := newRunner(t, 0).Run(t.Context(), Command{Args: shell("cat; echo done >&2"), Stdin: input, Stdout: &stdout, Stderr: &stderr})
	if err != nil || !bytes.Equal(stdout.Bytes(), input) || stderr.String() != "done\n" {
		t.Errorf("got %v, %d bytes of %d, and %q", err, stdout.Len(), len(input), &stderr)
	}
}

func TestAbsentOrUnreadInput(t *testing.T) {
	r := newRunner(t, 0)
	if got := output(t, r, Command{Args: []string{"cat"}}); got != "" {
		t.Errorf("got %q", got)
	}
	if got := output(t, r, Command{Args: []string{"echo", "hi"}, Stdin: make([]byte, 1<<20)}); got != "hi\n" {
		t.Errorf("got %q", got)
	}
}

func TestFailedWriterDoesNotStopTheProgram(t *testing.T) {
	calls := 0
	broken := writerFunc(func([]byte) (int, error) { calls++; return 0, io.ErrClosedPipe })
	exit, err := newRunner(t, 0).Run(t.Context(), Command{Args: []string{"cat"}, Stdin: make([]byte, 1<<20), Stdout: broken})
	if err != nil || exit.Code != 0 || calls != 1 {
		t.Errorf("got %+v, %v after %d writes", exit, err, calls)
	}
}

func TestEnvironment(t *testing.T) {
	t.Setenv("SECRET", "not for tasks")
	r, dir := newRunner(t, 0), t.TempDir()
	path := "PATH=" + os.Getenv("PATH") + "\n"
	got := output(t, r, Command{Args: []string{"env"}, Env: []string{"BASE=x", "NEW=a=b", "BASE=task"}, Dir: dir})
	if want := path + "BASE=task\nPWD=" + dir + "\nNEW=a=b\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := output(t, r, Command{Args: []string{"env"}}); got != path+"BASE=base\n" {
		t.Errorf("the next task got %q", got)
	}
}

func writeFile(t *testing.T, path, text string, mode os.FileMode) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestProgramIsFoundAsTheTaskWouldFindIt(t *testing.T) {
	r, dir := newRunner(t, 0), t.TempDir()
	writeFile(t, dir+"/plain/tool", "", 0o644)
	writeFile(t, dir+"/bin/tool", "#!/bin/sh\necho found\n", 0o755)
	for _, c := range []Command{
		{Args: []string{"tool"}, Env: []string{"PATH=" + dir + "/plain:" + dir + "/bin"}},
		{Args: []string{"tool"}, Env: []string{"PATH=bin"}, Dir: dir},
		{Args: []string{"bin/tool"}, Dir: dir},
	} {
		if got := output(t, r, c); got != "found\n" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestStartErrorsNameTheCause(t *testing.T) {
	r, dir := newRunner(t, 0), t.TempDir()
	plain := writeFile(t, dir+"/plain", "echo\n", 0o644)
	for want, c := range map[string]Command{
		"command is empty":       {},
		"not found in PATH":      {Args: []string{"sh"}, Env: []string{"PATH=" + dir}},
		"program not found":      {Args: []string{"./absent"}, Dir: dir},
		`/absent" is missing`:    {Args: []string{"true"}, Dir: dir + "/absent"},
		"not a directory":        {Args: []string{"true"}, Dir: plain},
		"permission denied":      {Args: []string{plain}},
		"chmod +x":               {Args: []string{"plain"}, Env: []string{"PATH=" + dir}},
		"it is a folder":         {Args: []string{dir}},
		"begin a script with":    {Args: []string{writeFile(t, dir+"/bare", "echo\n", 0o755)}},
		"CRLF":                   {Args: []string{writeFile(t, dir+"/crlf", "#!/bin/sh\r\necho\r\n", 0o755)}},
		"argument list too long": {Args: []string{"true", strings.Repeat("x", 8<<20)}},
		"NUL":                    {Args: []string{"true", "a\x00b"}},
		"--shell":                {Args: []string{"echo hi"}},
		"or sh -c":               {Args: []string{"cat /etc/hosts | wc"}},
		`write "./plain"`:        {Args: []string{"plain"}, Dir: dir},
		"KEY=value":              {Args: []string{"true"}, Env: []string{"KEY"}},
	} {
		c.Stdout = io.Discard
		if _, err := r.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestNothingStartsTooLate(t *testing.T) {
	r := newRunner(t, 0)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.Run(ctx, Command{Args: []string{"true"}}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	r.Close()
	if _, err := r.Run(t.Context(), Command{Args: []string{"true"}}); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestNoFileIsLeftOpen(t *testing.T) {
	countAfterUse := func() int {
		r := newRunner(t, 0)
		output(t, r, Command{Args: []string{"cat"}, Stdin: []byte("x")})
		_, _ = r.Run(t.Context(), Command{Args: []string{"/"}, Stdin: []byte("x"), Stdout: io.Discard})
		r.Close()
		open, err := filepath.Glob("/dev/fd/*")
		if err != nil || len(open) == 0 {
			t.Skip("cannot list open files: ", err)
		}
		return len(open)
	}
	if first, second := countAfterUse(), countAfterUse(); second > first {
		t.Errorf("%d files were open, and now %d", first, second)
	}
}

func TestSearchComesBeforeThePath(t *testing.T) {
	folder := t.TempDir()
	if err := os.Symlink("/bin/sh", folder+"/true"); err != nil {
		t.Fatal(err)
	}
	got := output(t, newRunner(t, 0), Command{Args: []string{"true", "-c", "echo $PATH"}, Env: []string{"PATH=/bin"}, Search: []string{folder}})
	if got != folder+":/bin\n" {
		t.Errorf("got %q", got)
	}
}
