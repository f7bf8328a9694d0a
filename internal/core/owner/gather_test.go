package owner

import (
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func TestOnlyTinyJobsThatComeTogetherShareAMessage(t *testing.T) {
	const jobs = 8
	for ran, wantMessages := range map[time.Duration]int{time.Microsecond: 1, 10 * time.Millisecond: jobs} {
		c := newLoneCentral()
		for id := range proto.NodeID(10 * jobs) {
			c.join(firstWorker+id, 0, "f")
		}
		// together submits jobs in one event, ends the tasks that it sends out, and counts the messages that carried any.
		together := func(jobs int) (messages, tasks int) {
			c.out.Reset()
			for range jobs {
				_, err := c.Submit(c.now, Submission{Tasks: []job.Task{{Func: "f"}}, Gathers: true}, &c.out)
				must(err == nil, "%v", err)
			}
			c.SendGathered(c.now, &c.out)
			for _, sent := range c.out.Sends {
				if probe, ok := sent.Message.(*proto.Probe); ok && len(probe.Tasks) > 0 {
					messages, tasks = messages+1, tasks+len(probe.Tasks)
					for _, given := range probe.Tasks {
						c.Receive(c.now, sent.To, &proto.Report{Outcomes: proto.Outcomes{{ID: given.ID, State: job.Succeeded, Ran: ran}}}, &Outbox{})
					}
				}
			}
			return messages, tasks
		}
		for range 100 { // until the function has been measured
			together(1)
		}
		if messages, tasks := together(jobs); messages != wantMessages || tasks != jobs {
			t.Errorf("jobs of %v: %d tasks went in %d messages; want %d in %d", ran, tasks, messages, jobs, wantMessages)
		}
	}
}
