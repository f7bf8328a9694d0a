package scheduler

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// stopPolitely is a stop whose drain has no time.
func stopPolitely(t *testing.T, s *Scheduler) {
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	_ = s.Drain(expired)
	s.HandOver(t.Context())
	s.Close()
}

func leave(t *testing.T, c *client.Client, spec job.Spec, tasks []job.Task) (id string) {
	t.Helper()
	return Must(c.Submit(t.Context(), spec, tasks, client.Options{Unread: true}))(t).ID()
}

func follow(t *testing.T, c *client.Client, id string) *client.Job {
	t.Helper()
	return Must(c.Follow(t.Context(), id, 0))(t)
}

func stdoutOf(t *testing.T, c *client.Client, id string) string {
	t.Helper()
	return string(Must(io.ReadAll(Must(c.Output(t.Context(), id, client.OutputQuery{Follow: true}))(t)))(t))
}

func joinAnother(t *testing.T, seed *Scheduler, cfg Config) *Scheduler {
	t.Helper()
	cfg.Join = []string{seed.Addr()}
	s := startScheduler(t, cfg)
	<-seed.Node.When(func() bool { return seed.own.cluster.lists(s.Node.ID) })
	return s
}

func inheritedAt(s *Scheduler, id string) *owner { return s.ownerOf(wire.OwnerOfHolder(id)) }

func TestStoppedSchedulerHandsOverAllThatItKeeps(t *testing.T) {
	p := startPair(t)
	keyed := job.Spec{Key: "once"}
	archived := runUnread(t, p.first.own, p.client, keyed, heavy)
	awaitLeft(p.first.own, archived)
	ended := runUnread(t, p.first.own, p.client, job.Spec{Name: "loud"}, loud)
	before := Must(p.client.Status(t.Context(), ended))(t)
	graph := leave(t, p.client, job.Spec{AtMostOnce: true}, diamond())
	p.gate.Await(1)

	Must(0, p.first.Shutdown(t.Context()))(t) // it has no deadline, and does not wait for the gate
	third := joinAnother(t, p.second, Config{})
	c := Dial(t, third)
	Must(0, p.second.Shutdown(t.Context()))(t)

	after := Must(c.Status(t.Context(), ended))(t)
	if after.Name != "loud" || after.Counts != before.Counts || after.Scheduler != third.Name() || after.Submitted.Sub(before.Submitted).Abs().Seconds() > 1 {
		t.Errorf("%+v has become %+v", before, after)
	}
	if output := stdoutOf(t, c, ended); strings.Count(output, "\n") != 50000 {
		t.Errorf("its output has %d bytes", len(output))
	}
	if again := Submit(t, c, keyed, heavy); again.ID() != archived {
		t.Errorf("the key of job %s has made job %s", archived, again.ID())
	} else {
		Succeed(t, again, len(heavy))
	}
	<-third.Node.When(func() bool { return len(third.own.cluster.others) == 0 })
	if ids := listAll(t, c, job.Filter{}); !slices.Equal(ids, []string{graph, ended, archived}) {
		t.Errorf("the list has %v", ids)
	}
	close(p.gate.Open)
	if got := outcomes(Collect(t, follow(t, c, graph))); got != diamondOutcomes || len(p.gate.Started) > 0 {
		t.Errorf("got %s after %d more starts", got, len(p.gate.Started))
	}
	if task := Must(c.Task(t.Context(), graph, 2))(t); task.What != "noop" {
		t.Errorf("a task that had ended runs %q", task.What)
	}
}

func TestReadersAndOutputFollowAJobToItsHeir(t *testing.T) {
	p := startPair(t)
	const script = `head -c 100000 /dev/zero; until [ -e "$0" ]; do sleep 0.01; done; head -c 100000 /dev/zero`
	released := filepath.Join(t.TempDir(), "released")
	j := Submit(t, p.client, job.Spec{}, Repeat(1, job.Task{Command: &job.Command{Args: []string{"sh", "-c", script, released}}}))
	id, elsewhere := j.ID(), follow(t, p.second.Client(), j.ID())
	awaitByte(t, p.first, store.OutputOf(id, 0, 1, job.Stdout), 99999)
	stopPolitely(t, p.first)
	Must(0, os.WriteFile(released, nil, 0o600))(t)
	for _, reader := range []*client.Job{j, elsewhere} {
		if r := Succeed(t, reader, 1)[0]; r.Attempt != 1 || len(r.Process.Stdout) != 200000 || reader.ID() != id {
			t.Errorf("job %s took %d attempts, and wrote %d bytes", reader.ID(), r.Attempt, len(r.Process.Stdout))
		}
	}
}

func TestOpenJobGoesOnAtItsHeirWithItsOutputAndWhatWasAddedMeanwhile(t *testing.T) {
	p := startPair(t)
	var output bytes.Buffer
	begun, taken := make(chan struct{}), make(chan struct{})
	slowly := func(_, _ int, _ job.Stream, data []byte) {
		if output.Len() == 0 {
			close(begun)
			<-taken // so that chunks are under way, and this one is not acknowledged
		}
		output.Write(data)
	}
	j := Must(p.client.Open(t.Context(), job.Spec{}, client.Options{OnOutput: slowly}))(t)
	id := j.ID()
	Must(0, j.Add(t.Context(), []job.Task{{Func: "gate"}, {Command: &job.Command{Args: []string{"seq", "1000000"}}}}))(t)
	p.gate.Await(1)
	<-begun
	Must(0, p.first.Shutdown(t.Context()))(t) // it has no deadline, and does not wait for the job
	close(taken)
	Must(0, j.Add(t.Context(), Repeat(2, job.Task{Func: "noop"})))(t)
	j.Seal()
	close(p.gate.Open)
	for _, r := range Succeed(t, j, 4) {
		if r.Attempt != 1 || j.ID() != id {
			t.Errorf("job %s has %+v", j.ID(), r)
		}
	}
	var want bytes.Buffer
	for n := range 1_000_000 {
		fmt.Fprintln(&want, n+1)
	}
	if !bytes.Equal(output.Bytes(), want.Bytes()) {
		t.Errorf("the output has %d bytes, not the %d that were written", output.Len(), want.Len())
	}
}

func TestAttachedJobEndsAtItsHeirUnlessItsCallerStays(t *testing.T) {
	p := startPair(t)
	attach := func() *client.Job {
		return Must(p.client.Submit(t.Context(), job.Spec{}, Repeat(1, job.Task{Func: "gate"}), client.Options{Attached: true}))(t)
	}
	late, leaves := attach(), attach()
	p.gate.Await(2)
	stopPolitely(t, p.first)
	o := inheritedAt(p.second, late.ID())
	ctx, stop := context.WithCancel(t.Context())
	left := make(chan error)
	go func() { left <- leaves.Each(ctx, func(*job.Result) bool { return true }) }()
	<-o.node.When(func() bool { return !o.store.Get(numberOf(leaves.ID())).AwaitsCaller() })
	stop()
	<-left
	<-o.node.When(func() bool { return o.store.Live() == 1 })

	id := late.ID()
	o.node.Step(func(now proto.Time) { o.feed.Tick(now + time.Hour) })
	close(p.gate.Open)
	if Succeed(t, late, 1); late.ID() == id {
		t.Error("a job that was given up has not moved")
	}
}

func TestAttachedJobThatRunsAtMostOnceGoesOnAtItsHeir(t *testing.T) {
	p := startPair(t)
	j := Must(p.client.Open(t.Context(), job.Spec{AtMostOnce: true}, client.Options{}))(t)
	Must(0, j.Add(t.Context(), Repeat(1, job.Task{Func: "gate"})))(t)
	p.gate.Await(1)
	stopPolitely(t, p.first)
	Must(0, j.Add(t.Context(), Repeat(2, job.Task{Func: "gate"})))(t)
	j.Seal()
	close(p.gate.Open)
	if Succeed(t, j, 3); len(p.gate.Started) != 2 {
		t.Errorf("%d more tasks have started", len(p.gate.Started))
	}
}

func TestJobOfARequestGoesOnAtItsHeirWhileSomebodyAsks(t *testing.T) {
	p := startPair(t)
	request := func() string {
		return Must(p.first.Client().Submit(t.Context(), job.Spec{}, Repeat(1, job.Task{Func: "gate"}), client.Options{Attached: true, Relayed: true}))(t).ID()
	}
	read, polled, left := request(), request(), request()
	p.gate.Await(3)
	stopPolitely(t, p.first)
	o, c := inheritedAt(p.second, read), p.second.Client()
	awaitPause := func(id string, paused bool) {
		<-o.node.When(func() bool { return o.store.Get(numberOf(id)).Job().Paused == paused })
	}
	awaitPause(polled, true)
	hangsUp := follow(t, c, left)
	awaitPause(left, false)
	hangsUp.Release()
	awaitPause(left, true)
	reader := follow(t, c, read)
	Must(c.Status(t.Context(), polled))(t)
	awaitPause(polled, false)

	o.node.Step(func(now proto.Time) {
		o.feed.Renew(now+time.Hour, o.store.Get(numberOf(polled)))
		o.feed.Tick(now + time.Hour)
	})
	if _, err := c.Status(t.Context(), left); !errors.Is(err, job.JobLost) {
		t.Errorf("a job that nobody came back for gives %v", err)
	}
	close(p.gate.Open)
	Succeed(t, reader, 1)
	if Succeed(t, follow(t, c, polled), 1); len(p.gate.Started) > 0 {
		t.Errorf("%d tasks have started again", len(p.gate.Started))
	}
}

// fixedPort is a config with which a scheduler can be started again.
func fixedPort(t *testing.T) Config {
	t.Helper()
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	return Config{Config: daemon.Config{Listen: listener.Addr().String(), GossipListen: "127.0.0.1:0"}}
}

func TestLoneSchedulerFindsItsJobsAgain(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	cfg, g := fixedPort(t), newGate()
	s := startScheduler(t, cfg)
	startWorker(t, s, worker.Config{Slots: 2, Funcs: g.Funcs()})
	ended := runUnread(t, s.own, s.Client(), job.Spec{}, loud)
	running := leave(t, s.Client(), job.Spec{AtMostOnce: true}, Repeat(1, job.Task{Func: "gate"}))
	g.Await(1)
	stopPolitely(t, s)

	stranger := cfg
	stranger.Token = "that of another cluster"
	other := Must(Start(t.Context(), stranger))(t)
	if _, err := other.Client().Status(t.Context(), ended); !errors.Is(err, job.JobLost) {
		t.Errorf("a scheduler of another cluster says %v", err)
	}
	other.Close()

	stopPolitely(t, startScheduler(t, cfg))
	close(g.Open)
	s = startScheduler(t, cfg)
	Succeed(t, follow(t, s.Client(), running), 1)
	if output := stdoutOf(t, s.Client(), ended); strings.Count(output, "\n") != 50000 || len(g.Started) > 0 {
		t.Errorf("the output has %d bytes, and %d tasks started again", len(output), len(g.Started))
	}
	s.Close()
	if _, err := startScheduler(t, cfg).Client().Status(t.Context(), running); !errors.Is(err, job.JobLost) {
		t.Errorf("after a crash an old will is read again: %v", err)
	}
}

func TestJobsStayForTheRestartIfNoHeirHasRoom(t *testing.T) {
	cfg := Config{Config: daemon.Config{StoreDir: t.TempDir()}}
	s := startScheduler(t, cfg)
	small := joinAnother(t, s, Config{Config: daemon.Config{StoreSize: 1 << 20}})
	startWorker(t, s, worker.Config{Slots: 2})
	id := runUnread(t, s.own, s.Client(), job.Spec{}, slices.Repeat(loud, 5))
	stopPolitely(t, s)
	awaitDropped(small, store.OutputOf(id, 0, 1, job.Stdout))

	file := filepath.Join(cfg.StoreDir, "held", will.Holder(s.Node.ID), "jobs")
	whole := Must(os.ReadFile(file))(t)
	Must(0, os.WriteFile(file, append([]byte("H"), whole[1:]...), 0o600))(t)
	cfg.Token = Token
	if _, err := Start(t.Context(), cfg); !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), filepath.Dir(file)) {
		t.Errorf("a damaged will gives %v", err)
	}
	Must(0, os.WriteFile(file, whole, 0o600))(t)
	Succeed(t, follow(t, joinAnother(t, small, cfg).Client(), id), 5)
}

func TestDamagedBlobDoesNotHoldUpTheHandOver(t *testing.T) {
	s := startScheduler(t, Config{Config: daemon.Config{StoreDir: t.TempDir()}})
	heir := joinAnother(t, s, Config{})
	startWorker(t, s, worker.Config{Slots: 1})
	damaged, whole := runUnread(t, s.own, s.Client(), job.Spec{}, loud), runUnread(t, s.own, s.Client(), job.Spec{}, loud)
	name := store.OutputOf(damaged, 0, 1, job.Stdout)
	Must(0, os.WriteFile(filepath.Join(s.cfg.StoreDir, "held", name.String()), make([]byte, Must(s.Member.Store.Stat(name))(t).Size), 0o600))(t)
	stopPolitely(t, s)
	if output := stdoutOf(t, heir.Client(), whole); strings.Count(output, "\n") != 50000 {
		t.Errorf("the other job's output has %d bytes", len(output))
	}
	if data, err := io.ReadAll(Must(heir.Client().Output(t.Context(), damaged, client.OutputQuery{}))(t)); err == nil || len(data) > 0 {
		t.Errorf("the damaged output gives %d bytes, and %v", len(data), err)
	}
}

func TestCallerWaitsForItsSchedulerThoughAnotherIsBackFirst(t *testing.T) {
	cfg, g := Config{Config: daemon.Config{StoreDir: t.TempDir()}}, newGate()
	s := startScheduler(t, cfg)
	other := joinAnother(t, s, Config{})
	startWorker(t, s, worker.Config{Slots: 1, Funcs: g.Funcs()})
	j := Must(Dial(t, s).Submit(t.Context(), job.Spec{}, Repeat(1, job.Task{Func: "gate"}), client.Options{Attached: true}))(t)
	id, results := j.ID(), reading(t, j)
	onlooker := reading(t, follow(t, Dial(t, other), id))
	g.Await(1)
	_ = s.Drain(Ended())
	s.HandOver(Ended()) // as after a second signal, so the jobs stay
	<-s.Node.When(func() bool { return len(s.own.clients.parked) == 2 })
	s.Close()
	<-other.Node.When(func() bool { return len(other.own.clients.links) >= 3 }) // the two readers, and its own
	joinAnother(t, other, cfg)
	close(g.Open)
	if all := results(); len(all) != 1 || all[0].Attempt != 1 || j.ID() != id || len(onlooker()) != 1 {
		t.Errorf("job %s has %+v", j.ID(), all)
	}
}

func TestInheritedOwnerSleepsWakesForARetryAndGoesWithItsJobs(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	id := runUnread(t, p.first.own, p.client, job.Spec{}, Repeat(1, job.Task{Func: "sleep"}))
	stopPolitely(t, p.first)
	o := inheritedAt(p.second, id)
	<-o.node.When(func() bool { return o.sleep.awake })
	<-o.node.When(func() bool { return !o.sleep.awake && o.node.Links.Len() == 0 })
	c := p.second.Client()
	retry := Must(c.Retry(t.Context(), id, job.Changes{}))(t)
	<-o.node.When(func() bool { return o.store.Get(numberOf(retry.ID)) == nil }) // archived; after a reading it would stay recalled for a minute
	if r := Collect(t, follow(t, c, retry.ID)); len(r) != 1 || r[0].Worker == "" || retry.RetryOf != id {
		t.Errorf("%+v has %+v", retry, r)
	}
	o.node.Step(func(now proto.Time) { o.store.Expire(now + 2*defaultRetain) })
	<-p.second.Node.When(func() bool { return len(p.second.own.cluster.inherited) == 0 })
	if _, err := c.Status(t.Context(), id); !errors.Is(err, job.NotFound) {
		t.Errorf("a job that has expired gives %v", err)
	}
}

var restartSeeds = flag.Uint64("restart-seeds", 3, "how many clusters to restart under load")

// Tasks of microseconds are granted ahead and their results are not kept, so they show any gap in the last words.
func TestRestartsUnderLoadRunEveryTaskOnce(t *testing.T) {
	for seed := range *restartSeeds {
		if testing.Short() && seed > 0 {
			break
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { restartUnderLoad(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func restartUnderLoad(t *testing.T, rng *rand.Rand) {
	const tasks, restarts = 20_000, 4
	var runs [restarts][tasks]atomic.Int32
	count := func(ctx context.Context, input []byte) ([]byte, error) {
		task, _ := worker.TaskOf(ctx)
		runs[input[0]][task.Index].Add(1)
		return nil, nil
	}
	cfg := Config{Central: true}
	cfg.Settings.Policy = oneOf(rng, Policies...)
	schedulers := []*Scheduler{startScheduler(t, cfg)}
	schedulers = append(schedulers, joinAnother(t, schedulers[0], cfg))
	for range 2 {
		startWorker(t, schedulers[0], worker.Config{Slots: 3, Funcs: map[string]worker.Func{"count": count}})
	}
	var ids []string
	for round := range restarts {
		at := rng.IntN(2)
		s, other := schedulers[at], schedulers[1-at]
		spec := job.Spec{WaitForWorkers: true, AtMostOnce: rng.IntN(3) == 0}
		id := leave(t, s.Client(), spec, Repeat(tasks, job.Task{Func: "count", Input: []byte{byte(round)}}))
		done := rng.IntN(tasks / 2)
		<-s.Node.When(func() bool { r := s.own.store.Get(numberOf(id)); return r == nil || r.Job().Counts.Succeeded >= done })
		stopPolitely(t, s)
		ids, schedulers[at] = append(ids, id), joinAnother(t, other, cfg)
	}
	for round, id := range ids {
		Succeed(t, follow(t, schedulers[rng.IntN(2)].Client(), id), tasks)
		for index := range tasks {
			if n := runs[round][index].Load(); n != 1 {
				t.Fatalf("task %d of job %d ran %d times", index, round, n)
			}
		}
	}
}

func TestWillOfFormat1(t *testing.T) {
	const fixture = "testdata/will-1"
	if *recording {
		recordWill(t, fixture)
	}
	dir := t.TempDir()
	Must(0, os.CopyFS(dir, os.DirFS(fixture)))(t)
	s, g := startScheduler(t, Config{Config: daemon.Config{StoreDir: dir}, Retain: job.MaxDuration}), newGate()
	close(g.Open)
	startWorker(t, s, worker.Config{Slots: 1, Funcs: g.Funcs()})
	id := listAll(t, s.Client(), job.Filter{})[0]
	if got := outcomes(Collect(t, follow(t, s.Client(), id))); got != diamondOutcomes {
		t.Errorf("got %s", got)
	}
}

// recordWill has a job that is under way with no task running, since one that has ended would expire.
func recordWill(t *testing.T, dir string) {
	s, g := startScheduler(t, Config{Config: daemon.Config{Name: "scheduler", StoreDir: dir}}), newGate()
	w := startWorker(t, s, worker.Config{Config: daemon.Config{Name: "worker"}, Slots: 1, Funcs: g.Funcs()})
	leave(t, s.Client(), job.Spec{Name: "diamond", Key: "once"}, diamond())
	g.Await(1)
	_ = w.Shutdown(Ended())
	<-s.Node.When(func() bool { return len(s.own.roster.present) == 0 })
	stopPolitely(t, s)
}
