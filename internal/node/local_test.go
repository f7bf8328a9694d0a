package node

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

func TestMain(m *testing.M) { Main(m) }

const gpu = "gpu"

func startLocal(t *testing.T, cfg LocalConfig) *client.Client {
	t.Helper()
	cfg.Worker.Lend = cmp.Or(cfg.Worker.Lend, new(false)) // or else a task that a test holds for a second would lend its slot
	local := Must(StartLocal(t.Context(), cfg))(t)
	t.Cleanup(func() { _ = local.Close() })
	return local.Client()
}

func TestCommandsLearnWhatTheyHold(t *testing.T) {
	t.Setenv(hardware.VisibleGPUs, "GPU-a,GPU-b,GPU-c")
	t.Setenv("HARRIER_RESOURCE_GPU", "9")
	show := Repeat(1, job.Task{Command: &job.Command{Args: []string{"sh", "-c",
		`echo "${CUDA_VISIBLE_DEVICES-unset}|$HARRIER_RESOURCE_GPU|$HARRIER_RESOURCE_SEAT|$HARRIER_RESOURCE_CPU|$HARRIER_RESOURCE_MEMORY|$HARRIER_RESOURCE_SLOTS"`,
	}}})
	all := Amount(gpu, 2*job.Whole).With("seat", 1).With(job.CPU, 500).With(job.Memory, 1<<20)
	for _, c := range []struct {
		inherit bool
		asks    job.Resources
		want    string
	}{
		{false, all, "GPU-a,GPU-b|0,1|0|0.5|1048576|1"},
		{true, all, "GPU-a,GPU-b|0,1|0|0.5|1048576|1"},
		{false, Amount(job.Slots, 2), "|||||2"},
		{false, nil, "|||||"},
		{true, nil, "GPU-a,GPU-b,GPU-c|9||||"},
	} {
		local := startLocal(t, LocalConfig{Worker: worker.Config{Slots: 2, InheritGPUs: c.inherit, Resources: map[string]float64{"seat": 3}}})
		if got := Succeed(t, Submit(t, local, job.Spec{Resources: c.asks}, show), 1)[0].Process.Stdout; string(got) != c.want+"\n" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestLocalClusterStoresOnlyLargeOutputThatIsNotStreamed(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	local, streamed := startLocal(t, LocalConfig{}), 0
	run := func(script string, opts client.Options) *job.Process {
		tasks := Repeat(1, job.Task{Command: &job.Command{Args: []string{"sh", "-c", script}}})
		return Collect(t, Must(local.Submit(t.Context(), job.Spec{Retries: 1}, tasks, opts))(t))[0].Process
	}
	const large = "head -c 200000 /dev/zero"
	take := client.Options{OnOutput: func(_, _ int, _ job.Stream, data []byte) { streamed += len(data) }}
	run("echo small; exit 1", take)
	run(large, take)
	if made := Must(os.ReadDir(scratch))(t); len(made) > 0 || streamed < 200000 {
		t.Errorf("%d bytes were streamed, and %v was made", streamed, made)
	}
	if p := run(large, client.Options{}); !p.Stored || len(p.Stdout) != 200000 {
		t.Errorf("the result has %d bytes; stored: %v", len(p.Stdout), p.Stored)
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
		{asks: Amount(job.Slots, 3), want: "3|3|3"},
		{asks: Amount(job.CPU, 2500).With(job.Slots, 3), want: "2|2|2"},
		{asks: Amount(job.CPU, 100), want: "1|1|1"},
		{workers: "7", want: "1|1|7"},
		{workers: "7", asks: Amount(job.Slots, 3), tasks: "NUMBA_NUM_THREADS=5", want: "3|5|7"},
		{tasks: "OMP_NUM_THREADS=4,2", want: "4,2|4|4"},
		{inherit: true, want: "||"},
		{inherit: true, asks: Amount(job.Slots, 3), want: "3|3|3"},
	} {
		t.Setenv("OMP_NUM_THREADS", "")
		t.Setenv("NUMBA_NUM_THREADS", "")
		t.Setenv("RAYON_NUM_THREADS", c.workers)
		show := Repeat(1, job.Task{Command: &job.Command{
			Args: []string{"sh", "-c", `echo "$OMP_NUM_THREADS|$NUMBA_NUM_THREADS|$RAYON_NUM_THREADS"`}, Env: strings.Fields(c.tasks),
		}})
		each := worker.Config{Slots: 3, InheritGPUs: c.inherit, Resources: map[string]float64{job.CPU: 4}}
		local := startLocal(t, LocalConfig{Settings: NoReserve, Worker: each})
		if got := Succeed(t, Submit(t, local, job.Spec{Resources: c.asks}, show), 1)[0].Process.Stdout; string(got) != c.want+"\n" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestWorkersOfOneProcessShareNoGPU(t *testing.T) {
	t.Setenv(hardware.VisibleGPUs, "3,4,5")
	g := NewGate[worker.Func](worker.TaskOf)
	c := startLocal(t, LocalConfig{Settings: NoReserve, Workers: 2, Worker: worker.Config{Slots: 4, Funcs: g.Funcs()}})
	Submit(t, c, job.Spec{Resources: Amount(gpu, job.Whole)}, Repeat(6, job.Task{Func: "gate"}))
	held := slices.Concat((<-g.Started).GPUs, (<-g.Started).GPUs, (<-g.Started).GPUs)
	workers := Must(c.Workers(t.Context()))(t)
	slices.Sort(held)
	if strings.Join(held, ",") != "3,4,5" || workers[0].Resources.Of(gpu)+workers[1].Resources.Of(gpu) != 3*job.Whole {
		t.Errorf("tasks hold %v on %+v", held, workers)
	}
}

func TestBadWorkersAreRefused(t *testing.T) {
	t.Setenv(hardware.VisibleGPUs, "0,1")
	many := map[string]float64{}
	for i := range job.MaxResources {
		many[fmt.Sprint("r", i)] = 1
	}
	for want, cfg := range map[string]worker.Config{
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
