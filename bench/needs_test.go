package bench_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/bench"
)

func write(t *testing.T, name string, text []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// public is the path of a file, given from the folder of the public traces.
func public(t *testing.T, name string) string {
	t.Helper()
	folder := os.Getenv("HARRIER_TRACES")
	if folder == "" {
		t.Skip("public traces are not shipped; set HARRIER_TRACES to a folder with them, as docs/simulator.md describes")
	}
	path := filepath.Join(folder, name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("HARRIER_TRACES lacks it: %v", err)
	}
	return path
}

// A fifth of the GPUs are of a model that a sixth of the pods require.
func TestConstrainedTasksAreLeftRoom(t *testing.T) {
	nodes := []byte("cpu_milli,memory_mib,gpu,model\n")
	for i := range 50 {
		nodes = fmt.Appendf(nodes, "16000,65536,4,%s\n", []string{"rare", "common"}[min(1, i%5)])
	}
	pods, rng := []byte("cpu_milli,memory_mib,num_gpu,gpu_spec,creation_time,scheduled_time,deletion_time\n"), rand.New(rand.NewPCG(1, 1))
	for i := range 3000 {
		pods = fmt.Appendf(pods, "2000,1024,1,%s,%d,0,%.0f\n", []string{"rare", ""}[min(1, rng.IntN(7))], i, 150*rng.ExpFloat64())
	}
	w, cfg := read(t, write(t, "pods.csv", pods)), bench.SimConfig{Nodes: write(t, "nodes.csv", nodes), Cutoff: time.Hour, Seed: 1}
	ours := simulate(t, w, cfg)
	cfg.Policy = "sparrow"
	got, uniform := ours.Waits["constrained"].P99, simulate(t, w, cfg).Waits["constrained"].P99
	if got > uniform/10 || ours.Peaks["gpu"] < 0.8 {
		t.Errorf("with seed 1 the p99 wait is %v, against %v by uniform sampling, at peaks of %v", got, uniform, ours.Peaks)
	}
}

func TestTenantsGetTheirWeights(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates for seconds")
	}
	w := generate(t, bench.SyntheticConfig{
		Jobs: 400, Tasks: 40, Duration: 200 * time.Millisecond, Exponential: true, Load: 2.4, Slots: 200, Tenants: map[string]int{"a": 1, "b": 40}, Seed: 1,
	})
	r := simulate(t, w, bench.SimConfig{Workers: 50, Slots: 4, TenantWeights: map[string]float64{"a": 3}, Warmup: time.Second, Seed: 1})
	if b := r.Tenants["b"]; r.Tasks != 16000 || b.Fair != 0.25 || math.Abs(b.Got/b.Fair-1) > 0.05 || b.WorstError > 0.1 || b.Seconds < 4 {
		t.Errorf("with seed 1, %d tasks gave %+v", r.Tasks, r.Tenants)
	}
}

func TestPublicWorkflows(t *testing.T) {
	for name, tasks := range map[string]int{"1000genome-chameleon-8ch-100k": 208, "epigenomics-chameleon-ilmn-1seq-100k": 125, "montage-chameleon-2mass-01d": 103} {
		w := read(t, public(t, "../workflows/"+name+"-001.json"))
		for _, slots := range []int{1, 4} {
			r := simulate(t, w, bench.SimConfig{Workers: 16 / slots, Slots: slots, Reserve: new(0.0), Seed: 1})
			if r.Tasks != tasks || r.All.Mean > 1.05*r.ListSchedule || r.ListSchedule < r.All.IdealMean {
				t.Errorf("%s: %d tasks took %v s, and the list schedule %v", name, r.Tasks, r.All.Mean, r.ListSchedule)
			}
		}
	}
}

func TestPublicPods(t *testing.T) {
	w := read(t, public(t, "../gpu-cluster/openb_pod_list_gpuspec33.csv"))
	r := simulate(t, w, bench.SimConfig{Nodes: public(t, "../gpu-cluster/openb_node_list_all_node.csv"), Policy: "sparrow", Schedulers: 1})
	if r.Tasks != 7254 || r.Skipped != 897 || r.Unfit != 1 || r.Waits["constrained"].Jobs != 2091 {
		t.Errorf("got %d tasks, %d skipped and %d unfit, with the waits %+v", r.Tasks, r.Skipped, r.Unfit, r.Waits["constrained"].Jobs)
	}
}
