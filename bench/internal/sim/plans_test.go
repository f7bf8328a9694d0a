package sim

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const taskTime = 10 * time.Second

// market has four slots where a task takes 10 s and costs 10, and four where it takes 2.5 s and costs 50.
var market = Cluster{Workers: 4, Slots: 2, Schedulers: 2, Delay: time.Millisecond, Gossip: time.Second, Speeds: []float64{1, 4}, Costs: []float64{1, 20}}

func tasksOf(count int) []time.Duration { return slices.Repeat([]time.Duration{taskTime}, count) }

// planned has no reserve, and gives each job the same estimate.
func planned(t *testing.T, cluster Cluster, estimate time.Duration, jobs ...workload.Job) *perfect {
	t.Helper()
	policy, err := proto.PolicyNamed("harrier")
	if err != nil {
		t.Fatal(err)
	}
	return newPerfect(newWorld(cluster, proto.Settings{Policy: policy}, jobs, slices.Repeat([]time.Duration{estimate}, len(jobs))))
}

// finished fails if a deadline is missed, since the simulator allows no task to be stopped.
func finished(t *testing.T, s *perfect) Result {
	t.Helper()
	result, err := s.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestJobThatWeighsOnlyCostRunsOnTheCheapWorkers(t *testing.T) {
	for _, tasks := range []int{1, 40} {
		for _, estimate := range []time.Duration{0, taskTime * 7 / 10, taskTime * 13 / 10} {
			got := finished(t, planned(t, market, estimate, workload.Job{Tasks: tasksOf(tasks), QoS: &job.QoS{Cost: 1}}))
			if waves := time.Duration(tasks+3) / 4; got.Cost != float64(10*tasks) || got.Responses[0] > waves*taskTime*101/100 {
				t.Errorf("%d tasks estimated at %v cost %v, and took %v", tasks, estimate, got.Cost, got.Responses[0])
			}
		}
	}
}

func TestDeadlineMovesJustEnoughTasksToDearWorkers(t *testing.T) {
	for _, c := range []struct{ tasks, seconds int }{{40, 120}, {40, 85}, {40, 65}, {40, 45}, {40, 25}} {
		for _, estimate := range []time.Duration{taskTime, taskTime * 7 / 10, taskTime * 13 / 10} {
			deadline := time.Duration(c.seconds) * time.Second
			got := finished(t, planned(t, market, estimate, workload.Job{Tasks: tasksOf(c.tasks), QoS: &job.QoS{Cost: 1}, Deadline: deadline}))
			// Dear tasks start at once, on the word of the estimate. The margin may cost the cheap slots their last wave.
			dear, least := (int(got.Cost)-10*c.tasks)/40, max(0, c.tasks-4*int(deadline/max(taskTime, estimate)))
			if dear > least+4 {
				t.Errorf("%+v, estimated at %v: %d tasks ran on dear workers, where %d would do", c, estimate, dear, least)
			}
		}
	}
}

func TestBudgetBuysTimeAndIsKept(t *testing.T) {
	before := Horizon
	for _, budget := range []float64{400, 800, 1200, 2000} {
		got := finished(t, planned(t, market, taskTime, workload.Job{Tasks: tasksOf(40), QoS: &job.QoS{Budget: budget}}))
		if got.Cost > budget || got.Responses[0] >= before {
			t.Errorf("a budget of %v: it cost %v and took %v, and %v with less", budget, got.Cost, got.Responses[0], before)
		}
		before = got.Responses[0]
	}
}

func TestJobTooLargeForOnePlanKeepsToItsAims(t *testing.T) {
	wide := market
	wide.Slots, wide.Planner = 20, "mct"
	for _, c := range []struct {
		workload.Job
		most float64
	}{
		{workload.Job{QoS: &job.QoS{Cost: 1}}, 6000},
		{workload.Job{QoS: &job.QoS{Budget: 12000}}, 12000},
		{workload.Job{QoS: &job.QoS{Cost: 1}, Deadline: 105 * time.Second}, 16000}, // 14,000 with no margin, and 25,200 at full speed
	} {
		c.Tasks = tasksOf(600)
		if got := finished(t, planned(t, wide, taskTime, c.Job)); got.Cost > c.most {
			t.Errorf("%+v within %v cost %v", *c.QoS, c.Deadline, got.Cost)
		}
	}
}

func TestTradeMayFallOnWorkersThatAreNeitherFastestNorCheapest(t *testing.T) {
	tiers := market
	tiers.Workers, tiers.Slots, tiers.Speeds, tiers.Costs = 3, 8, []float64{1, 2, 4}, []float64{1, 3, 20}
	for _, qos := range []job.QoS{{Time: 1, Cost: 2}, {Budget: 65}} {
		if got := finished(t, planned(t, tiers, taskTime, workload.Job{Tasks: tasksOf(4), QoS: &qos})); got.Cost != 60 {
			t.Errorf("%+v cost %v, and took %v", qos, got.Cost, got.Responses[0])
		}
	}
}

func TestWideJobStartsAtOnceOnAnIdleCluster(t *testing.T) {
	wide := market
	wide.Slots, wide.Planner = 100, "mct"
	if got := finished(t, planned(t, wide, taskTime, workload.Job{Tasks: tasksOf(140), QoS: &job.QoS{Cost: 1}})); got.Cost != 1400 || got.Responses[0] > taskTime*101/100 {
		t.Errorf("it cost %v, and took %v", got.Cost, got.Responses[0])
	}
}

func TestMoreChoosyJobsThanOnePlanHoldsLeaveNoCheapSlotIdle(t *testing.T) {
	for waves := 1; waves <= 2; waves++ {
		wide := market
		wide.Slots, wide.Planner = 100/waves, "mct"
		jobs := slices.Repeat([]workload.Job{{Tasks: []time.Duration{time.Hour}, QoS: &job.QoS{Cost: 1}}}, 200)
		got := finished(t, planned(t, wide, time.Hour, jobs...))
		if last := slices.Max(got.Responses); got.Cost != 200*3600 || last > time.Duration(waves)*time.Hour+time.Second {
			t.Errorf("%d waves cost %v and took %v, with %d plans", waves, got.Cost, last, got.Plans)
		}
	}
}

func TestLargestTaskGoesToTheFastestWorker(t *testing.T) {
	pair := market
	pair.Workers, pair.Slots = 2, 1
	lengths := []time.Duration{5 * time.Second, 40 * time.Second, 5 * time.Second}
	if got := finished(t, planned(t, pair, 0, workload.Job{Tasks: lengths, Estimates: lengths})); got.Responses[0] > taskTime*101/100 {
		t.Errorf("it took %v, where %v would do", got.Responses[0], taskTime)
	}
}

func TestLoneJobLeavesTheSlowWorkerOutOfItsLastWave(t *testing.T) {
	pair := market
	pair.Workers, pair.Slots = 2, 1
	for tasks, best := range map[int]time.Duration{3: 7500 * time.Millisecond, 8: 17500 * time.Millisecond, 303: 607500 * time.Millisecond} {
		if got := finished(t, planned(t, pair, taskTime, workload.Job{Tasks: tasksOf(tasks)})); got.Responses[0] > best*1003/1000 {
			t.Errorf("%d tasks took %v, where %v would do", tasks, got.Responses[0], best)
		}
	}
}

func TestIdleWorkerTakesOverFromOneThatIsLate(t *testing.T) {
	pair := market
	pair.Workers, pair.Slots = 2, 1
	stuck, behind := workload.Job{Tasks: []time.Duration{time.Hour}}, workload.Job{Due: time.Second, Tasks: tasksOf(1)}
	if got := finished(t, planned(t, pair, taskTime, stuck, behind)); got.Plans < 2 || got.Responses[1] > 3*taskTime {
		t.Errorf("after %d plans, the second job took %v", got.Plans, got.Responses[1])
	}
}

func TestWorkerThatIsSlowerThanItSaysIsFoundOut(t *testing.T) {
	jobs := make([]workload.Job, 40)
	for i := range jobs {
		jobs[i] = workload.Job{Due: time.Duration(i) * time.Minute, Tasks: tasksOf(8)}
	}
	s := planned(t, Cluster{Workers: 4, Slots: 2, Schedulers: 2, Delay: time.Millisecond, Gossip: time.Second}, taskTime, jobs...)
	s.nodes[len(s.nodes)-1].machine.speed = 0.25
	got := finished(t, s)
	if first, last := got.Responses[0], slices.Max(got.Responses[30:]); first < 4*taskTime || last > 2*taskTime*101/100 {
		t.Errorf("the first job took %v, and the last ones up to %v", first, last)
	}
}

func TestEqualWorkersNeedNoPlan(t *testing.T) {
	d := newDice(1, 0)
	jobs := make([]workload.Job, 100)
	for i := range jobs {
		jobs[i].Due = time.Duration(i) * 30 * time.Second
		for range 20 {
			jobs[i].Tasks = append(jobs[i].Tasks, time.Duration(d.ExpFloat64()*float64(taskTime)))
		}
	}
	equal := market
	equal.Speeds, equal.Costs = []float64{2}, []float64{3}
	with := finished(t, planned(t, equal, taskTime, jobs...))
	equal.Planner = central.NoPlanner
	if without := finished(t, planned(t, equal, taskTime, jobs...)); with.Plans > 0 || !reflect.DeepEqual(with, without) {
		t.Errorf("%d plans and the messages %v, against %v with no planner", with.Plans, with.Messages, without.Messages)
	}
}

func TestChanceOfMeetingADeadline(t *testing.T) {
	chance := func(deadline time.Duration) float64 {
		s := planned(t, market, taskTime, workload.Job{Tasks: tasksOf(40), Deadline: deadline}) // it takes 20 s
		for s.clients.forecasts[0].Remaining == 0 && s.err == nil {
			s.step()
		}
		return s.clients.forecasts[0].Chance
	}
	if tight, even, ample := chance(5*time.Second), chance(20*time.Second), chance(time.Minute); tight > 0.05 || even < 0.4 || even > 0.6 || ample < 0.95 {
		t.Errorf("the chances are %v, %v and %v", tight, even, ample)
	}
}
