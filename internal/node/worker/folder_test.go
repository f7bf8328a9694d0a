package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
)

// send puts files, given as paths and contents in turn, into a scheduler's cache. One that begins with #! may be run.
func send(t testing.TB, s *scheduler.Scheduler, pairs ...string) []job.Blob {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(pairs, 2) {
		path, mode := filepath.Join(dir, pair[0]), os.FileMode(0o600)
		if strings.HasPrefix(pair[1], "#!") {
			mode = 0o700
		}
		Must(0, os.MkdirAll(filepath.Dir(path), 0o700))(t)
		Must(0, os.WriteFile(path, []byte(pair[1]), mode))(t)
	}
	bundle := Must(files.Scan(t.Context(), dir, []string{"."}))(t)
	Must(0, bundle.Upload(t.Context(), s.Member.Blobs(), ""))(t)
	return []job.Blob{bundle.Manifest()}
}

// returned is the content of one of the files that a task has returned.
func returned(t *testing.T, c *client.Client, id string, r job.Result, path string) string {
	t.Helper()
	dir := t.TempDir()
	Must(files.NewTarget(dir).Receive(t.Context(), Must(c.BlobsOf(t.Context(), id))(t), id, &r, "the task"))(t)
	return string(Must(os.ReadFile(filepath.Join(dir, path)))(t))
}

func script(id, text string, o job.Overrides, after ...string) job.Task {
	return job.Task{ID: id, Command: &job.Command{Args: []string{"sh", "-c", text}}, Overrides: &o, Order: job.After(after...)}
}

func on(worker string) []job.Constraint {
	return []job.Constraint{{Label: job.WorkerLabel, Values: []string{worker}}}
}

func named(name string, storeSize int64) daemon.Config {
	return daemon.Config{Name: name, StoreSize: storeSize}
}

func filler(letter string, kib int) string { return strings.Repeat(letter, kib<<10) }

func expectFilesFault(t *testing.T, r job.Result, parts ...string) {
	t.Helper()
	if r.State != job.Failed || r.Fault.Code != job.FaultFiles || slices.ContainsFunc(parts, func(p string) bool { return !strings.Contains(r.Fault.Message, p) }) {
		t.Errorf("task %d ended %v with %+v; want %q", r.Index, r.State, r.Fault, parts)
	}
}

func inOrder(results []job.Result) []job.Result {
	slices.SortFunc(results, func(a, b job.Result) int { return a.Index - b.Index })
	return results
}

func TestCommandFindsItsProgramsAndItsDirInItsFolder(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	startWorker(t, s, Config{Slots: 4})
	const say = "#!/bin/sh\necho \"${PWD#$HARRIER_TASK_DIR}\""
	cases := []struct {
		dir, want string
		args      []string
	}{
		{"", "", []string{"convert.sh"}},
		{"", "", []string{"./convert.sh"}},
		{"", "", []string{"sh", "-c", "convert.sh"}},
		{"", "", []string{"date"}}, // which the worker has too
		{"sub", "/sub", []string{"inner.sh"}},
		{"sub/", "/sub", []string{"../convert.sh"}},
		{"not/sent", "/not/sent", []string{"convert.sh"}},
		{"/", "/", []string{"convert.sh"}},
	}
	var tasks []job.Task
	for _, c := range cases {
		tasks = append(tasks, job.Task{Command: &job.Command{Args: c.args, Dir: c.dir}})
	}
	spec := job.Spec{Send: send(t, s, "convert.sh", say, "date", say, "sub/inner.sh", say)}
	for i, r := range Succeed(t, Submit(t, s.Client(), spec, tasks), len(tasks)) {
		if got := string(r.Process.Stdout); got != cases[i].want+"\n" {
			t.Errorf("%+v ran in %q", cases[i], got)
		}
	}
	outside := []job.Task{{Command: &job.Command{Args: []string{"true"}, Dir: "sub/../.."}}}
	expectFilesFault(t, Collect(t, Submit(t, s.Client(), spec, outside))[0], "dir:", "leads out of the task's folder")
}

func TestFolderIsRemovedHoweverItsTaskEnds(t *testing.T) {
	t.Parallel()
	s, dir := startScheduler(t, scheduler.Config{}), t.TempDir()
	w := startWorker(t, s, Config{Config: daemon.Config{StoreDir: dir}, Slots: 1, Funcs: map[string]Func{
		"panics": func(ctx context.Context, _ []byte) ([]byte, error) {
			task, _ := TaskOf(ctx)
			panic(string(Must(os.ReadFile(filepath.Join(task.Dir, "small")))(t)))
		},
	}})
	const read = `test "$(wc -c < large)" -eq 8192 && test "$(cat small)" = words`
	results := inOrder(Collect(t, Submit(t, s.Client(), job.Spec{Send: send(t, s, "large", filler("x", 8), "small", "words")}, []job.Task{
		script("", read+" && echo spoilt | tee large > small", job.Overrides{}),
		script("", read+" && mkdir -p a/b && touch a/b/c && chmod 000 a/b && chmod 500 a && chmod 000 .", job.Overrides{}),
		script("", read+` && rm -r "$PWD"`, job.Overrides{}),
		script("", read+" && exit 3", job.Overrides{}),
		{Func: "panics"},
	})))
	for i, want := range []string{"", "", "", "exit status 3", "panic: words"} {
		if fault := results[i].Fault; (fault == nil) != (want == "") || fault != nil && !strings.HasPrefix(fault.Message, want) {
			t.Errorf("task %d has the fault %+v", i, fault)
		}
	}
	if left := Must(os.ReadDir(filepath.Join(dir, "work")))(t); len(left) > 0 || w.Member.Cache.Pinned() > 0 {
		t.Errorf("%v is left, and %d bytes are pinned", left, w.Member.Cache.Pinned())
	}
	if fetched := w.supplies.courier.fromOwners.Load(); fetched < 8<<10 || fetched > 9<<10 {
		t.Errorf("it fetched %d bytes", fetched)
	}
}

func TestTaskGetsWhatItsParentsReturnedFromTheirWorker(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	startWorker(t, s, Config{Config: named("first", 0), Slots: 2})
	second := startWorker(t, s, Config{Config: named("second", 0), Slots: 2})
	returning := func(patterns ...string) job.Overrides { return job.Overrides{Return: patterns, Require: on("first")} }
	j := Submit(t, s.Client(), job.Spec{Send: send(t, s, "state", "sent")}, []job.Task{
		script("a", "seq 300000 > a; echo changed > state; echo same > both", returning("*")),
		script("b", "seq 3000 > b; echo same > both", returning("b", "both")),
		script("c", "echo other > both", returning("both")),
		script("", "cat a b state > all", job.Overrides{Return: []string{"all"}, Require: on("second")}, "a", "b"),
		script("", "true", job.Overrides{}, "a", "b", "c"),
		script("", "echo said; touch out.gzip", returning("out.gz")),
		script("", "touch out; exit 1", returning("out")),
	})
	results, want := inOrder(Collect(t, j)), seq(300000)+seq(3000)+"changed\n"
	if got := returned(t, s.Client(), j.ID(), results[3], "all"); got != want || results[3].Made.FileBytes != int64(len(want)) {
		t.Errorf("got %d bytes, given as %d", len(got), results[3].Made.FileBytes)
	}
	if c := second.supplies.courier; c.fromWorkers.Load() < int64(len(want))-100 || c.fromOwners.Load() > 1000 {
		t.Errorf("%d bytes came from the worker, and %d from the scheduler", c.fromWorkers.Load(), c.fromOwners.Load())
	}
	expectFilesFault(t, results[4], "both", `the task "a"`, `the task "c"`)
	expectFilesFault(t, results[5], "made no", "out.gz", "out.gzip")
	if string(results[5].Process.Stdout) != "said\n" || results[6].Made != nil {
		t.Errorf("got %+v and %+v", results[5].Process, results[6].Made)
	}
}

func TestDamagedCopyInTheCacheIsFetchedAgain(t *testing.T) {
	t.Parallel()
	s, dir := startScheduler(t, scheduler.Config{}), t.TempDir()
	startWorker(t, s, Config{Config: daemon.Config{StoreDir: dir}, Slots: 1})
	spec, read := job.Spec{Send: send(t, s, "in", filler("x", 8))}, shell(`test "$(tr -cd x < in | wc -c)" -eq 8192`)
	for _, harm := range []func(path string) error{func(path string) error { return os.WriteFile(path, []byte(filler("y", 8)), 0o600) }, os.Remove, nil} {
		Succeed(t, Submit(t, s.Client(), spec, read), 1)
		for _, path := range Must(filepath.Glob(dir + "/cache/*"))(t) {
			if info, err := os.Stat(path); err == nil && info.Size() == 8<<10 && harm != nil {
				Must(0, harm(path))(t)
			}
		}
	}
}

// fillStore pins most of a store of 1 MiB.
func fillStore(t *testing.T, w *Worker) (unpin func()) {
	ballast := filler("b", 960)
	return Must(w.Member.Cache.Put(t.Context(), job.BlobOf([]byte(ballast)), strings.NewReader(ballast)))(t)
}

func awaitWaitForRoom(w *Worker) { <-w.Node.When(func() bool { return w.supplies.room.waiting > 0 }) }

func TestFullStoreHasATaskWaitOutsideItsTimeout(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	w := startWorker(t, s, Config{Config: named("small", 1<<20), Slots: 2})
	for _, task := range []job.Task{
		// Together its files are larger than the store.
		script("", "cat a b c > /dev/null", job.Overrides{Send: send(t, s, "a", filler("a", 500), "b", filler("b", 500), "c", filler("c", 500))}),
		script("", "seq 50000", job.Overrides{}),
	} {
		unpin := fillStore(t, w)
		j := Submit(t, s.Client(), job.Spec{Timeout: time.Minute}, []job.Task{task})
		<-w.Node.When(func() bool { return w.supplies.room.waiting > 0 && w.core.Paused() == 1 }) // it has lent its slot
		Succeed(t, Submit(t, s.Client(), job.Spec{}, shell("true")), 1)
		w.Node.Step(func(now proto.Time) { w.core.Tick(now+time.Hour, &w.out) })
		unpin()
		Succeed(t, j, 1)
	}
	tooLarge := job.Spec{Send: send(t, s, "huge", filler("h", 2000))}
	expectFilesFault(t, Collect(t, Submit(t, s.Client(), tooLarge, shell("true")))[0], "huge", "store of small", "--store-size")
}

func TestFullStoreSendsATaskElsewhereAtNoCost(t *testing.T) {
	defer func(was time.Duration) { unbegunRoomTimeout = was }(unbegunRoomTimeout)
	unbegunRoomTimeout = 0
	s := startScheduler(t, scheduler.Config{})
	full := startWorker(t, s, Config{Config: named("full", 1<<20), Slots: 1})
	defer full.Close()
	defer fillStore(t, full)()
	j := Submit(t, s.Client(), job.Spec{AtMostOnce: true, Send: send(t, s, "in", filler("x", 500))}, shell("test -s in"))
	<-full.Node.When(func() bool { return full.supplies.room.givenBack > 0 })
	startWorker(t, s, Config{Config: named("roomy", 0), Slots: 1})
	if r := Succeed(t, j, 1)[0]; r.Worker != "roomy" {
		t.Errorf("it ran on %s", r.Worker)
	}
}

func TestFilesAreReturnedToTheNextLeaderOrTheHeir(t *testing.T) {
	for _, durable := range []bool{true, false} {
		t.Run(fmt.Sprint("durable=", durable), func(t *testing.T) {
			t.Parallel()
			stays, g := startScheduler(t, scheduler.Config{}), newGate()
			w := startWorker(t, stays, Config{Slots: 1, Funcs: g.Funcs()})
			cfg := scheduler.Config{Config: daemon.Config{Join: []string{stays.Addr()}}, Central: durable}
			if durable {
				cfg.DataDir = t.TempDir()
			}
			goes := startScheduler(t, cfg)
			spec := job.Spec{Durable: durable, WaitForWorkers: true, Return: []string{"out"}}
			id := Must(Dial(t, goes).Submit(t.Context(), spec, []job.Task{{Func: "gate"}}, client.Options{Unread: true}))(t).ID()
			task := <-g.Started
			Must(0, os.WriteFile(filepath.Join(task.Dir, "out"), []byte(seq(300000)), 0o600))(t)
			if durable {
				goes.Close()
				close(g.Open)
				<-w.Node.When(func() bool { return w.slots.all[0].stalls > 0 })
				startScheduler(t, cfg)
			} else {
				go func() {
					<-w.Node.When(func() bool { return w.core.Awaits(task.ctx.owner) })
					close(g.Open)
				}()
				Must(0, goes.Shutdown(t.Context()))(t)
			}
			c := Dial(t, stays)
			r := Succeed(t, Must(c.Follow(t.Context(), id, 0))(t), 1)[0]
			if got := returned(t, c, id, r, "out"); got != seq(300000) || r.Attempt != 1 {
				t.Errorf("attempt %d returned %d bytes", r.Attempt, len(got))
			}
		})
	}
}

func TestNoCommandSpoilsSharedDataForAnother(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	startWorker(t, s, Config{Slots: 3})
	var tasks []job.Task
	for _, harm := range []string{"true", `chmod u+w "$f"; printf DATA > "$f"`, `chmod 000 "$f"`, `rm -f "$f"`, `rm -f "$f"; printf DATA > "$f"`} {
		tasks = append(tasks, Repeat(4, script("", `f=$HARRIER_SHARED_FILE; test "$(cat "$f")" = data || exit; `+harm, job.Overrides{}))...)
	}
	Succeed(t, Submit(t, s.Client(), job.Spec{Shared: []byte("data")}, tasks), len(tasks))
}

func BenchmarkFunctionWithOneSmallFile(b *testing.B) {
	s := startScheduler(b, scheduler.Config{})
	startWorker(b, s, Config{Slots: 2})
	spec := job.Spec{Send: send(b, s, "in", "a few bytes")}
	b.ResetTimer()
	Succeed(b, Submit(b, s.Client(), spec, Repeat(b.N, job.Task{Func: "noop"})), b.N)
}

func TestSharedDataIsFetchedOnceThoughTheLinkDropsUnderTheQuestion(t *testing.T) {
	t.Parallel()
	s, data := startScheduler(t, scheduler.Config{}), []byte(seq(300000))
	w := startWorker(t, s, Config{Config: named("small", 4<<20), Slots: 4, Funcs: map[string]Func{"sees": withTask(func(_ context.Context, task *Task, _ string) error {
		if !bytes.Equal(task.Shared, data) {
			return errors.New("other bytes")
		}
		return nil
	})}})
	ballast := filler("b", 3000) // holds the fetch back
	unpin := Must(w.Member.Cache.Put(t.Context(), job.BlobOf([]byte(ballast)), strings.NewReader(ballast)))(t)
	j := Submit(t, s.Client(), job.Spec{Shared: data}, Repeat(20, job.Task{Func: "sees"}))
	awaitWaitForRoom(w)
	s.Node.Step(func(proto.Time) { // holding the lock keeps the scheduler from answering
		unpin()
		<-w.Node.When(func() bool { return len(w.supplies.courier.questions) > 0 })
		s.Node.Links.To(w.Node.ID).Abort(io.ErrUnexpectedEOF)
	})
	Succeed(t, j, 20)
	if fetched := w.supplies.courier.fromOwners.Load(); fetched != int64(len(data)) {
		t.Errorf("it fetched %d bytes of %d", fetched, len(data))
	}
}
