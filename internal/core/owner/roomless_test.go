package owner

import (
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func TestOnlyAttemptsThatFindNoRoomCountTowardsAFullStore(t *testing.T) {
	c := newLoneCentral()
	c.join(firstWorker, 0, "f")
	j, err := c.Submit(c.now, Submission{Tasks: []job.Task{{Func: "f"}}}, &c.out)
	must(err == nil, "%v", err)
	// granted has the worker claim the task, unless it has it already.
	granted := func() proto.AttemptID {
		c.Receive(c.now, firstWorker, &proto.Report{Claims: []proto.Claim{{Room: proto.Room{Slots: 1, General: 1, Pilots: 1, Stated: 1}}}}, &c.out)
		c.out.Reset()
		return proto.AttemptID{Job: j.ID, Number: j.tasks.Try(0).Attempts}
	}
	for range maxRoomless {
		for _, r := range []func(proto.AttemptID) proto.Report{
			func(id proto.AttemptID) proto.Report { return proto.Report{Restarted: []proto.AttemptID{id}} },
			func(id proto.AttemptID) proto.Report { return proto.Report{Stopped: []proto.AttemptID{id}} },
		} {
			c.Receive(c.now, firstWorker, new(r(granted())), &c.out)
			must(len(c.out.Mishaps) == 1 && !c.out.Mishaps[0].Roomless, "got %+v", c.out.Mishaps)
		}
		c.Receive(c.now, firstWorker, &proto.Report{GivenBack: []proto.GivenBack{{ID: granted()}}}, &c.out)
	}
	for n := 1; n <= maxRoomless; n++ {
		c.Receive(c.now, firstWorker, &proto.Report{GivenBack: []proto.GivenBack{{ID: granted(), Begun: true}}}, &c.out)
		must(n == maxRoomless || len(c.out.Mishaps) == 1 && c.out.Mishaps[0].Roomless, "attempt %d with no room gave %+v", n, c.out)
	}
	if len(c.out.Results) != 1 || c.out.Results[0].Result.Fault.Code != job.FaultStore {
		t.Errorf("got %+v", c.out.Results)
	}
}
