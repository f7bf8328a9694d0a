package scheduler

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/worker"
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
		Must(0, <-done)(t)
		return all
	}
}

func TestJobsMoveWhenTheDrainRunsOut(t *testing.T) {
	for name, opts := range map[string]client.Options{"submitted": {}, "attached": {Attached: true}} {
		t.Run(name, func(t *testing.T) {
			p := startPair(t)
			j := Must(p.client.Submit(t.Context(), job.Spec{}, Repeat(2, job.Task{Func: "gate"}), opts))(t)
			p.gate.Await(2)
			if err := p.first.Shutdown(Ended()); !errors.Is(err, context.Canceled) {
				t.Errorf("stopping gave %v", err)
			}
			close(p.gate.Open)
			Succeed(t, j, 2)
			p.statusAtSecond(t, j)
		})
	}
}

func TestJobThatIsGivenUpIsLostAndNotCancelled(t *testing.T) {
	p := startPair(t)
	inside := Must(p.first.Client().Submit(t.Context(), job.Spec{}, Repeat(1, job.Task{Func: "gate"}), client.Options{Attached: true}))(t)
	follower := Must(p.client.Follow(t.Context(), inside.ID(), 0))(t)
	p.gate.Await(1)
	_ = p.first.Drain(Ended())
	for _, j := range []*client.Job{inside, follower} {
		if results, err := j.Next(t.Context()); !errors.Is(err, job.JobLost) {
			t.Errorf("a reader got %+v and %v", results, err)
		}
	}
	if status, err := p.second.Client().Status(t.Context(), inside.ID()); !errors.Is(err, job.JobLost) {
		t.Errorf("one who asked got %+v and %v", status, err)
	}
}

func TestJobOutlivesAnyNumberOfRestartsOfALoneScheduler(t *testing.T) {
	s, g := startScheduler(t, Config{}), newGate()
	startWorker(t, s, worker.Config{Slots: 1, Funcs: g.Funcs()})
	j := Submit(t, Dial(t, s), job.Spec{}, Repeat(1, job.Task{Func: "gate"}))
	results := reading(t, j)
	for range 11 {
		g.Await(1)
		_ = s.Shutdown(Ended())
		s = startScheduler(t, Config{Config: daemon.Config{Listen: s.Addr(), GossipListen: "127.0.0.1:0"}})
	}
	close(g.Open)
	if all := results(); len(all) != 1 || j.State() != job.Succeeded {
		t.Errorf("got %+v", all)
	}
}

func TestStoppedWorkersCostATaskNothing(t *testing.T) {
	s, g := startScheduler(t, Config{}), newGate()
	w := startWorker(t, s, worker.Config{Slots: 1, Funcs: g.Funcs()})
	j := Must(Dial(t, s).Open(t.Context(), job.Spec{}, client.Options{}))(t)
	const restarts = 5
	Must(0, j.Add(t.Context(), Repeat(1, job.Task{Func: "gate"})))(t)
	for range restarts {
		g.Await(1)
		_ = w.Shutdown(Ended())
		<-s.Node.When(func() bool { return len(s.own.roster.present) == 0 })
		Must(0, j.Add(t.Context(), Repeat(1, job.Task{Func: "gate"})))(t) // while there is no worker
		w = startWorker(t, s, worker.Config{Slots: 1, Funcs: g.Funcs()})
	}
	j.Seal()
	close(g.Open)
	Succeed(t, j, 1+restarts)
}

func TestSubmissionWaitsForALoneSchedulerToRestart(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, Config{})
	startWorker(t, s, worker.Config{Slots: 1})
	c := Dial(t, s)
	Must(0, s.Drain(t.Context()))(t)
	accepted := make(chan error)
	go func() {
		_, err := c.Submit(t.Context(), job.Spec{WaitForWorkers: true}, Repeat(1, job.Task{Func: "noop"}), client.Options{})
		accepted <- err
	}()
	// So many refusals take longer than a client looks for a scheduler that has crashed.
	<-s.Node.When(func() bool { return slices.Max(s.own.tally.refusals[:]) >= 24 })
	s.Close()
	startScheduler(t, Config{Config: daemon.Config{Listen: s.Addr(), GossipListen: "127.0.0.1:0"}})
	Must(0, <-accepted)(t)
}
