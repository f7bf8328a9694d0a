package workload

import (
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const (
	podHeader = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time\n"
	cleanPods = podHeader + "p1,500,1,1,460,V100|T4|T4,12,40,15\np2,2000,0,0,0,,10,11,10\np3,1,1,1,1000,,13,14,\n"
	nodeList  = "sn,cpu_milli,memory_mib,gpu,model\nn1,4000,2,2,T4\nn2,500,1,0,\n"
	// The child comes first, and each of its links is stated at one end.
	cleanWorkflow = `{"schemaVersion": "1.5", "workflow": {
"specification": {"tasks": [{"id": "c", "parents": ["a"]}, {"id": "a"}, {"id": "b", "children": ["c"]}]},
"execution": {"tasks": [{"id": "a", "runtimeInSeconds": 1}, {"id": "b", "runtimeInSeconds": 2}, {"id": "c", "runtimeInSeconds": 4}]}}}`
)

func TestPodsAndWorkflowsAsPeopleSaveThem(t *testing.T) {
	const s = time.Second
	pods := Trace{Skipped: 1, Jobs: []Job{
		{Tasks: []time.Duration{s}, Resources: job.Resources{{Name: job.CPU, Count: 2000}}},
		{
			Due: 2 * s, Tasks: []time.Duration{25 * s}, Require: []job.Constraint{{Label: "model", Values: []string{"T4", "V100"}}},
			Resources: job.Resources{{Name: job.CPU, Count: 500}, {Name: job.GPU, Count: job.Whole}, {Name: job.Memory, Count: 1 << 20}},
		},
	}}
	workflow := Trace{Jobs: []Job{{Tasks: []time.Duration{s, 2 * s, 4 * s}, After: [][]int{nil, nil, {0, 1}}}}}
	newerWorkflow := strings.NewReplacer("1.5", "1.6", `"tasks"`, `"metrics": {"numberOfTasks": 3}, "tasks"`, `"c"`, `"dir/c:1#2"`).Replace(cleanWorkflow)
	for name, c := range map[string]struct {
		text string
		want Trace
	}{"a.csv": {cleanPods, pods}, "a.json": {cleanWorkflow, workflow}, "1.6.json": {newerWorkflow, workflow}} {
		for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n\r\n"), strings.TrimSpace(strings.ReplaceAll(c.text, ",", " , "))} {
			if got, err := readAs(t, name, text); err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("%q: got %v, %v; want %v", text, got, err, c.want)
			}
		}
	}
	for _, separator := range []string{";", "\t"} {
		text := strings.NewReplacer(",", separator, "\n", "\r").Replace("# a, b\n" + cleanPods)
		if got, err := readAs(t, "a.csv", text); err != nil || !reflect.DeepEqual(got, pods) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, pods)
		}
	}
	nodes, err := readNodes(strings.NewReader(nodeList))
	if err != nil || len(nodes) != 2 || nodes[0].Slots != 4 || nodes[1].Slots != 1 || !nodes[0].Fits(&pods.Jobs[1]) || nodes[1].Fits(&pods.Jobs[0]) {
		t.Errorf("got %+v, %v", nodes, err)
	}
}

func TestBadPodsAndWorkflowsNamePlaceAndCause(t *testing.T) {
	edited := func(old, text string) string { return strings.Replace(cleanWorkflow, old, text, 1) }
	for _, c := range []struct{ name, text, want string }{
		{"a.csv", nodeList, "line 1: the header needs one column num_gpu"},
		{"a.csv", strings.ReplaceAll(cleanPods, ",", " "), "separated by commas"},
		{"a.csv", cleanPods + "Total,2501,2,2,1460,,35,65,25\n", "line 5: a total"},
		{"a.csv", cleanPods + "p4,1,1\n", "line 5: it has 3 fields"},
		{"a.csv", podHeader + "p,1,1,0.5,0,,1,2,1\n", `line 2: field 4 (num_gpu) is "0.5"`},
		{"a.csv", podHeader + "p,1,1,1,0,,1,2,3\n", "a time from scheduled_time"},
		{"a.csv", podHeader + "p\"q,1\n", "line 2"},
		{"a.csv", podHeader, "no line has a pod"},
		{"a.json", "", "line 1: unexpected end"},
		{"a.json", edited(`"c", "parents"`, `"c" "parents"`), "line 2: invalid character"},
		{"a.json", edited(": 4", `: "4"`), "line 3: WfFormat has no string"},
		{"a.json", edited("1.5", "1.3"), "convert the workflow"},
		{"a.json", edited(": 4", ": -4"), `"c" needs a runtimeInSeconds`},
		{"a.json", edited(`["a"]`, `["z"]`), `no task has the id "z"`},
		{"a.json", edited(`{"id": "a"}`, `{"id": "c"}`), "empty or taken"},
		{"a.json", edited(`{"id": "a"}`, `{"id": "a", "parents": ["c"]}`), `"c" after "a" after "c"`},
	} {
		if _, err := readAs(t, c.name, c.text); !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %q: got %v, want %q", c.name, c.text, err, c.want)
		}
	}
}

func TestListScheduleTakesLongestPathFirst(t *testing.T) {
	j := Job{Tasks: []time.Duration{3, 3, 1, 5}, After: [][]int{nil, nil, nil, {2}}}
	// In their own order, two slots would take 9.
	if got := []time.Duration{j.ListSchedule(1), j.ListSchedule(2), j.Ideal()}; !reflect.DeepEqual(got, []time.Duration{12, 6, 6}) {
		t.Errorf("got %v", got)
	}
}

func TestSpeedupForFindsThePeakOfTheBusiestResource(t *testing.T) {
	var jobs []Job
	for i := range 10 {
		jobs = append(jobs, Job{Due: time.Duration(i) * time.Minute, Tasks: []time.Duration{time.Second}, Resources: job.Resources{{Name: "gpu", Count: 1}}})
	}
	capacity := job.Resources{{Name: "gpu", Count: 5}, {Name: job.Slots, Count: 100}}
	// Four overlap once three minutes have become a second.
	if got, err := SpeedupFor(jobs, capacity, 0.8); err != nil || math.Abs(got-180) > 1 {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := SpeedupFor(jobs, capacity, 3); err == nil || !strings.Contains(err.Error(), "from 0.2 to 2") {
		t.Errorf("got %v", err)
	}
}
