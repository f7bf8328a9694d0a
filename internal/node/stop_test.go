package node

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// reading reads a job beside the test, since only a job that is read moves.
func reading(t *testing.T, j *client.Job) (results func() []job.Result) {
	var all []job.Result
	done := make(chan error, 1)
	go func() {
		done <- j.Each(t.Context(), func(r *job.Result) bool {
			all = append(all, *r)
			return true
		})
	}()
	return func() []job.Result {
		t.Helper()
		must(0, <-done)(t)
		return all
	}
}

func TestJobsMoveWhenTheDrainRunsOut(t *testing.T) {
	for name, opts := range map[string]client.Options{"submitted": {}, "attached": {Attached: true}} {
		t.Run(name, func(t *testing.T) {
			p := startPair(t)
			j := must(p.client.Submit(t.Context(), job.Spec{}, repeat(2, job.Task{Func: "gate"}), opts))(t)
			p.gate.await(2)
			if err := p.first.Shutdown(ended()); !errors.Is(err, context.Canceled) {
				t.Errorf("stopping gave %v", err)
			}
			close(p.gate.open)
			succeed(t, j, 2)
			p.statusAtSecond(t, j)
		})
	}
}

func TestJobThatIsGivenUpIsLostAndNotCancelled(t *testing.T) {
	p := startPair(t)
	inside := must(p.first.Client().Submit(t.Context(), job.Spec{}, repeat(1, job.Task{Func: "gate"}), client.Options{Attached: true}))(t)
	follower := must(p.client.Follow(t.Context(), inside.ID(), 0))(t)
	p.gate.await(1)
	_ = p.first.Drain(ended())
	for _, j := range []*client.Job{inside, follower} {
		if results, err := j.Next(t.Context()); !errors.Is(err, job.JobLost) {
			t.Errorf("a reader got %+v and %v", results, err)
		}
	}
	if status, err := p.second.Client().Status(t.Context(), inside.ID()); !errors.Is(err, job.JobLost) {
		t.Errorf("one who asked got %+v and %v", status, err)
	}
}

func TestJobWindsDownAndMovesWithNoTaskCutShort(t *testing.T) {
	p := startPair(t)
	j := must(p.client.Open(t.Context(), job.Spec{MaxRunning: 1}, client.Options{}))(t)
	must(0, j.Add(t.Context(), repeat(3, job.Task{Func: "gate"})))(t)
	results := reading(t, j)
	p.gate.await(1)
	drained := make(chan error)
	go func() { drained <- p.first.Shutdown(context.Background()) }()
	<-p.first.when(func() bool { return p.first.draining })
	p.first.step(func(now proto.Time) { p.first.windDown(now, time.Hour) })
	close(p.gate.open)
	must(0, <-drained)(t)
	j.Seal()
	if all := results(); len(all) != 3 || j.State() != job.Succeeded || len(p.gate.started) != 2 {
		t.Errorf("got %+v, after %d more starts", all, len(p.gate.started))
	}
	p.statusAtSecond(t, j)
}

func TestJobOutlivesAnyNumberOfRestartsOfALoneScheduler(t *testing.T) {
	s, g := startScheduler(t, SchedulerConfig{}), newGate()
	startWorker(t, s, WorkerConfig{Slots: 1, Funcs: g.funcs()})
	j := submit(t, dial(t, s), job.Spec{}, repeat(1, job.Task{Func: "gate"}))
	results := reading(t, j)
	for range 11 {
		g.await(1)
		_ = s.Shutdown(ended())
		s = startScheduler(t, SchedulerConfig{Config: Config{Listen: s.Addr(), GossipListen: "127.0.0.1:0"}})
	}
	close(g.open)
	if all := results(); len(all) != 1 || j.State() != job.Succeeded {
		t.Errorf("got %+v", all)
	}
}

func TestStoppedWorkersCostATaskNothing(t *testing.T) {
	s, g := startScheduler(t, SchedulerConfig{}), newGate()
	w := startWorker(t, s, WorkerConfig{Slots: 1, Funcs: g.funcs()})
	j := must(dial(t, s).Open(t.Context(), job.Spec{}, client.Options{}))(t)
	const restarts = 5
	must(0, j.Add(t.Context(), repeat(1, job.Task{Func: "gate"})))(t)
	for range restarts {
		g.await(1)
		_ = w.Shutdown(ended())
		<-s.when(func() bool { return len(s.roster.present) == 0 })
		must(0, j.Add(t.Context(), repeat(1, job.Task{Func: "gate"})))(t) // while there is no worker
		w = startWorker(t, s, WorkerConfig{Slots: 1, Funcs: g.funcs()})
	}
	j.Seal()
	close(g.open)
	succeed(t, j, 1+restarts)
}

func TestSubmissionWaitsForALoneSchedulerToRestart(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, SchedulerConfig{})
	startWorker(t, s, WorkerConfig{Slots: 1})
	c := dial(t, s)
	must(0, s.Drain(t.Context()))(t)
	accepted := make(chan error)
	go func() {
		_, err := c.Submit(t.Context(), job.Spec{WaitForWorkers: true}, repeat(1, job.Task{Func: "noop"}), client.Options{})
		accepted <- err
	}()
	// So many refusals take longer than a client looks for a scheduler that has crashed.
	<-s.when(func() bool { return slices.Max(s.tally.refusals[:]) >= 24 })
	s.close()
	startScheduler(t, SchedulerConfig{Config: Config{Listen: s.Addr(), GossipListen: "127.0.0.1:0"}})
	must(0, <-accepted)(t)
}
