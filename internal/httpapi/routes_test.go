package httpapi

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/node"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/reply"
)

// server is the API of a cluster whose function "gate" blocks until it is let through.
type server struct {
	*testing.T
	addr    string
	cluster *node.Local
	bodies  *budget
	entered chan string // the job of each call of gate
	through chan struct{}
}

func newServer(t *testing.T) *server {
	s := &server{T: t, bodies: newBudget(4 * blockSize), entered: make(chan string, 10), through: make(chan struct{}, 10)}
	funcs := worker.StockFuncs()
	funcs["gate"] = func(ctx context.Context, _ []byte) ([]byte, error) {
		task, _ := worker.TaskOf(ctx)
		s.entered <- task.Job
		select {
		case <-s.through:
		case <-ctx.Done():
		}
		return nil, ctx.Err()
	}
	local := must(node.StartLocal(t.Context(), node.LocalConfig{Worker: worker.Config{Slots: 2, Lend: new(false), Funcs: funcs}}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s.addr, s.cluster = listener.Addr().String(), local
	go func() {
		_ = (&fasthttp.Server{Handler: api{client: local.Client(), bodies: s.bodies}.handler(), StreamRequestBody: true, ReadTimeout: time.Minute}).Serve(listener)
	}()
	t.Cleanup(func() { _, _ = listener.Close(), local.Close() })
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// caller is one connection, so every test that asks twice also tests keep-alive.
type caller struct {
	*testing.T
	conn    net.Conn
	answers *bufio.Reader
}

func (s *server) connect() *caller {
	conn := must(net.Dial("tcp", s.addr))
	s.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return &caller{s.T, conn, bufio.NewReader(conn)}
}

func (c *caller) send(route, body string) {
	must(fmt.Fprintf(c.conn, "%s HTTP/1.1\r\nHost: test\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n%s", route, len(body), body))
}

func (c *caller) receive(status int) *http.Response {
	c.Helper()
	answer := must(http.ReadResponse(c.answers, nil))
	if answer.StatusCode != status {
		c.Fatalf("got %s %s; want %d", answer.Status, must(io.ReadAll(answer.Body)), status)
	}
	return answer
}

func readAll(answer *http.Response) string { return string(must(io.ReadAll(answer.Body))) }

func decode[T any](answer *http.Response) (value T) {
	return must(value, json.Unmarshal(must(io.ReadAll(answer.Body)), &value))
}

func ask[T any](c *caller, route, body string, status int) T {
	c.Helper()
	c.send(route, body)
	return decode[T](c.receive(status))
}

type waited struct {
	ID, State string
	Results   []resultView
}

const gateJob = `{"tasks": [{"func": "gate"}]}`

func TestWaitGivesResultsInTaskOrderWithExactBytes(t *testing.T) {
	got := ask[struct {
		State   string
		Results []map[string]json.RawMessage
	}](newServer(t).connect(), "POST /v1/jobs?wait=true", `{"tasks": [
		{"func": "sleep", "input": "20ms", "id": "<slow>"},
		{"func": "echo", "input": {"n": 12345678901234567890}},
		{"func": "echo", "input_base64": "MTIK"},
		{"func": "echo", "input_base64": "Iv8i"},
		{"command": ["sh", "-c", "cat; echo oops >&2; exit 3"], "stdin_base64": "/w=="},
		{"command": ["no-such-program"]}]}`, 200)
	for i, fields := range []map[string]string{
		{"id": `"<slow>"`, "state": `"succeeded"`, "exit_code": "null", "output": "null", "stdout": `""`, "error": `""`, "attempt": "1"},
		{"output": `{"n":12345678901234567890}`, "output_base64": ""},
		{"output": "null", "output_base64": `"MTIK"`},
		{"output": "null", "output_base64": `"Iv8i"`},
		{"exit_code": "3", "stdout": "null", "stdout_base64": `"/w=="`, "stderr": `"oops\n"`, "error_code": `"exit_status"`},
		{"state": `"failed"`, "exit_code": "null", "error_code": `"start_failed"`},
	} {
		for name, want := range fields {
			if value := string(got.Results[i][name]); value != want {
				t.Errorf("results[%d].%s is %s; want %s", i, name, value, want)
			}
		}
	}
	if got.State != "failed" {
		t.Errorf("the job's state is %q", got.State)
	}
}

func TestLargeAnswersComeInPieces(t *testing.T) {
	c, input := newServer(t).connect(), `"`+strings.Repeat("x", 5000)+`"`
	body := `{"tasks": [` + strings.Join(slices.Repeat([]string{`{"func": "echo", "input": ` + input + `}`}, 200), ",") + `]}`
	c.send("POST /v1/jobs?wait", body)
	answer := c.receive(200)
	got := decode[waited](answer)
	if len(got.Results) != 200 || answer.ContentLength >= 0 {
		t.Fatalf("got %d results in %d bytes", len(got.Results), answer.ContentLength)
	}
	for i, r := range got.Results {
		if r.Index != i || string(r.Output) != input {
			t.Fatalf("result %d is wrong", i)
		}
	}
	c.send("GET /v1/jobs/"+got.ID+"/results?after=50", "")
	if lines := bytes.Count(must(io.ReadAll(c.receive(200).Body)), []byte("\n")); lines != 151 {
		t.Errorf("got %d lines; want 150 results and the end", lines)
	}
}

func TestWaitLetsGoOfLargeResultsBeforeTheEnd(t *testing.T) {
	s := newServer(t)
	c, input := s.connect(), `"`+strings.Repeat("x", holdBytes)+`"`
	body := `{"tasks": [{"func": "echo", "input": ` + input + `}, {"func": "gate"}, {"func": "noop"}]}`
	c.send("POST /v1/jobs?wait", body)
	answer := c.receive(200) // the gate is still shut
	s.through <- struct{}{}
	if got := decode[waited](answer); got.State != "succeeded" || len(got.Results) != 3 || string(got.Results[0].Output) != input || got.Results[2].Index != 2 {
		t.Errorf("got the state %q and %d results", got.State, len(got.Results))
	}

	c.send("POST /v1/jobs?wait", body)
	answer = c.receive(200)
	_ = s.cluster.Client().Close()
	if _, err := io.ReadAll(answer.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("an answer that was cut short ends with %v", err)
	}
}

func TestStreamSendsEachResultAsItComes(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	c.send("POST /v1/jobs?stream=true", `{"tasks": [{"func": "gate"}, {"func": "gate"}]}`)
	answer := c.receive(200)
	if id := <-s.entered; answer.Header.Get(jobHeader) != id {
		t.Errorf("the header is %v; want the id %s", answer.Header, id)
	}
	lines := bufio.NewReader(answer.Body)
	for range 2 {
		s.through <- struct{}{}
		if line := must(lines.ReadString('\n')); !strings.Contains(line, `"state":"succeeded","exit_code"`) {
			t.Errorf("got %s", line)
		}
	}
	if rest := string(must(io.ReadAll(lines))); rest != `{"end":true,"state":"succeeded"}`+"\n" {
		t.Errorf("the stream ends with %q", rest)
	}
}

func TestHangingUpCancelsASilentJob(t *testing.T) {
	s := newServer(t)
	for _, mode := range []string{"wait", "stream"} {
		leaver := s.connect()
		leaver.send("POST /v1/jobs?"+mode+"=true", gateJob)
		id := <-s.entered
		leaver.conn.Close()
		c := s.connect()
		c.send("GET /v1/jobs/"+id+"/results", "")
		if all := string(must(io.ReadAll(c.receive(200).Body))); !strings.HasSuffix(all, `{"end":true,"state":"cancelled"}`+"\n") {
			t.Errorf("%s: got %s", mode, all)
		}
	}
}

func TestWatchedConnectionStaysUsable(t *testing.T) {
	c := newServer(t).connect()
	body := fmt.Sprintf(`{"tasks": [{"func": "sleep", "input": %q}]}`, 3*readings.delay)
	c.send("POST /v1/jobs?stream=true", body)
	stream := c.receive(200)
	c.send("POST /v1/jobs?wait=true", body) // arrives while the first is watched
	if all := string(must(io.ReadAll(stream.Body))); !strings.Contains(all, `{"end":true,"state":"succeeded"}`) {
		t.Errorf("got %s", all)
	}
	if got := decode[waited](c.receive(200)); got.State != "succeeded" {
		t.Errorf("got %+v", got)
	}
	ask[any](c, "GET /v1/workers", "", 200)
}

func TestSubmitThenAskThenCancel(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	c.send("POST /v1/jobs", `{"name": "n", "tasks": [{"func": "gate"}]}`)
	accepted := c.receive(202)
	path := "/v1/jobs/" + decode[waited](accepted).ID
	if accepted.Header.Get("Location") != path || path != "/v1/jobs/"+<-s.entered {
		t.Fatalf("the header is %v; want the location %s", accepted.Header, path)
	}
	onlooker := s.connect()
	onlooker.send("GET "+path+"/results", "")
	onlooker.receive(200)
	onlooker.conn.Close()

	if got := ask[statusView](c, "GET "+path, "", 200); got.Name != "n" || got.State != "running" || got.Counts != (countsView{Total: 1, Running: 1}) {
		t.Errorf("got %+v", got)
	}
	if got := ask[map[string][]workerView](c, "GET /v1/workers", "", 200)["workers"]; len(got) != 1 || got[0].Slots != 2 || got[0].Running != 1 || got[0].Labels == nil {
		t.Errorf("got %+v", got)
	}
	if got := ask[statusView](c, "DELETE "+path, "", 200); got.State != "cancelled" {
		t.Errorf("got %+v", got)
	}
}

func TestListPagesNewestFirst(t *testing.T) {
	c := newServer(t).connect()
	var want, got []string
	for range 5 {
		want = slices.Insert(want, 0, ask[waited](c, "POST /v1/jobs?wait=1", `{"tasks": [{"func": "noop"}]}`, 200).ID)
	}
	next := ""
	for range 3 {
		page := ask[struct {
			Jobs []statusView
			Next string
		}](c, "GET /v1/jobs?limit=2&cursor="+next, "", 200)
		for _, j := range page.Jobs {
			got = append(got, j.ID)
		}
		next = page.Next
	}
	if !slices.Equal(got, want) || next != "" {
		t.Errorf("got %v and the cursor %q; want %v", got, next, want)
	}
}

func TestRefusalsAreJSON(t *testing.T) {
	c := newServer(t).connect()
	for _, bad := range []struct {
		route, body string
		status      int
		words       string
	}{
		{"POST /v1/jobs", `{`, 400, "malformed JSON"},
		{"POST /v1/jobs?wiat=true", gateJob, 400, "takes wait, stream and output"},
		{"POST /v1/jobs?wait=maybe", gateJob, 400, "maybe"},
		{"POST /v1/jobs?wait&stream", gateJob, 400, "keep one"},
		{"POST /v1/jobs?stream=true", `{"tasks": [{"func": "absent"}]}`, 422, "absent"},
		{"GET /v1/jobs?limit=0", "", 400, "limit"},
		{"GET /v1/jobs/x/results?after=-1", "", 400, "after"},
		{"GET /v1/jobs/x/results", "", 404, `"x"`},
		{"DELETE /v1/jobs/x", "", 404, `"x"`},
		{"GET /v1/jobs/", "", 404, "not a route"},
		{"PUT /v1/jobs", "", 405, "POST"},
	} {
		if got := ask[reply.Refusal](c, bad.route, bad.body, bad.status).Error; !strings.Contains(got.Message, bad.words) {
			t.Errorf("%s: got %+v; want %q in it", bad.route, got, bad.words)
		}
	}
}

func TestExplainAndSkippedTasks(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	path := "/v1/jobs/" + ask[waited](c, "POST /v1/jobs", `{"tenant": "web", "resources": {"slots": 2}, "tasks": [
		{"id": "a", "func": "gate"}, {"id": "b", "func": "nobody"}, {"func": "noop", "after": ["c"]},
		{"id": "c", "command": ["false"], "after": ["a"]}], "wait_for_workers": true}`, 202).ID
	<-s.entered
	got := ask[struct {
		Tenant  string
		Waiting []waitingView
	}](c, "GET "+path+"/explain", "", 200)
	for i := range got.Waiting {
		got.Waiting[i].Message = ""
	}
	if text := fmt.Sprint(got); text != "{web [{1 [1] [b] no_worker  [{missing_func nobody 1}]} {2 [2 3] [ c] after  []}]}" {
		t.Errorf("got %s", text)
	}
	ask[statusView](c, "DELETE "+path, "", 200)
	if got := ask[map[string]json.RawMessage](c, "GET "+path+"/explain", "", 200); string(got["waiting"]) != "[]" {
		t.Errorf("the cancelled job: %s", got)
	}
	ask[any](c, "GET /v1/jobs/nonsense/explain", "", 404)

	failed := ask[waited](c, "POST /v1/jobs?wait=true", `{"tasks": [{"id": "a", "command": ["false"]}, {"func": "noop", "after": ["a"]}]}`, 200)
	if status := ask[statusView](c, "GET /v1/jobs/"+failed.ID, "", 200); status.Counts.Skipped != 1 || status.Tenant != "default" || failed.Results[1].State != "skipped" {
		t.Errorf("got %+v and %+v", status, failed)
	}
}
