package core

import (
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// Results of a batch go back together, so the owner cannot tell which of its tasks killed a worker.
func TestTinyTaskThatKillsItsWorkersEndsLostAlone(t *testing.T) {
	const tasks, poison = 40, 20
	for _, shape := range [][2]int{{tasks, 4}, {1, 1}, {1, 4}, {2, 8}} {
		perJob, slots := shape[0], shape[1]
		c, worker, batches := newLoneCentral(), firstWorker, 0
		c.joinWithSlots(worker, slots)
		for chunk := range slices.Chunk(make([]job.Task, tasks), perJob) {
			for i := range chunk {
				chunk[i].Func = "f"
			}
			_, err := c.Submit(c.now, Submission{Spec: job.Spec{Estimate: time.Microsecond}, Tasks: chunk}, &c.out)
			must(err == nil, "%v", err)
		}
		number := func(id JobID, index int) int { return int(id-1)*perJob + index }
		for turn := 0; len(c.out.Results) < tasks && turn < 10*tasks; turn++ {
			granted := c.takeGranted()
			if len(granted) > slots {
				batches++
			}
			if slices.ContainsFunc(granted, func(a Assignment) bool { return number(a.ID.Job, a.ID.Index) == poison }) {
				c.WorkerDown(c.now, worker, &c.out)
				worker++
				c.joinWithSlots(worker, slots)
				continue
			}
			report := &Report{Claims: []Claim{{Room: Room{Slots: slots, General: slots, Pilots: slots}}}}
			for _, a := range granted {
				report.Outcomes = append(report.Outcomes, Outcome{ID: a.ID, State: job.Succeeded, Ran: time.Microsecond})
			}
			c.Receive(c.now, worker, report, &c.out)
		}
		if killed := int(worker - firstWorker); batches == 0 || killed > lossBudget+1 || len(c.out.Results) != tasks {
			t.Errorf("jobs of %d: %d batches, %d workers killed, %d results", perJob, batches, killed, len(c.out.Results))
		}
		for _, d := range c.out.Results {
			if n := number(d.Job.ID, d.Result.Index); (d.Result.State == job.Lost) != (n == poison) {
				t.Errorf("jobs of %d: task %d ends %v", perJob, n, d.Result.State)
			}
		}
	}
}

func TestSuspectThatHangsHoldsUpOtherJobsOnlyForItsTurn(t *testing.T) {
	c := newLoneCentral()
	claim := func(id NodeID, outcomes ...Outcome) []Assignment {
		c.Receive(c.now, id, &Report{Outcomes: outcomes, Claims: []Claim{{Room: Room{Slots: 2, General: 2, Pilots: 2}}}}, &c.out)
		return c.takeGranted()
	}
	c.joinWithSlots(firstWorker, 2)
	for range 3 {
		_, err := c.Submit(c.now, Submission{Spec: job.Spec{Estimate: time.Microsecond}, Tasks: []job.Task{{Func: "f"}}}, &c.out)
		must(err == nil, "%v", err)
	}
	claim(firstWorker, Outcome{ID: c.takeGranted()[0].ID, State: job.Succeeded, Ran: time.Microsecond})
	const last = firstWorker + 2
	var granted []Assignment
	for id := firstWorker; id < last; id++ {
		c.WorkerDown(c.now, id, &c.out)
		c.joinWithSlots(id+1, 2)
		granted = claim(id + 1)
	}
	c.pass(longestTurn)
	if later := claim(last); len(granted) != 1 || len(later) != 1 {
		t.Errorf("of two suspects, %d went at once and %d after a turn", len(granted), len(later))
	}
}

func (c *loneCentral) joinWithSlots(id NodeID, slots int) {
	c.WorkerUp(c.now, &WorkerInfo{ID: id, Name: nodeName(id), Slots: slots, Funcs: []string{"f"}}, WorkerStatus{}, nil, &c.out)
}

// takeGranted is the tasks that have been sent out since the last call.
func (c *loneCentral) takeGranted() (granted []Assignment) {
	for _, e := range c.out.Sends {
		switch m := e.Message.(type) {
		case *Probe:
			granted = append(granted, m.Tasks...)
		case *Grant:
			granted = append(granted, m.Tasks...)
		}
	}
	c.out.Sends = nil
	return granted
}
