package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/harrier-sched/harrier/internal/job"
)

const everyField = `{
	"name": "all", "estimate": "200ms", "timeout": 30, "deadline": "1.5", "retries": 2, "priority": -1,
	"require": {"zone": "a"}, "wait_for_workers": true, "max_running": 4, "yield": "suspend", "opportunistic": true, "depth": 2,
	"tasks": [
		{"id": "a", "command": ["cat", ""], "env": {"K": "v", "A": "="}, "dir": "/data", "stdin": "é\u0000"},
		{"command_base64": ["Y2F0", "/w=="], "stdin_base64": "/w==", "timeout": 0, "retries": 0},
		{"func": "echo", "input": {
			"big": 12345678901234567890, "text": "a b"
		}, "estimate": "1s", "require": {"zone": "b"}},
		{"func": "echo", "input_base64": "/w==", "input": null, "id": null, "env": null, "timeout": null}
	]
}`

func TestEveryFieldHoweverTheFileWasSaved(t *testing.T) {
	wantSpec := job.Spec{
		Name: "all", Estimate: 200 * time.Millisecond, Timeout: 30 * time.Second, Deadline: 1500 * time.Millisecond,
		Retries: 2, Priority: -1, Require: job.Equal(map[string]string{"zone": "a"}), WaitForWorkers: true, MaxRunning: 4, Yield: job.YieldSuspend, Opportunistic: true, Depth: 2,
	}
	wantTasks := []job.Task{
		{ID: "a", Command: &job.Command{Args: []string{"cat", ""}, Env: []string{"A==", "K=v"}, Dir: "/data", Stdin: []byte("é\x00")}},
		{
			Command:   &job.Command{Args: []string{"cat", "\xff"}, Stdin: []byte{0xff}},
			Overrides: &job.Overrides{Timeout: new(time.Duration), Retries: new(int)},
		},
		{
			Func: "echo", Input: []byte(`{"big":12345678901234567890,"text":"a b"}`),
			Overrides: &job.Overrides{Estimate: time.Second, Require: job.Equal(map[string]string{"zone": "b"})},
		},
		{Func: "echo", Input: []byte{0xff}},
	}
	for _, body := range []string{everyField, "\uFEFF" + strings.ReplaceAll(everyField+"\n\n", "\n", "\r\n")} {
		spec, tasks, err := ParseJob([]byte(body))
		if err != nil || !reflect.DeepEqual(spec, wantSpec) || !reflect.DeepEqual(tasks, wantTasks) {
			t.Errorf("got %+v, %+v, %v", spec, tasks, err)
		}
	}
}

const everyPlacement = `{
	"tenant": "web", "prefer": ["worker-3", "zone=a"], "prefer_wait": "2s", "spread": "worker", "prefer_together": "zone", "together": null,
	"require": {"zone": "a", "model": ["t4", "a10"], "spot": {"exists": false}, "rack": {"not": "r1", "exists": true},
		"row": {"not": ["1", "2"]}, "cores": {"lt": 64, "gte": 8}, "load": {"gt": -1, "lte": 0.5}},
	"resources": {"gpu": 1, "cpu": 0.5, "memory": "512MiB", "slots": 2, "tpu": 0},
	"tasks": [
		{"func": "f", "id": "a", "require": null, "resources" : null, "prefer": null, "after": null},
		{"func": "f", "require": {}, "resources": {}, "prefer": [], "after": ["a"]},
		{"func": "f", "resources": {"memory": 1e3}, "prefer": ["w"]}
	]
}`

func TestEveryPlacementField(t *testing.T) {
	spec, tasks, err := ParseJob([]byte(strings.ReplaceAll(everyPlacement, "\n", "\r\n")))
	got := fmt.Sprintln(spec.Tenant, spec.Prefer, spec.PreferWait, spec.Spread, spec.Together, spec.Require, spec.Resources)
	const want = "web [worker=worker-3 zone=a] 2s {worker false} {zone true} " +
		"[cores<64 cores>=8 load<=0.5 load>-1 model=t4|a10 rack!=r1 rack row!=1|2 !spot zone=a] cpu=0.5, gpu=1, memory=536870912, slots=2\n"
	if err != nil || got != want {
		t.Fatalf("got %s%v", got, err)
	}
	for i, want := range []*job.Overrides{
		nil,
		{Require: []job.Constraint{}, Resources: []job.Amount{}, Prefer: []job.Constraint{}},
		{Resources: []job.Amount{{Name: "memory", Count: 1000}}, Prefer: job.Equal(map[string]string{"worker": "w"})},
	} {
		if !reflect.DeepEqual(tasks[i].Overrides, want) {
			t.Errorf("tasks[%d] has %#v", i, tasks[i].Overrides)
		}
	}
	if after := tasks[1].After(); !reflect.DeepEqual(after, []string{"a"}) {
		t.Errorf("tasks[1] is after %q", after)
	}
}

func secondTask(task string) string { return `{"tasks": [{"id": "a", "func": "noop"}, ` + task + `]}` }

var badJobs = map[string]string{
	" \n":                        "the body is empty",
	"{\n \"näme\" 1}":            "malformed JSON at line 2, column 9",
	`{"tasks": [`:                "unexpected end",
	`{"colour": 1,}`:             "malformed JSON at line 1, column 14",
	`{"tasks": []} {}`:           "line 1, column 15: invalid character '{' after top-level value",
	"{\"name\": \"\xe9\"}":       "not UTF-8",
	strings.Repeat("[", 100_000): "exceeded max depth",
	`[]`:                         "a list is not a job",
	`null`:                       "no tasks",
	`{"tasks": []}`:              "no tasks",
	`{"tasks": {}}`:              "tasks: an object is not a list",
	`{"Tasks": []}`:              "Tasks: unknown field; the fields are tasks, name",
	`{"name": "a", "name": "b"}`: "name: it is given twice",
	`{"retries": 1.5}`:           "retries: 1.5 is not a whole number",
	`{"retries": "2"}`:           `retries: "2" is not a whole number`,
	`{"priority": 99999999999}`:  "priority: 99999999999 is too far from 0",
	`{"require": {"gpu": true}}`: "require.gpu: true is not a condition",
	`{"wait_for_workers": 1}`:    "wait_for_workers: 1 is not true or false",
	`{"deadline": [1]}`:          "deadline: a list is not a duration",

	`{"require": ["zone=a"]}`:               "require: a list is not an object",
	`{"require": {"a": null}}`:              "require.a: null is not a condition",
	`{"require": {"a": []}}`:                "require.a: the list is empty",
	`{"require": {"a": {}}}`:                "require.a: an empty object is not a condition",
	`{"require": {"a": ["x", 1]}}`:          "require.a[1]: 1 is not a string",
	`{"require": {"a": "x", "a": "y"}}`:     "require.a: it is given twice",
	`{"require": {"a": {"ge": 1}}}`:         "require.a.ge: unknown field; the fields are not, exists, gt",
	`{"require": {"a": {"gt": "1"}}}`:       `require.a.gt: "1" is not a number`,
	`{"require": {"a": {"gt": 1e999}}}`:     "require.a.gt: 1e999 is not a number",
	`{"resources": {"gpu": 1.5}}`:           "resources.gpu: gpu cannot be 1.5; write a part of one GPU",
	`{"resources": {"tpu": 0.5}}`:           "resources.tpu: tpu must be a whole number",
	`{"resources": {"gpu": "1"}}`:           `resources.gpu: "1" is not a number`,
	`{"resources": {"gpu": 1, "gpu": 2}}`:   "resources.gpu: it is given twice",
	`{"resources": {"memory": "lots"}}`:     `resources.memory: "lots" is not a size`,
	`{"prefer": "w1"}`:                      `prefer: "w1" is not a list`,
	`{"prefer": ["w1", "cores>x"]}`:         `prefer[1]: "cores>x" is not a constraint`,
	`{"spread": "a", "prefer_spread": "b"}`: "prefer_spread: both the hard and the preferred form",
	`{"together": true}`:                    "together: true is not a label's name",

	`{"tenant": "a b", "tasks": [{"func": "noop"}]}`:  `tenant: "a b" is not a tenant's name`,
	secondTask(`{"func": "f", "after": "a"}`):         `tasks[1].after: "a" is not a list of ids`,
	secondTask(`{"func": "f", "require": {"": "a"}}`): "tasks[1].require: a label's name",

	`{"timeout": -1, "tasks": [{"func": "noop"}]}`: "timeout: it must be between",

	secondTask(`"ls"`): `tasks[1]: "ls" is not a task`,
	secondTask(`null`): "tasks[1]: it has nothing to run",
	secondTask(`{"func": "f", "timeout": "5 sec"}`):                 `tasks[1].timeout: "5 sec" is not a duration; write`,
	secondTask(`{"func": "f", "retries": -1}`):                      "tasks[1].retries: it must be between",
	secondTask(`{"func": "f", "colour": 1}`):                        "tasks[1].colour: unknown field",
	secondTask(`{"func": "f", "stdin": "x"}`):                       "tasks[1]: env, dir and stdin are for a command",
	secondTask(`{"func": "f", "command": ["ls"]}`):                  "tasks[1]: it has both",
	secondTask(`{"func": "f", "input_base64": "?"}`):                `tasks[1].input_base64: "?" is not base64`,
	secondTask(`{"func": "f", "input": 1, "input_base64": "MQ=="}`): "tasks[1].input_base64: both",
	secondTask(`{"command": "ls -l"}`):                              `tasks[1].command: "ls -l" is not a list`,
	secondTask(`{"command": ["sleep", 5]}`):                         "tasks[1].command[1]: 5 is not a string",
	secondTask(`{"command": ["rm", null]}`):                         "tasks[1].command[1]: null is not a string",
	secondTask(`{"command": ["a\u0000"]}`):                          "tasks[1].command: an argument cannot hold a NUL",
	secondTask(`{"command": ["ls"], "env": {"A=B": "c"}}`):          `tasks[1].env: the name "A=B"`,
}

func TestBadJobsAreRefusedByPath(t *testing.T) {
	for body, want := range badJobs {
		_, _, err := ParseJob([]byte(body))
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) || strings.Count(err.Error(), "job: ") != 1 {
			t.Errorf("%.80s\n got %v\nwant %s", body, err, want)
		}
	}
}

func FuzzParseJob(f *testing.F) {
	f.Add([]byte(everyField))
	f.Add([]byte(everyPlacement))
	for body := range badJobs {
		f.Add([]byte(body[:min(len(body), 200)]))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		spec, tasks, err := ParseJob(body)
		if err != nil {
			if !errors.Is(err, job.Invalid) && !errors.Is(err, job.TooLarge) || len(err.Error()) > 1000 {
				t.Fatalf("refused with %#v", err)
			}
		} else if len(tasks) == 0 || spec.Validate() != nil || job.ValidateTasks(0, tasks) != nil {
			t.Fatalf("accepted %+v, %+v", spec, tasks)
		}
		switch body = bytes.TrimPrefix(body, []byte("\uFEFF")); {
		case err == nil:
			expectWhatUnmarshalFinds(t, body, spec, tasks)
		case utf8.Valid(body) && !json.Valid(body) && err.Error() != fmt.Sprint("job: ", checkSyntax(body)):
			t.Fatalf("a malformed body is refused with %v", err)
		}
	})
}

func expectWhatUnmarshalFinds(t *testing.T, body []byte, spec job.Spec, tasks []job.Task) {
	var want struct {
		Name  string
		Tasks []struct {
			ID, Func string
			Command  []string
			Input    *json.RawMessage
		}
	}
	if err := json.Unmarshal(body, &want); err != nil || want.Name != spec.Name || len(want.Tasks) != len(tasks) {
		t.Fatalf("got %q with %d tasks; want %+v, %v", spec.Name, len(tasks), want, err)
	}
	for i, w := range want.Tasks {
		got := tasks[i]
		if got.ID != w.ID || got.Func != w.Func || len(w.Command) > 0 && !slices.Equal(got.Command.Args, w.Command) ||
			w.Input != nil && !bytes.Equal(got.Input, appendJSON(nil, w.Input)) {
			t.Fatalf("tasks[%d] is %+v; want %+v", i, got, w)
		}
	}
}

func BenchmarkParseLargeInput(b *testing.B) {
	body := []byte(`{"tasks": [{"func": "echo", "input_base64": "` + strings.Repeat("abcd", 1<<20) + `"}]}`)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		if _, _, err := ParseJob(body); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkParseJob(b *testing.B) {
	const task = `{"func": "sleep", "input": "50ms"}`
	body := []byte(`{"tasks": [` + strings.Repeat(task+",", 999) + task + `]}`)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		if _, _, err := ParseJob(body); err != nil {
			b.Fatal(err)
		}
	}
}
