package worker

import (
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// TestAttemptStates takes an attempt with a timeout of a second through some events, and then ends it.
func TestAttemptStates(t *testing.T) {
	for _, c := range []struct {
		events          string
		state           attemptState
		kills, outcomes int
	}{
		{"function", running, 0, 1},
		{"function second", lingering, 1, 1},
		{"command second", timedOut, 1, 1},
		{"command second evict", timedOut, 1, 1},
		{"command second exit stall resume second", timedOut, 1, 1},
		{"command second stop", lingering, 1, 0},
		{"command exit second", running, 0, 1},
		{"command stall second", stalled, 0, 1},
		{"command stall second resume second", timedOut, 1, 1},
		{"command stall stop resume second", cancelled, 1, 0},
		{"function evict stop second", cancelled, 1, 0},
	} {
		t.Run(c.events, func(t *testing.T) {
			w, out, now := New(Config{Slots: 1, Policy: proto.Policies[0], Board: &Board{}}), &Outbox{}, proto.Time(0)
			w.SchedulerUp(1, out)
			start := func(task job.Task) {
				w.Receive(now, 1, &proto.Probe{Tasks: []proto.Assignment{{Task: task, Terms: proto.Terms{Timeout: time.Second}}}}, out)
			}
			events := map[string]func(){
				"function": func() { start(job.Task{Func: "f"}) },
				"command":  func() { start(job.Task{Command: &job.Command{}}) },
				"second":   func() { now += time.Second; w.Tick(now, out) },
				"stall":    func() { out.Starts[0].StopClock() },
				"resume":   func() { w.StartClock(now, out.Starts[0]) },
				"exit":     func() { out.Starts[0].Exited() },
				"stop":     func() { w.Receive(now, 1, &proto.Stop{}, out) },
				"evict":    func() { w.Evict(func(*Attempt) bool { return true }, out) },
			}
			for event := range strings.FieldsSeq(c.events) {
				events[event]()
				if err := w.Audit(); err != nil {
					t.Fatalf("after %s: %v", event, err)
				}
			}
			if a := out.Starts[0]; a.state != c.state || len(out.Kills) != c.kills || w.Idle() {
				t.Fatalf("state %d, %d kills, idle %v; want state %d, %d kills, and its slot taken", a.state, len(out.Kills), w.Idle(), c.state, c.kills)
			}
			w.Finished(now, out.Starts[0], proto.Outcome{}, out)
			outcomes := 0
			for _, e := range out.Sends {
				outcomes += len(e.Message.(*proto.Report).Outcomes)
			}
			if outcomes != c.outcomes || !w.Idle() {
				t.Errorf("%d outcomes, idle %v; want %d, and its slot free", outcomes, w.Idle(), c.outcomes)
			}
		})
	}
}
