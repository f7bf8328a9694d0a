package node

import (
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func shell(script string) []job.Task {
	return []job.Task{{Command: &job.Command{Args: []string{"sh", "-c", script}}}}
}

func TestWaitingForAReaderDoesNotTimeAFinishedCommandOut(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	w := startWorker(t, s, WorkerConfig{Slots: 1})
	const size = chunkBytes + 1
	got, all, resume := 0, make(chan struct{}), make(chan struct{})
	stall := func(_, _ int, _ job.Stream, data []byte) {
		if got += len(data); got == size { // the last byte is sent only after the exit
			close(all)
			<-resume
		}
	}
	j := must(dial(t, s).Submit(t.Context(), job.Spec{Timeout: time.Hour}, shell("head -c 65537 /dev/zero"), client.Options{OnOutput: stall}))(t)
	<-all
	w.step(func(now proto.Time) { w.core.Tick(now+2*time.Hour, &w.out) })
	close(resume)
	succeed(t, j, 1)
}

func TestCommandThatHasToBeKilledKeepsItsOutput(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	w := startWorker(t, s, WorkerConfig{Slots: 1})
	// Its last words come after the TERM, and stay in the buffer until the KILL.
	j := submit(t, s.Client(), job.Spec{Timeout: time.Hour}, shell("trap 'printf last' TERM; head -c 65536 /dev/zero; while :; do sleep 0.1; done"))
	<-w.when(func() bool { return len(w.outputs) == 1 })
	w.step(func(now proto.Time) { w.core.Tick(now+2*time.Hour, &w.out) })
	if r := collect(t, j)[0]; r.State != job.TimedOut || r.Process.Truncated || len(r.Process.Stdout) != chunkBytes+len("last") {
		t.Errorf("it ended %v with %d bytes, truncated: %v", r.State, len(r.Process.Stdout), r.Process.Truncated)
	}
}

func TestTaskThatEndedWhileItsWorkerWasSuspendedDoesNotTimeOut(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	g := newGate()
	w := startWorker(t, s, WorkerConfig{Slots: 1, Funcs: g.funcs()})
	j := submit(t, s.Client(), job.Spec{Timeout: time.Hour}, repeat(1, job.Task{Func: "gate"}))
	g.await(1)
	w.step(func(now proto.Time) { w.tick(now + 2*time.Hour) }) // on waking, the timer is first
	close(g.open)
	succeed(t, j, 1)
}

func TestOutputDoesNotWaitForAReaderOnceItsWorkerHasStopped(t *testing.T) {
	w := must(newWorker(t.Context(), WorkerConfig{Slots: 1}))(t)
	o := &output{worker: w, killed: t.Context(), limit: -1} // no kill comes to end the wait
	o.streams[job.Stdout].output = o
	must(o.streams[job.Stdout].Write(make([]byte, chunkBytes)))(t)
	w.close()
	if got := o.finish(); !got.ChunksCut {
		t.Errorf("got %+v", got)
	}
}
