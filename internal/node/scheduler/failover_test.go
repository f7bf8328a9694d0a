package scheduler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"testing"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// pair is two schedulers with one worker, and a client that was given only the first.
type pair struct {
	first, second *Scheduler
	gate          *gate
	client        *client.Client
}

func startPair(t *testing.T) pair {
	t.Helper()
	p := pair{first: startScheduler(t, Config{}), gate: newGate()}
	p.second = startScheduler(t, Config{Config: daemon.Config{Join: []string{p.first.Addr()}}})
	w := startWorker(t, p.first, worker.Config{Slots: 3, Funcs: p.gate.Funcs()})
	// Either scheduler may be the one that stays, so each must know everybody.
	for _, s := range []*Scheduler{p.first, p.second} {
		<-s.Node.When(func() bool { return len(s.own.cluster.others) == 1 && s.Node.Linked(w.Node.ID) })
	}
	p.client = Dial(t, p.first)
	return p
}

func (p pair) statusAtSecond(t *testing.T, j *client.Job) job.Status {
	t.Helper()
	status := Must(p.second.Client().Status(t.Context(), j.ID()))(t)
	if status.Scheduler != p.second.Name() {
		t.Errorf("the job is at %s", status.Scheduler)
	}
	return status
}

func TestOnlyUnfinishedTasksMoveToAnotherScheduler(t *testing.T) {
	p := startPair(t)
	input := []byte("kept")
	tasks := []job.Task{{Func: "sleep", Input: []byte("bad")}, {Func: "noop"}, {Func: "gate"}, {Func: "echo", Input: input}}
	j := Submit(t, p.client, job.Spec{MaxRunning: 1}, tasks)
	copy(input, "gone")
	var results []job.Result
	for len(results) < 2 {
		results = append(results, Must(j.Next(t.Context()))(t)...)
	}
	p.gate.Await(1)
	p.first.Close()
	close(p.gate.Open)

	seen := map[int]job.Result{}
	results = append(results, Collect(t, j)...)
	for _, r := range results {
		seen[r.Index] = r
	}
	if len(results) != 4 || len(seen) != 4 || seen[2].State != job.Succeeded || string(seen[3].Output) != "kept" {
		t.Errorf("got %+v", results)
	}
	if status := p.statusAtSecond(t, j); status.Counts != (job.Counts{Total: 4, Succeeded: 3, Failed: 1}) || j.State() != job.Failed {
		t.Errorf("the job with one failure has %v, with %+v", j.State(), status.Counts)
	}
	if again := <-p.gate.Started; again.Index != 2 || len(p.gate.Started) > 0 {
		t.Errorf("after the move the task ran as %+v", again)
	}
	if retry := Must(p.client.Retry(t.Context(), j.ID(), job.Changes{}))(t); retry.Counts.Total != 1 {
		t.Errorf("the retry of what failed before the move is %+v", retry)
	}
}

func TestOpenJobKeepsItsIndexesAcrossAMove(t *testing.T) {
	p := startPair(t)
	j := Must(p.client.Open(t.Context(), job.Spec{}, client.Options{}))(t)
	added := 0
	add := func(function string) {
		if err := j.Add(t.Context(), []job.Task{{Func: function, ID: strconv.Itoa(added)}}); err != nil {
			t.Fatal(err)
		}
		added++
	}
	add("noop")
	results := Must(j.Next(t.Context()))(t)
	add("gate")
	p.gate.Await(1)
	p.first.Close()
	add("noop") // to a scheduler that is gone
	results = append(results, Must(j.Next(t.Context()))(t)...)
	add("noop")
	j.Seal()
	close(p.gate.Open)

	results = append(results, Collect(t, j)...)
	for _, r := range results {
		if r.ID != strconv.Itoa(r.Index) || r.State != job.Succeeded {
			t.Errorf("got %+v", r)
		}
	}
	if len(results) != added || p.statusAtSecond(t, j).Counts.Succeeded != added {
		t.Errorf("got %+v", results)
	}
}

func dropClients(o *owner) {
	for c := range o.clients.links {
		c.peer.Abort(io.ErrUnexpectedEOF)
	}
}

func TestReadingResumesIfOnlyTheLinkWasLost(t *testing.T) {
	p := startPair(t)
	j := Submit(t, p.client, job.Spec{}, []job.Task{{Func: "noop"}, {Func: "gate"}})
	id := j.ID()
	Must(j.Next(t.Context()))(t)
	p.gate.Await(1)
	p.first.Node.Step(func(proto.Time) { dropClients(p.first.own) })
	close(p.gate.Open)
	if rest := Collect(t, j); len(rest) != 1 || rest[0].Index != 1 || j.ID() != id || len(p.gate.Started) > 0 {
		t.Errorf("job %s went on as %s with %+v, and %d more starts", id, j.ID(), rest, len(p.gate.Started))
	}
}

func TestNewJobsAvoidADrainingScheduler(t *testing.T) {
	p := startPair(t)
	running := Submit(t, p.client, job.Spec{}, Repeat(1, job.Task{Func: "gate"}))
	drained := make(chan error)
	go func() { drained <- p.first.Shutdown(context.Background()) }()
	<-p.first.Node.When(func() bool { return p.first.own.cluster.phase == draining })

	next := Submit(t, p.client, job.Spec{}, Repeat(1, job.Task{Func: "noop"}))
	Succeed(t, next, 1)
	p.statusAtSecond(t, next)
	close(p.gate.Open)
	Succeed(t, running, 1)
	if err := <-drained; err != nil {
		t.Error(err)
	}
}

func TestKeyGivesOneJobThroughAnyScheduler(t *testing.T) {
	p := startPair(t)
	close(p.gate.Open)
	const keys = 20
	tasks := Repeat(2, job.Task{Func: "gate"})
	for n := range keys {
		spec := job.Spec{Key: strconv.Itoa(n)}
		first, during := Submit(t, p.client, spec, tasks), Submit(t, p.second.Client(), spec, tasks)
		Succeed(t, first, 2)
		after := Submit(t, p.second.Client(), spec, tasks)
		Succeed(t, during, 2)
		Succeed(t, after, 2)
		if during.ID() != first.ID() || after.ID() != first.ID() {
			t.Errorf("one key gave the jobs %s, %s and %s", first.ID(), during.ID(), after.ID())
		}
		if _, err := p.client.Submit(t.Context(), spec, tasks[:1], client.Options{}); !errors.Is(err, job.Invalid) {
			t.Errorf("the key with other tasks: %v", err)
		}
	}
	if len(p.gate.Started) != 2*keys {
		t.Errorf("%d tasks ran", len(p.gate.Started))
	}
}

func TestKeyedJobOutlivesItsCallerAndItsKeeper(t *testing.T) {
	p := startPair(t)
	spec := job.Spec{Key: "k"}
	tasks := Repeat(1, job.Task{Func: "gate"})
	hungUp := Must(p.client.Submit(t.Context(), spec, tasks, client.Options{Attached: true}))(t)
	p.gate.Await(1)
	hungUp.Release()
	if status := Must(p.client.Status(t.Context(), hungUp.ID()))(t); status.State != job.Running {
		t.Errorf("after the hang-up the job is %v", status.State)
	}
	p.first.Close()
	close(p.gate.Open)
	Succeed(t, Submit(t, p.second.Client(), spec, tasks), 1)
}

func TestAtMostOnceJobDoesNotMove(t *testing.T) {
	p := startPair(t)
	j := Submit(t, p.client, job.Spec{AtMostOnce: true}, Repeat(1, job.Task{Func: "gate"}))
	p.gate.Await(1)
	p.first.Close()
	if _, err := j.Next(t.Context()); !errors.Is(err, job.JobLost) {
		t.Errorf("got %v", err)
	}
}

func TestCancelledJobDoesNotMove(t *testing.T) {
	p := startPair(t)
	j := Submit(t, p.client, job.Spec{}, Repeat(1, job.Task{Func: "gate"}))
	p.gate.Await(1)
	p.first.Close()
	if err := j.Cancel(t.Context()); !errors.Is(err, job.JobLost) {
		t.Errorf("cancelling: %v", err)
	}
	if _, err := j.Next(t.Context()); !errors.Is(err, job.JobLost) {
		t.Errorf("reading: %v", err)
	}
}

func TestNewJobsGetPastSeveralDrainingSchedulers(t *testing.T) {
	p := startPair(t)
	third := startScheduler(t, Config{Config: daemon.Config{Join: []string{p.first.Addr()}}})
	for _, s := range []*Scheduler{p.first, p.second} {
		s.Node.Step(func(proto.Time) { s.own.cluster.drain() })
	}
	addrs := []string{p.first.Addr(), p.second.Addr(), third.Addr()}
	c := Must(client.Dial(t.Context(), client.Config{Addrs: addrs, Token: Token}))(t)
	defer c.Close()
	Succeed(t, Submit(t, c, job.Spec{WaitForWorkers: true}, Repeat(1, job.Task{Func: "noop"})), 1)
}

func TestJobCancelledBySomeoneElseDoesNotMove(t *testing.T) {
	p := startPair(t)
	// With such ids, the results do not all fit the window.
	tasks := Repeat(6000, job.Task{Func: "noop"})
	tasks[0].Func = "gate"
	for i := range tasks {
		tasks[i].ID = fmt.Sprintf("%01000d", i)
	}
	j := Submit(t, p.client, job.Spec{MaxRunning: 1}, tasks)
	Must(p.first.Client().Cancel(t.Context(), j.ID()))(t)
	p.first.Close()
	close(p.gate.Open)
	if err := j.Each(t.Context(), func(*job.Result) bool { return true }); !errors.Is(err, job.JobLost) {
		t.Errorf("the job went on as %s, and its reader got %v", j.ID(), err)
	}
}

func TestASilentAddressDoesNotHoldUpTheNext(t *testing.T) {
	s := startScheduler(t, Config{})
	slow, next := Must(net.Listen("tcp", "127.0.0.1:0"))(t), Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer slow.Close()
	defer next.Close()
	behind := Must(net.Dial("tcp", s.Addr()))(t)
	defer behind.Close()
	go func() { // the first address leads to the scheduler, but only once the next has been tried
		for _, listener := range []net.Listener{next, slow} {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			if listener == slow {
				go func() { _, _ = io.Copy(conn, behind) }()
				_, _ = io.Copy(behind, conn)
			}
		}
	}()
	addrs := []string{slow.Addr().String(), next.Addr().String()}
	c := Must(client.Dial(t.Context(), client.Config{Addrs: addrs, Token: Token}))(t)
	defer c.Close()
	Must(c.Workers(t.Context()))(t)
}
