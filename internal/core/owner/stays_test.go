package owner

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// limited is an owner with no central, whose workers have one slot and claim only when they are told to.
type limited struct {
	*loneCentral
	lastWorker proto.NodeID
}

func newLimited() *limited {
	settings := proto.Settings{Policy: proto.Policies[0], Cutoff: time.Second}
	s := NewScheduler(SchedulerConfig{ID: 1, Settings: settings, Rand: rand.New(rand.NewPCG(1, 2)), RoundTrip: time.Millisecond})
	return &limited{&loneCentral{Scheduler: s}, firstWorker}
}

func (c *limited) arrive(stay time.Duration) proto.NodeID {
	c.lastWorker++
	c.WorkerUp(c.now, &proto.WorkerInfo{ID: c.lastWorker, Name: nodeName(c.lastWorker), Slots: 1, Funcs: []string{"f"}, Stay: stay, Left: stay}, proto.WorkerStatus{}, nil, &c.out)
	return c.lastWorker
}

func (c *limited) start(spec job.Spec, tasks ...job.Task) *Job {
	spec.WaitForWorkers = true
	j, err := c.Submit(c.now, Submission{Spec: spec, Tasks: tasks}, &c.out)
	must(err == nil, "%v", err)
	return j
}

// takes has a worker report and claim, and returns the attempts of the job that it then has.
func (c *limited) takes(worker proto.NodeID, j *Job, outcomes ...proto.Outcome) (ids []proto.AttemptID) {
	for _, long := range []bool{false, true} {
		c.Receive(c.now, worker, &proto.Report{Outcomes: outcomes, Claims: []proto.Claim{{Long: long, Room: proto.Room{Slots: 1, General: 1, Pilots: 1, Stated: 1}}}}, &c.out)
		for index := range j.tasks.Attempts() {
			if a := j.tasks.On(c.fleet.Worker(worker), index); a != nil {
				ids = append(ids, j.tasks.ID(a))
			}
		}
		if outcomes = nil; ids != nil {
			break
		}
	}
	return ids
}

// expire lets a worker's time run out under an attempt.
func (c *limited) expire(worker proto.NodeID, ids []proto.AttemptID) {
	c.pass(c.fleet.Worker(worker).LeavesAt() - c.now)
	c.Receive(c.now, worker, &proto.WorkerStatus{Draining: true}, &c.out)
	c.Receive(c.now, worker, &proto.Report{Stopped: ids}, &c.out)
	c.WorkerDown(c.now, worker, &c.out)
}

var call = job.Task{Func: "f"}

func TestAWorkerTakesOnlyWhatShouldEndInTime(t *testing.T) {
	own := func(estimate time.Duration) job.Task {
		return job.Task{Func: "f", Overrides: &job.Overrides{Estimate: estimate}}
	}
	for name, test := range map[string]struct {
		spec  job.Spec
		tasks []job.Task
		takes int    // the index, or -1
		why   string // the others wait
	}{
		"nothing known":     {job.Spec{}, []job.Task{call}, 0, ""},
		"a short estimate":  {job.Spec{Estimate: 9 * time.Minute, Timeout: time.Hour}, []job.Task{call}, 0, ""},
		"a long estimate":   {job.Spec{Estimate: time.Hour}, []job.Task{call}, -1, "1h0m0s, by the job's estimate"},
		"a short timeout":   {job.Spec{Estimate: time.Hour, Timeout: time.Minute}, []job.Task{call}, 0, ""},
		"a long timeout":    {job.Spec{Timeout: time.Hour}, []job.Task{call}, -1, "by the job's timeout"},
		"one task is short": {job.Spec{Estimate: time.Hour}, []job.Task{call, own(time.Minute), call}, 1, "by the job's estimate"},
		"one task is long":  {job.Spec{Estimate: time.Minute}, []job.Task{own(time.Hour), call}, 1, "by its own estimate"},
	} {
		for _, workerFirst := range []bool{true, false} {
			c, worker := newLimited(), proto.NodeID(0)
			if workerFirst {
				worker = c.arrive(10 * time.Minute)
			}
			j := c.start(test.spec, slices.Clone(test.tasks)...)
			if !workerFirst {
				worker = c.arrive(10 * time.Minute)
			}
			if got := c.takes(worker, j); len(got) != min(1, test.takes+1) || got != nil && got[0].Index != test.takes {
				t.Errorf("%s: it takes %v", name, got)
			}
			if test.why == "" {
				continue
			}
			if w := c.Explain(j)[0]; w.Reason != job.WaitTimeLimit || !strings.Contains(w.Message, test.why) || w.Workers[0].Reason != job.WorkerLeavesSoon {
				t.Errorf("%s: the explanation is %+v", name, w)
			}
			worker = c.arrive(0)
			if c.pass(recheckInterval); c.takes(worker, j) == nil {
				t.Errorf("%s: a worker with no limit takes nothing", name)
			}
		}
	}
}

func TestAWorkerStopsTakingTasksThatHaveProvedTooLongForItsRest(t *testing.T) {
	c := newLimited()
	worker := c.arrive(10 * time.Minute)
	j := c.start(job.Spec{}, call, call, call)
	ids := c.takes(worker, j)
	for _, wanted := range []int{1, 0} {
		c.pass(4 * time.Minute)
		if ids = c.takes(worker, j, proto.Outcome{ID: ids[0], State: job.Succeeded, Ran: 4 * time.Minute}); len(ids) != wanted {
			t.Fatalf("at %v it takes %v", c.now, ids)
		}
	}
	if w := c.Explain(j)[0]; !strings.Contains(w.Message, "4m0s, by what such tasks have taken") {
		t.Errorf("the explanation is %+v", w)
	}
}

func TestATaskThatIsCutShortWaitsForMoreTimeAndEndsIfNoneIsEnough(t *testing.T) {
	c := newLimited()
	worker := c.arrive(time.Hour)
	c.pass(50 * time.Minute)
	j := c.start(job.Spec{}, call)
	c.expire(worker, c.takes(worker, j))
	if worker = c.arrive(15 * time.Minute); c.takes(worker, j) != nil {
		t.Fatal("it starts again with little more time than it had")
	}
	c.WorkerDown(c.now, worker, &c.out)
	for range mostOutlived {
		worker = c.arrive(time.Hour)
		ids := c.takes(worker, j)
		must(len(ids) == 1 && !j.tasks.HasSuspects(), "a new worker takes %v", ids)
		c.expire(worker, ids)
	}
	if r := c.out.Results; len(r) != 1 || r[0].Result.State != job.Lost || !strings.Contains(r[0].Result.Fault.Message, "outlasted the time limits of 3 workers") {
		t.Errorf("got %+v", r)
	}
}

func TestATaskThatOutlastsAWorkerGoesToOneThatStays(t *testing.T) {
	c := newLimited()
	worker := c.arrive(time.Hour)
	j := c.start(job.Spec{}, call)
	ids := c.takes(worker, j)
	c.pass(time.Minute)
	lasting := c.arrive(24 * time.Hour)
	c.expire(worker, ids)
	if c.takes(c.arrive(time.Hour), j) != nil || c.takes(lasting, j) == nil {
		t.Errorf("it waits as %+v", c.Explain(j))
	}
}

func TestJobsWaitForAnAllocatorThatCouldServeThem(t *testing.T) {
	c := newLimited()
	provider := &proto.Provider{ID: "x", Name: "batch", Note: "it is queued", Workers: []proto.WorkerInfo{{Slots: 2, Funcs: []string{"f"}, Stay: time.Hour, Left: time.Hour}}}
	submit := func(spec job.Spec, tasks ...job.Task) (*Job, *job.Error) {
		return c.Submit(c.now, Submission{Spec: spec, Tasks: tasks}, &c.out)
	}
	c.SetProvider(c.now, provider, time.Minute, &c.out)
	plain, _ := submit(job.Spec{}, call, job.Task{ID: "a", Func: "f"}, job.Task{Func: "f", Order: job.After("a")})
	capped, _ := submit(job.Spec{MaxRunning: 3}, slices.Repeat([]job.Task{call}, 10)...)
	long, _ := submit(job.Spec{Estimate: 2 * time.Hour}, call)
	if plain == nil || capped == nil || long == nil {
		t.Fatal("a job was refused")
	}
	if got := c.Unserved(provider); len(got) != 1 || got[0].Tasks != 5 {
		t.Errorf("it is told of %+v", got)
	}
	if w := c.Explain(plain)[0]; !strings.HasSuffix(w.Message, `the allocator "batch" starts workers for them: it is queued`) || c.Explain(long)[0].Reason != job.WaitTimeLimit {
		t.Errorf("the explanations are %+v and %+v", w, c.Explain(long))
	}
	if _, err := submit(job.Spec{}, job.Task{Func: "g"}); err == nil || !strings.Contains(err.Message, `"batch" starts workers without the function "g"`) {
		t.Errorf("for a function that its workers lack: %v", err)
	}
	if _, err := submit(job.Spec{Opportunistic: true}, call); err == nil {
		t.Error("an opportunistic job waits for workers that will not come")
	}
	c.pass(time.Minute)
	if _, err := submit(job.Spec{}, call); err == nil {
		t.Error("a job waits for an allocator that has gone")
	}
}

func TestNoWorkerIsAskedForBeyondATenantsCap(t *testing.T) {
	c := newLimited()
	c.Configure(c.now, proto.Settings{Policy: proto.Policies[0], Cutoff: time.Second, Tenants: map[string]proto.TenantSettings{job.DefaultTenant: {Weight: 1, Cap: 0.25}}}, &c.out)
	provider := &proto.Provider{ID: "x", Workers: []proto.WorkerInfo{{Slots: 2, Funcs: []string{"f"}}}}
	j := c.start(job.Spec{}, call, call, call)
	c.start(job.Spec{}, call, call)
	if got := c.Unserved(provider); len(got) != 1 || got[0].Tasks != 1 {
		t.Errorf("with no worker, it is told of %+v", got)
	}
	if c.takes(c.arrive(0), j) == nil {
		t.Fatal("no task has started")
	}
	if got := c.Unserved(provider); len(got) != 0 {
		t.Errorf("at the cap, it is told of %+v", got)
	}
}

// Whatever comes and goes, and under each policy, no task is sent to a worker that would leave before its estimate is up.
func TestRandomStaysAreNeverOverbooked(t *testing.T) {
	granted := 0
	for seed := range uint64(200) {
		rng, c := rand.New(rand.NewPCG(seed, 0)), newLimited()
		c.Configure(0, proto.Settings{Policy: proto.Policies[max(0, rng.IntN(6)-2)]}, &c.out)
		minutes := func() time.Duration { return time.Duration(rng.IntN(30)) * time.Minute }
		for range 40 {
			switch workers := c.fleet.Workers(); rng.IntN(4) {
			case 0:
				c.arrive(minutes())
			case 1:
				c.start(job.Spec{Estimate: minutes()}, call, job.Task{Func: "f", Overrides: &job.Overrides{Estimate: minutes()}})
			case 2:
				c.now += minutes() / 5 // with no tick, as when a timer is late
			default:
				for _, v := range workers {
					claim := proto.Claim{Group: proto.GroupID(rng.IntN(4)), Long: rng.IntN(2) == 0, Room: proto.Room{Slots: 1, General: 1, Pilots: 1, Stated: 1}}
					c.Receive(c.now, v.ID, &proto.Report{Claims: []proto.Claim{claim}}, &c.out)
				}
			}
			for _, j := range c.jobs.byID {
				for index, a := range j.tasks.Attempts() {
					if estimate := j.Spec.EstimateOf(j.tasks.Task(index)); a.Worker() != nil && estimate > 0 {
						granted++
						must(a.GrantedAt()+estimate < a.Worker().LeavesAt(), "seed %d: a task of %v went at %v to a worker that leaves at %v", seed, estimate, a.GrantedAt(), a.Worker().LeavesAt())
					}
				}
			}
		}
	}
	if granted == 0 {
		t.Error("nothing was granted")
	}
}

func TestAGangWaitsForAnAllocatorAndKeepsItsFirstWorkers(t *testing.T) {
	c := newLimited()
	provider := &proto.Provider{ID: "x", Name: "batch", Most: 3, Workers: []proto.WorkerInfo{{Slots: 1, Funcs: []string{"f"}}}}
	c.SetProvider(c.now, provider, time.Hour, &c.out)
	submit := func(size int, estimate time.Duration) (*Job, *job.Error) {
		return c.Submit(c.now, Submission{Spec: job.Spec{Lease: &job.Lease{Gang: true}, Estimate: estimate}, Tasks: slices.Repeat([]job.Task{call}, size)}, &c.out)
	}
	if _, err := submit(4, 0); err == nil || !strings.Contains(err.Message, "--max-workers") {
		t.Errorf("a gang that is too large gets %v", err)
	}
	j, err := submit(3, time.Hour)
	must(err == nil, "%v", err)
	if got := c.Unserved(provider); len(got) != 1 || got[0].Tasks != 3 {
		t.Errorf("it is told of %+v", got)
	}
	if lasting, brief := c.arrive(2*time.Hour), c.arrive(time.Minute); !c.ReliesOn(lasting) || c.ReliesOn(brief) {
		t.Error("it keeps the wrong worker")
	}
	if w := c.Explain(j)[0]; w.Reason != job.WaitTimeLimit || !strings.Contains(w.Message, `"batch"`) {
		t.Errorf("the explanation is %+v", w)
	}
}
