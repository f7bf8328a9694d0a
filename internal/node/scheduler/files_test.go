package scheduler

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
	"sync"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/journal"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/store"
)

// input is a file named "in", too large to be part of its manifest.
type input struct {
	data []byte
	send []job.Blob
}

func newInput(t *testing.T, supplier *files.Supplier, seed string, size int) input {
	t.Helper()
	dir, data := t.TempDir(), bytes.Repeat([]byte(seed), size/len(seed))
	Must(0, os.WriteFile(filepath.Join(dir, "in"), data, 0o600))(t)
	bundle := Must(files.Scan(t.Context(), dir, []string{"in"}))(t)
	supplier.Add(bundle)
	return input{data, []job.Blob{bundle.Manifest()}}
}

func (in input) heldFor(id string) store.Name {
	return store.BlobIn(keeper.SentHolder(id), job.BlobOf(in.data).Ref)
}

func shell(id, script, returns string, after ...string) job.Task {
	return job.Task{ID: id, Command: &job.Command{Args: []string{"sh", "-c", script}}, Overrides: &job.Overrides{Return: []string{returns}}, Order: job.After(after...)}
}

// chain doubles its input, waits for the task in the middle, and then adds the input once more.
func chain(middle job.Task) []job.Task {
	middle.ID, middle.Order = "middle", job.After("first")
	return []job.Task{shell("first", "cat in in > twice", "twice"), middle, shell("last", "cat twice in > thrice", "thrice", "first", "middle")}
}

// leaveChain submits a chain that nobody reads, and whose files nobody supplies again.
func leaveChain(t *testing.T, c *client.Client, spec job.Spec, middle job.Task) (id string, in input) {
	t.Helper()
	var supplier files.Supplier
	in = newInput(t, &supplier, "0123456789", store.BlockSize+10_000)
	spec.Send = in.send
	return Must(c.Submit(t.Context(), spec, chain(middle), client.Options{Unread: true, Files: &supplier}))(t).ID(), in
}

func readReturned(ctx context.Context, from store.Blobs, id string, r *job.Result) ([]byte, error) {
	if r.Made == nil || r.Made.Files == nil {
		return nil, fmt.Errorf("task %d has returned nothing: %v %+v", r.Index, r.State, r.Fault)
	}
	m, err := files.Read(ctx, from, id, *r.Made.Files)
	if err != nil {
		return nil, err
	}
	stream, err := from.Get(ctx, id, m[0].Blob, 0)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(stream)
}

func expectReturned(t *testing.T, c *client.Client, id string, index int, in input, times int) {
	t.Helper()
	task := Must(c.Task(t.Context(), id, index))(t)
	got := Must(readReturned(t.Context(), Must(c.BlobsOf(t.Context(), id))(t), id, &task.Result))(t)
	if !bytes.Equal(got, bytes.Repeat(in.data, times)) {
		t.Errorf("task %d has returned %d other bytes", index, len(got))
	}
}

// replaceWorker leaves the files of a chain, whose gate has started, on no worker. Then it lets the chain end.
func replaceWorker(t *testing.T, old *worker.Worker, seed *Scheduler, g *gate) {
	t.Helper()
	old.Close()
	close(g.Open)
	startWorker(t, seed, worker.Config{Slots: 2, Funcs: g.Funcs()})
}

func expectChain(t *testing.T, c *client.Client, id string, in input) {
	t.Helper()
	Succeed(t, follow(t, c, id), 3)
	expectReturned(t, c, id, 0, in, 2)
	expectReturned(t, c, id, 2, in, 3)
}

func TestFilesOutliveTheLeaderAndThenGo(t *testing.T) {
	t.Parallel()
	k, centrals := keeping{T: t, front: startScheduler(t, Config{}), gate: newGate()}, map[string]*Scheduler{}
	w, c := startWorker(t, k.front, worker.Config{Slots: 2, Funcs: k.gate.Funcs()}), Dial(t, k.front)
	for range 3 {
		s := k.central(Config{DataDir: t.TempDir(), CentralPeers: 3})
		centrals[s.Name()] = s
	}
	id, in := leaveChain(t, c, durably, job.Task{Func: "gate"})
	copies := 0
	for _, s := range centrals {
		if info, _ := s.Member.Store.Stat(in.heldFor(id)); info.Finished() {
			copies++
		}
	}
	if copies < 2 {
		t.Errorf("the job was acknowledged with its input at %d centrals", copies)
	}
	k.gate.Await(1)
	first := centrals[Must(c.Status(t.Context(), id))(t).Scheduler]
	w.Close()
	<-leaderIn(first).node.When(func() bool { return first.durable.store.Get(numberOf(id)).Job().Counts.Running == 0 })
	awaitCommit(leaderIn(first))
	first.Close()
	delete(centrals, first.Name())
	replaceWorker(t, w, k.front, k.gate)
	expectChain(t, c, id, in)
	for _, s := range centrals {
		awaitDropped(s, in.heldFor(id))
	}
}

func TestFilesGoToAnHeirAndOutlastItsRestart(t *testing.T) {
	cfg, g := Config{Config: daemon.Config{StoreDir: t.TempDir()}}, newGate()
	first := startScheduler(t, Config{})
	heir := joinAnother(t, first, cfg)
	w := startWorker(t, first, worker.Config{Slots: 2, Funcs: g.Funcs()})
	id, in := leaveChain(t, first.Client(), job.Spec{}, job.Task{Func: "gate"})
	g.Await(1)
	Must(0, first.Shutdown(t.Context()))(t)
	replaceWorker(t, w, heir, g)
	expectChain(t, heir.Client(), id, in)
	awaitDropped(heir, in.heldFor(id))
	stopPolitely(t, heir)
	expectChain(t, startScheduler(t, cfg).Client(), id, in)
}

func TestRetryOfAnArchivedJobHasItsFilesUntilItExpires(t *testing.T) {
	t.Parallel()
	s, mended := startScheduler(t, Config{}), filepath.Join(t.TempDir(), "mended")
	w, c := startWorker(t, s, worker.Config{Slots: 2}), s.Client()
	s.Node.Step(func(proto.Time) { s.own.archiver.KeepNone() })
	id, in := leaveChain(t, c, job.Spec{}, job.Task{Command: &job.Command{Args: []string{"test", "-e", mended}}})
	awaitLeft(s.own, id)
	for _, blob := range append(in.send, job.BlobOf(in.data)) {
		s.Member.Cache.Discard(blob)
	}
	replaceWorker(t, w, s, newGate())
	Must(0, os.WriteFile(mended, nil, 0o600))(t)
	again := Must(c.Retry(t.Context(), id, job.Changes{}))(t).ID
	Succeed(t, follow(t, c, again), 2)
	expectReturned(t, c, again, 1, in, 3)
	expectReturned(t, c, id, 0, in, 2)
	awaitDropped(s, in.heldFor(again))

	brief, _ := leaveChain(t, c, job.Spec{Retain: 1}, job.Task{Command: &job.Command{Args: []string{"false"}}})
	<-s.Node.When(func() bool { return !s.own.store.Keeps(numberOf(brief)) })
	awaitDropped(s, in.heldFor(brief))
	awaitDropped(s, store.BlobIn(brief, job.BlobOf(bytes.Repeat(in.data, 2)).Ref))
	if pinned := s.Member.Cache.Pinned(); pinned > 0 {
		t.Errorf("%d bytes are pinned", pinned)
	}
}

func TestDurableJobIsRepeatedAndRetriedWithItsFilesAfterARestart(t *testing.T) {
	k, cfg, mended := startKeeping(t), Config{DataDir: t.TempDir()}, filepath.Join(t.TempDir(), "mended")
	central, spec := k.central(cfg), durably
	spec.Key = "once"
	middle := job.Task{Command: &job.Command{Args: []string{"test", "-e", mended}}}
	id, in := leaveChain(t, k.client, spec, middle)
	spec.Send = in.send
	if again := leave(t, k.client, spec, chain(middle)); again != id {
		t.Errorf("the key of job %s has made job %s", id, again)
	}
	k.awaitEnd(id)
	central.Close()
	Must(0, errors.Join(os.WriteFile(mended, nil, 0o600), os.RemoveAll(filepath.Join(cfg.DataDir, storeInDataDir, "cache"))))(t)
	k.central(cfg)
	again := Must(k.client.Retry(t.Context(), id, job.Changes{}))(t).ID
	Succeed(t, follow(t, k.client, again), 2)
	expectReturned(t, k.client, again, 1, in, 3)
}

func TestMovedJobHasWhatItsTasksHadReturned(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	var supplier files.Supplier
	in := newInput(t, &supplier, "moved", 10_000)
	j := Must(p.client.Submit(t.Context(), job.Spec{Send: in.send}, chain(job.Task{Func: "gate"}), client.Options{Files: &supplier}))(t)
	before := Must(j.Next(t.Context()))(t)
	p.gate.Await(1)
	p.first.Close()
	close(p.gate.Open)
	expectStates(t, Collect(t, j), job.Succeeded, job.Succeeded)
	expectReturned(t, p.client, j.ID(), 2, in, 3)
	awaitFinished(t, p.second, store.BlobIn(j.ID(), before[0].Made.Files.Ref))
}

func TestJobWhoseBlobsAreMissingIsRefused(t *testing.T) {
	s := startScheduler(t, Config{})
	in, garbage := newInput(t, &files.Supplier{}, "absent", 10_000), []byte("no manifest")
	manifest := Must(files.OfBlobs(map[string]job.Blob{"in": job.BlobOf(in.data)}))(t).Encode()
	for _, data := range [][]byte{manifest, garbage} {
		Must(0, s.blobs.Put(t.Context(), "", job.BlobOf(data), bytes.NewReader(data)))(t)
	}
	for want, send := range map[string]job.Blob{
		job.BlobOf(in.data).Ref.String(): job.BlobOf(manifest), "not a list of files": job.BlobOf(garbage), "0000--1": {Size: -1},
	} {
		_, err := s.Client().Submit(t.Context(), job.Spec{WaitForWorkers: true, Send: []job.Blob{send}}, loud, client.Options{})
		if err == nil || send.Size >= 0 && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	if pinned := s.Member.Cache.Pinned(); pinned > 0 || jobsAt(s) > 0 {
		t.Errorf("%d bytes are pinned, and there are %d jobs", pinned, jobsAt(s))
	}
}

func TestFullStoreRefusesFilesAndKeepsThoseThatNobodyHasFetched(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, Config{Config: daemon.Config{StoreSize: 1 << 20}})
	startWorker(t, s, worker.Config{Slots: 1})
	filling := Submit(t, s.Client(), job.Spec{}, []job.Task{shell("", "head -c 950000 /dev/zero > out", "out")})
	Succeed(t, filling, 1)
	_, err := s.Client().Submit(t.Context(), job.Spec{Return: []string{"out"}}, Repeat(1, job.Task{Func: "noop"}), client.Options{})
	if !errors.Is(err, job.Overloaded) || !strings.Contains(err.Error(), "--store-size") {
		t.Errorf("got %v", err)
	}
	Succeed(t, Submit(t, s.Client(), job.Spec{}, Repeat(1, job.Task{Func: "noop"})), 1)
	data := make([]byte, 200_000)
	for ago := 3 * roomTimeout / 2; ago > 0; ago -= time.Second {
		s.keeper.NoteShortage(time.Now().Add(-ago), 0)
	}
	if err := s.blobs.Put(t.Context(), "", job.BlobOf(data), bytes.NewReader(data)); !errors.Is(err, job.TooLarge) {
		t.Errorf("with no room in sight: %v", err)
	}
	if w := willOf(s); len(w.Notes) != 1 || !w.Notes[0].Keyed {
		t.Errorf("the job with files may make room: %+v", w.Notes)
	}
}

func TestJobThatWasReadMakesRoomForALargeFile(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits until the job is no longer being read")
	}
	t.Parallel()
	s := startScheduler(t, Config{Config: daemon.Config{StoreSize: 2 << 20}})
	startWorker(t, s, worker.Config{Slots: 1})
	read := Must(s.Client().Submit(t.Context(), job.Spec{}, []job.Task{shell("", "head -c 1200000 /dev/zero > out", "out")}, client.Options{Attached: true}))(t)
	Succeed(t, read, 1)
	var supplier files.Supplier
	in := newInput(t, &supplier, "large", 1_200_000)
	Succeed(t, Must(s.Client().Submit(t.Context(), job.Spec{Send: in.send}, Repeat(1, job.Task{Func: "noop"}), client.Options{Files: &supplier}))(t), 1)
}

func willOf(s *Scheduler) (w *will.Will) {
	s.Node.Step(func(now proto.Time) { w = s.own.store.Will(now, 1, false) })
	return w
}

func TestSweepMayBeLargerThanTheStore(t *testing.T) {
	const tasks, size = 40, 100_000
	crash := func(_ *testing.T, s *Scheduler) { s.Close() }
	for name, c := range map[string]struct {
		script   string
		failures int
		disturb  func(*testing.T, *Scheduler)
	}{
		"undisturbed":                 {},
		"most fail":                   {script: `[ "$(head -c 4 in)" -lt 5 ] && `, failures: 30},
		"they print":                  {script: "cat in; cat in; "},
		"it has moved after failures": {script: `[ "$(head -c 4 in)" != 0000 ] && `, failures: 2, disturb: crash},
		"handed over":                 {disturb: stopPolitely},
		"it has moved":                {disturb: crash},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first := startScheduler(t, Config{Config: daemon.Config{StoreSize: 1 << 20}})
			second := startScheduler(t, Config{Config: daemon.Config{StoreSize: 1 << 20, Join: []string{first.Addr()}}})
			w := startWorker(t, first, worker.Config{Slots: 2})
			for _, s := range []*Scheduler{first, second} {
				<-s.Node.When(func() bool { return len(s.own.cluster.others) == 1 && s.Node.Linked(w.Node.ID) })
			}
			var supplier files.Supplier
			var inputs []input
			var all []job.Task
			for i := range tasks {
				inputs = append(inputs, newInput(t, &supplier, fmt.Sprintf("%04d", i/2), size)) // each pair has the same bytes
				all = append(all, shell("", c.script+"tail -c +2 in > out", "out"))
				all[i].Overrides.Send = inputs[i].send
			}
			underWay := make(chan struct{})
			notice := sync.OnceFunc(func() { close(underWay) })
			j := Must(Dial(t, first).Open(t.Context(), job.Spec{}, client.Options{
				Files: &supplier, OnOutput: func(int, int, job.Stream, []byte) {},
				OnReturned: func(ctx context.Context, from store.Blobs, id string, r *job.Result) error {
					if r.Index >= 6 {
						notice()
					}
					got, err := readReturned(ctx, from, id, r)
					if err == nil && !slices.Equal(got, inputs[r.Index].data[1:]) {
						err = fmt.Errorf("task %d has returned other bytes", r.Index)
					}
					return err
				},
			}))(t)
			var beside sync.WaitGroup
			defer beside.Wait()
			beside.Go(func() {
				defer j.Seal()
				for rest, part := all, tasks; len(rest) > 0; { // as harrier run does
					switch err := j.Add(t.Context(), rest[:part]); {
					case err == nil:
						rest, part = rest[part:], len(rest)-part
					case part > 1 && errors.Is(err, job.NotFound):
						part /= 2
					default:
						t.Error(err)
						return
					}
				}
			})
			if c.disturb != nil {
				beside.Go(func() { <-underWay; c.disturb(t, first) })
			}
			defer notice()
			results := Collect(t, j)
			if failed := slices.DeleteFunc(slices.Clone(results), func(r job.Result) bool { return r.State == job.Succeeded }); len(results) != tasks || len(failed) != c.failures {
				t.Errorf("of %d results, these are no success: %+v", len(results), failed)
			}
		})
	}
}

func TestReturnedFilesMakeRoomOnceTheirAttemptIsOver(t *testing.T) {
	t.Parallel()
	s, g := startScheduler(t, Config{Config: daemon.Config{StoreSize: 1 << 20}}), newGate()
	startWorker(t, s, worker.Config{Slots: 2, Funcs: g.Funcs()})
	j := Must(Dial(t, s).Open(t.Context(), job.Spec{}, client.Options{OnOutput: func(int, int, job.Stream, []byte) {}}))(t)
	Must(0, j.Add(t.Context(), Repeat(2, job.Task{Func: "gate"})))(t)
	g.Await(2)
	to := s.Member.Stores.BlobsAt(s.Addr())
	give := func(index int, seed byte) error {
		ctx, data := store.AsAttempt(t.Context(), store.Attempt{Index: index, Number: 1}), bytes.Repeat([]byte{seed}, 600_000)
		for range 3 { // as when its tries fail
			Must(to.Lacks(ctx, j.ID(), []job.Blob{job.BlobOf(data)}))(t)
		}
		return to.Put(ctx, j.ID(), job.BlobOf(data), bytes.NewReader(data))
	}
	Must(0, give(0, 'a'))(t)
	if err := give(1, 'b'); !errors.Is(err, job.Overloaded) {
		t.Fatalf("the file of an attempt that runs has made room: %v", err)
	}
	Must(Dial(t, s).CancelTask(t.Context(), j.ID(), 0))(t)
	if err := give(1, 'b'); err != nil {
		t.Errorf("the file of a cancelled attempt has made no room: %v", err)
	}
}

func TestBackupIsCheckedForFiles(t *testing.T) {
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir()}
	central := k.central(cfg)
	id, in := leaveChain(t, k.client, durably, job.Task{Func: "gate"})
	k.gate.Await(1)
	defer close(k.gate.Open)
	central.Close()
	Must(0, errors.Join(journal.Recover(cfg.DataDir), CheckStore(t.Context(), cfg.DataDir, "")))(t)
	for _, name := range []store.Name{in.heldFor(id), store.BlobIn(id, job.BlobOf(bytes.Repeat(in.data, 2)).Ref)} {
		path := filepath.Join(cfg.DataDir, storeInDataDir, "held", name.String())
		Must(0, os.Rename(path, path+".aside"))(t)
		if err := CheckStore(t.Context(), cfg.DataDir, ""); err == nil || !strings.Contains(err.Error(), name.String()) {
			t.Errorf("without %s: %v", name, err)
		}
		Must(0, os.Rename(path+".aside", path))(t)
	}
}

func TestStoredJobWithInlineSharedDataStillRuns(t *testing.T) {
	cfg, g, shared := Config{Config: daemon.Config{StoreDir: t.TempDir()}}, newGate(), []byte("a table")
	s := startScheduler(t, cfg)
	id := leave(t, s.Client(), job.Spec{WaitForWorkers: true}, Repeat(1, job.Task{Func: "gate"}))
	w := willOf(s)
	w.Jobs[0].Spec.Shared = shared
	Must(0, will.Put(t.Context(), store.Local{Store: s.Member.Store}, w))(t)
	s.Close()

	s = startScheduler(t, cfg)
	startWorker(t, s, worker.Config{Slots: 1, Funcs: g.Funcs()})
	awaitShared(t, g, 1, shared)
	close(g.Open)
	Succeed(t, follow(t, s.Client(), id), 1)
}

func TestValueThatIsMadeAgainHasNoSecondResult(t *testing.T) {
	t.Parallel()
	s, g := startScheduler(t, Config{}), newGate()
	funcs := map[string]worker.Func{"make": func(ctx context.Context, input []byte) ([]byte, error) {
		task, _ := worker.TaskOf(ctx)
		w, err := task.CreateValue("v")
		if err == nil {
			_, err = w.Write([]byte("the value"))
		}
		if err == nil && task.Attempt > 1 {
			_, err = g.Funcs()["gate"](ctx, input)
		}
		return nil, err
	}}
	w, c := startWorker(t, s, worker.Config{Slots: 1, Funcs: funcs}), Dial(t, s)
	j := Must(c.Open(t.Context(), job.Spec{}, client.Options{}))(t)
	Must(0, j.Add(t.Context(), []job.Task{{Func: "make"}, {Func: "noop"}}))(t)
	for results := 0; results < 2; {
		results += len(Must(j.Next(t.Context()))(t))
	}
	read := func() (string, error) {
		r, err := c.OpenValue(t.Context(), j.ID(), job.ValueID{Name: "v"})
		if err != nil {
			return "", err
		}
		defer r.Close()
		data, err := io.ReadAll(r)
		return string(data), err
	}
	if got := Must(read())(t); got != "the value" {
		t.Errorf("got %q", got)
	}

	w.Close()
	startWorker(t, s, worker.Config{Slots: 1, Funcs: funcs})
	again := make(chan string)
	go func() {
		got, err := read()
		again <- fmt.Sprint(got, err)
	}()
	g.Await(1)
	page := Must(c.Tasks(t.Context(), j.ID(), client.TasksQuery{Limit: 10}))(t)
	if counts := page.Job.Counts; counts != (job.Counts{Total: 2, Running: 1, Succeeded: 1}) || page.Tasks[0].Result.State != job.Succeeded {
		t.Errorf("the job has %+v, and the maker is %v", counts, page.Tasks[0].Result.State)
	}
	close(g.Open)
	if got := <-again; got != "the value<nil>" {
		t.Errorf("got %s", got)
	}
	if used, _ := s.Member.Store.Usage(); used+s.Member.Cache.Spare() > 0 {
		t.Error("the scheduler has stored the value")
	}
	j.Seal()
	if more := Collect(t, j); len(more) > 0 || j.State() != job.Succeeded {
		t.Errorf("the job is %v, after %d more results", j.State(), len(more))
	}
}
