package httpapi

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

type taskPage struct {
	Tasks []taskView
	Next  string
}

func TestTasksShowWhereEachStands(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	path := "/v1/jobs/" + ask[waited](c, "POST /v1/jobs", `{"tasks": [
		{"id": "say", "command": ["sh", "-c", "echo out; echo err >&2", "`+strings.Repeat("é", 600)+`"]},
		{"id": "gate", "func": "gate", "after": ["say"]},
		{"func": "noop", "after": ["gate"]}]}`, 202).ID
	<-s.entered
	all := ask[taskPage](c, "GET "+path+"/tasks", "", 200).Tasks
	said, gate, last := all[0], all[1], all[2]
	if said.State != "succeeded" || said.Command[0] != "sh" || !strings.HasSuffix(said.Command[3], "é…") || *said.EndMS <= *said.StartMS {
		t.Errorf("the ended task is %+v", said)
	}
	if gate.State != "running" || gate.Func != "gate" || gate.Worker != "worker-1" || gate.Attempt != 1 || *gate.StartMS < *said.EndMS || gate.EndMS != nil {
		t.Errorf("the running task is %+v", gate)
	}
	if last.State != "pending" || last.StartMS != nil || last.Attempt != 0 {
		t.Errorf("the waiting task is %+v", last)
	}
	if page := ask[taskPage](c, "GET "+path+"/tasks?limit=1&cursor=1", "", 200); page.Next != "2" || page.Tasks[0].ID != "gate" {
		t.Errorf("the second page is %+v", page)
	}
	if found := ask[taskPage](c, "GET "+path+"/tasks?id=gate", "", 200).Tasks; len(found) != 1 || found[0].Index != 1 || !found[0].HasDependants || last.HasDependants {
		t.Errorf("by its id the task is %+v", found)
	}
	ask[any](c, "GET "+path+"/tasks?id=", "", 400)
	type one struct{ Result *resultView }
	if r := ask[one](c, "GET "+path+"/tasks/0", "", 200).Result; *r.Stdout != "out\n" || *r.Stderr != "err\n" {
		t.Errorf("the result is %+v", r)
	}
	if r := ask[one](c, "GET "+path+"/tasks/1", "", 200).Result; r != nil {
		t.Errorf("a running task has the result %+v", r)
	}
	ask[any](c, "GET "+path+"/tasks/3", "", 404)

	ask[any](c, "DELETE "+path, "", 200)
	all = ask[taskPage](c, "GET "+path+"/tasks", "", 200).Tasks
	if cut := all[1]; cut.State != "cancelled" || cut.Func != "gate" || *cut.StartMS != *gate.StartMS || all[2].StartMS != nil || all[2].Func != "noop" {
		t.Errorf("after the job's end its tasks are %+v", all)
	}
}

func TestJobsAreListedByState(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	done := ask[waited](c, "POST /v1/jobs?wait", `{"tasks": [{"func": "noop"}]}`, 200).ID
	running := ask[waited](c, "POST /v1/jobs", gateJob, 202).ID
	<-s.entered
	for states, want := range map[string][]string{"running": {running}, "failed": nil, "succeeded,running": {running, done}} {
		var got []string
		for _, j := range ask[struct{ Jobs []statusView }](c, "GET /v1/jobs?state="+states, "", 200).Jobs {
			got = append(got, j.ID)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v; want %v", states, got, want)
		}
	}
	ask[any](c, "GET /v1/jobs?state=lost", "", 400)
}

func TestRetryRunsWhatFailedAndWhatWasSkippedForIt(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	id := ask[waited](c, "POST /v1/jobs", fmt.Sprintf(`{"key": "once", "shared": "data", "tasks": [
		{"id": "good", "func": "noop"},
		{"id": "flaky", "after": ["good"], "dir": %q, "command": ["sh", "-c", "mkdir tried && exit 1; cat $HARRIER_SHARED_FILE"]},
		{"id": "unwanted", "func": "gate"},
		{"id": "next", "func": "noop", "after": ["good", "flaky"]},
		{"id": "both", "func": "noop", "after": ["next", "unwanted"]}]}`, t.TempDir()), 202).ID
	<-s.entered
	results := func(id string) string {
		c.send("GET /v1/jobs/"+id+"/results", "")
		return readAll(c.receive(200))
	}
	ask[any](c, "POST /v1/jobs/"+id+"/retry", "", 400)
	ask[any](c, "DELETE /v1/jobs/"+id+"/tasks/2", "", 200)
	results(id)

	if plan := ask[retryPlanView](c, "GET /v1/jobs/"+id+"/retry", "", 200); plan != (retryPlanView{id, 2, 1}) {
		t.Errorf("the plan is %+v", plan)
	}
	for body, status := range map[string]int{`{"name": "x"}`: 400, `{"retries": -1}`: 400, `{"timeout"`: 400, `{"resources": {"gpu": 64}}`: 422} {
		ask[any](c, "POST /v1/jobs/"+id+"/retry", body, status)
	}
	again := ask[statusView](c, "POST /v1/jobs/"+id+"/retry", `{"timeout": "1h", "retries": null}`, 202).ID
	if got := results(again); !strings.Contains(got, `"stdout":"\"data\""`) {
		t.Errorf("the retry gave %s", got)
	}
	var got []string
	for _, task := range ask[taskPage](c, "GET /v1/jobs/"+again+"/tasks", "", 200).Tasks {
		got = append(got, task.ID+" "+task.State)
	}
	if !slices.Equal(got, []string{"flaky succeeded", "next succeeded"}) {
		t.Errorf("the retry's tasks are %q", got)
	}
	ask[any](c, "POST /v1/jobs/"+again+"/retry", "", 400)
	ask[any](c, "POST /v1/jobs/"+id+"/retry", "", 400)
}
