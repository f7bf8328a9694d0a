package owner

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

const mib = 1 << 20

// roomy is an owner and real workers of four slots, whose messages take no time.
type roomy struct {
	*loneCentral
	t       *testing.T
	workers map[proto.NodeID]*worker.Worker
	running []*worker.Attempt
	at      map[*worker.Attempt]proto.NodeID
}

func newRoomy(t *testing.T, memories ...int64) *roomy {
	c := &roomy{loneCentral: newLimited().loneCentral, t: t, workers: map[proto.NodeID]*worker.Worker{}, at: map[*worker.Attempt]proto.NodeID{}}
	for i, memory := range memories {
		info := &proto.WorkerInfo{ID: firstWorker + proto.NodeID(i), Slots: 4, Funcs: []string{"f"}, Resources: job.Resources{}.With(job.Memory, memory*mib)}
		c.workers[info.ID] = worker.New(worker.Config{ID: info.ID, Slots: 4, Resources: info.Resources, Policy: proto.Policies[0], Board: &worker.Board{}, Rand: rand.New(rand.NewPCG(1, 1))})
		c.onWorker(info.ID, func(w *worker.Worker, out *worker.Outbox) { w.SchedulerUp(1, out) })
		c.WorkerUp(c.now, info, proto.WorkerStatus{}, nil, &c.out)
	}
	return c
}

func (c *roomy) onWorker(id proto.NodeID, event func(*worker.Worker, *worker.Outbox)) {
	var out worker.Outbox
	event(c.workers[id], &out)
	for _, a := range out.Starts {
		c.running, c.at[a] = append(c.running, a), id
	}
	for _, e := range out.Sends {
		c.Receive(c.now, id, e.Message, &c.out)
	}
}

// wait lets time pass and messages arrive.
func (c *roomy) wait(d time.Duration) {
	const step = 100 * time.Millisecond
	for until := c.now + d; ; c.pass(step) {
		for _, v := range c.fleet.Workers() {
			c.onWorker(v.ID, func(w *worker.Worker, out *worker.Outbox) { w.Tick(c.now, out) })
		}
		for len(c.out.Sends) > 0 {
			e := c.out.Sends[0]
			c.out.Sends = c.out.Sends[1:]
			if c.workers[e.To] != nil {
				c.onWorker(e.To, func(w *worker.Worker, out *worker.Outbox) { w.Receive(c.now, 1, e.Message, out) })
			}
		}
		if c.now >= until {
			return
		}
	}
}

func (c *roomy) start(spec job.Spec, tasks int) *Job {
	spec.Estimate = time.Hour
	all := slices.Repeat([]job.Task{{Func: "f", Input: []byte(c.now.String())}}, tasks)
	j, err := c.Submit(c.now, Submission{Spec: spec, Tasks: all}, &c.out)
	must(err == nil, "%v", err)
	c.wait(time.Second)
	return j
}

// end has the newest attempt end with a peak.
func (c *roomy) end(outcome proto.Outcome, peak int64) {
	a := c.running[len(c.running)-1]
	c.running, outcome.Used = c.running[:len(c.running)-1], &job.Usage{PeakMemory: peak * mib}
	c.onWorker(c.at[a], func(w *worker.Worker, out *worker.Outbox) { w.Finished(c.now, a, outcome, out) })
	c.wait(2 * time.Second)
}

func (c *roomy) teach(peak int64) {
	c.start(job.Spec{}, 1)
	c.end(succeeds, peak)
}

// expect checks what each running attempt reserves, in MiB.
func (c *roomy) expect(when string, want ...int64) {
	c.t.Helper()
	var got []int64
	for _, a := range c.running {
		got = append(got, a.Resources().Of(job.Memory)/mib)
		if a.LearnedMemory && a.Declared().Of(job.Memory) > 0 {
			c.t.Errorf("%s: a learned amount is a limit", when)
		}
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("%s: the running tasks reserve %v, not %v", when, got, want)
	}
}

var (
	succeeds  = proto.Outcome{State: job.Succeeded}
	exhausts  = proto.Outcome{State: job.Failed, Fault: &job.Fault{Code: job.FaultOutOfMemory}}
	isCrowded = proto.Outcome{State: job.Failed, Fault: exhausts.Fault, Crowded: true}
)

func TestOnlyTasksThatFitByWhatWasLearnedStart(t *testing.T) {
	for _, test := range []struct {
		name string
		peak int64
		spec job.Spec
		want []int64
	}{
		{"two fit", 150, job.Spec{}, []int64{176, 176}},
		{"the slots run out first", 60, job.Spec{}, []int64{0, 0, 0, 0}},
		{"no worker has the margin", 390, job.Spec{}, []int64{384}},
		{"at most once", 150, job.Spec{AtMostOnce: true}, []int64{176, 176}},
		{"declared", 150, job.Spec{Resources: job.Resources{}.With(job.Memory, 120*mib)}, []int64{120, 120, 120}},
		{"another tenant", 150, job.Spec{Tenant: "other"}, []int64{0, 0, 0, 0}},
		{"nested", 150, job.Spec{Depth: 1}, []int64{0, 0, 0, 0}},
	} {
		c := newRoomy(t, 400)
		c.teach(test.peak)
		c.start(test.spec, 6)
		c.expect(test.name, test.want...)
		if learned := test.want[0] > 0 && test.spec.Resources == nil; c.running[0].LearnedMemory != learned {
			t.Errorf("%s: the worker is not told that learned is %v", test.name, learned)
		}
	}
}

func TestATaskThatOutgrowsItsAmountRunsAgainWithMore(t *testing.T) {
	c := newRoomy(t, 400)
	c.teach(100)
	j := c.start(job.Spec{}, 2)
	c.expect("at first", 120, 120)
	c.end(isCrowded, 170)
	c.expect("while the other runs", 120)
	c.end(succeeds, 230)
	c.expect("afterwards", 384)
	if c.end(succeeds, 230); j.State != job.Succeeded {
		t.Errorf("the job is %v", j.State)
	}
}

func TestATaskThatIsTooMuchForItsWorkerGoesToALargerOne(t *testing.T) {
	c := newRoomy(t, 400, 1024)
	c.start(job.Spec{Name: "filler", Resources: job.Resources{}.With(job.Memory, 500*mib).With(job.Slots, 4)}, 1)
	j := c.start(job.Spec{}, 1)
	c.end(exhausts, 380)
	c.expect("while the large worker is full", 500)
	c.end(succeeds, 1)
	c.expect("on the large worker", 960)
	if c.end(exhausts, 1000); j.State != job.Failed {
		t.Errorf("with no larger worker, the job is %v", j.State)
	}
}

func TestWaitingJobsLearnFromOneThatEnds(t *testing.T) {
	c := newRoomy(t, 400)
	for range 8 {
		c.start(job.Spec{}, 1)
	}
	for range 5 { // the fifth took its slot as the first ended
		c.running = append(c.running[1:], c.running[0])
		c.end(succeeds, 150)
	}
	c.expect("once the first have ended", 176, 176)
}

func TestALearnedAmountShrinksToTheWorkersThatAreLeft(t *testing.T) {
	c := newRoomy(t, 400, 1024)
	c.teach(800)
	c.start(job.Spec{}, 2)
	c.expect("at first", 960)
	large := c.at[c.running[0]]
	delete(c.workers, large)
	c.running = nil
	c.WorkerDown(c.now, large, &c.out)
	c.wait(2 * time.Second)
	c.expect("without the large worker", 384)
}

func TestALearnedAmountKeepsNoTaskOutForEver(t *testing.T) {
	c := newRoomy(t, 400)
	c.teach(150)
	c.start(job.Spec{Name: "service", Resources: job.Resources{}.With(job.Memory, 300*mib)}, 1)
	c.start(job.Spec{}, 3)
	c.expect("at first", 300)
	c.wait(stallTime + trialTime)
	c.expect("after a stall", 300, 0)
}

func TestATaskThatWaitsForAJobLetsGoOfItsLearnedAmount(t *testing.T) {
	c := newRoomy(t, 400)
	c.teach(300)
	c.start(job.Spec{}, 1)
	c.expect("at first", 352)
	parent := c.running[0]
	c.onWorker(c.at[parent], func(w *worker.Worker, out *worker.Outbox) { w.SetWaiting(c.now, parent, true, out) })
	c.start(job.Spec{Depth: 1, Resources: job.Resources{}.With(job.Memory, 100*mib)}, 1)
	c.expect("with its child", 0, 100)
}
