package scheduler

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
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

func TestKeyWithOtherSettingsIsRefused(t *testing.T) {
	k, tasks := startKeeping(t), Repeat(1, job.Task{Func: "noop"})
	k.central(Config{DataDir: t.TempDir()})
	for _, durable := range []bool{false, true} {
		Succeed(t, Submit(t, k.client, job.Spec{Key: "k", Durable: durable}, tasks), 1)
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
	var restored sharedLedger
	Must(0, restored.Restore(bytes.NewReader(Must(os.ReadFile(snapshotFixture))(t))))(t)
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
	first, g := startScheduler(t, Config{}), newGate()
	close(g.Open)
	startWorker(t, first, worker.Config{Slots: 2, Funcs: g.Funcs()})
	tasks := Repeat(1, job.Task{Func: "gate"})
	specOf := func(n int) job.Spec { return job.Spec{Key: strconv.Itoa(n), WaitForWorkers: true} }
	for n := range keys {
		Succeed(t, Submit(t, first.Client(), specOf(n), tasks), 1)
	}
	all := []*Scheduler{first}
	for range 2 {
		all = append(all, startScheduler(t, Config{Config: daemon.Config{Join: []string{first.Addr()}}}))
	}
	// As if gossip were slow: the first has heard of no newcomer, and those only of the first.
	first.Node.Step(func(proto.Time) { first.own.cluster.others = nil })
	for _, s := range all[1:] {
		s.Node.Step(func(proto.Time) { s.own.cluster.others = []string{first.Addr()} })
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
	racing.Wait()
	if len(g.Started) != 2*keys {
		t.Errorf("%d keys gave %d runs: %v", 2*keys, len(g.Started), ids)
	}
}

func TestMovedJobStillMatchesItsKey(t *testing.T) {
	p := startPair(t)
	spec, tasks := job.Spec{Key: "k", Deadline: time.Hour}, Repeat(1, job.Task{Func: "gate"})
	one, another := Submit(t, p.client, spec, tasks), Submit(t, Dial(t, p.first), spec, tasks)
	p.gate.Await(1)
	_ = p.first.Shutdown(Ended())
	close(p.gate.Open)
	Succeed(t, one, 1)
	Succeed(t, another, 1)
	if again := Submit(t, p.client, spec, tasks); again.ID() != one.ID() || another.ID() != one.ID() || len(p.gate.Started) != 1 {
		t.Errorf("the key gave the jobs %s, %s and %s", one.ID(), another.ID(), again.ID())
	}
}

func TestRefusedDurableJobThatMayExistSaysSo(t *testing.T) {
	t.Parallel() // it waits out the search for a leader
	k := startKeeping(t)
	central, tasks := k.central(Config{DataDir: t.TempDir()}), Repeat(1, job.Task{Func: "noop"})
	Succeed(t, Submit(t, k.client, durably, tasks), 1)
	leader := leaderIn(central)
	// The leader takes the next job, and ends before it has answered.
	taken := leader.node.When(func() bool {
		if leader.store.Live() > 0 {
			leader.node.SetReady(false)
			dropClients(leader)
		}
		return leader.store.Live() > 0
	})
	refusals := make(chan error)
	go func() {
		_, err := k.client.Submit(t.Context(), durably, tasks, client.Options{})
		refusals <- err
	}()
	<-taken
	central.Close()
	if err := <-refusals; !errors.Is(err, job.Unavailable) || !errors.Is(err, client.ErrInDoubt) {
		t.Errorf("got %v", err)
	}
}

// dropAcceptance breaks the link over which a scheduler takes its next job, before the answer is written.
func dropAcceptance(s *Scheduler) {
	s.Node.When(func() bool {
		if s.own.store.Live() > 0 {
			dropClients(s.own)
		}
		return s.own.store.Live() > 0
	})
}

func jobsAt(schedulers ...*Scheduler) (jobs int) {
	for _, s := range schedulers {
		s.Node.Step(func(proto.Time) { jobs += s.own.store.Live() + s.own.store.Retained() })
	}
	return jobs
}

func TestJobIsNotRepeatedWhenItsLinkBreaksBeforeTheAnswer(t *testing.T) {
	for name, key := range map[string]string{"a fresh key": "fresh", "no key": ""} {
		t.Run(name, func(t *testing.T) {
			p := startPair(t)
			Must(p.client.Workers(t.Context()))(t) // the reply follows the news of the second scheduler
			dropAcceptance(p.first)
			j := Must(p.client.Submit(t.Context(), job.Spec{Key: key}, Repeat(2, job.Task{Func: "gate"}), client.Options{FreshKey: key != ""}))(t)
			close(p.gate.Open)
			Succeed(t, j, 2)
			if jobsAt(p.first, p.second) != 1 {
				t.Errorf("there are %d jobs", jobsAt(p.first, p.second))
			}
		})
	}
}

func TestMoveIsNotRepeatedWhenItsLinkBreaksBeforeTheAnswer(t *testing.T) {
	p := startPair(t)
	j := Submit(t, p.client, job.Spec{}, []job.Task{{Func: "noop"}, {Func: "gate"}, {Func: "gate"}})
	results := Must(j.Next(t.Context()))(t)
	dropAcceptance(p.second)
	p.first.Close()
	close(p.gate.Open)
	if got := statesOf(append(results, Collect(t, j)...)); got != "[succeeded succeeded succeeded]" || jobsAt(p.second) != 1 {
		t.Errorf("got %s from %d jobs", got, jobsAt(p.second))
	}
}
