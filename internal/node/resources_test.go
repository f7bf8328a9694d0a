package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
)

var noReserve = Settings{Reserve: new(0.0)}

func amount(name string, count int64) job.Resources { return job.Resources{{Name: name, Count: count}} }

func gpuWorker(t *testing.T, seed *Scheduler, devices string, slots int, funcs map[string]Func) *Worker {
	t.Helper()
	t.Setenv(hardware.VisibleGPUs, devices)
	return startWorker(t, seed, WorkerConfig{Slots: slots, Funcs: funcs})
}

func startLocal(t *testing.T, cfg LocalConfig) *client.Client {
	t.Helper()
	local := must(StartLocal(t.Context(), cfg))(t)
	t.Cleanup(func() { _ = local.Close() })
	return local.Client()
}

func TestUnitsAreNeverShared(t *testing.T) {
	for _, policy := range policies {
		t.Run(policy, func(t *testing.T) {
			first := startScheduler(t, SchedulerConfig{Settings: Settings{Policy: policy}})
			second := startScheduler(t, SchedulerConfig{Config: Config{Join: []string{first.Addr()}}})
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
			for i, s := range []*Scheduler{first, second, first} {
				spec := job.Spec{Resources: amount(gpu, int64(i+1)), WaitForWorkers: true}
				jobs = append(jobs, submit(t, s.Client(), spec, repeat(40, job.Task{Func: "use", Input: make([]byte, i+1)})))
			}
			for _, j := range jobs {
				succeed(t, j, 40)
			}
		})
	}
}

func TestUnitsComeBackOnceTheAttemptHasStopped(t *testing.T) {
	for state, timeout := range map[job.State]time.Duration{job.Cancelled: 0, job.TimedOut: time.Millisecond} {
		t.Run(state.String(), func(t *testing.T) {
			s, g := startScheduler(t, SchedulerConfig{Settings: noReserve}), newGate()
			funcs, started, stop := g.funcs(), make(chan bool), make(chan bool)
			funcs["deaf"] = func(context.Context, []byte) ([]byte, error) {
				started <- true
				<-stop
				return nil, nil
			}
			gpuWorker(t, s, "0,1", 4, funcs)
			c := s.Client()
			deaf := submit(t, c, job.Spec{Resources: amount(gpu, 1), Timeout: timeout}, repeat(1, job.Task{Func: "deaf"}))
			if <-started; state == job.Cancelled {
				must(c.Cancel(t.Context(), deaf.ID()))(t)
			}
			if r := collect(t, deaf); r[0].State != state {
				t.Fatalf("got %+v", r)
			}
			next := submit(t, c, job.Spec{Resources: amount(gpu, 1)}, repeat(2, job.Task{Func: "gate"}))
			if task := <-g.started; !slices.Equal(task.Units[gpu], []int{1}) {
				t.Errorf("beside an attempt that has not stopped, a task holds %v", task.Units)
			}
			if w := must(c.Workers(t.Context()))(t)[0]; w.Running != 2 || w.Held.Of(gpu) != 2 || w.Resources.Of(gpu) != 2 {
				t.Errorf("the worker is %+v", w)
			}
			close(stop)
			if task := <-g.started; !slices.Equal(task.Units[gpu], []int{0}) {
				t.Errorf("after it, a task holds %v", task.Units)
			}
			close(g.open)
			succeed(t, next, 2)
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
			first := startScheduler(t, SchedulerConfig{Central: true, Settings: Settings{Cutoff: new(20 * time.Millisecond)}})
			owner, g := first, newGate()
			if c.apart {
				owner = startScheduler(t, SchedulerConfig{Config: Config{Join: []string{first.Addr()}}})
			}
			w := gpuWorker(t, first, "0,1", 8, g.funcs())
			<-owner.when(func() bool { return owner.peers.To(w.id) != nil })
			more := func() {
				submit(t, first.Client(), job.Spec{Resources: amount(gpu, 1), Estimate: c.estimate}, repeat(1, job.Task{Func: "gate"}))
			}
			for range 6 {
				more()
			}
			g.await(2)
			large := submit(t, owner.Client(), job.Spec{Resources: amount(gpu, 2), Estimate: c.estimate}, repeat(1, job.Task{Func: "noop"}))
			ended := make(chan error, 1)
			go func() { ended <- large.Each(t.Context(), func(*job.Result) bool { return true }) }()
			pace := time.NewTicker(5 * time.Millisecond)
			defer pace.Stop()
			for range 4000 {
				select {
				case <-g.started:
				case <-pace.C:
					more()
					g.open <- struct{}{}
				case err := <-ended:
					if status := must(owner.Client().Status(t.Context(), large.ID()))(t); err != nil && !errors.Is(err, io.EOF) || status.State != job.Succeeded {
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
	s, g := startScheduler(t, SchedulerConfig{Settings: noReserve}), newGate()
	startWorker(t, s, WorkerConfig{Slots: 7, Funcs: g.funcs()})
	wide := submit(t, s.Client(), job.Spec{Resources: amount(job.Slots, 3), Tenant: "web"}, repeat(5, job.Task{Func: "gate"}))
	for range 2 {
		if task := <-g.started; task.Tenant != "web" || !reflect.DeepEqual(task.Resources, map[string]float64{job.Slots: 3}) {
			t.Errorf("the task is %+v", task)
		}
	}
	if w := must(s.Client().Workers(t.Context()))(t)[0]; w.Running != 6 || len(g.started) > 0 {
		t.Errorf("%d slots are in use, by %d tasks", w.Running, 2+len(g.started))
	}
	close(g.open)
	succeed(t, wide, 5)
}

func TestCommandsLearnWhatTheyHold(t *testing.T) {
	t.Setenv(hardware.VisibleGPUs, "GPU-a,GPU-b,GPU-c")
	t.Setenv("HARRIER_RESOURCE_GPU", "9")
	show := repeat(1, job.Task{Command: &job.Command{Args: []string{"sh", "-c",
		`echo "${CUDA_VISIBLE_DEVICES-unset}|$HARRIER_RESOURCE_GPU|$HARRIER_RESOURCE_SEAT|$HARRIER_RESOURCE_CPU|$HARRIER_RESOURCE_MEMORY|$HARRIER_RESOURCE_SLOTS"`,
	}}})
	all := amount(gpu, 2).With("seat", 1).With(job.CPU, 500).With(job.Memory, 1<<20)
	for _, c := range []struct {
		inherit bool
		asks    job.Resources
		want    string
	}{
		{false, all, "GPU-a,GPU-b|0,1|0|0.5|1048576|1"},
		{true, all, "GPU-a,GPU-b|0,1|0|0.5|1048576|1"},
		{false, amount(job.Slots, 2), "|||||2"},
		{false, nil, "|||||"},
		{true, nil, "GPU-a,GPU-b,GPU-c|9||||"},
	} {
		local := startLocal(t, LocalConfig{Worker: WorkerConfig{Slots: 2, InheritGPUs: c.inherit, Resources: map[string]float64{"seat": 3}}})
		if got := succeed(t, submit(t, local, job.Spec{Resources: c.asks}, show), 1)[0].Process.Stdout; string(got) != c.want+"\n" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestThreadPoolsMatchWhatACommandHolds(t *testing.T) {
	for _, c := range []struct {
		inherit     bool
		asks        job.Resources
		workers     string // its RAYON_NUM_THREADS
		tasks, want string
	}{
		{want: "1|1|1"},
		{asks: amount(job.Slots, 3), want: "3|3|3"},
		{asks: amount(job.CPU, 2500).With(job.Slots, 3), want: "2|2|2"},
		{asks: amount(job.CPU, 100), want: "1|1|1"},
		{workers: "7", want: "1|1|7"},
		{workers: "7", asks: amount(job.Slots, 3), tasks: "NUMBA_NUM_THREADS=5", want: "3|5|7"},
		{tasks: "OMP_NUM_THREADS=4,2", want: "4,2|4|4"},
		{inherit: true, want: "||"},
		{inherit: true, asks: amount(job.Slots, 3), want: "3|3|3"},
	} {
		t.Setenv("OMP_NUM_THREADS", "")
		t.Setenv("NUMBA_NUM_THREADS", "")
		t.Setenv("RAYON_NUM_THREADS", c.workers)
		show := repeat(1, job.Task{Command: &job.Command{
			Args: []string{"sh", "-c", `echo "$OMP_NUM_THREADS|$NUMBA_NUM_THREADS|$RAYON_NUM_THREADS"`}, Env: strings.Fields(c.tasks),
		}})
		worker := WorkerConfig{Slots: 3, InheritGPUs: c.inherit, Resources: map[string]float64{job.CPU: 4}}
		local := startLocal(t, LocalConfig{Settings: noReserve, Worker: worker})
		if got := succeed(t, submit(t, local, job.Spec{Resources: c.asks}, show), 1)[0].Process.Stdout; string(got) != c.want+"\n" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestWorkersOfOneProcessShareNoGPU(t *testing.T) {
	t.Setenv(hardware.VisibleGPUs, "3,4,5")
	g := newGate()
	c := startLocal(t, LocalConfig{Settings: noReserve, Workers: 2, Worker: WorkerConfig{Slots: 4, Funcs: g.funcs()}})
	submit(t, c, job.Spec{Resources: amount(gpu, 1)}, repeat(6, job.Task{Func: "gate"}))
	held := slices.Concat((<-g.started).GPUs, (<-g.started).GPUs, (<-g.started).GPUs)
	workers := must(c.Workers(t.Context()))(t)
	if slices.Sort(held); strings.Join(held, ",") != "3,4,5" || workers[0].Resources.Of(gpu)+workers[1].Resources.Of(gpu) != 3 {
		t.Errorf("tasks hold %v on %+v", held, workers)
	}
}

func TestGivenResourcesReplaceDetectedOnes(t *testing.T) {
	t.Setenv(hardware.VisibleGPUs, "0,1")
	inv := must(takeInventory(WorkerConfig{Resources: map[string]float64{job.Memory: 0, gpu: 1, "seat": 2}}))(t)
	if got, want := inv.resources.String(), fmt.Sprintf("cpu=%v, gpu=1, seat=2", hardware.CPUTime()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBadWorkersAreRefused(t *testing.T) {
	t.Setenv(hardware.VisibleGPUs, "0,1")
	many := map[string]float64{}
	for i := range job.MaxResources {
		many[fmt.Sprint("r", i)] = 1
	}
	for want, cfg := range map[string]WorkerConfig{
		`already has the label "worker"`: {Labels: map[string]string{"worker": "a"}},
		`could name "a<b"`:               {Labels: map[string]string{"a<b": "a"}},
		`could name "!spot"`:             {Labels: map[string]string{"!spot": "a"}},
		`could name " zone"`:             {Labels: map[string]string{" zone": "a"}},
		"use --slots":                    {Resources: map[string]float64{job.Slots: 2}},
		"whole number":                   {Resources: map[string]float64{gpu: 0.5}},
		"cannot be -1":                   {Resources: map[string]float64{job.CPU: -1}},
		"not a resource's name":          {Resources: map[string]float64{"GPU": 1}},
		"over 16 kinds":                  {Resources: many},
		"lists 2":                        {Resources: map[string]float64{gpu: 3}},
	} {
		if _, err := StartLocal(t.Context(), LocalConfig{Worker: cfg}); !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
