package scheduler

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

var durably = job.Spec{Durable: true, WaitForWorkers: true}

// keeping is a cluster whose clients and worker know only a scheduler with no data folder.
type keeping struct {
	*testing.T
	front  *Scheduler
	gate   *gate
	client *client.Client
}

func startKeeping(t *testing.T) keeping {
	t.Helper()
	k := keeping{T: t, front: startScheduler(t, Config{}), gate: newGate()}
	startWorker(t, k.front, worker.Config{Slots: 3, Funcs: k.gate.Funcs()})
	k.client = Dial(t, k.front)
	return k
}

func (k keeping) central(cfg Config) *Scheduler {
	k.Helper()
	cfg.Central, cfg.Join = true, []string{k.front.Addr()}
	return startScheduler(k, cfg)
}

func TestDurableJobsOutliveALoneCentral(t *testing.T) {
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir()}
	central := k.central(cfg)
	keyed := durably
	keyed.Key = "once"
	big := job.Task{Command: &job.Command{Args: []string{"seq", "50000"}}}
	ended := Submit(t, k.client, keyed, []job.Task{{Func: "echo", Input: []byte("kept")}, big})
	before := Succeed(t, ended, 2)
	running := Submit(t, k.client, durably, Repeat(4, job.Task{Func: "gate"}))
	k.gate.Await(3)

	central.Close()
	k.gate.Open <- struct{}{} // one ends while there is no central
	k.central(cfg)
	last := (<-k.gate.Started).Index // its number is spent if the central ended while it was being handed back
	close(k.gate.Open)
	for _, r := range Succeed(t, running, 4) {
		if r.Attempt != 1 && r.Index != last || len(k.gate.Started) > 0 {
			t.Errorf("task %d took %d attempts, with %d more starts", r.Index, r.Attempt, len(k.gate.Started))
		}
	}
	again := Submit(t, k.client, keyed, []job.Task{{Func: "echo", Input: []byte("kept")}, big})
	if after := Succeed(t, again, 2); again.ID() != ended.ID() || !reflect.DeepEqual(after, before) || !bytes.HasSuffix(after[1].Process.Stdout, []byte("\n50000\n")) {
		t.Errorf("job %s came back as %s, or with other results", ended.ID(), again.ID())
	}
	if _, err := k.client.Submit(t.Context(), keyed, []job.Task{big}, client.Options{}); !errors.Is(err, job.Invalid) {
		t.Errorf("the key with other tasks: %v", err)
	}
	next := Submit(t, k.client, durably, Repeat(1, job.Task{Func: "noop"}))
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
		s := k.central(Config{DataDir: t.TempDir(), CentralPeers: 3})
		centrals[s.Name()] = s
	}
	spec := durably
	spec.AtMostOnce = true
	j := Submit(t, k.client, spec, Repeat(3, job.Task{Func: "gate"}))
	k.gate.Await(3)
	leader := Must(k.client.Status(t.Context(), j.ID()))(t).Scheduler
	centrals[leader].Close()
	if page, err := k.client.Jobs(t.Context(), client.JobsQuery{Limit: 10}); err != nil || len(page.Jobs) != 1 {
		t.Errorf("during the change of leader the jobs are %+v: %v", page, err)
	}
	if status := Must(k.client.Status(t.Context(), j.ID()))(t); status.Scheduler == leader || status.Counts.Running != 3 {
		t.Errorf("after the leader's end the job is %+v", status)
	}
	close(k.gate.Open)
	Succeed(t, j, 3)
}

func TestDeadlineAndRetentionGoOnAcrossARestart(t *testing.T) {
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir(), Retain: time.Hour}
	central := k.central(cfg)
	old := Submit(t, k.client, durably, Repeat(1, job.Task{Func: "noop"}))
	Succeed(t, old, 1)
	spec := durably
	spec.Deadline = time.Hour
	late := Submit(t, k.client, spec, Repeat(1, job.Task{Func: "gate"}))
	k.gate.Await(1)
	central.Close()

	// The next leader finds a ledger that is two hours old.
	saved := central.journal.ledger.copy()
	for i := range saved.jobs {
		saved.jobs[i].Submitted -= int64(2 * time.Hour)
		saved.jobs[i].EndedAt -= int64(2 * time.Hour)
	}
	o := central.newGuest(proto.JournalID(1), 1, "durable")
	defer o.node.Stop()
	Must(0, o.resume(saved, time.Time{}))(t)
	<-o.node.When(func() bool { return o.store.Get(2).Job().Counts.TimedOut == 1 })
	o.node.Step(func(now proto.Time) {
		o.store.Expire(now)
		if o.store.Get(1) == nil {
			t.Error("the old job went before its reader could come back")
		}
		o.store.Expire(now + results.ReaderGrace)
		if o.store.Get(1) != nil || o.store.Get(2) == nil {
			t.Errorf("after that, the jobs are %v and %v", o.store.Get(1), o.store.Get(2))
		}
	})
	late.Release()
}

func TestForgottenJobStaysForgotten(t *testing.T) {
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir(), Retain: time.Millisecond}
	central := k.central(cfg)
	j := Submit(t, k.client, durably, Repeat(1, job.Task{Func: "noop"}))
	Succeed(t, j, 1)
	leader := leaderIn(central)
	<-leader.node.When(func() bool { return leader.store.Get(1) == nil })
	if _, err := k.client.Status(t.Context(), j.ID()); !errors.Is(err, job.NotFound) {
		t.Errorf("got %v", err)
	}
	if saved := central.journal.ledger.copy(); len(saved.jobs) != 0 || saved.lastJob != 1 {
		t.Errorf("the ledger is %+v", saved)
	}
}

func TestDurableNeedsACentralWithAFolder(t *testing.T) {
	k := startKeeping(t)
	k.central(Config{})
	_, err := k.client.Submit(t.Context(), durably, Repeat(1, job.Task{Func: "noop"}), client.Options{})
	if !errors.Is(err, job.Unschedulable) || !strings.Contains(err.Error(), "--data-dir") {
		t.Errorf("got %v", err)
	}
	for _, cfg := range []Config{{DataDir: t.TempDir()}, {Central: true, CentralPeers: 3}, {Central: true, DataDir: t.TempDir(), CentralPeers: 2}} {
		cfg.Token = Token
		if _, err := Start(t.Context(), cfg); !errors.Is(err, job.Invalid) {
			t.Errorf("%+v: got %v", cfg, err)
		}
	}
}
