package owner

import (
	"math/rand/v2"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func TestCancelledTaskOfAGraphRulesOutNoSite(t *testing.T) {
	var out Outbox
	s := NewScheduler(SchedulerConfig{ID: 1, Settings: proto.Settings{Policy: proto.Policies[0]}, Rand: rand.New(rand.NewPCG(1, 1)), RoundTrip: 1})
	s.WorkerUp(0, &proto.WorkerInfo{ID: firstWorker, Name: "w1", Slots: 1, Funcs: []string{"f"}}, proto.WorkerStatus{}, nil, &out)
	j, refusal := s.Submit(0, Submission{
		Spec:  job.Spec{Together: job.Affinity{Label: job.WorkerLabel}, WaitForWorkers: true},
		Tasks: []job.Task{{ID: "a", Func: "f"}, {Func: "missing", Order: job.After("a")}},
	}, &out)
	if refusal != nil || j.affinity.sited {
		t.Fatalf("got %v, or a site without the function", refusal)
	}
	if refusal := s.CancelTask(0, j, 1, &out); refusal != nil {
		t.Fatal(refusal)
	}
	if s.Tick(sitePauses.Longest, &out); !j.affinity.sited {
		t.Error("the task that is left has no site")
	}
}
