package node

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func TestKeyWithOtherSettingsIsRefused(t *testing.T) {
	k, tasks := startKeeping(t), repeat(1, job.Task{Func: "noop"})
	k.central(SchedulerConfig{DataDir: t.TempDir()})
	for _, durable := range []bool{false, true} {
		succeed(t, submit(t, k.client, job.Spec{Key: "k", Durable: durable}, tasks), 1)
		for field, spec := range map[string]job.Spec{
			"retries": {Retries: 1}, "timeout": {Timeout: time.Second}, "tenant": {Tenant: "other"},
			"require": {Require: job.Equal(map[string]string{"zone": "a"})},
		} {
			spec.Key, spec.Durable = "k", durable
			if _, err := k.client.Submit(t.Context(), spec, tasks, client.Options{}); !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), field) {
				t.Errorf("another %s, durable %v: got %v", field, durable, err)
			}
		}
	}
}

func TestStoredKeysOfVersion1MatchTheirJobs(t *testing.T) {
	var restored ledger
	must(0, restored.Restore(bytes.NewReader(must(os.ReadFile(snapshotFixture))(t))))(t)
	specs, tasks := fixtureJobs()
	for i, spec := range specs {
		saved := restored.copy().jobs[i].Spec
		if field := saved.Difference(&spec); field != "" || saved.Fingerprint != job.Fingerprint(spec.Shared, tasks[i]) {
			t.Errorf("%s differs from its repetition, in its tasks or in %q", spec.Name, field)
		}
	}
}

func TestKeysStayWithTheirJobsWhenSchedulersJoin(t *testing.T) {
	const keys = 20
	first, g := startScheduler(t, SchedulerConfig{}), newGate()
	close(g.open)
	startWorker(t, first, WorkerConfig{Slots: 2, Funcs: g.funcs()})
	tasks := repeat(1, job.Task{Func: "gate"})
	specOf := func(n int) job.Spec { return job.Spec{Key: strconv.Itoa(n), WaitForWorkers: true} }
	for n := range keys {
		succeed(t, submit(t, first.Client(), specOf(n), tasks), 1)
	}
	all := []*Scheduler{first}
	for range 2 {
		all = append(all, startScheduler(t, SchedulerConfig{Config: Config{Join: []string{first.Addr()}}}))
	}
	// As if gossip were slow: the first has heard of no newcomer, and those only of the first.
	first.step(func(proto.Time) { first.others = nil })
	for _, s := range all[1:] {
		s.step(func(proto.Time) { s.others = []string{first.addr} })
	}

	// The old keys come again, and as many new ones, twice through each scheduler at once.
	ids := make([][6]string, 2*keys)
	var racing sync.WaitGroup
	for n := range ids {
		for i := range ids[n] {
			racing.Go(func() {
				j, err := all[i%len(all)].Client().Submit(t.Context(), specOf(n), tasks, client.Options{})
				if err == nil {
					ids[n][i], err = j.ID(), j.Each(t.Context(), func(*job.Result) bool { return true })
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
	}
	if racing.Wait(); len(g.started) != 2*keys {
		t.Errorf("%d keys gave %d runs: %v", 2*keys, len(g.started), ids)
	}
}

func TestMovedJobStillMatchesItsKey(t *testing.T) {
	p := startPair(t)
	spec, tasks := job.Spec{Key: "k", Deadline: time.Hour}, repeat(1, job.Task{Func: "gate"})
	one, another := submit(t, p.client, spec, tasks), submit(t, dial(t, p.first), spec, tasks)
	p.gate.await(1)
	_ = p.first.Shutdown(ended())
	close(p.gate.open)
	succeed(t, one, 1)
	succeed(t, another, 1)
	if again := submit(t, p.client, spec, tasks); again.ID() != one.ID() || another.ID() != one.ID() || len(p.gate.started) != 1 {
		t.Errorf("the key gave the jobs %s, %s and %s", one.ID(), another.ID(), again.ID())
	}
}

func TestRefusedDurableJobThatMayExistSaysSo(t *testing.T) {
	t.Parallel() // it waits out the search for a leader
	k := startKeeping(t)
	central, tasks := k.central(SchedulerConfig{DataDir: t.TempDir()}), repeat(1, job.Task{Func: "noop"})
	succeed(t, submit(t, k.client, durably, tasks), 1)
	var leader *Scheduler
	central.step(func(proto.Time) { leader = central.leader })
	// The leader takes the next job, and ends before it has answered.
	taken := leader.when(func() bool {
		if leader.store.live > 0 {
			leader.ready.Store(false)
			for c := range leader.sessions {
				c.Abort(errStopped)
			}
		}
		return leader.store.live > 0
	})
	refusals := make(chan error)
	go func() {
		_, err := k.client.Submit(t.Context(), durably, tasks, client.Options{})
		refusals <- err
	}()
	<-taken
	central.close()
	if err := <-refusals; !errors.Is(err, job.Unavailable) || !errors.Is(err, client.ErrInDoubt) {
		t.Errorf("got %v", err)
	}
}

// dropAcceptance breaks the link over which a scheduler takes its next job, before the answer is written.
func dropAcceptance(s *Scheduler) {
	s.when(func() bool {
		for c := range s.sessions {
			if s.store.live > 0 && len(c.followers) > 0 {
				c.Abort(errStopped)
			}
		}
		return s.store.live > 0
	})
}

func jobsAt(schedulers ...*Scheduler) (jobs int) {
	for _, s := range schedulers {
		s.step(func(proto.Time) { jobs += len(s.store.records) })
	}
	return jobs
}

func TestJobIsNotRepeatedWhenItsLinkBreaksBeforeTheAnswer(t *testing.T) {
	for name, key := range map[string]string{"a fresh key": "fresh", "no key": ""} {
		t.Run(name, func(t *testing.T) {
			p := startPair(t)
			<-p.second.when(func() bool { return len(p.second.others) == 1 })
			must(p.client.Workers(t.Context()))(t) // the reply follows the news of the second scheduler
			dropAcceptance(p.first)
			j := must(p.client.Submit(t.Context(), job.Spec{Key: key}, repeat(2, job.Task{Func: "gate"}), client.Options{FreshKey: key != ""}))(t)
			close(p.gate.open)
			if succeed(t, j, 2); jobsAt(p.first, p.second) != 1 {
				t.Errorf("there are %d jobs", jobsAt(p.first, p.second))
			}
		})
	}
}

func TestMoveIsNotRepeatedWhenItsLinkBreaksBeforeTheAnswer(t *testing.T) {
	p := startPair(t)
	j := submit(t, p.client, job.Spec{}, []job.Task{{Func: "noop"}, {Func: "gate"}, {Func: "gate"}})
	results := must(j.Next(t.Context()))(t)
	dropAcceptance(p.second)
	p.first.close()
	close(p.gate.open)
	if got := statesOf(append(results, collect(t, j)...)); got != "[succeeded succeeded succeeded]" || jobsAt(p.second) != 1 {
		t.Errorf("got %s from %d jobs", got, jobsAt(p.second))
	}
}
