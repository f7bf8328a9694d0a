package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/settings"
)

func gpuWorker(t *testing.T, seed *scheduler.Scheduler, devices string, slots int, funcs map[string]Func) *Worker {
	t.Helper()
	t.Setenv(hardware.VisibleGPUs, devices)
	return startWorker(t, seed, Config{Slots: slots, Funcs: funcs})
}

func TestUnitsAreNeverShared(t *testing.T) {
	for _, policy := range Policies {
		t.Run(policy, func(t *testing.T) {
			first := startScheduler(t, scheduler.Config{Settings: settings.Given{Policy: policy}})
			second := startScheduler(t, scheduler.Config{Config: daemon.Config{Join: []string{first.Addr()}}})
			var inUse [4]atomic.Bool
			gpuWorker(t, first, "4,5,6,7", 8, map[string]Func{"use": func(ctx context.Context, want []byte) ([]byte, error) {
				task, _ := TaskOf(ctx)
				for i, unit := range task.Units[gpu] {
					if inUse[unit].Swap(true) || task.GPUs[i] != fmt.Sprint(4+unit) {
						return nil, fmt.Errorf("unit %d is in use, or is not GPU %s", unit, task.GPUs[i])
					}
					defer inUse[unit].Store(false)
				}
				if len(task.Units[gpu]) != len(want) {
					return nil, fmt.Errorf("it holds %v, not %d", task.Units, len(want))
				}
				return StockFuncs()["sleep"](ctx, []byte(`"100us"`))
			}})
			var jobs []*client.Job
			for i, s := range []*scheduler.Scheduler{first, second, first} {
				spec := job.Spec{Resources: Amount(gpu, int64(i+1)*job.Whole), WaitForWorkers: true}
				jobs = append(jobs, Submit(t, s.Client(), spec, Repeat(40, job.Task{Func: "use", Input: make([]byte, i+1)})))
			}
			for _, j := range jobs {
				Succeed(t, j, 40)
			}
		})
	}
}

func TestPartsOfAGPUArePackedOntoOneDevice(t *testing.T) {
	s := startScheduler(t, scheduler.Config{Settings: NoReserve})
	seen, stop := make(chan string), make(chan bool)
	gpuWorker(t, s, "4,5", 8, map[string]Func{"hold": func(ctx context.Context, _ []byte) ([]byte, error) {
		task, _ := TaskOf(ctx)
		seen <- fmt.Sprintf("%v of %s", task.Resources[gpu], task.Share.GPUs)
		<-stop
		return nil, nil
	}})
	defer close(stop)
	for _, c := range []struct {
		part int64
		want string
	}{{500, "0.5 of 4"}, {700, "0.7 of 5"}, {250, "0.25 of 5"}, {500, "0.5 of 4"}} {
		Submit(t, s.Client(), job.Spec{Resources: Amount(gpu, c.part), WaitForWorkers: true}, Repeat(1, job.Task{Func: "hold"}))
		if got := <-seen; got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestUnitsComeBackOnceTheAttemptHasStopped(t *testing.T) {
	for state, timeout := range map[job.State]time.Duration{job.Cancelled: 0, job.TimedOut: time.Millisecond} {
		t.Run(state.String(), func(t *testing.T) {
			s, g := startScheduler(t, scheduler.Config{Settings: NoReserve}), newGate()
			funcs, started, stop := g.Funcs(), make(chan bool), make(chan bool)
			funcs["deaf"] = func(context.Context, []byte) ([]byte, error) {
				started <- true
				<-stop
				return nil, nil
			}
			gpuWorker(t, s, "0,1", 4, funcs)
			c := s.Client()
			deaf := Submit(t, c, job.Spec{Resources: Amount(gpu, job.Whole), Timeout: timeout}, Repeat(1, job.Task{Func: "deaf"}))
			<-started
			if state == job.Cancelled {
				Must(c.Cancel(t.Context(), deaf.ID()))(t)
			}
			if r := Collect(t, deaf); r[0].State != state {
				t.Fatalf("got %+v", r)
			}
			next := Submit(t, c, job.Spec{Resources: Amount(gpu, job.Whole)}, Repeat(2, job.Task{Func: "gate"}))
			if task := <-g.Started; !slices.Equal(task.Units[gpu], []int{1}) {
				t.Errorf("beside an attempt that has not stopped, a task holds %v", task.Units)
			}
			if w := Must(c.Workers(t.Context()))(t)[0]; w.Running != 2 || w.Held.Of(gpu) != 2*job.Whole || w.Resources.Of(gpu) != 2*job.Whole {
				t.Errorf("the worker is %+v", w)
			}
			close(stop)
			if task := <-g.Started; !slices.Equal(task.Units[gpu], []int{0}) {
				t.Errorf("after it, a task holds %v", task.Units)
			}
			close(g.Open)
			Succeed(t, next, 2)
		})
	}
}

// The small tasks end one at a time, and there are always more, so two GPUs are never free by chance.
func TestLargeTaskRunsInAStreamOfSmallOnes(t *testing.T) {
	for _, c := range []struct {
		name     string
		estimate time.Duration
		apart    bool
	}{{"short", time.Millisecond, false}, {"long", 50 * time.Millisecond, false}, {"short apart", time.Millisecond, true}, {"long apart", 50 * time.Millisecond, true}} {
		t.Run(c.name, func(t *testing.T) {
			first := startScheduler(t, scheduler.Config{Central: true, Settings: settings.Given{Cutoff: new(20 * time.Millisecond)}})
			owner, g := first, newGate()
			if c.apart {
				owner = startScheduler(t, scheduler.Config{Config: daemon.Config{Join: []string{first.Addr()}}})
			}
			w := gpuWorker(t, first, "0,1", 8, g.Funcs())
			<-owner.Node.When(func() bool { return owner.Node.Linked(w.Node.ID) })
			more := func() {
				Submit(t, first.Client(), job.Spec{Resources: Amount(gpu, job.Whole), Estimate: c.estimate}, Repeat(1, job.Task{Func: "gate"}))
			}
			for range 6 {
				more()
			}
			g.Await(2)
			large := Submit(t, owner.Client(), job.Spec{Resources: Amount(gpu, 2*job.Whole), Estimate: c.estimate}, Repeat(1, job.Task{Func: "noop"}))
			ended := make(chan error, 1)
			go func() { ended <- large.Each(t.Context(), func(*job.Result) bool { return true }) }()
			pace := time.NewTicker(5 * time.Millisecond)
			defer pace.Stop()
			for range 4000 {
				select {
				case <-g.Started:
				case <-pace.C:
					more()
					g.Open <- struct{}{}
				case err := <-ended:
					if status := Must(owner.Client().Status(t.Context(), large.ID()))(t); err != nil && !errors.Is(err, io.EOF) || status.State != job.Succeeded {
						t.Fatalf("the large job is %+v: %v", status, err)
					}
					return
				}
			}
			t.Fatal("thousands of small tasks have passed the large one")
		})
	}
}

func TestWideTasksTakeSeveralSlots(t *testing.T) {
	s, g := startScheduler(t, scheduler.Config{Settings: NoReserve}), newGate()
	startWorker(t, s, Config{Slots: 7, Funcs: g.Funcs()})
	wide := Submit(t, s.Client(), job.Spec{Resources: Amount(job.Slots, 3), Tenant: "web"}, Repeat(5, job.Task{Func: "gate"}))
	for range 2 {
		if task := <-g.Started; task.Tenant != "web" || !reflect.DeepEqual(task.Resources, map[string]float64{job.Slots: 3}) {
			t.Errorf("the task is %+v", task)
		}
	}
	if w := Must(s.Client().Workers(t.Context()))(t)[0]; w.Running != 6 || len(g.Started) > 0 {
		t.Errorf("%d slots are in use, by %d tasks", w.Running, 2+len(g.Started))
	}
	close(g.Open)
	Succeed(t, wide, 5)
}

func TestGivenResourcesReplaceDetectedOnes(t *testing.T) {
	t.Setenv(hardware.VisibleGPUs, "0,1")
	inv := Must(takeInventory(Config{Resources: map[string]float64{job.Memory: 0, gpu: 1, "seat": 2}}))(t)
	if got, want := inv.resources.String(), fmt.Sprintf("cpu=%v, gpu=1, seat=2", hardware.CPUTime()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
