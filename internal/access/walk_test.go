package access_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/wire"
)

// The walks try every message and every route with each kind of token, on a job of its tenant and on one of another.

// hidden is in the other tenant's name, and in all that its jobs have.
const hidden = "hidden"

// walker is a kind of token.
type walker struct {
	holder
	least access.Level // of what it may do
}

func (w walker) isTenants() bool { return w.least == access.Write || w.least == access.Read }

// estate is what a tenant has in the cluster.
type estate struct {
	tenant, ended, running string
	upload                 string
	blob                   job.Blob
}

func (h holder) settle(tenant string) estate {
	e := estate{tenant: tenant, blob: job.BlobOf([]byte("an upload of " + tenant))}
	e.upload = field(h.call(200, "PUT /v1/blobs", "an upload of "+tenant), "ref")
	e.ended = h.run(fmt.Sprintf(`{"name": %[1]q, "retain": "1h", "files": {"in": %[2]q}, "tasks": [
		{"command": ["sh", "-c", "yes %[1]s | head -c 200000 | tee out; echo %[1]s >&2"], "return": ["out"]}, {"command": ["false", %[1]q]}]}`, tenant, e.upload))
	open := must(h.dial().Open(h.Context(), job.Spec{Name: tenant}, client.Options{}))
	if err := open.Add(h.Context(), calls("sleep", "3600")); err != nil {
		h.Fatal(err)
	}
	e.running = open.ID()
	h.Cleanup(func() { // a sealed job would take no more
		if err := open.Add(context.Background(), calls("noop", "")); err != nil {
			h.Errorf("the open job of %s: %v", tenant, err)
		}
	})
	return e
}

// expectUntouched holds that a tenant has its two jobs and no more, and that nothing of the open one was cancelled.
func (c *cluster) expectUntouched(e estate) {
	c.Helper()
	jobs := must(c.first.Client().Jobs(c.Context(), client.JobsQuery{Limit: 10, Filter: job.Filter{Tenant: e.tenant}})).Jobs
	if len(jobs) != 2 || jobs[0].ID != e.running || jobs[0].Counts.Total != 1 || jobs[0].Counts.Ended() != 0 || jobs[1].RetriedAs != "" {
		c.Errorf("the jobs of %s are now %+v", e.tenant, jobs)
	}
}

// walk calls visit for each kind of token. Those that may change their tenant's jobs come last, and get no running one of their own.
func walk(t *testing.T, visit func(w walker, own, other estate)) {
	c := newCluster(t, "")
	c.addWorker(nil)
	full, revoked := c.issue(wire.CreateToken{Tenant: "ads"}), c.issue(wire.CreateToken{Tenant: "ads", Name: "revoked"})
	own, other := full.settle("ads"), c.issue(wire.CreateToken{Tenant: hidden}).settle(hidden)
	revoked.revoke()
	for _, w := range []walker{
		{holder{c, "no token", "", full.addr}, access.Public},
		{holder{c, "an unknown token", full.secret + "X", full.addr}, access.Public},
		{revoked, access.Public},
		{c.issue(wire.CreateToken{Tenant: "ads", Name: "read-only", ReadOnly: true}), access.Read},
	} {
		visit(w, own, other)
	}
	c.expectUntouched(own)
	own.running = own.ended
	visit(walker{c.issue(wire.CreateToken{Tenant: "ads", Name: "no-commands", NoCommands: true}), access.Write}, own, other)
	visit(walker{full, access.Write}, own, other)
	c.expectUntouched(other)
	visit(walker{c.operator(), access.Cluster}, own, own)
}

// betweenDaemons is the messages of package wire, besides replies, that no client sends.
var betweenDaemons = []wire.Message{
	&wire.Hello{}, &wire.Welcome{}, &wire.Rouse{}, &wire.Describe{}, &wire.Leave{}, &wire.Description{}, &wire.Chunk{},
	&wire.Leftover{}, &wire.AwaitHeir{}, &wire.AwaitingHeir{}, &wire.Share{}, &wire.Parting{}, &wire.Parted{},
}

// The kinds of wire.types.
const firstToClient, firstRequest, kinds = 64, 128, 256

// sample is the message of a kind, about a job if it can be. It is nil if there is no such kind.
func sample(kind int, jobID string) wire.Message {
	const emptyTuple = 0x90
	m := must(wire.Decode([]byte{byte(kind), emptyTuple}))
	if _, unknown := m.(*wire.UnknownRequest); m == nil || unknown && kind != firstRequest {
		return nil
	}
	for _, name := range []string{"JobID", "Job"} {
		if f := reflect.ValueOf(m).Elem().FieldByName(name); f.Kind() == reflect.String {
			f.SetString(jobID)
		}
	}
	switch m := m.(type) {
	case *wire.Submit:
		m.Tasks = calls("noop", "")
	case *wire.Add:
		m.Tasks = calls("noop", "")
	case *wire.ListJobs:
		m.Limit = 100
	}
	return m
}

func comesFromClients(kind int, m wire.Message) bool {
	of := reflect.TypeOf(m)
	ofTheCores := of.Elem().PkgPath() == reflect.TypeFor[proto.Probe]().PkgPath()
	return kind >= firstRequest ||
		kind < firstToClient && !ofTheCores && !slices.ContainsFunc(betweenDaemons, func(other wire.Message) bool { return reflect.TypeOf(other) == of })
}

func TestWalkOfMessages(t *testing.T) {
	for kind := range kinds {
		if m := sample(kind, ""); m != nil && comesFromClients(kind, m) != (access.OfMessage(m) != access.NoRule) {
			t.Errorf("%T: a message that clients send needs a row in rules.go, and any other belongs in betweenDaemons", m)
		}
	}
	walk(t, func(w walker, own, other estate) {
		l, err := w.link(wire.Hello{Role: wire.Client})
		if w.least == access.Public {
			w.expect(err, job.Unauthorized)
			return
		}
		if err != nil {
			t.Fatalf("%s: %v", w.id, err)
		}
		for kind := range kinds {
			if m := sample(kind, ""); m != nil && (w.isTenants() || comesFromClients(kind, m)) {
				w.tryMessage(l, kind, own, other)
			}
		}
		if _, err := l.ask(&wire.ListWorkers{}); err != nil { // so all before it have been handled
			t.Errorf("%s: %v", w.id, err)
		}
	})
}

func (w walker) tryMessage(l *rawLink, kind int, own, other estate) {
	l.post(sample(kind, own.running)) // it may not be answered while the job runs
	l.post(sample(kind, other.running))
	for _, e := range []estate{own, other} {
		request, isRequest := sample(kind, e.ended).(wire.Request)
		if !isRequest {
			return
		}
		level := access.OfMessage(request)
		if _, retries := request.(*wire.Retry); retries {
			level = access.Write
		}
		reply, err := l.ask(request)
		_, isAboutJob := request.(wire.JobRequest)
		switch what := fmt.Sprintf("%T on a job of %s, with %s", request, e.tenant, w.id); {
		case reply == nil:
			w.Fatalf("%s: the link has closed", what)
		case errors.Is(err, job.Forbidden) != (level < w.least) && !needsTheJobsOwnToken(request, e == own):
			w.Errorf("%s: got %+v", what, reply)
		case w.isTenants() && strings.Contains(string(must(reply.MarshalMsg(nil))), hidden):
			w.Errorf("%s: it learns of the other tenant: %+v", what, reply)
		case w.isTenants() && isAboutJob && level >= w.least && (e == other) != (err != nil && strings.Contains(err.Error(), "there is no job")):
			w.Errorf("%s: got %+v", what, reply)
		}
	}
}

// needsTheJobsOwnToken is true of what the rule allows, and what is then refused for its tasks. TestWithoutCommands has those.
func needsTheJobsOwnToken(request wire.Request, own bool) bool {
	switch request.(type) {
	case *wire.Add, *wire.Retry:
		return own
	}
	return false
}

// storeRoutes is those that openapi.json leaves out, each with the rest of a request.
var storeRoutes = map[string]string{
	"GET /v1/link": "", "GET /v1/link/journal": "",
	"GET /v1/link/blobs/": "{hash}?size={size}&offset=0", "PUT /v1/link/blobs/": "{hash}?size={size}", "POST /v1/link/blobs/": "",
	"GET /v1/link/kept/": "{id}/0-1-0?offset=0", "PUT /v1/link/kept/": "{id}/x", "POST /v1/link/kept/": "{id}/x",
	"GET /v1/link/copies/": "{id}/0-1-0?offset=0", "PUT /v1/link/copies/": "{id}/x", "POST /v1/link/copies/": "{id}/x",
}

// allRoutes has those of openapi.json, which another test holds against the router.
func (c *cluster) allRoutes() map[string]string {
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal([]byte(c.operator().call(200, "GET /openapi.json", "")), &document); err != nil {
		c.Fatal(err)
	}
	routes := maps.Clone(storeRoutes)
	for path, operations := range document.Paths {
		for method := range operations {
			if method != "parameters" {
				routes[strings.ToUpper(method)+" "+path] = ""
			}
		}
	}
	return routes
}

func TestWalkOfRoutes(t *testing.T) {
	walk(t, func(w walker, own, other estate) {
		routes := w.allRoutes()
		for _, route := range slices.Sorted(maps.Keys(routes)) {
			method, path, _ := strings.Cut(route, " ")
			level := access.OfRoute(method, path)
			if level == access.NoRule || level >= access.Read && method != "GET" {
				t.Fatalf("%s needs a row in rules.go, which is Write or Cluster unless its method is GET", route)
			}
			for _, e := range []estate{own, other} {
				w.tryRoute(route+routes[route], level, e, e.ended, e != own)
				if method != "GET" {
					w.tryRoute(route+routes[route], level, e, e.running, e != own)
				}
			}
		}
	})
}

func (w walker) tryRoute(route string, level access.Level, e estate, jobID string, foreign bool) {
	filled := strings.NewReplacer("{id}", jobID, "{index}", "0", "{path}", "out", "{ref}", e.upload, "{name}", "absent", "{slot}", "0",
		"{hash}", e.blob.Ref.String(), "{size}", fmt.Sprint(e.blob.Size)).Replace(route)
	status, answer := w.try(filled, "")
	var right bool
	switch isAboutOne := strings.Contains(route, "{") && level > access.Cluster; {
	case level == access.Public:
		right = status == 200
	case w.least == access.Public:
		right = status == 401
	case level < w.least:
		right = status == 403
	case isAboutOne && foreign: // a body is read before its job is looked for
		right = status == 404 || status == 400 && !strings.HasPrefix(route, "GET")
	case isAboutOne && strings.HasPrefix(route, "GET") && !strings.Contains(route, "/leases/"):
		right = status == 200
	default:
		right = status < 500 && status != 401 && (status != 403 || strings.Contains(answer, "--no-commands") || strings.Contains(answer, "another token"))
	}
	if !right || w.isTenants() && level != access.Public && !strings.Contains(route, "openapi") && strings.Contains(answer, hidden) {
		w.Errorf("%s on a job of %s, with %s: got %d: %.300s", route, e.tenant, w.id, status, answer)
	}
}

func TestOnlyTheClustersTokenJoins(t *testing.T) {
	c := newCluster(t, "")
	tenant := c.issue(wire.CreateToken{Tenant: "ads"})
	for role := range wire.Role(8) {
		l, err := tenant.link(wire.Hello{Role: role})
		if role != wire.Client {
			c.expect(err, job.Forbidden)
		} else if l.hello.Gossip != "" || l.hello.Settings != (wire.Settings{}) {
			t.Errorf("a tenant is greeted with %+v", l.hello)
		}
	}
	_, err := worker.Start(t.Context(), worker.Config{Config: daemon.Config{Token: tenant.secret, Join: []string{tenant.addr}}})
	c.expect(err, job.Forbidden)
	_, err = scheduler.Start(t.Context(), scheduler.Config{Config: daemon.Config{Token: tenant.secret, Join: []string{tenant.addr}}})
	c.expect(err, job.Forbidden)

	c.addWorker(nil)
	tenant.addr = must(nodetest.Dial(t, c.first).Workers(t.Context()))[0].Addr
	tenant.call(401, "GET /v1/link/blobs/"+job.Ref{}.String()+"?size=0&offset=0", "")
}
