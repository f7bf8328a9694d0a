package node

import (
	"bytes"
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
)

func TestTasksOfAStoppedWorkerRunElsewhereUncharged(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{Settings: Settings{Reserve: new(0.0)}})
	stuck, free := newGate(), newGate()
	close(free.open)
	doomed := startWorker(t, s, WorkerConfig{Slots: 2, Funcs: stuck.funcs()})
	j := submit(t, s.Client(), job.Spec{}, repeat(200, job.Task{Func: "gate"}))
	stuck.await(2)
	if err := doomed.Shutdown(ended()); !errors.Is(err, context.Canceled) {
		t.Errorf("stopping a busy worker: %v", err)
	}
	startWorker(t, s, WorkerConfig{Slots: 2, Funcs: free.funcs()})
	again := slices.DeleteFunc(succeed(t, j, 200), func(r job.Result) bool { return r.Attempt == 1 })
	if len(again) != 2 {
		t.Errorf("%d tasks took a second attempt, not the 2 that were running", len(again))
	}
}

func TestAtMostOnceTaskEndsLostWithItsWorker(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	g := newGate()
	doomed := startWorker(t, s, WorkerConfig{Config: Config{Name: "doomed"}, Slots: 1, Funcs: g.funcs()})
	j := submit(t, dial(t, s), job.Spec{AtMostOnce: true, Retries: 2}, repeat(2, job.Task{Func: "gate"}))
	first := (<-g.started).Index
	_ = doomed.Shutdown(ended())
	close(g.open)
	startWorker(t, s, WorkerConfig{Slots: 1, Funcs: g.funcs()})
	r := collect(t, j)
	slices.SortFunc(r, func(a, b job.Result) int { return a.Index - b.Index })
	if len(r) != 2 || r[first].State != job.Lost || !strings.Contains(r[first].Fault.Message, "doomed") || r[1-first].State != job.Succeeded || len(g.started) != 1 {
		t.Errorf("got %+v, and %d more starts", r, len(g.started))
	}
}

func TestRetriesAvoidAWorkerThatLacksTheProgram(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "program"), []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	s := startScheduler(t, SchedulerConfig{})
	startWorker(t, s, WorkerConfig{Config: Config{Name: "lacking"}, Slots: 2})
	t.Setenv("PATH", folder) // a worker keeps the environment that it started in
	for range 3 {
		startWorker(t, s, WorkerConfig{Slots: 2})
	}
	tasks := repeat(100, job.Task{Command: &job.Command{Args: []string{"program"}}})
	results := succeed(t, submit(t, s.Client(), job.Spec{Retries: 1, Estimate: time.Millisecond}, tasks), 100)
	if retried := slices.DeleteFunc(results, func(r job.Result) bool { return r.Attempt == 1 }); len(retried) != 2 {
		t.Errorf("%d tasks were retried, not the 2 that first went to the lacking worker", len(retried))
	}
}

func TestDrainingWorkerFinishesItsTasksAndTakesNoMore(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	g := newGate()
	leaving := startWorker(t, s, WorkerConfig{Config: Config{Name: "leaving"}, Slots: 1, Funcs: g.funcs()})
	j := submit(t, s.Client(), job.Spec{}, repeat(2, job.Task{Func: "gate"}))
	first := (<-g.started).Index
	drained := make(chan error)
	go func() { drained <- leaving.Shutdown(t.Context()) }()
	<-s.when(func() bool { return s.peers.To(leaving.id).hello.Status.Draining })
	close(g.open)
	if err := <-drained; err != nil {
		t.Fatal(err)
	}
	startWorker(t, s, WorkerConfig{Config: Config{Name: "new"}, Slots: 1, Funcs: g.funcs()})
	if r := succeed(t, j, 2); r[first].Worker != "leaving" || r[1-first].Worker != "new" || r[first].Attempt != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestOnlyAttachedJobsEndWithTheirClient(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	g := newGate()
	startWorker(t, s, WorkerConfig{Slots: 2, Funcs: g.funcs()})
	c, task := dial(t, s), repeat(1, job.Task{Func: "gate"})
	detached := submit(t, c, job.Spec{}, task)
	attached := must(c.Submit(t.Context(), job.Spec{}, task, client.Options{Attached: true}))(t)
	g.await(2)
	_ = c.Close()
	if r := collect(t, must(s.Client().Follow(t.Context(), attached.ID(), 0))(t)); r[0].State != job.Cancelled {
		t.Errorf("the attached job's task is %v", r[0].State)
	}
	close(g.open)
	succeed(t, must(s.Client().Follow(t.Context(), detached.ID(), 0))(t), 1)
}

func TestLaggingReaderPausesOnlyItsJobAndMissesNothing(t *testing.T) {
	const tasks, size = 150, 1 << 20
	s := startScheduler(t, SchedulerConfig{})
	big := bytes.Repeat([]byte{7}, size)
	startWorker(t, s, WorkerConfig{Slots: 2, Funcs: map[string]Func{
		"big": func(context.Context, []byte) ([]byte, error) { return big, nil },
	}})
	c := dial(t, s)
	j := submit(t, c, job.Spec{MaxRunning: 2}, repeat(tasks, job.Task{Func: "big"}))
	<-s.when(func() bool { return s.store.records[1].job.Paused && s.store.records[1].job.Counts.Running == 0 })
	succeed(t, submit(t, c, job.Spec{}, repeat(10, job.Task{Func: "noop"})), 10)
	if status := must(c.Status(t.Context(), j.ID()))(t); !status.Paused || status.Counts.Pending == 0 {
		t.Errorf("the unread job is %+v", status)
	}

	seen := map[int]bool{}
	for results, err := j.Next(t.Context()); !errors.Is(err, io.EOF); results, err = j.Next(t.Context()) {
		for _, r := range must(results, err)(t) {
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

func TestJobLargerThanAFrame(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	startWorker(t, s, WorkerConfig{Slots: 2})
	tasks := repeat(9, job.Task{Func: "noop", Input: make([]byte, 8<<20)})
	tasks[8] = job.Task{Func: "echo", Input: []byte("last")}
	if r := succeed(t, submit(t, dial(t, s), job.Spec{}, tasks), 9); string(r[8].Output) != "last" {
		t.Errorf("the last task returned %q", r[8].Output)
	}
}

func TestFollowingFromAnyResult(t *testing.T) {
	const tasks = 5000 // several segments of the log
	s := startScheduler(t, SchedulerConfig{})
	startWorker(t, s, WorkerConfig{Slots: 2})
	j := submit(t, s.Client(), job.Spec{}, repeat(tasks, job.Task{Func: "noop"}))
	all := collect(t, j)
	for _, after := range []int{0, 1, 2500, tasks - 1, tasks, tasks + 1} {
		got := collect(t, must(s.Client().Follow(t.Context(), j.ID(), after))(t))
		if !slices.EqualFunc(got, all[min(after, tasks):], func(a, b job.Result) bool { return a.Index == b.Index }) {
			t.Errorf("after %d: %d other results", after, len(got))
		}
	}
}

func TestEndedJobsExpire(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{Retain: time.Millisecond})
	startWorker(t, s, WorkerConfig{Slots: 1})
	j := submit(t, s.Client(), job.Spec{}, repeat(1, job.Task{Func: "noop"}))
	succeed(t, j, 1)
	<-s.when(func() bool { return len(s.store.records) == 0 })
	if _, err := s.Client().Status(t.Context(), j.ID()); !errors.Is(err, job.NotFound) {
		t.Errorf("got %v", err)
	}
}

func TestJobOfAStoppedSchedulerIsLost(t *testing.T) {
	stays := startScheduler(t, SchedulerConfig{})
	goes := startScheduler(t, SchedulerConfig{Config: Config{Join: []string{stays.Addr()}}})
	g := newGate()
	w := startWorker(t, stays, WorkerConfig{Slots: 1, Funcs: g.funcs()})
	j := submit(t, goes.Client(), job.Spec{}, repeat(1, job.Task{Func: "gate"}))
	follower := must(dial(t, goes).Follow(t.Context(), j.ID(), 0))(t)
	g.await(1)
	goes.close()
	if _, err := follower.Next(t.Context()); !errors.Is(err, job.JobLost) {
		t.Errorf("its reader got %v", err)
	}
	if _, err := stays.Client().Status(t.Context(), j.ID()); !errors.Is(err, job.JobLost) {
		t.Errorf("the other scheduler says %v", err)
	}
	<-w.when(w.core.Drained)
}

func TestRepeatedTaskIDIsRefused(t *testing.T) {
	tasks := []job.Task{{Func: "noop", ID: "a"}, {Func: "noop"}, {Func: "noop"}, {Func: "noop", ID: "a"}}
	_, err := startScheduler(t, SchedulerConfig{}).Client().Submit(t.Context(), job.Spec{}, tasks, client.Options{})
	if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), `tasks[3].id: "a" is also the id of tasks[0]`) {
		t.Errorf("got %v", err)
	}
}

func TestUnreadJobOutlastsManyThatWereRead(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	startWorker(t, s, WorkerConfig{Slots: 1})
	c, task := s.Client(), repeat(1, job.Task{Func: "noop"})
	unread := must(c.Submit(t.Context(), job.Spec{}, task, client.Options{Unread: true}))(t)
	read := submit(t, c, job.Spec{}, task)
	succeed(t, read, 1)
	for range shelfLimits[readShelf].jobs {
		succeed(t, submit(t, c, job.Spec{}, task), 1)
	}
	if _, err := c.Status(t.Context(), read.ID()); !errors.Is(err, job.NotFound) {
		t.Errorf("the oldest job that was read: %v", err)
	}
	succeed(t, must(c.Follow(t.Context(), unread.ID(), 0))(t), 1)
}

func TestStartingIsRefusedWithTheCause(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	for want, cfg := range map[string]Config{
		"address already in use": {Listen: s.Addr(), Token: testToken},
		"--insecure":             {Listen: "0.0.0.0:0", Token: testToken},
		"refused the token":      {Join: []string{s.Addr()}, Token: "another token"},
		"write HOST:PORT":        {Join: []string{"nowhere"}, Token: testToken},
	} {
		if _, err := StartWorker(t.Context(), WorkerConfig{Config: cfg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestJobThatEndsAheadOfItsReaderCountsAsRead(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	startWorker(t, s, WorkerConfig{Slots: 2})
	j := submit(t, s.Client(), job.Spec{}, repeat(8, job.Task{Func: "echo", Input: make([]byte, 1<<20)}))
	<-s.when(func() bool { return s.store.live == 0 })
	succeed(t, j, 8)
	s.mu.Lock()
	defer s.mu.Unlock()
	if read, unread := len(s.store.shelves[readShelf].records), len(s.store.shelves[unreadShelf].records); read != 1 || unread != 0 {
		t.Errorf("%d jobs are kept as read, and %d as unread", read, unread)
	}
}

func TestJoiningSchedulerCallsNoJobLost(t *testing.T) {
	owner := startScheduler(t, SchedulerConfig{})
	j := submit(t, owner.Client(), job.Spec{WaitForWorkers: true}, repeat(1, job.Task{Func: "noop"}))
	joining := must(newScheduler(SchedulerConfig{}))(t)
	defer joining.close()
	if _, err := joining.Client().Status(t.Context(), j.ID()); !errors.Is(err, job.Unavailable) {
		t.Errorf("got %v", err)
	}
}

func TestShutdownSaysThatItCutAReaderOff(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	startWorker(t, s, WorkerConfig{Slots: 2})
	j := submit(t, s.Client(), job.Spec{}, repeat(8, job.Task{Func: "echo", Input: make([]byte, 1<<20)}))
	<-s.when(func() bool { return s.store.live == 0 })
	stopped := s.Shutdown(ended())
	read := j.Each(t.Context(), func(*job.Result) bool { return true })
	if !errors.Is(stopped, context.Canceled) || !errors.Is(read, job.Unavailable) {
		t.Errorf("stopping gave %v, and reading %v", stopped, read)
	}
}
