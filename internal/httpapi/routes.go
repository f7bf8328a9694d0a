package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/fasthttp/router"
	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/reply"
	"github.com/harrier-sched/harrier/internal/store"
)

const (
	defaultPage = 100
	maxPage     = 1000

	jobHeader = "Harrier-Job-Id"
)

type api struct {
	client *client.Client
	bodies *budget
	keeper *keeper.Keeper
	pass   *access.Pass // the client's token, or nil for the cluster's
}

type route struct {
	method, path string
	serve        func(*fasthttp.RequestCtx) error
	parameters   []string // of the query
}

func (a api) routes() []route {
	return []route{
		{"POST", "/v1/jobs", a.submit, []string{"wait", "stream", "output"}},
		{"GET", "/v1/jobs", question(a.list), []string{"cursor", "limit", "state", "name", "tenant", "failures"}},
		{"GET", "/v1/jobs/{id}", question(a.status), nil},
		{"DELETE", "/v1/jobs/{id}", question(a.cancel), nil},
		{"GET", "/v1/jobs/{id}/results", a.results, []string{"after", "output"}},
		{"GET", "/v1/jobs/{id}/explain", question(a.explain), nil},
		{"GET", "/v1/jobs/{id}/retry", question(a.planRetry), nil},
		{"POST", "/v1/jobs/{id}/retry", a.retry, nil},
		{"GET", "/v1/jobs/{id}/tasks", question(a.tasks), []string{"cursor", "limit", "state", "id"}},
		{"GET", "/v1/jobs/{id}/tasks/{index}", question(a.task), []string{"output"}},
		{"GET", "/v1/jobs/{id}/tasks/{index}/stdout", a.output(job.Stdout), []string{"attempt", "follow"}},
		{"GET", "/v1/jobs/{id}/tasks/{index}/stderr", a.output(job.Stderr), []string{"attempt", "follow"}},
		{"GET", "/v1/jobs/{id}/tasks/{index}/files", question(a.listFiles), []string{"cursor", "limit"}},
		{"GET", "/v1/jobs/{id}/tasks/{index}/files/{path}", a.getFile, nil},
		{"POST", "/v1/leases", a.takeLease, nil},
		{"GET", "/v1/leases/{id}", question(a.lease), []string{"after"}},
		{"DELETE", "/v1/leases/{id}", question(a.endLease), nil},
		{"POST", "/v1/leases/{id}/renew", question(a.renewLease), nil},
		{"POST", "/v1/leases/{id}/slots/{slot}/tasks", a.runInSlot, nil},
		{"DELETE", "/v1/leases/{id}/slots/{slot}", question(a.giveBackSlot), nil},
		{"PUT", "/v1/blobs", a.putBlob, nil},
		{"GET", "/v1/blobs/{ref}", a.getBlob, nil},
		{"DELETE", "/v1/jobs/{id}/tasks/{index}", question(a.cancelTask), nil},
		{"POST", "/v1/workers/{name}/drain", question(a.drain), nil},
		{"GET", "/v1/workers", question(a.workers), nil},
		{"GET", "/v1/capacity", question(a.capacity), nil},
		{"GET", "/v1/config", question(a.config), nil},
		{"PATCH", "/v1/config", a.setConfig, nil},
		{"GET", "/v1/stats", question(a.stats), []string{"seconds", "class"}},
		{"GET", "/v1/token", question(a.ownToken), nil},
		{"GET", "/v1/tokens", question(a.tokens), nil},
		{"POST", "/v1/tokens", a.createToken, nil},
		{"DELETE", "/v1/tokens/{id}", question(a.revokeToken), nil},
		{"GET", "/openapi.json", serveOpenAPI, nil},
	}
}

// Handler serves the routes under /v1, and their description, through a scheduler's store and a client for each token.
// Its server must have StreamRequestBody set.
func Handler(kept *keeper.Keeper) func(*client.Client, *access.Pass) fasthttp.RequestHandler {
	bodies := newBudget(daemon.MaxBody)
	return func(c *client.Client, pass *access.Pass) fasthttp.RequestHandler {
		return api{client: c, bodies: bodies, keeper: kept, pass: pass}.handler()
	}
}

// confined is a context in which the keeper shows only the blobs of the token's tenant.
func (a api) confined(ctx context.Context) context.Context {
	if a.pass == nil {
		return ctx
	}
	return store.AsTenant(ctx, a.pass.Tenant)
}

func (a api) handler() fasthttp.RequestHandler {
	r := router.New()
	// curl does not follow a redirect, and would print nothing.
	r.RedirectTrailingSlash, r.RedirectFixedPath = false, false
	for _, route := range a.routes() {
		if refusal := a.pass.Permit(access.OfRoute(route.method, route.path)); refusal != nil {
			route.serve = func(*fasthttp.RequestCtx) error { return refusal }
		}
		r.Handle(route.method, strings.Replace(route.path, "{path}", "{path:*}", 1), route.handle) // a path has slashes
	}
	r.NotFound = func(ctx *fasthttp.RequestCtx) {
		reply.Error(ctx, job.Errorf(job.NotFound,
			"%q is not a route; start from /v1/jobs or /v1/workers, or see all in /openapi.json", shown(string(ctx.Path()))))
	}
	r.MethodNotAllowed = func(ctx *fasthttp.RequestCtx) {
		reply.Error(ctx, job.Errorf(reply.MethodNotAllowed, "this route does not take %s; use %s",
			shown(string(ctx.Method())), ctx.Response.Header.Peek(fasthttp.HeaderAllow)))
	}
	return r.Handler
}

func (r route) handle(ctx *fasthttp.RequestCtx) {
	err := checkQuery(ctx.QueryArgs(), r.parameters)
	if err == nil {
		err = r.serve(ctx)
	}
	if errors.Is(err, context.Canceled) {
		err = job.Errorf(job.Invalid, "the caller hung up; keep both halves of the connection open until the answer ends")
	}
	if err != nil {
		reply.Error(ctx, err)
	}
	if ctx.Response.IsBodyStream() {
		ctx.Response.Header.Set("X-Accel-Buffering", "no") // or nginx holds results back until it has a buffer full
		if !ctx.Request.Header.IsHTTP11() {
			streamUntilClose(ctx)
		}
	}
}

// question is a route that asks the cluster one thing and answers with it.
func question(ask func(context.Context, *fasthttp.RequestCtx) (any, error)) func(*fasthttp.RequestCtx) error {
	return func(ctx *fasthttp.RequestCtx) error {
		present, stop := questions.untilHangUp(ctx.Conn())
		defer stop()
		answer, err := ask(present, ctx)
		if err == nil {
			reply.JSON(ctx, ctx.Response.StatusCode(), answer)
		}
		return err
	}
}

func jobID(ctx *fasthttp.RequestCtx) string {
	id, _ := ctx.UserValue("id").(string)
	return id
}

func (a api) submit(ctx *fasthttp.RequestCtx) error {
	wait, waitErr := queryFlag(ctx.QueryArgs(), "wait")
	stream, streamErr := queryFlag(ctx.QueryArgs(), "stream")
	withOutput, outputErr := queryOutput(ctx.QueryArgs())
	if err := cmp.Or(waitErr, streamErr, outputErr); err != nil {
		return err
	}
	if wait && stream {
		return job.Errorf(job.Invalid, "query: wait and stream are both set; keep one")
	}
	j, tasks, err := a.submitBody(ctx, client.Options{NoWait: true, Attached: wait || stream, Relayed: true, Unread: !wait && !stream})
	if err != nil {
		return err
	}
	ctx.Response.Header.Set(jobHeader, j.ID())
	switch {
	case wait:
		return answerInOrder(ctx, a.startReading(ctx, j, withOutput), tasks)
	case stream:
		answerAsTheyCome(ctx, a.startReading(ctx, j, withOutput))
	default:
		markAccepted(ctx, j.ID())
		reply.JSON(ctx, fasthttp.StatusAccepted, acceptedView{j.ID()})
	}
	return nil
}

// submitBody keeps the body's part of the budget until the scheduler has counted the job against its own.
func (a api) submitBody(ctx *fasthttp.RequestCtx, opts client.Options) (j *client.Job, taskCount int, err error) {
	u := upload{budget: a.bodies}
	defer u.release()
	body, err := u.readFrom(ctx)
	if err != nil {
		return nil, 0, err
	}
	q, err := postedJobs.parse(body)
	if err != nil {
		return nil, 0, err
	}
	missed, err := a.stock(a.confined(context.Background()), &q.sending)
	if err != nil {
		return nil, 0, err
	}
	// A job with a key outlives its caller too, and must be the same job whether or not that waits.
	byDefault := !q.saysDurable && (opts.Unread || q.spec.Key != "")
	if byDefault {
		q.spec.Durable, err = a.client.KeepsDurableJobs(context.Background())
		byDefault = q.spec.Durable || err != nil
	}
	if err == nil {
		j, err = a.client.Submit(context.Background(), q.spec, q.tasks, opts)
	}
	if missed != nil && errors.Is(err, job.NotFound) {
		return nil, 0, missed
	}
	if byDefault && errors.Is(err, job.Unavailable) && !errors.Is(err, client.ErrInDoubt) {
		err = job.Errorf(job.Unavailable, `%v. If only the centrals are down, "durable": false does without them`, err)
	}
	return j, len(q.tasks), err
}

type acceptedView struct {
	ID string `json:"id"`
}

func markAccepted(ctx *fasthttp.RequestCtx, id string) {
	ctx.SetStatusCode(fasthttp.StatusAccepted)
	ctx.Response.Header.Set(jobHeader, id)
	ctx.Response.Header.Set(fasthttp.HeaderLocation, "/v1/jobs/"+id)
}

func (a api) results(ctx *fasthttp.RequestCtx) error {
	after, afterErr := queryNumber(ctx.QueryArgs(), "after", 0, 0, job.MaxTasks)
	withOutput, outputErr := queryOutput(ctx.QueryArgs())
	if err := cmp.Or(afterErr, outputErr); err != nil {
		return err
	}
	present, stop := questions.untilHangUp(ctx.Conn())
	j, err := a.client.Follow(present, jobID(ctx), after)
	stop()
	if err != nil {
		return err
	}
	ctx.Response.Header.Set(jobHeader, j.ID())
	answerAsTheyCome(ctx, a.startReading(ctx, j, withOutput))
	return nil
}

func (a api) list(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	limit, err := queryNumber(ctx.QueryArgs(), "limit", defaultPage, 1, maxPage)
	if err != nil {
		return nil, err
	}
	filter, err := queryFilter(ctx.QueryArgs())
	if err != nil {
		return nil, err
	}
	page, err := a.client.Jobs(present, client.JobsQuery{Cursor: string(ctx.QueryArgs().Peek("cursor")), Limit: limit, Filter: filter})
	return ViewJobs(page), err
}

func (a api) status(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	status, err := a.client.Status(present, jobID(ctx))
	return viewStatus(status), err
}

func (a api) explain(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	explanation, err := a.client.Explain(present, jobID(ctx))
	return ViewExplanation(explanation), err
}

func (a api) cancel(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	status, err := a.client.Cancel(present, jobID(ctx))
	return viewStatus(status), err
}

func (a api) drain(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	escaped, _ := ctx.UserValue("name").(string)
	name, err := url.PathUnescape(escaped)
	if err != nil {
		return nil, job.Errorf(job.Invalid, "%q is not a worker's name; write a %% in it as %%25", shown(escaped))
	}
	workers, err := a.client.Drain(present, name)
	if err != nil {
		return nil, err
	}
	ctx.SetStatusCode(fasthttp.StatusAccepted)
	return viewWorker(workers[0]), nil
}

func (a api) capacity(present context.Context, _ *fasthttp.RequestCtx) (any, error) {
	workers, err := a.client.Workers(present)
	sum, count := job.Total(workers)
	return map[string]any{
		"workers": count, "slots": sum.Slots, "running": sum.Running, "lent": sum.Lent, "reserved": sum.Reserved, "resources": sum.Resources.Values(),
	}, err
}

func (a api) workers(present context.Context, _ *fasthttp.RequestCtx) (any, error) {
	workers, err := a.client.Workers(present)
	return ViewWorkers(workers), err
}
