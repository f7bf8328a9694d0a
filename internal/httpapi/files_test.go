package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

const testToken = "a token for tests only"

// front is one scheduler of a cluster, as curl sees it.
type front struct {
	*testing.T
	addr string
}

// startFronts gives a scheduler that keeps the durable jobs, and one that has a small store.
func startFronts(t *testing.T) (central, other front) {
	now, expire := context.WithCancel(t.Context())
	expire()
	config := daemon.Config{Token: testToken}
	first := must(scheduler.Start(t.Context(), scheduler.Config{Config: config, Central: true, DataDir: t.TempDir(), API: Handler}))
	t.Cleanup(first.Close)
	config.Join = []string{first.Addr()}
	w := must(worker.Start(t.Context(), worker.Config{Config: config, Slots: 2}))
	t.Cleanup(func() { _ = w.Shutdown(now) })
	config.StoreSize = 1 << 20
	second := must(scheduler.Start(t.Context(), scheduler.Config{Config: config, API: Handler}))
	t.Cleanup(second.Close)
	return front{t, first.Addr()}, front{t, second.Addr()}
}

func (f front) do(status int, route, body string, header ...string) string {
	f.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(f.Context(), method, "http://"+f.addr+path, strings.NewReader(body)))
	request.Header, request.Close = http.Header{"Authorization": {"Bearer " + testToken}, "Range": header}, true
	answer := must(http.DefaultClient.Do(request))
	defer answer.Body.Close()
	text := string(must(io.ReadAll(answer.Body)))
	if answer.StatusCode != status {
		f.Fatalf("%.200s: got %s %.500s; want %d", route, answer.Status, text, status)
	}
	return text
}

func decoded[T any](text string) (value T) {
	must(0, json.Unmarshal([]byte(text), &value))
	return value
}

func (f front) upload(data string) string {
	return decoded[blobView](f.do(200, "PUT /v1/blobs", data)).Ref
}

func TestFilesGoInAndOutThroughAnyScheduler(t *testing.T) {
	central, other := startFronts(t)
	data := strings.Repeat("0123456789", 10_000)
	script := other.upload("#!/bin/sh\nmkdir -p out/empty; cat d/in d/in > 'out/a b'; printf small > out/s; ln -s s out/l; touch out/$(printf '\\377')")
	graph := fmt.Sprintf(`{"durable": true, "wait_for_workers": true, "files": {"d/in": %q, "none": %q}, "tasks": [
		{"id": "a", "command": ["./run"], "files": {"run": {"ref": %q, "executable": true}}, "return": ["out"]},
		{"command": ["sh", "-c", "cat out/s none; wc -c < 'out/a b'"], "after": ["a"]}]}`, other.upload(data), other.upload(""), script)
	ended := decoded[waited](other.do(200, "POST /v1/jobs?wait=true", graph))
	first := ended.Results[0]
	if got := strings.Join(strings.Fields(*ended.Results[1].Stdout), ""); got != "small200000" || len(first.Files) != 2 || !first.MoreFiles {
		t.Fatalf("got %+v and %+v", first, ended.Results[1])
	}
	route := "GET /v1/jobs/" + ended.ID + "/tasks/0/files"
	for _, f := range []front{central, other} {
		for path, want := range map[string]string{
			route + "/out/a%20b": data + data, route + "/out%2Fs": "small", route + "/out/%FF": "",
			"GET /v1/blobs/" + first.Files["out/a b"]: data + data, "GET /v1/blobs/" + first.Files["out/s"]: "small",
			"GET /v1/blobs/" + ref{blob: job.BlobOf([]byte(data))}.String(): data,
		} {
			if got := f.do(200, path, ""); got != want {
				t.Errorf("%s gives %.20q", path, got)
			}
			if want != "" && f.do(206, path, "", "bytes=1-3") != want[1:4] {
				t.Errorf("%s gives another range", path)
			}
			f.do(416, path, "", "bytes=999999-")
		}
	}
	var listed []string
	for cursor := "0"; cursor != ""; {
		page := decoded[struct {
			Files []fileView
			Next  string
		}](other.do(200, route+"?limit=2&cursor="+cursor, ""))
		for _, v := range page.Files {
			if v.Path == nil {
				v.Path = new(string(v.PathBase64))
			}
			listed = append(listed, v.Kind+":"+*v.Path+v.Target)
		}
		cursor = page.Next
	}
	if got := strings.Join(listed, " "); !strings.HasSuffix(got, "file:out/a b folder:out/empty link:out/ls file:out/s file:out/\xff") {
		t.Errorf("the list has %q", got)
	}

	onward := fmt.Sprintf(`{"wait_for_workers": true, "files": %s, "tasks": [{"command": ["sh", "-c", "cat out/s 'out/a b'"]}]}`, must(json.Marshal(first.Files)))
	if r := decoded[waited](other.do(200, "POST /v1/jobs?wait=true", onward)).Results[0]; *r.Stdout != "small"+data+data {
		t.Errorf("with another job's files: %s %s", r.State, r.Error)
	}

	unknown := ref{blob: job.BlobOf([]byte("unknown"))}
	notReturned := ref{unknown.blob, taskRef{ended.ID, 0}}
	for path, status := range map[string]int{
		route + "/out/x": 404, route + "/out/l": 400, route + "/../1/files/out/s": 404, "GET /v1/blobs/x": 400,
		"GET /v1/blobs/" + unknown.String(): 404, "GET /v1/blobs/" + notReturned.String(): 404,
	} {
		other.do(status, path, "")
	}
	other.do(413, "PUT /v1/blobs", strings.Repeat(data, 11))
	for field, want := range map[string]struct {
		status int
		text   string
	}{
		fmt.Sprintf(`"files": {"a": "%s"}`, unknown):            {404, unknown.String()},
		fmt.Sprintf(`"files": {"a": "%s"}`, notReturned):        {404, "task 0 of job " + ended.ID},
		fmt.Sprintf(`"files": {"../a": %q}`, script):            {400, "tasks[0].files"},
		fmt.Sprintf(`"files": {"a": %q, "a/b": %[1]q}`, script): {400, "tasks[0].files"},
		fmt.Sprintf(`"files": {"a": %q, "a": %[1]q}`, script):   {400, "twice"},
		`"files": {"a": "in.txt"}`:                              {400, "PUT /v1/blobs"},
		`"files": {"a": null}`:                                  {400, "no ref"},
		`"files": ["a"]`:                                        {400, "an object of paths"},
		`"return": ["/etc/hosts"]`:                              {400, "tasks[0].return[0]"},
		`"send": ["a"]`:                                         {400, "files"},
	} {
		if got := other.do(want.status, "POST /v1/jobs?wait=true", `{"tasks": [{"command": ["true"], `+field+`}]}`); !strings.Contains(got, want.text) {
			t.Errorf("%s: got %s", field, got)
		}
	}
}
