package worker

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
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
	const size = flushBytes + 1
	got, all, resume := 0, make(chan struct{}), make(chan struct{})
	stall := func(_, _ int, _ job.Stream, data []byte) {
		got += len(data)
		if got == size {
			close(all)
			<-resume
		}
	}
	j := Must(Dial(t, s).Submit(t.Context(), job.Spec{Timeout: time.Hour}, shell("head -c 65537 /dev/zero"), client.Options{OnOutput: stall}))(t)
	<-all
	<-w.Node.When(func() (exited bool) {
		w.core.Evict(func(a *core.Attempt) bool { exited = a.Timeout == 0; return false }, &w.out) // it only looks
		return exited
	})
	w.Node.Step(func(now proto.Time) { w.core.Tick(now+2*time.Hour, &w.out) })
	close(resume)
	Succeed(t, j, 1)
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
	c := w.chunkers.begin(&taskContext{}) // no kill comes to end the wait
	c.send(job.Stdout, []byte("unread"))
	w.Close()
	if allRead := c.finish(); allRead {
		t.Error("it counts as read")
	}
}

func TestStreamedLineComesWhileItsCommandRuns(t *testing.T) {
	s := startScheduler(t, scheduler.Config{})
	startWorker(t, s, Config{Slots: 1})
	wait, release := latch(t)
	var got []byte
	take := func(_, _ int, _ job.Stream, data []byte) {
		got = append(got, data...)
		release()
	}
	j := Must(Dial(t, s).Submit(t.Context(), job.Spec{}, shell("echo one; "+wait+"; echo two"), client.Options{OnOutput: take}))(t)
	if p := Succeed(t, j, 1)[0].Process; string(got) != "one\ntwo\n" || string(p.Stdout) != string(got) || !p.Chunked || p.ChunksCut {
		t.Errorf("the chunks are %q, and the result has %+v", got, p)
	}
}

func TestLastLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "",
		"one\ntwo\n \n":                        "two",
		"10%\r20%\r\n":                         "20%",
		"\x1b[1;31mFATAL\x1b[0m:\tno\n\x1b[0m": "FATAL: no",
		"\x1b]0;title\x07a\x00\u202eb\xff":     "ab\ufffd",
		strings.Repeat("é", 300):               strings.Repeat("é", maxReason) + "...",
	} {
		if got := lastLine([]byte(text)); got != want {
			t.Errorf("%q gives %q, not %q", text, got, want)
		}
	}
}

func FuzzLastLine(f *testing.F) {
	f.Add([]byte("a\n\x1b[31mb\x1b]\xff\r"))
	f.Fuzz(func(t *testing.T, text []byte) {
		line := lastLine(text)
		if utf8.RuneCountInString(line) > maxReason+3 || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("%q gives %q", text, line)
		}
	})
}
