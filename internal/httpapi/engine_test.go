package httpapi

import "testing"

func TestOneTaskIsCancelled(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	tasks := "DELETE /v1/jobs/" + ask[waited](c, "POST /v1/jobs", `{"tasks": [{"func": "gate"}, {"func": "gate"}]}`, 202).ID + "/tasks/"
	<-s.entered
	<-s.entered
	if got := ask[struct{ Workers, Slots, Running int }](c, "GET /v1/capacity", "", 200); got.Workers != 1 || got.Slots != 2 || got.Running != 2 {
		t.Errorf("the capacity is %+v", got)
	}
	if got := ask[statusView](c, tasks+"1", "", 200); got.State != "running" || got.Counts.Cancelled != 1 || got.Counts.Running != 1 {
		t.Errorf("the status is %+v", got)
	}
	for index, status := range map[string]int{"1": 200, "2": 404, "-1": 404, "first": 400} {
		ask[any](c, tasks+index, "", status)
	}
}

func TestSharedDataIsJSONOrBytes(t *testing.T) {
	c := newServer(t).connect()
	const tasks = `"tasks": [{"command": ["sh", "-c", "cat \"$HARRIER_SHARED_FILE\""]}]}`
	for field, want := range map[string]string{`{"shared": {"k": [1, 2]},`: `{"k":[1,2]}`, `{"shared_base64": "YQpi",`: "a\nb"} {
		if r := ask[waited](c, "POST /v1/jobs?wait=true", field+tasks, 200).Results[0]; *r.Stdout != want || r.BootID == 0 {
			t.Errorf("%s gave %q from the boot %x", field, *r.Stdout, r.BootID)
		}
	}
	ask[any](c, "POST /v1/jobs", `{"shared": 1, "shared_base64": "YQ==",`+tasks, 400)
	ask[any](c, "POST /v1/jobs", `{"speculate": true, "on_lost": "fail",`+tasks, 400)
}
