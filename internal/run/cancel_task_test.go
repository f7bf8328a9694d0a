package run

import (
	"testing"
	"testing/synctest"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestCancellingOneTaskLeavesTheInputOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLive(t, "x")
		l.enter("a\n")
		l.end(0, job.Result{State: job.Cancelled, Fault: job.TaskCancelled()})
		l.enter("b\n")
		expect(t, l.added(), 2)
		l.end(1, succeeded("b\n", ""))
		l.stdin.Close()
		expect(t, <-l.done, ErrTasksFailed)
		expect(t, l.screen.String(), "b\nharrier: 1 task was cancelled\n")
	})
}
