package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/stats"
	"github.com/harrier-sched/harrier/internal/wire"
)

// auditor asks a real scheduler, and holds each exchange against the description.
type auditor struct {
	*testing.T
	document    *openapi3.T
	router      routers.Router
	addr, token string
	succeeded   map[*openapi3.Operation]bool
}

func (a *auditor) check(what string, err error) {
	if a.Helper(); err != nil {
		a.Errorf("%.100s: %.2000v", what, err)
	}
}

func (a *auditor) checkJSON(schema string, text []byte) {
	a.Helper()
	var value any
	a.check(string(text), json.Unmarshal(text, &value))
	a.check(string(text), a.document.Components.Schemas[schema].Value.VisitJSON(value))
}

// ask returns the id of the job that the answer is about, if it names one.
func (a *auditor) ask(status int, route, body string) string {
	a.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(a.Context(), method, "http://"+a.addr+path, strings.NewReader(body)))
	request.Header, request.Close = http.Header{"Authorization": {"Bearer " + a.token}, "Content-Type": {"application/json"}}, true
	answer := must((&http.Client{Timeout: time.Minute}).Do(request))
	defer answer.Body.Close()
	text := must(io.ReadAll(answer.Body))
	if answer.StatusCode != status {
		a.Fatalf("%s: got %s %.500s; want %d", route, answer.Status, text, status)
	}
	found, parameters, err := a.router.FindRoute(request)
	if err != nil && status >= 400 {
		a.checkJSON("Error", text)
		return ""
	} else if err != nil {
		a.Fatalf("%s: %v", route, err)
	}
	options := &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	asked := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: found, Options: options}
	if status < 400 {
		a.succeeded[found.Operation], request.Body = true, must(request.GetBody())
		a.check(route, openapi3filter.ValidateRequest(a.Context(), asked))
	}
	switch kind := answer.Header.Get("Content-Type"); {
	case kind == "application/json":
	case found.Operation.Responses.Status(status).Value.Content.Get(kind) == nil:
		a.Errorf("%s: openapi.json lacks the type %s", route, kind)
	case kind == "application/x-ndjson":
		for line := range bytes.Lines(text) {
			a.checkJSON("StreamLine", line)
		}
		fallthrough
	default:
		options.ExcludeResponseBody = true
	}
	a.check(route, openapi3filter.ValidateResponse(a.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: asked, Status: status, Header: answer.Header, Body: io.NopCloser(bytes.NewReader(text)), Options: options,
	}))
	return answer.Header.Get(jobHeader)
}

const (
	everyOutcome = `{"name": "all", "key": "k", "estimate": "1ms", "timeout": 60, "deadline": "1h", "retries": null, "priority": -1,
		"tenant": "web", "require": {"zone": ["a", "b"], "spot": {"exists": false, "not": "x"}}, "resources": {"memory": "1MiB"},
		"prefer": ["w"], "prefer_wait": null, "shared": [1], "qos": {"time": 1, "cost": 0.5, "reliability": 0, "budget": 10},
		"on_lost": "retry", "max_running": 2, "yield": "share", "opportunistic": false, "depth": 0, "tasks": [
		{"id": "a", "command": ["sh", "-c", "cat; printf '\\377' >&2; exit 3"], "stdin_base64": "/w==", "env": {"K": "v"}},
		{"func": "echo", "input": {"n": 1}, "estimate": null}, {"func": "echo", "input_base64": "MTIK"}, {"func": "noop", "after": ["a"]},
		{"func": "sleep", "input": "1h", "timeout": "1ms"}]}`
	stuckJob = `{"wait_for_workers": true, "estimate": "1h", "deadline": "2h", "tasks": [{"id": "a", "func": "sleep", "input": "1h"},
		{"func": "noop", "after": ["a"]}, {"func": "noop", "require": {"zone": "z"}}]}`
)

func TestRealAnswersKeepToOpenAPI(t *testing.T) {
	config := daemon.Config{Token: "a token for tests only"}
	s := must(scheduler.Start(t.Context(), scheduler.Config{Config: config, Central: true, MaxJobs: 1, API: Handler}))
	config.Name, config.Join = "w", []string{s.Addr()}
	w := must(worker.Start(t.Context(), worker.Config{Config: config, Slots: 2, Lend: new(false), Funcs: worker.StockFuncs(), Labels: map[string]string{"zone": "a"}}))
	now, expire := context.WithCancel(t.Context())
	expire()
	defer func() { _, _ = w.Shutdown(now), s.Shutdown(now) }()
	document := strictDocument(t)
	a := &auditor{t, document, must(gorillamux.NewRouter(document)), s.Addr(), config.Token, map[*openapi3.Operation]bool{}}

	a.ask(200, "POST /v1/jobs?stream=true", `{"wait_for_workers": true, "tasks": [{"func": "noop"}]}`)
	ended := "/v1/jobs/" + a.ask(200, "POST /v1/jobs?wait=true", everyOutcome)
	a.ask(200, "GET "+ended+"/retry", "")
	a.ask(200, "GET /v1/jobs/"+a.ask(202, "POST "+ended+"/retry", `{"retries": 0}`)+"/results?after=1", "")
	a.ask(200, "PATCH /v1/config", `{"reserve": "auto", "cutoff": 30, "tenant_weights": {"web": 3}, "tenant_caps": {"other": "none"}}`)
	a.ask(200, "GET /v1/config", "")
	for _, refused := range []string{"", `{}`, `{"policy": "hawk"}`, `{"cutoff": ""}`, `{"tenant_caps": {"a": null}}`, `{"tenant_caps": {"a": 1, "a": 1}}`, `{"reserve": [1]}`} {
		a.ask(400, "PATCH /v1/config", refused)
	}
	a.ask(200, "GET /v1/jobs/"+a.ask(200, "POST /v1/jobs?wait=true", `{"delay": "1ms", "retry_delay": 0, "after": ["1111111111111111-1"], "tasks": [{"func": "noop"}]}`), "")
	a.ask(200, "PUT /v1/blobs", `"bytes"`)
	uploaded := ref{blob: job.BlobOf([]byte(`"bytes"`))}.String()
	returning := "/v1/jobs/" + a.ask(200, "POST /v1/jobs?wait=true", `{"files": {"a": "`+uploaded+`"}, "return": ["a"],
		"tasks": [{"command": ["ln", "-s", "b", "c"], "files": {"b": {"ref": "`+uploaded+`", "executable": true}}, "return": ["b", "c"]}]}`)
	stuck := "/v1/jobs/" + a.ask(202, "POST /v1/jobs", stuckJob)
	for _, path := range []string{
		ended, ended + "/explain", ended + "/tasks", ended + "/tasks?limit=1&cursor=1", ended + "/tasks/0",
		ended + "/tasks/0?output=false", ended + "/tasks/0/stdout", ended + "/tasks/0/stderr?follow=true&attempt=1",
		stuck, stuck + "/explain", stuck + "/tasks", stuck + "/tasks/1", "/v1/jobs", "/v1/jobs?limit=1&state=failed,running",
		"/v1/blobs/" + uploaded, returning + "/tasks/0/files", returning + "/tasks/0/files?limit=1&cursor=1", returning + "/tasks/0/files/a",
		"/v1/workers", "/v1/capacity", "/v1/stats", "/v1/stats?seconds=5&class=long", "/openapi.json", "/metrics",
		"/debug/pprof/", "/debug/pprof/goroutine", "/debug/pprof/goroutine?debug=1",
	} {
		a.ask(200, "GET "+path, "")
	}
	for route, status := range map[string]int{
		"GET /v1/jobs?limit=0": 400, "POST " + stuck + "/retry": 400, "GET /v1/jobs/x": 404, "GET " + ended + "/tasks/9": 404,
		"POST /v1/workers/x/drain": 404, "GET /v2": 404, "PUT /v1/jobs": 405, "GET /v1/jobs/1111111111111111-1/results": 410,
		"POST " + ended + "/retry": 429,
	} {
		a.ask(status, route, "")
	}
	a.ask(200, "DELETE "+stuck+"/tasks/1", "")
	a.ask(200, "DELETE "+stuck, "")
	a.ask(400, "POST /v1/jobs", `{"task": []}`)
	a.ask(413, "POST /v1/jobs", `{"tasks": [{"func": "echo", "input": "`+strings.Repeat("x", job.MaxTaskSize)+`"}]}`)
	a.ask(422, "POST /v1/jobs", `{"tasks": [{"func": "absent"}]}`)
	lease := "/v1/leases/" + a.ask(202, "POST /v1/leases", `{"slots": 2, "func": "noop", "ttl": "1h", "grace": "1s", "name": "l"}`)
	a.ask(200, "GET "+lease+"?after=1", "")
	a.ask(202, "POST "+lease+"/slots/1/tasks", `{"tasks": [{"func": "noop"}]}`)
	a.ask(400, "POST "+lease+"/slots/2/tasks", `{"tasks": [{"func": "noop"}]}`)
	a.ask(200, "POST "+lease+"/renew", "")
	a.ask(200, "DELETE "+lease+"/slots/0", "")
	a.ask(404, "DELETE "+lease+"/slots/2", "")
	a.ask(404, "DELETE "+strings.Replace(stuck, "jobs", "leases", 1), "")
	a.ask(200, "DELETE "+lease, "")
	a.ask(400, "POST /v1/leases", `{"slots": 0}`)
	a.ask(422, "POST /v1/leases", `{"slots": 3}`)
	a.ask(200, "GET /v1/jobs/"+a.ask(202, "POST /v1/leases", `{"slots": 1, "ttl": "1ms"}`)+"/results", "") // which end with the lease
	a.ask(201, "POST /v1/tokens", `{"tenant": "web", "name": "n", "read_only": true, "no_commands": false}`)
	reader := must(s.Client().CreateToken(t.Context(), wire.CreateToken{Tenant: "web", ReadOnly: true}))
	a.token = reader.Secret
	a.ask(200, "GET /v1/token", "")
	a.ask(403, "DELETE "+ended, "")
	a.token = config.Token
	a.ask(200, "DELETE /v1/tokens/"+reader.Token.ID, "")
	a.ask(200, "GET /v1/tokens", "")
	a.ask(200, "GET /v1/token", "")
	a.ask(202, "POST /v1/workers/w/drain", "")

	// These two take seconds to come about by themselves.
	a.checkJSON("Sample", must(json.Marshal(viewSample(stats.Sample{Queued: stats.Spread{0, 1}}))))
	a.checkJSON("Status", must(json.Marshal(viewStatus(job.Status{Class: "long", Forecast: &job.Forecast{Remaining: time.Hour, Chance: 0.5}}))))

	a.token = "wrong"
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			status := 401
			if operation.Security != nil {
				status = 200
			}
			if a.ask(status, method+" "+strings.NewReplacer("{", "", "}", "").Replace(path), ""); !a.succeeded[operation] {
				t.Errorf("no request has tried %s %s", method, path)
			}
		}
	}
	_ = s.Drain(now)
	a.token = config.Token
	a.ask(503, "GET /readyz", "")
	a.ask(503, "POST /v1/jobs", stuckJob)
}
