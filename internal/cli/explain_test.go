package cli

import (
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestExplanationKeepsUsersTextInert(t *testing.T) {
	status := job.Status{ID: "j", Name: "a\x1b[2J", State: job.Running, Counts: job.Counts{Total: 9, Pending: 7, Running: 1}}
	const heading = `Job j ("a\x1b[2J"): running. Of 9 tasks, 7 waiting, 1 running, 1 ended.` + "\n"
	if got := describe(job.Explanation{Status: status}); got != heading+"No task is waiting.\n" {
		t.Errorf("got %s", got)
	}
	got := describe(job.Explanation{Status: status, Waiting: []job.Waiting{{
		Tasks: 7, Indexes: []int{2, 3}, IDs: []string{"", "x\n\u202e"}, Message: "all are busy",
		Workers: []job.Tally{{Reason: job.WorkerBusy, Workers: 2}, {Reason: job.WorkerMissingLabel, Detail: "a=\x9b%s", Workers: 1}},
	}}})
	if got != heading+`
7 tasks wait: #2, "x\n\u202e" and 5 more
  Why: all are busy
  2 workers busy
  1 worker without a label that meets "a=\x9b%s"
` {
		t.Errorf("got %s", got)
	}
}
