package httpapi

import (
	"slices"
	"strings"
	"testing"
)

func TestTasksAreListedByState(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	const waiting = 12_000 // more than a search sees in one step
	path := "/v1/jobs/" + ask[waited](c, "POST /v1/jobs", `{"tasks": [
		{"id": "first", "func": "noop"},
		{"id": "gate", "func": "gate", "after": ["first"]}`+
		strings.Repeat(`, {"func": "noop", "after": ["gate"]}`, waiting)+`]}`, 202).ID
	<-s.entered
	expect := func(query, next string, want ...int) {
		t.Helper()
		page := ask[taskPage](c, "GET "+path+"/tasks?"+query, "", 200)
		var got []int
		for _, task := range page.Tasks {
			got = append(got, task.Index)
		}
		if !slices.Equal(got, want) || page.Next != next {
			t.Errorf("%s: got %v and next %q; want %v and %q", query, got, page.Next, want, next)
		}
	}
	for _, index := range []string{"11000", "9", "8", "7", "6", "4", "3"} { // so the results are not in the tasks' order
		ask[any](c, "DELETE "+path+"/tasks/"+index, "", 200)
	}
	expect("state=cancelled", "", 3, 4, 6, 7, 8, 9, 11_000)
	expect("state=cancelled&limit=1", "4", 3)
	expect("state=cancelled&limit=2&cursor=9", "", 9, 11_000)
	expect("state=running", "", 1)
	expect("state=pending&state=succeeded&limit=3", "10", 0, 2, 5)
	expect("state=pending&cursor=10999&limit=2", "11002", 10_999, 11_001)
	expect("state=failed,lost", "")
	ask[any](c, "DELETE "+path, "", 200)
	expect("state=pending,running", "")
	ask[any](c, "GET "+path+"/tasks?state=unknown", "", 400)
}
