package access_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
	"github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

func (c *cluster) twoTenants() (ads, web holder) {
	return c.issue(wire.CreateToken{Tenant: "ads"}), c.issue(wire.CreateToken{Tenant: "web"})
}

func TestAJobIsItsTokensTenants(t *testing.T) {
	c := newCluster(t, "")
	c.addWorker(nil)
	ads, plain := c.issue(wire.CreateToken{Tenant: "ads"}), c.issue(wire.CreateToken{Tenant: job.DefaultTenant})
	const tasks = `"retain": "1h", "tasks": [{"func": "noop"}]}`
	ads.call(403, "POST /v1/jobs", `{"tenant": "web", `+tasks)
	ads.call(403, "GET /v1/jobs?tenant=web", "")
	if got := field(ads.call(200, "GET /v1/jobs/"+ads.run(`{`+tasks), ""), "tenant"); got != "ads" {
		t.Errorf("its tenant is %q", got)
	}
	ads.call(200, "GET /v1/jobs/"+c.operator().run(`{"tenant": "ads", `+tasks), "")
	unnamed := c.operator().run(`{` + tasks)
	ads.call(404, "GET /v1/jobs/"+unnamed, "")
	plain.call(200, "GET /v1/jobs/"+unnamed, "")

	// What only a scheduler may set is not taken from a tenant.
	_, number, _ := wire.ParseJobID(unnamed)
	forged := job.Spec{Origin: &job.Origin{Of: uint64(number), First: uint64(number)}, Audit: &job.Audit{SubmittedBy: "somebody"}}
	id := nodetest.Submit(t, ads.dial(), forged, calls("sleep", "3600")).ID()
	if s := must(c.first.Client().Status(t.Context(), id)); s.RetryOf != "" || s.SubmittedBy != ads.id {
		t.Errorf("got %+v", s)
	}
}

func TestEachTenantHasKeysOfItsOwn(t *testing.T) {
	for _, durable := range []bool{false, true} {
		c := newCluster(t, t.TempDir())
		second := c.addScheduler()
		c.addWorker(nil, second)
		ads, web := c.twoTenants()
		text := fmt.Sprintf(`{"key": "nightly", "durable": %v, "wait_for_workers": true, "tasks": [{"func": "noop"}]}`, durable)
		ids := []string{c.operator().run(text), ads.run(text), web.at(second).run(text)}
		if len(slices.Compact(slices.Sorted(slices.Values(ids)))) != 3 {
			t.Errorf("the three have the jobs %v", ids)
		}
		if again := c.issue(wire.CreateToken{Tenant: "ads"}).at(second).run(text); again != ids[1] {
			t.Errorf("another token of the tenant has got %s, and not %s", again, ids[1])
		}
	}
}

func TestAJobComesOnlyAfterItsTenants(t *testing.T) {
	c := newCluster(t, "")
	second := c.addScheduler()
	c.addWorker(nil, second)
	ads, web := c.twoTenants()
	const text = `{"retain": "1h", "wait_for_workers": true, "tasks": [{"func": "noop"}]}`
	running := nodetest.Submit(t, web.dial(), job.Spec{}, calls("sleep", "3600")).ID()
	for id, runs := range map[string]bool{ads.at(second).run(text): true, web.run(text): false, web.at(second).run(text): false, running: false} {
		follower := nodetest.Submit(t, ads.dial(), job.Spec{Timing: &job.Timing{AfterJobs: []string{id}}}, calls("noop", ""))
		if r := nodetest.Collect(t, follower)[0]; (r.State == job.Succeeded) != runs || !runs && !strings.Contains(r.Fault.Message, "has no such job") {
			t.Errorf("after %s: got %+v, with %+v", id, r, r.Fault)
		}
	}
}

func TestAHashGivesNoTenantAnothersBlob(t *testing.T) {
	c := newCluster(t, t.TempDir())
	second := c.addScheduler()
	c.addWorker(nil, second)
	ads, web := c.twoTenants()
	data := strings.Repeat("the plan of ads ", 1000)
	blob, ref := job.BlobOf([]byte(data)), field(ads.at(second).call(200, "PUT /v1/blobs", data), "ref")
	copying := func(ref string, durable bool) string {
		return fmt.Sprintf(`{"durable": %v, "wait_for_workers": true, "files": {"in": %q}, "tasks": [{"command": ["sh", "-c", "rev in > out"], "return": ["out"]}]}`, durable, ref)
	}
	refused := func(ref string) {
		t.Helper()
		for _, at := range []holder{web, web.at(second)} {
			at.call(404, "GET /v1/blobs/"+ref, "")
			at.call(404, "POST /v1/jobs?wait=true", copying(ref, false))
			at.call(404, "POST /v1/jobs?wait=true", copying(ref, true))
		}
	}
	refused(ref)
	ads.call(200, "GET /v1/blobs/"+ref, "")
	id := ads.at(second).run(copying(ref, true))
	refused(ref) // now that both schedulers and the worker have it

	_, rest, _ := strings.Cut(ads.call(200, "GET /v1/jobs/"+id+"/tasks/0/files", ""), `"ref":"`)
	returned, _, _ := strings.Cut(rest, `"`)
	ads.at(second).run(copying(returned, false))
	refused(returned)
	refused(strings.Join(strings.Split(returned, "-")[:2], "-"))

	// On a link, its own manifest may not list the blob, nor may a job of its own have it or lead to it.
	link := web.dial()
	cache, open := must(link.Blobs(t.Context())), must(link.Open(t.Context(), job.Spec{}, client.Options{}))
	manifest := must(files.OfBlobs(map[string]job.Blob{"in": blob})).Encode()
	if err := cache.Put(t.Context(), "", job.BlobOf(manifest), bytes.NewReader(manifest)); err != nil {
		t.Fatal(err)
	}
	raw := must(web.link(wire.Hello{Role: wire.Client}))
	sent := []job.Blob{job.BlobOf(manifest)}
	for _, request := range []wire.Request{
		&wire.Submit{Spec: job.Spec{Send: sent}, Tasks: calls("noop", "")},
		&wire.Submit{Spec: job.Spec{SharedBlob: &blob}, Tasks: calls("noop", "")},
		&wire.Submit{Spec: job.Spec{Kept: []job.Blob{blob}}, Tasks: calls("noop", "")},
		&wire.Add{JobID: wire.JobID(open.ID()), Tasks: []job.Task{{Func: "noop", Overrides: &job.Overrides{Send: sent}}}},
		&wire.Keep{JobID: wire.JobID(open.ID()), Blobs: []job.Blob{blob}},
	} {
		_, err := raw.ask(request)
		c.expect(err, job.NotFound)
	}
	for _, under := range []string{"", open.ID(), id} {
		_, err := cache.Get(store.AsTenant(t.Context(), "ads"), under, blob, 0)
		c.expect(err, job.NotFound)
	}
	c.expect(cache.Put(t.Context(), "", blob, strings.NewReader(strings.ToUpper(data))), job.Invalid)
	c.expect(cache.Put(t.Context(), open.ID(), blob, strings.NewReader(data)), job.Forbidden)
	if lacking := must(cache.Lacks(t.Context(), "", []job.Blob{blob})); len(lacking) != 1 {
		t.Error("it is told that the scheduler has the blob")
	}
	web.call(404, "GET /v1/link/kept/"+id+"_sent/blob-"+blob.Ref.String()+"?offset=0", "")
	web.call(403, "GET /v1/link/kept/", "")

	// Whoever has the bytes may use them.
	nodetest.Succeed(t, nodetest.Submit(t, link, job.Spec{Shared: []byte(data)}, calls("noop", "")), 1)
	web.at(second).run(copying(ref, false))
}

func TestWithoutCommands(t *testing.T) {
	c := newCluster(t, "")
	var ran atomic.Int32
	python := func(context.Context, []byte) ([]byte, error) { ran.Add(1); return nil, nil }
	full, barred := c.issue(wire.CreateToken{Tenant: "ads"}), c.issue(wire.CreateToken{Tenant: "ads", NoCommands: true})
	link := barred.dial()

	// No worker has said yet that it is an executor.
	early := nodetest.Submit(t, link, job.Spec{WaitForWorkers: true, Retain: job.MaxDuration}, calls("python", ""))
	c.addWorker(map[string]worker.Func{
		"python": python, "resize": worker.StockFuncs()["noop"],
		"nest": func(ctx context.Context, _ []byte) ([]byte, error) { // with the cluster's own client
			_, err := c.first.Client().Submit(ctx, job.Spec{}, command("true"), client.Options{})
			return nil, err
		},
	})
	for _, j := range []*client.Job{early, nodetest.Submit(t, link, job.Spec{}, calls("nest", ""))} {
		if r := nodetest.Collect(t, j)[0]; r.State != job.Failed || !strings.Contains(r.Fault.Message, "--no-commands") {
			t.Errorf("got %+v, with %+v", r, r.Fault)
		}
	}
	c.operator().call(403, "POST /v1/jobs/"+early.ID()+"/retry", "")

	own, others := must(link.Open(t.Context(), job.Spec{}, client.Options{})), must(full.dial().Open(t.Context(), job.Spec{}, client.Options{}))
	raw := must(barred.link(wire.Hello{Role: wire.Client}))
	many := nodetest.Repeat(1000, job.Task{Func: "echo", Input: make([]byte, 1000)}) // so that the first go ahead, in parts
	for _, tasks := range [][]job.Task{command("true"), calls("python", "")} {
		_, err := link.Submit(t.Context(), job.Spec{}, slices.Concat(tasks, many), client.Options{})
		c.expect(err, job.Forbidden)
		c.expect(own.Add(t.Context(), tasks), job.Forbidden)
		_, err = raw.ask(&wire.Add{JobID: wire.JobID(others.ID()), Tasks: tasks})
		c.expect(err, job.Forbidden)
		_, err = raw.ask(&wire.Move{Submit: wire.Submit{Tasks: tasks}, Past: job.Past{States: []byte{byte(job.Pending)}}})
		c.expect(err, job.Forbidden)
	}
	barred.call(403, "POST /v1/jobs", `{"tasks": [{"command": ["true"]}]}`)
	barred.call(403, "POST /v1/jobs/"+full.run(`{"tasks": [{"command": ["false"]}]}`)+"/retry", "")
	if ran.Load() != 0 {
		t.Error("the executor was called")
	}
	nodetest.Succeed(t, nodetest.Submit(t, link, job.Spec{}, slices.Concat(calls("echo", "1"), calls("resize", ""))), 2)
	nodetest.Succeed(t, nodetest.Submit(t, full.dial(), job.Spec{}, calls("python", "")), 1)
}

func TestATaskActsAsItsJobsToken(t *testing.T) {
	c := newCluster(t, "")
	c.addWorker(map[string]worker.Func{"token": func(ctx context.Context, _ []byte) ([]byte, error) {
		return nil, errors.New(nest.FromContext(ctx).Heritage().Token) // so that it can be retried
	}})
	ads := c.issue(wire.CreateToken{Tenant: "ads"})
	given := func(id string) string {
		return nodetest.Collect(t, must(c.first.Client().Follow(t.Context(), id, 0)))[0].Fault.Message
	}
	const text = `{"retain": "1h", "tasks": [{"func": "token"}]}`
	if token := given(c.operator().run(text)); token != "" {
		t.Errorf("a task of the cluster's token is given %q", token)
	}
	id := ads.run(text)
	task := holder{c, "the task", given(id), ads.addr}
	if got := field(task.call(200, "GET /v1/token", ""), "id"); got != ads.id || task.secret == ads.secret {
		t.Errorf("the task is %s", got)
	}
	retry := must(c.first.Client().Retry(t.Context(), id, job.Changes{}))
	if given(retry.ID) != task.secret || retry.Submitter() != job.ByCluster {
		t.Errorf("the operator's retry is %+v", retry)
	}
	ads.revoke()
	task.call(401, "GET /v1/token", "")
}

func TestRevokingCutsLinksAndStreamsEverywhere(t *testing.T) {
	c := newCluster(t, t.TempDir())
	second := c.addScheduler()
	c.addWorker(nil, second)
	ads, colleague := c.issue(wire.CreateToken{Tenant: "ads"}), c.issue(wire.CreateToken{Tenant: "ads"})
	id := field(ads.call(202, "POST /v1/jobs", `{"wait_for_workers": true, "tasks": [{"command": ["sleep", "3600"]}]}`), "id")
	var ends []func() error
	var attached []string
	for _, at := range []holder{ads, ads.at(second)} {
		for _, path := range []string{"/results", "/tasks/0/stdout?follow=true"} {
			stream := at.open("GET /v1/jobs/"+id+path, "")
			ends = append(ends, func() error {
				defer stream.Body.Close()
				rest, err := io.ReadAll(stream.Body)
				if err == nil && bytes.Contains(rest, []byte(`"error"`)) {
					err = errors.New(string(rest))
				}
				return err
			})
		}
		link := at.dial()
		tied := must(link.Submit(t.Context(), job.Spec{}, calls("sleep", "3600"), client.Options{Attached: true}))
		attached = append(attached, tied.ID())
		for _, j := range []*client.Job{tied, must(link.Follow(t.Context(), id, 0))} {
			ends = append(ends, func() error {
				_, err := j.Next(t.Context())
				c.expect(err, job.Unauthorized)
				return err
			})
		}
	}
	other := colleague.at(second).dial()
	ads.revoke()
	ads.at(second).call(401, "GET /v1/jobs", "")
	for i, end := range ends {
		if end() == nil {
			t.Errorf("reading %d has ended as if it were whole", i)
		}
	}
	for _, id := range attached {
		c.await(func() bool { return must(other.Status(t.Context(), id)).CancelledBy == ads.id })
	}
	if s := must(other.Status(t.Context(), id)); s.State.Ended() {
		t.Errorf("its durable job is %v", s.State)
	}
	late := c.startScheduler(scheduler.Config{})
	c.await(func() bool {
		status, _ := colleague.at(late).try("GET /v1/token", "")
		return status == 200
	})
	ads.at(late).call(401, "GET /v1/token", "")
}

func TestTokensAndAuditsOutlastARestart(t *testing.T) {
	dir := t.TempDir()
	c := newCluster(t, dir)
	c.addWorker(nil)
	alice, bob, revoked := c.issue(wire.CreateToken{Tenant: "ads", Name: "alice"}), c.issue(wire.CreateToken{Tenant: "ads", Name: "bob"}), c.issue(wire.CreateToken{Tenant: "ads"})
	revoked.revoke()
	const waits = `{"wait_for_workers": true, "tasks": [{"func": "absent"}, {"func": "absent"}]}`
	want := map[string][2]string{}
	submit := func(by holder, cancels string, canceller holder) {
		id := field(by.call(202, "POST /v1/jobs", waits), "id")
		canceller.call(200, "DELETE /v1/jobs/"+id+cancels, "")
		alice.call(200, "DELETE /v1/jobs/"+id+"/tasks/0", "") // too late to count
		want[id] = [2]string{by.id, canceller.id}
	}
	submit(alice, "", bob)
	c.await(func() bool { // until that job is in an archive
		alice.run(`{"retain": "720h", "durable": false, "tasks": [{"func": "noop"}]}`)
		alice.run(`{"durable": true, "wait_for_workers": true, "tasks": [{"func": "echo", "input": "` + strings.Repeat("x", 600_000) + `"}]}`)
		return slices.ContainsFunc(must(c.first.Member.Store.Holders()), func(holder string) bool { return strings.Contains(holder, "archive") })
	})
	submit(alice, "", c.operator())
	submit(bob, "/tasks/0", bob)

	c.first.Close()
	c.first = c.startScheduler(scheduler.Config{Central: true, DataDir: dir})
	revoked.at(c.first).call(401, "GET /v1/jobs", "")
	listed := alice.at(c.first).dial()
	for id, by := range want {
		answer := alice.at(c.first).call(200, "GET /v1/jobs/"+id, "")
		if got := [2]string{field(answer, "submitted_by"), field(answer, "cancelled_by")}; got != by {
			t.Errorf("got %v, want %v", got, by)
		}
		page := must(listed.Jobs(t.Context(), client.JobsQuery{Limit: 1000})).Jobs
		if !slices.ContainsFunc(page, func(s job.Status) bool { return s.ID == id && s.SubmittedBy == by[0] && s.CancelledBy == by[1] }) {
			t.Errorf("the list lacks job %s, by %v", id, by)
		}
		c.issue(wire.CreateToken{Tenant: "web"}).call(404, "GET /v1/jobs/"+id, "")
	}
	if kept := must(os.ReadFile(filepath.Join(dir, "charter.json"))); bytes.Contains(kept, []byte(alice.secret[4:])) || !bytes.Contains(kept, []byte(alice.id)) {
		t.Errorf("the data folder has %s", kept)
	}
}

func TestARevocationThatNoDataFolderHasIsAnError(t *testing.T) {
	c := newCluster(t, t.TempDir())
	other := c.addScheduler()
	c.await(func() bool { return must(other.Client().KeepsDurableJobs(t.Context())) })
	alice := c.issue(wire.CreateToken{Tenant: "ads"})
	c.first.Close()
	_, err := other.Client().RevokeToken(t.Context(), alice.id)
	c.expect(err, job.Unavailable)
	alice.at(other).call(401, "GET /v1/jobs", "")
}

func TestOnlyAJobsOwnPastMoves(t *testing.T) {
	c := newCluster(t, "")
	second := c.addScheduler()
	c.addWorker(map[string]worker.Func{"make": func(ctx context.Context, input []byte) ([]byte, error) {
		task, _ := worker.TaskOf(ctx)
		_, err := must(task.CreateValue("v")).Write(input)
		return nil, err
	}}, second)
	ads, web := c.twoTenants()
	open := must(ads.at(second).dial().OpenGrowing(t.Context(), job.Spec{}, client.Options{}))
	defer open.Close()
	must(open.Add(t.Context(), calls("make", "the plan of ads")))
	var made job.Result
	if err := open.Each(t.Context(), true, func(o *client.Outcome) bool { made = o.Result; return true }); err != nil {
		t.Fatal(err)
	}
	former, product := open.Job().ID(), *job.ProductOf(&made, &calls("make", "")[0])

	raw := must(web.link(wire.Hello{Role: wire.Client}))
	own := must(raw.ask(&wire.Submit{Tasks: calls("noop", ""), Movable: true})).(*wire.Accepted)
	done := []byte{byte(job.Succeeded)}
	for _, past := range []job.Past{{States: done, Former: []string{former}}, {States: done, Products: []job.Product{product}}} {
		_, err := raw.ask(&wire.Move{Submit: wire.Submit{Open: true}, Past: past, Proofs: []string{own.Proof}})
		c.expect(err, job.Forbidden)
	}
	product.Task.Overrides = &job.Overrides{Send: []job.Blob{job.BlobOf([]byte("a manifest of web"))}}
	_, err := must(ads.link(wire.Hello{Role: wire.Client})).ask(&wire.Move{Submit: wire.Submit{Open: true}, Past: job.Past{States: done, Products: []job.Product{product}}})
	c.expect(err, job.Forbidden)
	_, err = web.dial().OpenValue(t.Context(), former, job.ValueID{Name: "v"})
	c.expect(err, job.NotFound)

	second.Close()
	value, _, err := open.OpenValue(t.Context(), job.ValueID{Name: "v"})
	if err != nil {
		t.Fatal(err)
	}
	defer value.Close()
	if got := string(must(io.ReadAll(value))); got != "the plan of ads" || open.Job().ID() == former {
		t.Errorf("job %s has the value %q", open.Job().ID(), got)
	}
}

func TestATenantTakesStreamedOutput(t *testing.T) {
	c := newCluster(t, "")
	c.addWorker(nil)
	const size = 16 << 20 // many windows of chunks, each of which must be acknowledged
	var got atomic.Int64
	count := client.Options{OnOutput: func(_, _ int, _ job.Stream, data []byte) { got.Add(int64(len(data))) }}
	j := must(c.issue(wire.CreateToken{Tenant: "ads"}).dial().Submit(t.Context(), job.Spec{}, command("head", "-c", fmt.Sprint(size), "/dev/zero"), count))
	if nodetest.Succeed(t, j, 1); got.Load() != size {
		t.Errorf("got %d bytes", got.Load())
	}
}

func TestNoTenantAcknowledgesAnothersOutput(t *testing.T) {
	c := newCluster(t, "")
	c.addWorker(nil)
	ads, web := c.twoTenants()
	reader, intruder := must(ads.link(wire.Hello{Role: wire.Client})), must(web.link(wire.Hello{Role: wire.Client}))
	must(reader.ask(&wire.Submit{Tasks: command("yes"), Streamed: true}))
	const window = 8 // chunks
	var last wire.ChunkAck
	for range window {
		last = <-reader.acks
	}
	intruder.post(&last)
	for range 20 { // each goes to the worker and back, behind whatever was passed on
		must(intruder.ask(&wire.ListWorkers{}))
	}
	must(reader.ask(&wire.ListWorkers{}))
	if len(reader.acks) > 0 {
		t.Fatal("the worker has gone on")
	}
	reader.post(&last)
	<-reader.acks
}

func TestALeaseKeepsToItsToken(t *testing.T) {
	c := newCluster(t, "")
	barred, web := c.issue(wire.CreateToken{Tenant: "ads", NoCommands: true}), c.issue(wire.CreateToken{Tenant: "web"})
	spec := job.Spec{Lease: &job.Lease{Slots: 1, Func: "python"}, AtMostOnce: true, WaitForWorkers: true}
	lease := must(barred.dial().Open(t.Context(), spec, client.Options{}))
	if err := lease.Add(t.Context(), calls("python", "")); err != nil { // no worker has said yet that it is an executor
		t.Fatal(err)
	}
	c.addWorker(map[string]worker.Func{"python": worker.StockFuncs()["noop"]})
	if r := must(lease.Next(t.Context()))[0]; r.State != job.Failed || !strings.Contains(r.Fault.Message, "--no-commands") {
		t.Errorf("got %+v, with %+v", r, r.Fault)
	}
	path := "/v1/leases/" + lease.ID()
	barred.call(200, "GET "+path, "")
	barred.call(403, "POST "+path+"/slots/0/tasks", `{"tasks": [{"command": ["true"]}]}`)
	web.call(404, "POST "+path+"/slots/0/tasks", `{"tasks": [{"func": "noop"}]}`)
	for _, route := range []string{"GET " + path, "POST " + path + "/renew", "DELETE " + path + "/slots/0", "DELETE " + path} {
		web.call(404, route, "")
	}
	barred.call(200, "DELETE "+path, "")
}

func TestBadTokensAreRefused(t *testing.T) {
	c := newCluster(t, "")
	operator := c.operator()
	for _, body := range []string{`{}`, `{"tenant": "a b"}`, `{"tenant": "ads", "name": "<b>"}`, `{"tenant": "ads", "readonly": true}`, ``} {
		operator.call(400, "POST /v1/tokens", body)
	}
	created := operator.call(201, "POST /v1/tokens", `{"tenant": "équipe/ads"}`)
	if answer := operator.call(404, "DELETE /v1/tokens/"+field(created, "token"), ""); strings.Contains(answer, field(created, "token")) {
		t.Errorf("the secret is repeated: %s", answer)
	}
	path := "DELETE /v1/tokens/" + url.PathEscape(field(created, "id"))
	if first, again := operator.call(200, path, ""), operator.call(200, path, ""); first != again || field(first, "revoked") == "" {
		t.Errorf("got %s and then %s", first, again)
	}
}

// Data folders have entries in this form.
func TestEntryOfFormat1(t *testing.T) {
	const text = `{"id":"alice-b5b7e5c7","tenant":"ads","read_only":true,"no_commands":true,"created":"2027-01-01T00:00:00Z","sha256":"4bffbe81dd1a88b00f611172836d1dea30b7ac87743cfcbb1457ad15f08e4bca"}`
	e, ok := access.ParseEntry(text)
	var register access.Register
	register.Enter(e)
	pass, refusal := register.Admit("hrt-EXAMPLE")
	if !ok || refusal != nil || pass.Tenant != "ads" || !pass.ReadOnly || !pass.NoCommands || e.String() != text {
		t.Errorf("got %+v and %v", pass, refusal)
	}
}
