package executor

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/token"
)

func TestInputsComeBackUnchanged(t *testing.T) {
	_, f := start(t, nil)
	largest := bytes.Repeat([]byte{0xff}, job.MaxTaskSize)
	if testing.Short() {
		largest = largest[:1<<20]
	}
	for _, input := range [][]byte{nil, []byte(`{"a": "<é>"}`), []byte("12\n"), []byte("not JSON"), []byte("\"\xff\""), largest} {
		if output, err := f(t.Context(), input); err != nil || !bytes.Equal(output, input) {
			t.Errorf("%.40q came back as %.40q, %v", input, output, err)
		}
	}
}

func TestProcessStaysWarmThroughErrorsAndUntidyAnswers(t *testing.T) {
	_, f := start(t, nil)
	pid := mustTell(t, f, "pid")
	if _, err := tell(t.Context(), f, `fields "error":"no luck"`); err == nil || err.Error() != "no luck" {
		t.Errorf("got %v", err)
	}
	for _, order := range []string{"untidy", "pid"} {
		if got := mustTell(t, f, order); got != pid {
			t.Errorf("%s: process %s answered in place of %s", order, got, pid)
		}
	}
}

func TestMisbehaviourFailsOnlyItsTask(t *testing.T) {
	for order, want := range map[string]string{
		"exit!":                       "exited with status 7",
		"kill!":                       "signal 9",
		"close!":                      "closed descriptor",
		"endless!":                    "over 24 MiB",
		"raw! hello":                  `wrote "hello"`,
		"raw! {}":                     "copy the request's id",
		`raw! {"id":99}`:              "copy the request's id",
		`fields! "error":5`:           "not an answer",
		`fields! "output_base64":"?"`: "not an answer",
		`fields! "output":1,"output_base64":"AA=="`: "keep one",
	} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			_, f := start(t, nil)
			before := mustTell(t, f, "pid")
			_, err := tell(t.Context(), f, order)
			wantError(t, err, "executor f", want, "last words")
			if len(err.Error()) > 2*tailBytes {
				t.Errorf("the error has %d bytes", len(err.Error()))
			}
			if pid, _ := strconv.Atoi(before); syscall.Kill(pid, 0) == nil {
				t.Error("the process lives on")
			}
			mustTell(t, f, "pid")
		})
	}
}

func TestMisbehaviourAfterAnAnswerFailsNoTask(t *testing.T) {
	_, f := start(t, nil)
	orders := []string{"twice"}
	if runtime.GOOS == "linux" { // elsewhere an unread request cannot be told from a read one
		orders = append(orders, "last")
	}
	for _, order := range orders {
		for range 5 {
			mustTell(t, f, order)
		}
	}
}

func TestNonsenseInPlaceOfReadingALargeRequest(t *testing.T) {
	_, f := start(t, nil, "sh", "-c", "head -c 1 <&3; yes >&4")
	_, err := f(t.Context(), make([]byte, 1<<20))
	wantError(t, err, `wrote "y"`)
}

func TestHungProcessDiesWithItsGroup(t *testing.T) {
	for _, how := range []string{"cancel", "close"} {
		set, f := start(t, nil)
		path := filepath.Join(t.TempDir(), "held")
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		failed := make(chan error)
		go func() {
			_, err := tell(ctx, f, "hang! "+path)
			failed <- err
		}()
		held, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer held.Close()
		mustTell(t, f, "pid") // another slot is not held up
		if how == "cancel" {
			cancel()
		} else {
			set.Close()
		}
		wantError(t, <-failed, "last words")
		if _, err := io.ReadAll(held); err != nil { // it ends when its last holder has
			t.Fatal(err)
		}
	}
}

func TestNoMoreProcessesThanCallers(t *testing.T) {
	const slots = 3
	set, f := start(t, nil)
	var callers sync.WaitGroup
	for slot := range slots {
		callers.Go(func() {
			for i := range 200 {
				input := strconv.Itoa(slot*1000 + i)
				if output, err := f(t.Context(), []byte(input)); err != nil || string(output) != input {
					t.Errorf("%s came back as %s, %v", input, output, err)
				}
			}
		})
	}
	callers.Wait()
	if n := len(set.pools[0].shelf.idle); n > slots {
		t.Errorf("%d processes for %d slots", n, slots)
	}
}

func TestStartsSlowDownWhileEveryOneCrashes(t *testing.T) {
	mended := filepath.Join(t.TempDir(), "mended")
	set, f := start(t, nil, "sh", "-c", `[ -e "$1" ] && exec "$0" `+helperArg+`; read -r _ <&3; echo broken >&2; exit 1`, os.Args[0], mended)
	pause := func() time.Duration { return pauseAfter(set.pools[0].failures.Load()) }
	for range freeFailures + 2 {
		_, err := tell(t.Context(), f, "pid")
		wantError(t, err, "status 1", "broken")
	}
	if pause() != 4*startPauses.First || pauseAfter(1<<40) != startPauses.Longest {
		t.Errorf("the pause is %v, and at most %v", pause(), pauseAfter(1<<40))
	}
	if err := os.WriteFile(mended, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if mustTell(t, f, "pid"); pause() != 0 {
		t.Errorf("the pause is %v after an answer", pause())
	}
}

func TestOnlyTheTokenIsKeptFromTheEnvironment(t *testing.T) {
	t.Setenv(token.Variable, "secret")
	t.Setenv("OTHER", "plain")
	_, f := start(t, nil)
	if got := mustTell(t, f, "env "+token.Variable) + mustTell(t, f, "env OTHER"); got != `"""plain"` {
		t.Errorf("got %s", got)
	}
}

func TestOutputIsLoggedWithinBounds(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	set, f := start(t, zap.New(core))
	mustTell(t, f, "pid")
	set.Close()
	if all := logs.TakeAll(); len(all) != 1 || all[0].ContextMap()["stdout"] != "goodbye" {
		t.Errorf("logged %v", all)
	}

	s := &stream{log: &throttledLog{to: zap.New(core)}, name: "stderr", listener: new(listener)}
	_, _ = io.WriteString(s, strings.Repeat("x", 3*maxLogLine))
	_, _ = io.WriteString(s, strings.Repeat("x\n", 10*logLines))
	s.log.opened = s.log.opened.Add(-logWindow)
	_, _ = io.WriteString(s, "later\r\n")
	all := logs.All()
	if len(all) != logLines+2 {
		t.Fatalf("logged %d lines", len(all))
	}
	if all[0].ContextMap()["stderr"] != strings.Repeat("x", maxLogLine) || all[logLines].Level != zap.WarnLevel ||
		all[logLines+1].ContextMap()["stderr"] != "later" {
		t.Errorf("logged %.100s ... %v", all[0].ContextMap()["stderr"], all[logLines:])
	}
}

func TestWrongCommandsAreRefused(t *testing.T) {
	probation = time.Minute
	defer func() { probation = 0 }()
	for want, values := range map[string][]string{
		"not NAME=COMMAND": {"python -m harrier.worker --x=1"},
		`"f=" is not`:      {"f="},
		"given twice":      {"f=a", "f=b"},
		"status 127":       {"f=no-such-program"},
		"a, b=c":           {`f=sh -c 'echo "a, b=c" >&2'`},
	} {
		commands, err := ParseFlags(values)
		if err == nil {
			_, err = Start(t.Context(), commands, map[string]worker.Func{}, nil)
		}
		if wantError(t, err, want); !errors.Is(err, job.Invalid) {
			t.Errorf("%v is not a usage error", err)
		}
	}
	_, err := Start(t.Context(), map[string][]string{"f": {"no-such-program"}}, nil, nil)
	wantError(t, err, "not found in PATH")
}
