package scheduler

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

func TestTasksOfAStoppedWorkerRunElsewhereUncharged(t *testing.T) {
	s := startScheduler(t, Config{Settings: NoReserve})
	stuck, free := newGate(), newGate()
	close(free.Open)
	doomed := startWorker(t, s, worker.Config{Slots: 2, Funcs: stuck.Funcs()})
	j := Submit(t, s.Client(), job.Spec{}, Repeat(200, job.Task{Func: "gate"}))
	stuck.Await(2)
	if err := doomed.Shutdown(Ended()); !errors.Is(err, context.Canceled) {
		t.Errorf("stopping a busy worker: %v", err)
	}
	startWorker(t, s, worker.Config{Slots: 2, Funcs: free.Funcs()})
	again := slices.DeleteFunc(Succeed(t, j, 200), func(r job.Result) bool { return r.Attempt == 1 })
	if len(again) != 2 {
		t.Errorf("%d tasks took a second attempt, not the 2 that were running", len(again))
	}
}

func TestAtMostOnceTaskEndsLostWithItsWorker(t *testing.T) {
	s := startScheduler(t, Config{})
	g := newGate()
	doomed := startWorker(t, s, worker.Config{Config: daemon.Config{Name: "doomed"}, Slots: 1, Funcs: g.Funcs()})
	j := Submit(t, Dial(t, s), job.Spec{AtMostOnce: true, Retries: 2}, Repeat(2, job.Task{Func: "gate"}))
	first := (<-g.Started).Index
	_ = doomed.Shutdown(Ended())
	close(g.Open)
	startWorker(t, s, worker.Config{Slots: 1, Funcs: g.Funcs()})
	r := Collect(t, j)
	slices.SortFunc(r, func(a, b job.Result) int { return a.Index - b.Index })
	if len(r) != 2 || r[first].State != job.Lost || !strings.Contains(r[first].Fault.Message, "doomed") || r[1-first].State != job.Succeeded || len(g.Started) != 1 {
		t.Errorf("got %+v, and %d more starts", r, len(g.Started))
	}
}

func TestRetriesAvoidAWorkerThatLacksTheProgram(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "program"), []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	s := startScheduler(t, Config{})
	startWorker(t, s, worker.Config{Config: daemon.Config{Name: "lacking"}, Slots: 2})
	t.Setenv("PATH", folder) // a worker keeps the environment that it started in
	for range 3 {
		startWorker(t, s, worker.Config{Slots: 2})
	}
	tasks := Repeat(100, job.Task{Command: &job.Command{Args: []string{"program"}}})
	results := Succeed(t, Submit(t, s.Client(), job.Spec{Retries: 1, Estimate: time.Millisecond}, tasks), 100)
	if retried := slices.DeleteFunc(results, func(r job.Result) bool { return r.Attempt == 1 }); len(retried) != 2 {
		t.Errorf("%d tasks were retried, not the 2 that first went to the lacking worker", len(retried))
	}
}

func TestDrainingWorkerFinishesItsTasksAndTakesNoMore(t *testing.T) {
	s := startScheduler(t, Config{})
	g := newGate()
	leaving := startWorker(t, s, worker.Config{Config: daemon.Config{Name: "leaving"}, Slots: 1, Funcs: g.Funcs()})
	j := Submit(t, s.Client(), job.Spec{}, Repeat(2, job.Task{Func: "gate"}))
	first := (<-g.Started).Index
	drained := make(chan error)
	go func() { drained <- leaving.Shutdown(t.Context()) }()
	<-s.Node.When(func() bool { return s.Node.Links.To(leaving.Node.ID).Hello.Status.Draining })
	close(g.Open)
	if err := <-drained; err != nil {
		t.Fatal(err)
	}
	startWorker(t, s, worker.Config{Config: daemon.Config{Name: "new"}, Slots: 1, Funcs: g.Funcs()})
	if r := Succeed(t, j, 2); r[first].Worker != "leaving" || r[1-first].Worker != "new" || r[first].Attempt != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestOnlyAttachedJobsEndWithTheirClient(t *testing.T) {
	s := startScheduler(t, Config{})
	g := newGate()
	startWorker(t, s, worker.Config{Slots: 2, Funcs: g.Funcs()})
	c, task := Dial(t, s), Repeat(1, job.Task{Func: "gate"})
	detached := Submit(t, c, job.Spec{}, task)
	attached := Must(c.Submit(t.Context(), job.Spec{}, task, client.Options{Attached: true}))(t)
	g.Await(2)
	_ = c.Close()
	if r := Collect(t, Must(s.Client().Follow(t.Context(), attached.ID(), 0))(t)); r[0].State != job.Cancelled {
		t.Errorf("the attached job's task is %v", r[0].State)
	}
	close(g.Open)
	Succeed(t, Must(s.Client().Follow(t.Context(), detached.ID(), 0))(t), 1)
}

func TestLaggingReaderPausesOnlyItsJobAndMissesNothing(t *testing.T) {
	SkipBulkIfShort(t)
	const tasks, size = 150, 1 << 20
	s := startScheduler(t, Config{})
	big := bytes.Repeat([]byte{7}, size)
	startWorker(t, s, worker.Config{Slots: 2, Funcs: map[string]worker.Func{
		"big": func(context.Context, []byte) ([]byte, error) { return big, nil },
	}})
	c := Dial(t, s)
	j := Submit(t, c, job.Spec{MaxRunning: 2}, Repeat(tasks, job.Task{Func: "big"}))
	<-s.Node.When(func() bool { return s.own.store.Get(1).Job().Paused && s.own.store.Get(1).Job().Counts.Running == 0 })
	Succeed(t, Submit(t, c, job.Spec{}, Repeat(10, job.Task{Func: "noop"})), 10)
	if status := Must(c.Status(t.Context(), j.ID()))(t); !status.Paused || status.Counts.Pending == 0 {
		t.Errorf("the unread job is %+v", status)
	}

	seen := map[int]bool{}
	for results, err := j.Next(t.Context()); !errors.Is(err, io.EOF); results, err = j.Next(t.Context()) {
		for _, r := range Must(results, err)(t) {
			if seen[r.Index] || !bytes.Equal(r.Output, big) {
				t.Fatalf("task %d came twice or damaged", r.Index)
			}
			seen[r.Index] = true
		}
	}
	if len(seen) != tasks {
		t.Errorf("%d results", len(seen))
	}
	if _, err := c.Follow(t.Context(), j.ID(), 0); !errors.Is(err, job.NotFound) || !strings.Contains(err.Error(), "were read") {
		t.Errorf("asking again for results that have made room: %v", err)
	}
}

func TestResultsThatMayStillBeUnderWayDoNotMakeRoom(t *testing.T) {
	SkipBulkIfShort(t)
	const tasks, size, underWay = 130, 1 << 20, 32 // a little over what a log holds
	s := startScheduler(t, Config{})
	big := make([]byte, size)
	startWorker(t, s, worker.Config{Slots: 1, Funcs: map[string]worker.Func{
		"big": func(context.Context, []byte) ([]byte, error) { return big, nil },
	}})
	c := s.Client()
	j := Submit(t, c, job.Spec{MaxRunning: 1}, Repeat(tasks, job.Task{Func: "big"}))
	awaitPause := func() {
		<-s.Node.When(func() bool {
			j := s.own.store.Get(1).Job()
			return j.Paused && j.Counts.Running == 0 || j.State.Ended()
		})
	}
	awaitPause()
	for read := 0; read < underWay/2; {
		read += len(Must(j.Next(t.Context()))(t))
	}
	Must(c.Status(t.Context(), j.ID()))(t) // it follows the credit for those
	awaitPause()
	// They were sent, but as far as the scheduler can tell the connection may have broken before they arrived.
	if first := Must(follow(t, c, j.ID()).Next(t.Context()))(t)[0]; first.Index != 0 {
		t.Errorf("the results start with that of task %d", first.Index)
	}
}

func TestJobLargerThanAFrame(t *testing.T) {
	SkipBulkIfShort(t)
	s := startScheduler(t, Config{})
	startWorker(t, s, worker.Config{Slots: 2})
	tasks := Repeat(9, job.Task{Func: "noop", Input: make([]byte, 8<<20)})
	tasks[8] = job.Task{Func: "echo", Input: []byte("last")}
	if r := Succeed(t, Submit(t, Dial(t, s), job.Spec{}, tasks), 9); string(r[8].Output) != "last" {
		t.Errorf("the last task returned %q", r[8].Output)
	}
}

func TestFollowingFromAnyResult(t *testing.T) {
	const tasks = 5000 // several segments of the log
	s := startScheduler(t, Config{})
	startWorker(t, s, worker.Config{Slots: 2})
	j := Submit(t, s.Client(), job.Spec{}, Repeat(tasks, job.Task{Func: "noop"}))
	all := Collect(t, j)
	for _, after := range []int{0, 1, 2500, tasks - 1, tasks, tasks + 1} {
		got := Collect(t, Must(s.Client().Follow(t.Context(), j.ID(), after))(t))
		if !slices.EqualFunc(got, all[min(after, tasks):], func(a, b job.Result) bool { return a.Index == b.Index }) {
			t.Errorf("after %d: %d other results", after, len(got))
		}
	}
}

func TestEndedJobsExpire(t *testing.T) {
	s := startScheduler(t, Config{Retain: time.Millisecond})
	startWorker(t, s, worker.Config{Slots: 1})
	j := Submit(t, s.Client(), job.Spec{}, Repeat(1, job.Task{Func: "noop"}))
	Succeed(t, j, 1)
	<-s.Node.When(func() bool { return s.own.store.Get(1) == nil })
	if _, err := s.Client().Status(t.Context(), j.ID()); !errors.Is(err, job.NotFound) {
		t.Errorf("got %v", err)
	}
}

func TestRepeatedTaskIDIsRefused(t *testing.T) {
	tasks := []job.Task{{Func: "noop", ID: "a"}, {Func: "noop"}, {Func: "noop"}, {Func: "noop", ID: "a"}}
	_, err := startScheduler(t, Config{}).Client().Submit(t.Context(), job.Spec{}, tasks, client.Options{})
	if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), `tasks[3].id: "a" is also the id of tasks[0]`) {
		t.Errorf("got %v", err)
	}
}

func TestUnreadJobOutlastsManyThatWereRead(t *testing.T) {
	SkipBulkIfShort(t)
	s := startScheduler(t, Config{})
	startWorker(t, s, worker.Config{Slots: 1})
	c, task := s.Client(), Repeat(1, job.Task{Func: "noop"})
	unread := Must(c.Submit(t.Context(), job.Spec{}, task, client.Options{Unread: true}))(t)
	read := Submit(t, c, job.Spec{}, task)
	Succeed(t, read, 1)
	for range 10_000 { // as many as are kept
		Succeed(t, Submit(t, c, job.Spec{}, task), 1)
	}
	if _, err := c.Status(t.Context(), read.ID()); !errors.Is(err, job.NotFound) {
		t.Errorf("the oldest job that was read: %v", err)
	}
	Succeed(t, Must(c.Follow(t.Context(), unread.ID(), 0))(t), 1)
}

func TestStartingIsRefusedWithTheCause(t *testing.T) {
	s := startScheduler(t, Config{})
	for want, cfg := range map[string]daemon.Config{
		"address already in use": {Listen: s.Addr(), Token: Token},
		"--insecure":             {Listen: "0.0.0.0:0", Token: Token},
		"refused the token":      {Join: []string{s.Addr()}, Token: "another token"},
		"write HOST:PORT":        {Join: []string{"nowhere"}, Token: Token},
	} {
		if _, err := worker.Start(t.Context(), worker.Config{Config: cfg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestJobThatEndsAheadOfItsReaderCountsAsRead(t *testing.T) {
	s := startScheduler(t, Config{})
	startWorker(t, s, worker.Config{Slots: 2})
	var first *client.Job
	for range 8 { // together they overflow the room for jobs that were read, and not that for the others
		j := Submit(t, s.Client(), job.Spec{}, Repeat(8, job.Task{Func: "echo", Input: make([]byte, 1<<20)}))
		<-s.Node.When(func() bool { return s.own.store.Live() == 0 })
		Succeed(t, j, 8)
		first = cmp.Or(first, j)
	}
	if _, err := s.Client().Status(t.Context(), first.ID()); !errors.Is(err, job.NotFound) {
		t.Errorf("the first job is kept as unread: %v", err)
	}
}

func TestJoiningSchedulerCallsNoJobLost(t *testing.T) {
	first := startScheduler(t, Config{})
	j := Submit(t, first.Client(), job.Spec{WaitForWorkers: true}, Repeat(1, job.Task{Func: "noop"}))
	joining := Must(newScheduler(Config{}))(t)
	defer joining.Close()
	if _, err := joining.Client().Status(t.Context(), j.ID()); !errors.Is(err, job.Unavailable) {
		t.Errorf("got %v", err)
	}
}

func TestShutdownSaysThatItCutAReaderOff(t *testing.T) {
	s := startScheduler(t, Config{})
	startWorker(t, s, worker.Config{Slots: 2})
	j := Submit(t, s.Client(), job.Spec{}, Repeat(8, job.Task{Func: "echo", Input: make([]byte, 1<<20)}))
	<-s.Node.When(func() bool { return s.own.store.Live() == 0 })
	stopped := s.Shutdown(Ended())
	read := j.Each(t.Context(), func(*job.Result) bool { return true })
	if !errors.Is(stopped, context.Canceled) || !errors.Is(read, job.Unavailable) {
		t.Errorf("stopping gave %v, and reading %v", stopped, read)
	}
}
