package owner

import (
	"math/rand/v2"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// The worker here always has room by the time it reports, and never when an offer arrives.
func TestTaskThatKeepsComingBackWaitsForAClaim(t *testing.T) {
	const worker = 2
	s := NewScheduler(SchedulerConfig{ID: 1, Settings: proto.Settings{Policy: proto.Policies[0]}, Rand: rand.New(rand.NewPCG(1, 0))})
	var out Outbox
	s.WorkerUp(0, &proto.WorkerInfo{ID: worker, Slots: 1, Funcs: []string{"f"}}, proto.WorkerStatus{}, nil, &out)
	if _, err := s.Submit(0, Submission{Tasks: []job.Task{{Func: "f"}}}, &out); err != nil {
		t.Fatal(err)
	}
	free, offers := proto.Room{Slots: 1, General: 1, Pilots: 1, Stated: 1}, 0
	for ; len(out.Sends) > 0 && offers < 100; offers++ {
		carried := out.Sends[0].Message.(*proto.Probe).Tasks
		if len(carried) == 0 {
			break
		}
		out.Reset()
		s.Receive(0, worker, &proto.Report{Returned: []proto.AttemptID{carried[0].ID}, Room: free}, &out)
	}
	if offers != maxHandBacks {
		t.Fatalf("the task was offered %d times", offers)
	}
	out.Reset()
	s.Receive(0, worker, &proto.Report{Claims: []proto.Claim{{Room: free}}}, &out)
	if grant := out.Sends[0].Message.(*proto.Grant); len(grant.Tasks) != 1 {
		t.Errorf("the claim got %+v", grant)
	}
}
