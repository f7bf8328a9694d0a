package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// live is a run in a synctest bubble, whose stdin stays open and whose tasks the test ends.
type live struct {
	*fakeJob
	stdin     *io.PipeWriter
	screen    screen
	interrupt func()
	done      chan error
}

func startLive(t *testing.T, args ...string) *live {
	ctx, interrupt := context.WithCancel(t.Context())
	stdin, typing := io.Pipe()
	t.Cleanup(func() { typing.Close() })
	l := &live{fakeJob: &fakeJob{}, stdin: typing, interrupt: interrupt, done: make(chan error, 1)}
	flags := parse(t, args...)
	go func() { l.done <- Run(ctx, flags, l.open, stdin, &l.screen, &l.screen) }()
	synctest.Wait()
	return l
}

func (l *live) enter(text string) {
	fmt.Fprint(l.stdin, text)
	synctest.Wait()
}

func (l *live) end(index int, result job.Result) {
	l.finish(index, result)
	synctest.Wait()
}

func TestTasksStartAndPrintBeforeTheInputEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLive(t, "x")
		l.enter("1\n")
		expect(t, l.added(), 1)
		l.enter("2\n")
		l.end(1, succeeded("two", ""))
		expect(t, l.screen.String(), "two")
		l.end(0, succeeded("one", ""))
		l.stdin.Close()
		expect(t, <-l.done, nil)
		expect(t, l.screen.String(), "twoone")
	})
}

func TestKeepOrderBoundsReadingAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLive(t, "-k", "--range", "1-50000", "x")
		for index := readAhead - 1; index > 0; index-- {
			l.finish(index, succeeded(fmt.Sprintln(index), ""))
		}
		synctest.Wait()
		expect(t, l.added(), readAhead)
		expect(t, l.screen.String(), "")
		l.end(0, succeeded("0\n", ""))
		expect(t, l.added(), 2*readAhead)
		for i, line := range strings.Fields(l.screen.String()) {
			expect(t, line, fmt.Sprint(i))
		}
		expect(t, strings.Count(l.screen.String(), "\n"), readAhead)
		l.interrupt()
		expect(t, <-l.done, context.Canceled)
	})
}

func TestHaltEndsTheRunWhileStdinIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLive(t, "--halt", "soon,fail=1", "x")
		l.enter("a\nb\n")
		l.end(0, failed("", ""))
		l.end(1, succeeded("was running\n", ""))
		expect(t, <-l.done, ErrTasksFailed)
		expect(t, strings.Contains(l.screen.String(), "was running\n"), true)
	})
}

func TestDeadlineEndsTheRunWhileStdinIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		expect(t, <-startLive(t, "--deadline", "1m", "x").done, ErrTasksFailed)
		expect(t, time.Since(start), time.Minute)
	})
}

func TestInterruptPrintsAndLogsWhatFinished(t *testing.T) {
	log := writeFile(t, "")
	synctest.Test(t, func(t *testing.T) {
		l := startLive(t, "-k", "--joblog", log, "x")
		l.enter("a\nb\nc\n")
		l.end(1, succeeded("held back\n", ""))
		l.interrupt()
		expect(t, <-l.done, context.Canceled)
		expect(t, l.screen.String(), "held back\nharrier: 2 tasks were cancelled\n")
	})
	expect(t, runWith(t, echoing(), "a\nb\nc\n", "--resume", "--joblog", log, "x"), outcome{stdout: "a\nc\n"})
}

// deafJob accepts a cancellation and never answers it.
type deafJob struct{ Job }

func (deafJob) Cancel(context.Context) error { return nil }

func TestInterruptDoesNotWaitForever(t *testing.T) {
	for _, stuck := range []string{"cluster", "stdout"} {
		synctest.Test(t, func(t *testing.T) {
			j, unread := &fakeJob{}, make(chan struct{})
			defer close(unread)
			if stuck == "stdout" {
				j = echoing()
			}
			open := func(ctx context.Context, spec job.Spec, hooks Hooks) (Job, error) {
				opened, err := j.open(ctx, spec, hooks)
				return deafJob{opened}, err
			}
			stdout := writerFunc(func([]byte) (int, error) { <-unread; return 0, syscall.EPIPE })
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			expect(t, Run(ctx, parse(t, "x", ":::", "a"), open, nil, stdout, io.Discard), context.DeadlineExceeded)
		})
	}
}

func TestClosedStdoutCancelsTheJobAndLogsNothing(t *testing.T) {
	j, log := echoing(), writeFile(t, "")
	closed := writerFunc(func([]byte) (int, error) { return 0, syscall.EPIPE })
	err := Run(t.Context(), parse(t, "--joblog", log, "--range", "1-1000000", "x"), j.open, nil, closed, io.Discard)
	expect(t, errors.Is(err, syscall.EPIPE), true)
	expect(t, j.cancelled, true)
	expect(t, readFile(t, log), headingV3+"x\n")
}

func TestRefusalPassesThrough(t *testing.T) {
	j := &fakeJob{refuse: job.Errorf(job.Unschedulable, "no worker has gpu=1")}
	expect(t, runWith(t, j, "a\n", "x"), outcome{err: j.refuse})
}

func TestPlainProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLive(t, "--progress", "x")
		l.enter("a\nb\n")
		l.end(0, succeeded("", "no newline"))
		time.Sleep(5500 * time.Millisecond)
		l.stdin.Close()
		l.end(1, failed("", ""))
		expect(t, <-l.done, ErrTasksFailed)
		expect(t, l.screen.String(), "no newline\nharrier: 1/2+ done\nharrier: input \"b\": exit status 3\nharrier: 2/2 done, 1 failed\n")
	})
}

func BenchmarkOverheadPerTask(b *testing.B) {
	b.ReportAllocs()
	flags := parse(b, "-k", "x")
	if err := Run(b.Context(), flags, echoing().open, strings.NewReader(strings.Repeat("input\n", b.N)), io.Discard, io.Discard); err != nil {
		b.Fatal(err)
	}
}
