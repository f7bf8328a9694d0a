package owner

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/plan"
)

// loneCentral is a scheduler whose workers, of one slot each, say only what a test has them say.
type loneCentral struct {
	*Scheduler
	now proto.Time
	out Outbox
}

func newLoneCentral() *loneCentral {
	settings := proto.Settings{Policy: parsed(proto.PolicyNamed("harrier")), Cutoff: time.Second}
	c := &loneCentral{Scheduler: NewScheduler(SchedulerConfig{ID: 1, Settings: settings, Rand: rand.New(rand.NewPCG(1, 2)), RoundTrip: time.Millisecond})}
	c.SetCentral(0, 1, &c.out)
	return c
}

func (c *loneCentral) join(id proto.NodeID, cost float64, funcs ...string) {
	c.WorkerUp(c.now, &proto.WorkerInfo{ID: id, Name: nodeName(id), Slots: 1, Cost: cost, Funcs: funcs}, proto.WorkerStatus{}, nil, &c.out)
}

func (c *loneCentral) vacate(id proto.NodeID) { c.Receive(c.now, id, &proto.Vacancy{Free: 1}, &c.out) }

func (c *loneCentral) submit(qos *job.QoS, tasks ...job.Task) *Job {
	j, err := c.Submit(c.now, Submission{Spec: job.Spec{Estimate: time.Hour, QoS: qos}, Tasks: tasks}, &c.out)
	must(err == nil, "%v", err)
	return j
}

// pass runs the timers and answers the requests for plans. It returns how many of those there were.
func (c *loneCentral) pass(d time.Duration) (plans int) {
	for until := c.now + d; ; {
		if r := c.out.Plan; r != nil {
			c.out.Plan, plans = nil, plans+1
			r.Solve(plan.Budget{Steps: 50}, 1)
			c.Planned(c.now, r, &c.out)
		}
		if c.NextWake() > until {
			c.now = until
			return plans
		}
		c.now = max(c.now, c.NextWake())
		c.Tick(c.now, &c.out)
	}
}

func (c *loneCentral) placedAt(id proto.NodeID) bool {
	for _, e := range c.out.Sends {
		if _, ok := e.Message.(*proto.Place); ok && e.To == id {
			return true
		}
	}
	return false
}

func TestJobThatWeighsCostPassesUpADearWorkerThatJoins(t *testing.T) {
	const cheap, dear = firstWorker, firstWorker + 1
	for _, planIsOut := range []bool{false, true} {
		c := newLoneCentral()
		c.join(cheap, 1, "f", "g")
		c.submit(&job.QoS{Cost: 1}, job.Task{Func: "f"})
		if planIsOut { // for a job whose tasks need ordering even on equal workers
			c.submit(&job.QoS{Time: 1}, job.Task{Func: "g", Overrides: &job.Overrides{Estimate: time.Minute}}, job.Task{Func: "g"})
			c.Tick(c.now, &c.out)
			must(c.out.Plan != nil, "no plan is out")
		}
		c.join(dear, 20, "f")
		c.vacate(dear)
		c.pass(time.Second)
		c.vacate(cheap)
		if c.pass(time.Second); c.placedAt(dear) || !c.placedAt(cheap) {
			t.Errorf("with a plan out %v: placed at the dear worker %v, and at the cheap one %v", planIsOut, c.placedAt(dear), c.placedAt(cheap))
		}
	}
}

func TestFreeSlotFindsTheOneChoosyJobOfManyThatCanUseIt(t *testing.T) {
	const common, rare, jobs = firstWorker, firstWorker + 1, 5 * central.MaxPlanDemands
	for at := central.MaxPlanDemands; at < jobs; at += central.MaxPlanDemands {
		c := newLoneCentral()
		c.join(common, 1, "f")
		c.join(rare, 2, "g")
		for _, name := range slices.Insert(slices.Repeat([]string{"f"}, jobs-1), at, "g") {
			c.submit(&job.QoS{Cost: 1}, job.Task{Func: name})
		}
		c.pass(time.Second)
		c.vacate(rare)
		if c.pass(100 * time.Millisecond); !c.placedAt(rare) {
			t.Errorf("job %d leaves its worker idle", at)
		}
		if plans := c.pass(500 * time.Millisecond); plans > 0 {
			t.Errorf("%d more plans, with nothing new", plans)
		}
	}
}

func TestPausedJobHasNoForecast(t *testing.T) {
	c := newLoneCentral()
	c.join(firstWorker, 0, "f")
	j := c.submit(nil, job.Task{Func: "f"})
	for _, paused := range []bool{true, false} {
		c.SetPaused(c.now, j, paused, &c.out)
		if f := c.Forecast(c.now, j); (f == nil) != paused {
			t.Errorf("paused %v, it has the forecast %+v", paused, f)
		}
	}
}

func TestPlanAllowsForALongTaskWhoseGrantCameLate(t *testing.T) {
	const cheap, dear = firstWorker, firstWorker + 1
	c := newLoneCentral()
	c.join(cheap, 1, "f")
	c.join(dear, 20, "f")
	c.vacate(cheap)
	j := c.submit(&job.QoS{Cost: 1}, slices.Repeat([]job.Task{{Func: "f"}}, 3)...)
	c.pass(time.Second)
	placed := proto.Place{Owner: 1, Group: j.groups.all[0].ID, Tasks: 1}
	c.Receive(c.now, cheap, &proto.Report{Claims: []proto.Claim{{Group: placed.Group, Long: true, Room: proto.Room{Slots: 1, General: 1, Pilots: 1, Stated: 1}}}}, &c.out)
	c.vacate(cheap) // the claim has expired, and the next placement will cross the grant
	c.Receive(c.now, cheap, &proto.Vacancy{Declined: &placed, Occupancy: &proto.Occupancy{Version: 1, Long: 1}}, &c.out)
	c.pass(time.Second)
	if f := c.Forecast(c.now, j); j.Counts.Running != 1 || f.Remaining.Round(time.Hour) != 3*time.Hour {
		t.Errorf("three hours in turn, of which %d run, have the forecast %+v", j.Counts.Running, f)
	}
}
