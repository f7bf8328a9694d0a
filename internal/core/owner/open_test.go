package owner

import (
	"testing"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func TestTasksThatAreAddedToAnIdleJobAreJudgedAnew(t *testing.T) {
	c := newLoneCentral()
	c.join(firstWorker, 0, "f")
	j, err := c.Submit(c.now, Submission{Open: true}, &c.out)
	must(err == nil, "%v", err)
	for index, step := range []struct {
		input         string
		ran           time.Duration
		before, after hybrid.Class
	}{
		{"slow", time.Hour, hybrid.Unproven, hybrid.Long},
		{"quick", 2 * time.Millisecond, hybrid.Unproven, hybrid.Short},
	} {
		must(c.Add(c.now, j, []job.Task{{Func: "f", Input: []byte(step.input)}}, &c.out) == nil, "task %d was refused", index)
		before := j.Class
		c.Receive(c.now, firstWorker, &proto.Report{Claims: []proto.Claim{{Room: proto.Room{Slots: 1, General: 1, Pilots: 1, Stated: 1}}}}, &c.out)
		ended := proto.Outcome{ID: proto.AttemptID{Job: j.ID, Index: index, Number: 1}, State: job.Succeeded, Ran: step.ran}
		c.Receive(c.now, firstWorker, &proto.Report{Outcomes: []proto.Outcome{ended}}, &c.out)
		if before != step.before || j.Class != step.after || j.Counts.Succeeded != index+1 {
			t.Errorf("task %d: the job was %v and then %v, with %+v", index, before, j.Class, j.Counts)
		}
	}
}
