package bench_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/bench"
)

// onRacks runs a workflow on the cluster that the manual measures.
func onRacks(t *testing.T, path, planner string) *bench.Report {
	t.Helper()
	return simulate(t, read(t, path), bench.SimConfig{Workers: 16, Slots: 4, Racks: 4, Planner: planner, Seed: 1})
}

// fanOut is a workflow in which one task is sent a file of 125 MB, and makes one that so many others read.
func fanOut(readers int) []byte {
	tasks, times := []string{`{"id":"a","inputFiles":["in"],"outputFiles":["made"]}`}, []string{`{"id":"a","runtimeInSeconds":100}`}
	for i := range readers {
		tasks = append(tasks, fmt.Sprintf(`{"id":"%d","parents":["a"],"inputFiles":["made"]}`, i))
		times = append(times, fmt.Sprintf(`{"id":"%d","runtimeInSeconds":100}`, i))
	}
	return fmt.Appendf(nil, `{"schemaVersion":"1.5","workflow":{"execution":{"tasks":[%s]},"specification":{"tasks":[%s],
		"files":[{"id":"in","sizeInBytes":125e6},{"id":"made","sizeInBytes":125e6}]}}}`, strings.Join(times, ","), strings.Join(tasks, ","))
}

func TestFilesMoveAtTheRatesOfTheirLinks(t *testing.T) {
	for readers, want := range map[int]struct {
		seconds int
		moved   bench.Moved
	}{
		4:  {210, bench.Moved{FromScheduler: 125e6}},
		8:  {211, bench.Moved{FromScheduler: 125e6, WithinRacks: 125e6}},
		20: {220, bench.Moved{FromScheduler: 125e6, WithinRacks: 375e6, AcrossRacks: 125e6}},
	} {
		r := onRacks(t, write(t, "fan.json", fanOut(readers)), "flow")
		if *r.Moved != want.moved || int(r.All.Mean) != want.seconds {
			t.Errorf("%d readers take %v s and move %+v; want %+v", readers, r.All.Mean, *r.Moved, want)
		}
	}
}

func TestFlowKeepsPublicWorkflowsWithinRacks(t *testing.T) {
	for _, name := range []string{"1000genome-chameleon-8ch-100k-001.json", "montage-chameleon-2mass-01d-001.json"} {
		path := public(t, "../workflows/"+name)
		flow, blind := onRacks(t, path, "flow"), onRacks(t, path, "blind")
		if 2*flow.Moved.AcrossRacks > blind.Moved.AcrossRacks || flow.All.Mean > blind.All.Mean {
			t.Errorf("%s: flow moves %+v in %v s, and the next free slot %+v in %v s", name, *flow.Moved, flow.All.Mean, *blind.Moved, blind.All.Mean)
		}
	}
}
