package node

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/journal"
)

var durably = job.Spec{Durable: true, WaitForWorkers: true}

// keeping is a cluster whose clients and worker know only a scheduler with no data folder.
type keeping struct {
	*testing.T
	front  *Scheduler
	worker *Worker
	gate   *gate
	client *client.Client
}

func startKeeping(t *testing.T) keeping {
	t.Helper()
	k := keeping{T: t, front: startScheduler(t, SchedulerConfig{}), gate: newGate()}
	k.worker = startWorker(t, k.front, WorkerConfig{Slots: 3, Funcs: k.gate.funcs()})
	k.client = dial(t, k.front)
	return k
}

func (k keeping) central(cfg SchedulerConfig) *Scheduler {
	k.Helper()
	cfg.Central, cfg.Join = true, []string{k.front.Addr()}
	return startScheduler(k, cfg)
}

func TestDurableJobsOutliveALoneCentral(t *testing.T) {
	k, cfg := startKeeping(t), SchedulerConfig{DataDir: t.TempDir()}
	central := k.central(cfg)
	keyed := durably
	keyed.Key = "once"
	big := job.Task{Command: &job.Command{Args: []string{"seq", "50000"}}}
	ended := submit(t, k.client, keyed, []job.Task{{Func: "echo", Input: []byte("kept")}, big})
	before := succeed(t, ended, 2)
	running := submit(t, k.client, durably, repeat(4, job.Task{Func: "gate"}))
	k.gate.await(3)

	central.close()
	k.gate.open <- struct{}{} // one ends while there is no central
	k.central(cfg)
	last := (<-k.gate.started).Index // its number is spent if the central ended while it was being handed back
	close(k.gate.open)
	for _, r := range succeed(t, running, 4) {
		if r.Attempt != 1 && r.Index != last || len(k.gate.started) > 0 {
			t.Errorf("task %d took %d attempts, with %d more starts", r.Index, r.Attempt, len(k.gate.started))
		}
	}
	again := submit(t, k.client, keyed, []job.Task{{Func: "echo", Input: []byte("kept")}, big})
	if after := succeed(t, again, 2); again.ID() != ended.ID() || !reflect.DeepEqual(after, before) || !bytes.HasSuffix(after[1].Process.Stdout, []byte("\n50000\n")) {
		t.Errorf("job %s came back as %s, or with other results", ended.ID(), again.ID())
	}
	if _, err := k.client.Submit(t.Context(), keyed, []job.Task{big}, client.Options{}); !errors.Is(err, job.Invalid) {
		t.Errorf("the key with other tasks: %v", err)
	}
	next := submit(t, k.client, durably, repeat(1, job.Task{Func: "noop"}))
	page, err := k.client.Jobs(t.Context(), client.JobsQuery{Limit: 10})
	var ids []string
	for _, status := range page.Jobs {
		ids = append(ids, status.ID)
	}
	if err != nil || !slices.Equal(ids, []string{next.ID(), running.ID(), ended.ID()}) || !page.Jobs[0].Durable {
		t.Errorf("the jobs are %+v: %v", page, err)
	}
}

func TestDurableJobsOutliveTheLeaderOfThree(t *testing.T) {
	k := startKeeping(t)
	centrals := map[string]*Scheduler{}
	for range 3 {
		s := k.central(SchedulerConfig{DataDir: t.TempDir(), CentralPeers: 3})
		centrals[s.Name()] = s
	}
	spec := durably
	spec.AtMostOnce = true
	j := submit(t, k.client, spec, repeat(3, job.Task{Func: "gate"}))
	k.gate.await(3)
	leader := must(k.client.Status(t.Context(), j.ID()))(t).Scheduler
	centrals[leader].close()
	if page, err := k.client.Jobs(t.Context(), client.JobsQuery{Limit: 10}); err != nil || len(page.Jobs) != 1 {
		t.Errorf("during the change of leader the jobs are %+v: %v", page, err)
	}
	if status := must(k.client.Status(t.Context(), j.ID()))(t); status.Scheduler == leader || status.Counts.Running != 3 {
		t.Errorf("after the leader's end the job is %+v", status)
	}
	close(k.gate.open)
	succeed(t, j, 3)
}

func TestDeadlineAndRetentionGoOnAcrossARestart(t *testing.T) {
	k, cfg := startKeeping(t), SchedulerConfig{DataDir: t.TempDir()}
	central := k.central(cfg)
	old := submit(t, k.client, durably, repeat(1, job.Task{Func: "noop"}))
	succeed(t, old, 1)
	spec := durably
	spec.Deadline = time.Hour
	late := submit(t, k.client, spec, repeat(1, job.Task{Func: "gate"}))
	k.gate.await(1)
	central.close()

	// The next leader finds a ledger that is two hours old.
	saved := central.ledger.copy()
	for i := range saved.jobs {
		saved.jobs[i].Submitted -= int64(2 * time.Hour)
		saved.jobs[i].EndedAt -= int64(2 * time.Hour)
	}
	s := must(newOwner(SchedulerConfig{}, &journal.Term{Journal: 1, Number: 1}))(t)
	defer s.stop()
	s.step(func(now proto.Time) {
		if err := s.resume(now, saved, time.Time{}); err != nil {
			t.Error(err)
		}
	})
	<-s.when(func() bool { return s.store.records[2].job.Counts.TimedOut == 1 })
	s.step(func(now proto.Time) {
		if s.store.expire(now); s.store.records[1] == nil {
			t.Error("the old job went before its reader could come back")
		}
		if s.store.expire(now + readerPatience); s.store.records[1] != nil || s.store.records[2] == nil {
			t.Errorf("after that, the jobs are %v", s.store.records)
		}
	})
	late.Release()
}

func TestForgottenJobStaysForgotten(t *testing.T) {
	k, cfg := startKeeping(t), SchedulerConfig{DataDir: t.TempDir(), Retain: time.Millisecond}
	central := k.central(cfg)
	j := submit(t, k.client, durably, repeat(1, job.Task{Func: "noop"}))
	succeed(t, j, 1)
	var leader *Scheduler
	central.step(func(proto.Time) { leader = central.leader })
	<-leader.when(func() bool { return len(leader.store.records) == 0 })
	if _, err := k.client.Status(t.Context(), j.ID()); !errors.Is(err, job.NotFound) {
		t.Errorf("got %v", err)
	}
	if saved := central.ledger.copy(); len(saved.jobs) != 0 || saved.lastJob != 1 {
		t.Errorf("the ledger is %+v", saved)
	}
}

func TestDurableNeedsACentralWithAFolder(t *testing.T) {
	k := startKeeping(t)
	k.central(SchedulerConfig{})
	_, err := k.client.Submit(t.Context(), durably, repeat(1, job.Task{Func: "noop"}), client.Options{})
	if !errors.Is(err, job.Unschedulable) || !strings.Contains(err.Error(), "--data-dir") {
		t.Errorf("got %v", err)
	}
	for _, cfg := range []SchedulerConfig{{DataDir: t.TempDir()}, {Central: true, CentralPeers: 3}, {Central: true, DataDir: t.TempDir(), CentralPeers: 2}} {
		cfg.Token = testToken
		if _, err := StartScheduler(t.Context(), cfg); !errors.Is(err, job.Invalid) {
			t.Errorf("%+v: got %v", cfg, err)
		}
	}
}

func TestLaggingReaderMissesNothingThatWasUnderWayWhenItsLeaderEnded(t *testing.T) {
	if testing.Short() {
		t.Skip("it moves much data, which is slow under the race detector")
	}
	const tasks, size = maxJobLog>>20 + 12, 1 << 20
	k, cfg := startKeeping(t), SchedulerConfig{DataDir: t.TempDir()}
	big := make([]byte, size)
	startWorker(t, k.front, WorkerConfig{Slots: 2, Funcs: map[string]Func{
		"big": func(context.Context, []byte) ([]byte, error) { return big, nil },
	}})
	central := k.central(cfg)
	// This reader is sent a window of results, which stand for those that die in a socket's buffer.
	j := submit(t, k.client, durably, repeat(tasks, job.Task{Func: "big"}))
	var leader *Scheduler
	central.step(func(proto.Time) { leader = central.leader })
	<-leader.when(func() bool { return leader.store.records[1].job.Paused })
	must(k.client.Status(t.Context(), j.ID()))(t) // so all of that is committed
	central.close()
	j.Release()

	k.central(cfg)
	succeed(t, must(k.client.Follow(t.Context(), j.ID(), 0))(t), tasks)
}
