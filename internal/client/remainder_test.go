package client

import (
	"fmt"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

// A scheduler may die between a failure and the results of its dependants.
func TestDependantsOfADeliveredFailureEndOnce(t *testing.T) {
	task := func(id string, after ...string) job.Task {
		return job.Task{ID: id, Func: "f", Overrides: &job.Overrides{After: after}}
	}
	tasks := []job.Task{
		task("good"), task("bad"), task("told", "bad"), task("late"),
		task("far", "near", "bad"), task("near", "told", "good"), task("", "far"), task("free", "good"), task("next", "free", "good"), task("later", "late"),
	}
	b := newBackup(&job.Spec{}, tasks)
	b.noteResult(&job.Result{Index: 0, ID: "good", State: job.Succeeded})
	b.noteResult(&job.Result{Index: 1, ID: "bad", State: job.Failed, Fault: &job.Fault{}})
	b.noteResult(&job.Result{Index: 2, ID: "told", State: job.Skipped, Fault: job.SkippedAfter("bad")})
	b.noteResult(&job.Result{Index: 3, ID: "late", State: job.TimedOut, Fault: &job.Fault{Code: job.FaultDeadline}})

	got := ""
	for _, r := range b.doomed(b.unfinished(len(tasks))) {
		got += fmt.Sprintf("%d %s %v %t; ", r.Index, r.ID, r.State, *r.Fault == *job.SkippedAfter("bad"))
	}
	if got != "4 far skipped true; 5 near skipped true; 9 later timed_out false; 6  skipped true; " || b.failures != 3 {
		t.Errorf("got %s and %d failures", got, b.failures)
	}
	rest, numbers := b.unfinished(len(tasks))
	if again := b.doomed(rest, numbers); len(again) > 0 {
		t.Errorf("a second move gave %+v", again)
	}
	if dropMetLinks(rest); fmt.Sprint(len(rest), rest[0].After(), rest[1].After()) != "2 [] [free]" {
		t.Errorf("the rest is %+v", rest)
	}
}
