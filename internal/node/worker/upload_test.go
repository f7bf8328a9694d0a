package worker

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/store"
)

// latch is a shell command that waits until release is called.
func latch(t *testing.T) (wait string, release func()) {
	path := filepath.Join(t.TempDir(), "released")
	return fmt.Sprintf("until [ -e '%s' ]; do sleep 0.01; done", path), func() { _ = os.WriteFile(path, nil, 0o600) }
}

// seq is what that command prints.
func seq(last int) string {
	var text strings.Builder
	for i := range last {
		fmt.Fprintln(&text, i+1)
	}
	return text.String()
}

// awaitBlob reads a blob until it has so many bytes or, for a negative number, until it is finished.
func awaitBlob(t *testing.T, s *scheduler.Scheduler, name store.Name, size int) (all []byte) {
	t.Helper()
	for size < 0 || len(all) < size {
		data, info, err := s.Keeper().Read(t.Context(), name, int64(len(all)), time.Second)
		if err != nil && !errors.Is(err, job.NotFound) {
			t.Fatal(err)
		}
		all = append(all, data...)
		if info.Finished() && len(data) == 0 {
			break
		}
	}
	return all
}

func expectBlob(t *testing.T, s *scheduler.Scheduler, name store.Name, want string) {
	t.Helper()
	if got := awaitBlob(t, s, name, -1); string(got) != want {
		t.Errorf("%s has %d bytes that end in %q, and not %d", name, len(got), got[max(0, len(got)-20):], len(want))
	}
}

func TestLargeOutputIsWithTheOwnerBeforeItsResult(t *testing.T) {
	s := startScheduler(t, scheduler.Config{})
	w := startWorker(t, s, Config{Slots: 1})
	j := Submit(t, s.Client(), job.Spec{}, shell("echo out; seq 400000 >&2; echo FATAL >&2; exit 1"))
	r, want := Collect(t, j)[0], seq(400000)+"FATAL\n"
	if p := r.Process; !p.Stored || p.StdoutSize != 4 || p.StderrSize != int64(len(want)) || r.Fault.Message != "exit status 1: FATAL" {
		t.Errorf("it has %d and %d bytes, and the fault %+v", p.StdoutSize, p.StderrSize, r.Fault)
	}
	for stream, want := range []string{"out\n", want} {
		if got := Must(s.Member.Store.Stat(store.OutputOf(j.ID(), 0, 1, job.Stream(stream))))(t); got != store.InfoOf([]byte(want)) {
			t.Errorf("stream %d is %+v", stream, got)
		}
	}
	if left := Must(w.Member.Store.List(spoolHolder, ""))(t); len(left) > 0 {
		t.Errorf("the worker still has %v", left)
	}
}

func TestSmallOutputShowsWhileItsCommandRunsAndEndsInItsResult(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	startWorker(t, s, Config{Slots: 1})
	wait, release := latch(t)
	j := Submit(t, s.Client(), job.Spec{}, shell("echo one; "+wait+"; echo two"))
	name := store.OutputOf(j.ID(), 0, 1, job.Stdout)
	awaitBlob(t, s, name, len("one\n"))
	release()
	if p := Succeed(t, j, 1)[0].Process; p.Stored || string(p.Stdout) != "one\ntwo\n" {
		t.Errorf("the result has %+v", p)
	}
	for err := error(nil); !errors.Is(err, job.NotFound); {
		_, _, err = s.Keeper().Read(t.Context(), name, 100, time.Second)
	}
}

func TestOutputIsKeptHoweverItsAttemptEnds(t *testing.T) {
	// The last words come after the TERM.
	const hang = "; while :; do sleep 0.01; done"
	for _, lines := range []int{1, 100000} {
		script, printed := fmt.Sprintf("trap 'echo last; exit 1' TERM; seq %d", lines), seq(lines)
		run := func(name string, spec job.Spec, last string, end func(*testing.T, *scheduler.Scheduler, *Worker, string)) {
			t.Run(fmt.Sprint(name, lines), func(t *testing.T) {
				t.Parallel()
				s := startScheduler(t, scheduler.Config{})
				w := startWorker(t, s, Config{Slots: 1})
				id := Submit(t, s.Client(), spec, shell(script+hang)).ID()
				first := store.OutputOf(id, 0, 1, job.Stdout)
				awaitBlob(t, s, first, len(printed))
				end(t, s, w, id)
				if got := awaitBlob(t, s, first, -1); string(got) != printed+last && (last != "" || !bytes.HasPrefix(got, []byte(printed))) {
					t.Errorf("it has %d bytes that end in %q", len(got), got[max(0, len(got)-20):])
				}
			})
		}
		run("cancelled", job.Spec{}, "last\n", func(t *testing.T, s *scheduler.Scheduler, _ *Worker, id string) {
			Must(s.Client().Cancel(t.Context(), id))(t)
		})
		run("timed out and retried", job.Spec{Timeout: time.Hour, Retries: 1}, "last\n", func(_ *testing.T, _ *scheduler.Scheduler, w *Worker, _ string) {
			w.Node.Step(func(now proto.Time) { w.core.Tick(now+2*time.Hour, &w.out) })
		})
		run("evicted", job.Spec{}, "last\n", func(t *testing.T, _ *scheduler.Scheduler, w *Worker, _ string) {
			w.Node.Step(func(now proto.Time) { w.core.Drain(now, &w.out) })
			w.evictAll()
			w.Node.AwaitDelivery(t.Context())
			w.Close()
		})
		if lines == 1 { // it takes seconds
			run("lost", job.Spec{}, "", func(_ *testing.T, _ *scheduler.Scheduler, w *Worker, _ string) { w.Close() })
		}
	}
}

func TestOutputOfAQuickAttemptIsKeptWhenItIsRetried(t *testing.T) {
	s := startScheduler(t, scheduler.Config{})
	startWorker(t, s, Config{Slots: 1})
	j := Submit(t, s.Client(), job.Spec{Retries: 1}, shell("echo out; echo err >&2; exit 1"))
	expectBlob(t, s, store.OutputOf(j.ID(), 0, 1, job.Stdout), "out\n")
	expectBlob(t, s, store.OutputOf(j.ID(), 0, 1, job.Stderr), "err\n")
}

func TestFullStoreStopsTheCommandAndIsNamed(t *testing.T) {
	for _, full := range []string{"the-owner", "the-worker"} {
		t.Run(full, func(t *testing.T) {
			config := func(name string) daemon.Config {
				if name == full {
					return daemon.Config{Name: name, StoreSize: 1 << 20}
				}
				return daemon.Config{Name: name}
			}
			s := startScheduler(t, scheduler.Config{Config: config("the-owner")})
			startWorker(t, s, Config{Config: config("the-worker"), Slots: 1})
			r := Collect(t, Submit(t, s.Client(), job.Spec{}, shell("seq 500000; sleep 1000")))[0]
			if r.State != job.Failed || r.Fault.Code != job.FaultStore || !strings.Contains(r.Fault.Message, full+" is full") || !r.Process.Truncated {
				t.Errorf("it ended %v with %+v", r.State, r.Fault)
			}
		})
	}
}

func TestSmallOutputNeedsNoStore(t *testing.T) {
	s := startScheduler(t, scheduler.Config{})
	w := startWorker(t, s, Config{Slots: 1})
	_ = w.Member.Store.Close()
	if p := Succeed(t, Submit(t, s.Client(), job.Spec{}, shell("echo one; sleep 0.2; echo two")), 1)[0].Process; string(p.Stdout) != "one\ntwo\n" {
		t.Errorf("the result has %+v", p)
	}
}

func TestNearlyFullStoreRefusesOnlyTheJobsThatNeedIt(t *testing.T) {
	s := startScheduler(t, scheduler.Config{Config: daemon.Config{Name: "the-owner", StoreSize: 1 << 20}})
	startWorker(t, s, Config{Slots: 1})
	waiting := Submit(t, s.Client(), job.Spec{WaitForWorkers: true}, Repeat(1, job.Task{Func: "which no worker has"}))
	Must(s.Member.Store.Append(store.Name{Holder: waiting.ID(), Blob: "ballast"}, 0, make([]byte, 920<<10)))(t)
	_, err := s.Client().Submit(t.Context(), job.Spec{}, shell("true"), client.Options{Unread: true})
	if !errors.Is(err, job.Overloaded) || !strings.Contains(err.Error(), "the store of the-owner") {
		t.Errorf("a job of commands gets %v", err)
	}
	Succeed(t, Submit(t, s.Client(), job.Spec{}, Repeat(1, job.Task{Func: "noop"})), 1)
	if got, p := streamSeq(t, s, 15000); got != seq(15000) || p.Stored || !p.Truncated || p.ChunksCut {
		t.Errorf("%d bytes were streamed; stored: %v, truncated: %v", len(got), p.Stored, p.Truncated)
	}
}

func streamSeq(t *testing.T, s *scheduler.Scheduler, last int) (string, *job.Process) {
	t.Helper()
	var got []byte
	take := func(_, _ int, _ job.Stream, data []byte) { got = append(got, data...) }
	j := Must(Dial(t, s).Submit(t.Context(), job.Spec{}, shell(fmt.Sprint("seq ", last)), client.Options{OnOutput: take}))(t)
	p := Succeed(t, j, 1)[0].Process
	if p.Stored {
		expectBlob(t, s, store.OutputOf(j.ID(), 0, 1, job.Stdout), string(got))
	}
	return string(got), p
}

func TestStreamedOutputIsStoredToo(t *testing.T) {
	s := startScheduler(t, scheduler.Config{})
	startWorker(t, s, Config{Slots: 1})
	if got, p := streamSeq(t, s, 200000); got != seq(200000) || !p.Stored || p.ChunksCut {
		t.Errorf("%d bytes were streamed; stored: %v, cut: %v", len(got), p.Stored, p.ChunksCut)
	}
}
