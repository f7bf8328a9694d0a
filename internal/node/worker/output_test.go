package worker

import (
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
)

func shell(script string) []job.Task {
	return []job.Task{{Command: &job.Command{Args: []string{"sh", "-c", script}}}}
}

func TestWaitingForAReaderDoesNotTimeAFinishedCommandOut(t *testing.T) {
	s := startScheduler(t, scheduler.Config{})
	w := startWorker(t, s, Config{Slots: 1})
	const size = chunkBytes + 1
	got, all, resume := 0, make(chan struct{}), make(chan struct{})
	stall := func(_, _ int, _ job.Stream, data []byte) {
		got += len(data)
		if got == size { // the last byte is sent only after the exit
			close(all)
			<-resume
		}
	}
	j := Must(Dial(t, s).Submit(t.Context(), job.Spec{Timeout: time.Hour}, shell("head -c 65537 /dev/zero"), client.Options{OnOutput: stall}))(t)
	<-all
	w.Node.Step(func(now proto.Time) { w.core.Tick(now+2*time.Hour, &w.out) })
	close(resume)
	Succeed(t, j, 1)
}

func TestCommandThatHasToBeKilledKeepsItsOutput(t *testing.T) {
	s := startScheduler(t, scheduler.Config{})
	w := startWorker(t, s, Config{Slots: 1})
	// Its last words come after the TERM, and stay in the buffer until the KILL.
	j := Submit(t, s.Client(), job.Spec{Timeout: time.Hour}, shell("trap 'printf last' TERM; head -c 65536 /dev/zero; while :; do sleep 0.1; done"))
	<-w.Node.When(func() bool { return len(w.outputs.byToken) == 1 })
	w.Node.Step(func(now proto.Time) { w.core.Tick(now+2*time.Hour, &w.out) })
	if r := Collect(t, j)[0]; r.State != job.TimedOut || r.Process.Truncated || len(r.Process.Stdout) != chunkBytes+len("last") {
		t.Errorf("it ended %v with %d bytes, truncated: %v", r.State, len(r.Process.Stdout), r.Process.Truncated)
	}
}

func TestTaskThatEndedWhileItsWorkerWasSuspendedDoesNotTimeOut(t *testing.T) {
	s := startScheduler(t, scheduler.Config{})
	g := newGate()
	w := startWorker(t, s, Config{Slots: 1, Funcs: g.Funcs()})
	j := Submit(t, s.Client(), job.Spec{Timeout: time.Hour}, Repeat(1, job.Task{Func: "gate"}))
	g.Await(1)
	w.Node.Step(func(now proto.Time) { machine{w}.Tick(now + 2*time.Hour) }) // on waking, the timer is first
	close(g.Open)
	Succeed(t, j, 1)
}

func TestOutputDoesNotWaitForAReaderOnceItsWorkerHasStopped(t *testing.T) {
	w := Must(New(t.Context(), Config{Slots: 1}))(t)
	o := &output{all: w.outputs, killed: t.Context(), limit: -1} // no kill comes to end the wait
	o.streams[job.Stdout].output = o
	Must(o.streams[job.Stdout].Write(make([]byte, chunkBytes)))(t)
	w.Close()
	if got := o.finish(); !got.ChunksCut {
		t.Errorf("got %+v", got)
	}
}
