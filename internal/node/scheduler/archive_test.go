package scheduler

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/journal"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// heavy is a job that is too large to stay in memory. It takes those of its cohort along into the archive.
var heavy = Repeat(results.ArchiveBytes>>20+1, job.Task{Func: "echo", Input: make([]byte, 1<<20)})

// loud is a job whose output is stored.
var loud = []job.Task{{Command: &job.Command{Args: []string{"seq", "50000"}}}}

func numberOf(id string) proto.JobID {
	_, number, _ := wire.ParseJobID(id)
	return number
}

// runUnread returns once a job that nobody reads has ended, if it is the owner's only one.
func runUnread(t *testing.T, o *owner, c *client.Client, spec job.Spec, tasks []job.Task) (id string) {
	t.Helper()
	id = Must(c.Submit(t.Context(), spec, tasks, client.Options{Unread: true}))(t).ID()
	<-o.node.When(func() bool { return o.store.Live() == 0 })
	return id
}

// awaitLeft returns once a job has left memory, and that is committed.
func awaitLeft(o *owner, id string) {
	<-o.node.When(func() bool { return o.store.Get(numberOf(id)) == nil })
	awaitCommit(o)
}

func awaitCommit(o *owner) {
	committed := make(chan struct{})
	o.node.Step(func(proto.Time) { o.node.AfterCommit(func() { close(committed) }) })
	<-committed
}

// awaitDropped returns once a scheduler's store lacks a blob. Nothing announces that.
func awaitDropped(s *Scheduler, name store.Name) {
	for tick := time.Tick(10 * time.Millisecond); ; <-tick {
		if _, err := s.Member.Store.Stat(name); errors.Is(err, job.NotFound) {
			return
		}
	}
}

func listAll(t *testing.T, c *client.Client, filter job.Filter) (ids []string) {
	t.Helper()
	for q := (client.JobsQuery{Limit: 2, Filter: filter}); ; {
		page := Must(c.Jobs(t.Context(), q))(t)
		Must(0, page.Incomplete())(t)
		for _, status := range page.Jobs {
			ids = append(ids, status.ID)
		}
		if q.Cursor = page.Next; q.Cursor == "" {
			return ids
		}
	}
}

func TestArchivedJobsAnswerAsBefore(t *testing.T) {
	s := startScheduler(t, Config{})
	startWorker(t, s, worker.Config{Slots: 2})
	c, failing := s.Client(), []job.Task{{ID: "a", Func: "echo", Input: []byte("kept")}, {Command: &job.Command{Args: []string{"false"}}}}
	spec := job.Spec{Name: "Nightly", Tenant: "ops", Key: "once"}
	first := runUnread(t, s.own, c, spec, failing)
	status, tasks := Must(c.Status(t.Context(), first))(t), Must(c.Tasks(t.Context(), first, client.TasksQuery{Limit: 9}))(t).Tasks
	second := runUnread(t, s.own, c, job.Spec{Name: "other"}, failing[:1])
	large := runUnread(t, s.own, c, job.Spec{}, heavy)
	awaitLeft(s.own, first)
	last := runUnread(t, s.own, c, job.Spec{Name: "nightly too"}, failing[:1])

	for _, list := range []struct {
		filter job.Filter
		want   []string
	}{
		{job.Filter{}, []string{last, large, second, first}},
		{job.Filter{Name: "NIGHT"}, []string{last, first}},
		{job.Filter{Tenant: "ops"}, []string{first}},
		{job.Filter{Failures: true}, []string{first}},
		{job.Filter{States: []job.State{job.Succeeded}}, []string{last, large, second}},
		{job.Filter{Name: "none"}, nil},
	} {
		if got := listAll(t, c, list.filter); !slices.Equal(got, list.want) {
			t.Errorf("%+v lists %v, not %v", list.filter, got, list.want)
		}
	}
	// Another scheduler learns of the key from the archive.
	other := startScheduler(t, Config{Config: daemon.Config{Join: []string{s.Addr()}}})
	if again := Must(other.Client().Submit(t.Context(), spec, failing, client.Options{Unread: true}))(t); again.ID() != first {
		t.Errorf("the key of %s made job %s", first, again.ID())
	}
	after := Must(c.Tasks(t.Context(), first, client.TasksQuery{Limit: 9}))(t)
	if !reflect.DeepEqual(Must(c.Status(t.Context(), first))(t), status) || !reflect.DeepEqual(after.Tasks, tasks) {
		t.Errorf("it was %+v %+v, and is %+v", status, tasks, after)
	}
	for range 2 {
		Succeed(t, Must(c.Follow(t.Context(), large, 0))(t), len(heavy))
	}
	retry := Must(c.Retry(t.Context(), first, job.Changes{}))(t)
	listed := Must(c.Jobs(t.Context(), client.JobsQuery{Cursor: retry.Cursor(), Limit: 1, Filter: job.Filter{Tenant: "ops"}}))(t).Jobs
	if retry.Counts.Total != 1 || len(listed) != 1 || listed[0].RetriedAs != retry.ID {
		t.Errorf("the retry is %+v, and its job %+v", retry, listed)
	}
}

func TestArchivedDurableJobsOutliveTheirLeader(t *testing.T) {
	k, centrals := startKeeping(t), map[string]*Scheduler{}
	for range 3 {
		s := k.central(Config{DataDir: t.TempDir(), CentralPeers: 3})
		centrals[s.Name()] = s
	}
	keyed := durably
	keyed.Key = "once"
	j := Submit(t, k.client, keyed, loud)
	before := Succeed(t, j, 1)
	large := Must(k.client.Submit(t.Context(), durably, heavy, client.Options{Unread: true}))(t).ID()
	// A busy machine may change the leader meanwhile, so this watches the ledger and not one owner.
	var first *Scheduler
	var saved snapshot
	for tick := time.Tick(10 * time.Millisecond); len(saved.archives) == 0 || len(saved.jobs) > 0; <-tick {
		if status, err := k.client.Status(t.Context(), large); err == nil {
			first = centrals[status.Scheduler]
			saved = first.journal.ledger.copy()
		}
	}
	var snapshot bytes.Buffer
	var restored sharedLedger
	Must(saved.WriteTo(&snapshot))(t)
	if err := restored.Restore(&snapshot); err != nil || !reflect.DeepEqual(restored.copy().archives, saved.archives) {
		t.Errorf("a snapshot gives %+v: %v", restored.copy(), err)
	}
	for _, s := range centrals {
		if !s.wants(j.ID()) || !s.wants(saved.archives[0].Holder) {
			t.Errorf("%s would drop the job's output or its archive", s.Name())
		}
	}
	first.Close()
	<-k.front.Node.When(func() bool { return !k.front.own.cluster.lists(first.Node.ID) }) // or a list would miss its answer

	again := Submit(t, k.client, keyed, loud)
	if after := Succeed(t, again, 1); again.ID() != j.ID() || !reflect.DeepEqual(after, before) {
		t.Errorf("job %s came back as %s, or with other results", j.ID(), again.ID())
	}
	if got := listAll(t, k.client, job.Filter{}); !slices.Equal(got, []string{large, j.ID()}) {
		t.Errorf("the jobs are %v", got)
	}
}

func TestCopyThatLacksBlobsSaysSo(t *testing.T) {
	SkipBulkIfShort(t)
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir()}
	central, keyed := k.central(cfg), durably
	keyed.Key = "once"
	id := runUnread(t, leaderIn(central), k.client, keyed, loud)
	runUnread(t, leaderIn(central), k.client, durably, heavy)
	awaitLeft(leaderIn(central), id)
	holder := central.journal.ledger.copy().archives[0].Holder
	central.Close()
	Must(0, errors.Join(journal.Recover(cfg.DataDir), CheckStore(t.Context(), cfg.DataDir, "")))(t)
	for i, lost := range []string{id, holder} {
		Must(0, os.RemoveAll(filepath.Join(cfg.DataDir, storeInDataDir, "held", lost)))(t)
		if err := CheckStore(t.Context(), cfg.DataDir, ""); err == nil || !strings.HasPrefix(err.Error(), fmt.Sprint(i+1, " of its jobs")) {
			t.Errorf("without %s: %v", lost, err)
		}
	}

	k.central(cfg)
	_, status := k.client.Status(t.Context(), id)
	_, repeated := k.client.Submit(t.Context(), keyed, loud, client.Options{})
	_, listed := k.client.Jobs(t.Context(), client.JobsQuery{Limit: 9})
	for _, err := range []error{status, repeated, listed} {
		if !errors.Is(err, job.JobLost) || !strings.Contains(err.Error(), holder) {
			t.Errorf("got %v", err)
		}
	}
}

func TestExpiredJobsLeaveTheStore(t *testing.T) {
	SkipBulkIfShort(t)
	for _, durable := range []bool{false, true} {
		t.Run(fmt.Sprint("durable=", durable), func(t *testing.T) {
			t.Parallel()
			k := startKeeping(t)
			s := k.central(Config{DataDir: t.TempDir()})
			o, c, spec := s.own, s.Client(), job.Spec{Durable: durable, WaitForWorkers: true}
			if durable {
				o = leaderIn(s)
			}
			lasting := runUnread(t, o, c, spec, loud)
			spec.Retain = time.Hour
			small, large := runUnread(t, o, c, spec, loud), runUnread(t, o, c, spec, slices.Concat(loud, heavy))
			awaitLeft(o, large)
			spec.Key = "again"
			inMemory := runUnread(t, o, c, spec, loud)
			holders := Must(s.Member.Store.Holders())(t)
			o.node.Step(func(now proto.Time) { o.store.Expire(now + time.Hour) })

			for _, id := range []string{small, large, inMemory} {
				if _, err := c.Status(t.Context(), id); !errors.Is(err, job.NotFound) {
					t.Errorf("job %s: %v", id, err)
				}
			}
			for _, holder := range slices.DeleteFunc(holders, func(holder string) bool { return holder == lasting }) {
				for _, e := range Must(s.Member.Store.List(holder, ""))(t) {
					awaitDropped(s, store.Name{Holder: holder, Blob: e.Blob})
				}
			}
			if left := Must(s.Member.Store.Holders())(t); !slices.Equal(left, []string{lasting}) || !slices.Equal(listAll(t, c, job.Filter{}), left) {
				t.Errorf("the store has %v", left)
			}
		})
	}
}

func TestJobWhoseCallerWaitedIsNotArchived(t *testing.T) {
	s := startScheduler(t, Config{})
	startWorker(t, s, worker.Config{Slots: 2})
	Succeed(t, Submit(t, s.Client(), job.Spec{}, heavy), len(heavy))
	// If that job were archived, it would be ahead of this one.
	awaitLeft(s.own, runUnread(t, s.own, s.Client(), job.Spec{}, heavy))
	if holders := Must(s.Member.Store.Holders())(t); len(holders) != 1 {
		t.Errorf("the store has %v", holders)
	}
}

func TestCrowdedStoreForgetsOnlyWhatWasReadAndThenRefuses(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, Config{Config: daemon.Config{StoreSize: 24 << 20}})
	startWorker(t, s, worker.Config{Slots: 2})
	c := s.Client()
	run := func(spec job.Spec, read bool) string {
		id := runUnread(t, s.own, c, spec, heavy)
		awaitLeft(s.own, id)
		if read {
			Succeed(t, Must(c.Follow(t.Context(), id, 0))(t), len(heavy))
		}
		return id
	}
	read := run(job.Spec{}, true)
	lasting := []string{run(job.Spec{Key: "once"}, true), run(job.Spec{Retain: time.Hour}, true), run(job.Spec{}, false)}
	<-s.Node.When(func() bool { return !s.own.store.Keeps(numberOf(read)) })

	var err error
	for err == nil { // until a write has failed, jobs are taken
		var j *client.Job
		if j, err = c.Submit(t.Context(), job.Spec{}, heavy, client.Options{Unread: true}); err == nil {
			lasting = append(lasting, j.ID())
			<-s.Node.When(func() bool { return s.own.store.Live() == 0 })
		}
	}
	if !errors.Is(err, job.Overloaded) || !strings.Contains(err.Error(), "--store-size") {
		t.Errorf("got %v", err)
	}
	for _, id := range lasting {
		Must(c.Status(t.Context(), id))(t)
	}
}
