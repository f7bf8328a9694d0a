package scheduler

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/journal"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

func megabyteOf(index int) []byte { return bytes.Repeat([]byte{byte(index)}, 1<<20) }

func startSwelling(t *testing.T, s *Scheduler) {
	startWorker(t, s, worker.Config{Slots: 2, Funcs: map[string]worker.Func{
		"swell": func(_ context.Context, in []byte) ([]byte, error) { return megabyteOf(int(in[0])), nil },
		"fail":  func(context.Context, []byte) ([]byte, error) { return nil, errors.New("as planned") },
	}})
}

// swelling is tasks that return a MiB each, except that the second fails.
func swelling(count int) []job.Task {
	tasks := make([]job.Task, count)
	for i := range tasks {
		tasks[i] = job.Task{ID: fmt.Sprint("t", i), Func: "swell", Input: []byte{byte(i)}}
	}
	tasks[1].Func = "fail"
	return tasks
}

func expectSwollen(t *testing.T, got []job.Result, count int) {
	t.Helper()
	slices.SortFunc(got, func(a, b job.Result) int { return a.Index - b.Index })
	for i, r := range got {
		if r.Index != i || i != 1 && !bytes.Equal(r.Output, megabyteOf(i)) {
			t.Fatalf("result %d is that of task %d, with %d bytes", i, r.Index, len(r.Output))
		}
	}
	if len(got) != count {
		t.Fatalf("%d results of %d", len(got), count)
	}
}

// runUntilSpilled leaves a job running, with all the results that are due in the store.
func runUntilSpilled(t *testing.T, o *owner, c *client.Client, spec job.Spec, count int) (id string) {
	t.Helper()
	spec.WaitForWorkers = true
	id = Must(c.Submit(t.Context(), spec, append(swelling(count), job.Task{Func: "absent"}), client.Options{Unread: true}))(t).ID()
	<-o.node.When(func() bool {
		log := o.store.History(o.store.Get(numberOf(id))).Log
		return log.Count == count && log.Bytes <= results.SpillAbove
	})
	return id
}

func TestUnreadJobEndsByItselfAndKeepsEveryResult(t *testing.T) {
	SkipBulkIfShort(t)
	const count = results.MaxLog>>20 + 12
	s := startScheduler(t, Config{})
	startSwelling(t, s)
	c := Dial(t, s)
	id := runUnread(t, s.own, c, job.Spec{}, swelling(count))
	expectSwollen(t, Collect(t, Must(c.Follow(t.Context(), id, 0))(t)), count)

	looking := Must(c.Submit(t.Context(), job.Spec{}, swelling(count), client.Options{Looking: true}))(t)
	expectSwollen(t, Collect(t, looking), count)
	expectSwollen(t, Collect(t, Must(c.Follow(t.Context(), looking.ID(), 0))(t)), count)
}

func TestSpilledResultsAreFoundLikeAnyOthers(t *testing.T) {
	const count = 26
	dir := t.TempDir()
	s := startScheduler(t, Config{Config: daemon.Config{StoreDir: dir}})
	startSwelling(t, s)
	c := Dial(t, s)
	id := runUntilSpilled(t, s.own, c, job.Spec{}, count)

	var seen []job.Result
	for range count {
		seen = append(seen, Must(c.Peek(t.Context(), id, len(seen)))(t).Results...)
	}
	expectSwollen(t, seen, count)
	if task := Must(c.Task(t.Context(), id, 2))(t); !bytes.Equal(task.Result.Output, megabyteOf(2)) {
		t.Errorf("task 2 has %d bytes", len(task.Result.Output))
	}
	for want, q := range map[string]client.TasksQuery{
		"t0 succeeded, t1 failed":    {Limit: 2},
		"t1 failed":                  {Limit: 9, States: []job.State{job.Failed}},
		"t2 succeeded, t3 succeeded": {First: 1, Limit: 2, States: []job.State{job.Succeeded}},
		"t4 succeeded":               {Limit: 9, ID: "t4"},
	} {
		var got []string
		for _, task := range Must(c.Tasks(t.Context(), id, q))(t).Tasks {
			got = append(got, fmt.Sprint(task.Result.ID, " ", task.Result.State))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%+v gives %q", q, got)
		}
	}

	first := Must(filepath.Glob(filepath.Join(dir, "held", id, "results-0-*[0-9]")))(t)[0]
	Must(0, os.Truncate(first, 9))(t)
	_, peekErr := c.Peek(t.Context(), id, 0)
	_, readErr := Must(c.Follow(t.Context(), id, 0))(t).Next(t.Context())
	for _, err := range []error{peekErr, readErr} {
		if !errors.Is(err, job.NotFound) || !strings.Contains(err.Error(), "is damaged") {
			t.Errorf("damaged results give %v", err)
		}
	}
}

func TestSpilledResultsOutliveTheirLeader(t *testing.T) {
	SkipBulkIfShort(t)
	const count = 26
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir()}
	startSwelling(t, k.front)
	central := k.central(cfg)
	Succeed(t, Submit(t, k.client, durably, Repeat(1, job.Task{Func: "noop"})), 1) // so it leads
	id := runUntilSpilled(t, leaderIn(central), k.client, durably, count)
	Must(k.client.Status(t.Context(), id))(t) // so all of that is committed
	central.Close()

	Must(0, errors.Join(journal.Recover(cfg.DataDir), CheckStore(t.Context(), cfg.DataDir, "")))(t)
	first := Must(filepath.Glob(filepath.Join(cfg.DataDir, storeInDataDir, "held", id, "results-0-*[0-9]")))(t)[0]
	aside := filepath.Join(t.TempDir(), "aside")
	Must(0, os.Rename(first, aside))(t)
	if err := CheckStore(t.Context(), cfg.DataDir, ""); err == nil {
		t.Error("a store that lacks results passes for whole")
	}
	Must(0, os.Rename(aside, first))(t)

	k.central(cfg)
	Must(k.client.Cancel(t.Context(), id))(t)
	expectSwollen(t, Collect(t, Must(k.client.Follow(t.Context(), id, 0))(t))[:count], count)
}
