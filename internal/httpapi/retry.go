package httpapi

import (
	"bytes"
	"context"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
)

type retryPlanView struct {
	Job     string `json:"job"`
	Tasks   int    `json:"tasks"`
	Skipped int    `json:"skipped"`
}

// ViewRetryPlan is what a retry would take up, ready to be encoded as JSON.
func ViewRetryPlan(plan job.RetryPlan) any { return retryPlanView(plan) }

func (a api) planRetry(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	plan, err := a.client.PlanRetry(present, jobID(ctx))
	return ViewRetryPlan(plan), err
}

// retry reads its body first, since a question watches the connection for a hang-up.
func (a api) retry(ctx *fasthttp.RequestCtx) error {
	changes, err := a.readChanges(ctx)
	if err != nil {
		return err
	}
	return question(func(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
		status, err := a.client.Retry(present, jobID(ctx), changes)
		if err == nil {
			markAccepted(ctx, status.ID)
		}
		return viewStatus(status), err
	})(ctx)
}

func (a api) readChanges(ctx *fasthttp.RequestCtx) (changes job.Changes, err error) {
	u := upload{budget: a.bodies}
	defer u.release()
	body, err := u.readFrom(ctx)
	if body = bytes.TrimPrefix(body, []byte("\uFEFF")); err != nil || len(bytes.TrimSpace(body)) == 0 {
		return changes, err
	}
	if err := readBody(body, `an object; write it like {"timeout": "1h"}`, changeFields, &changes); err != nil {
		return changes, job.Errorf(job.Invalid, "retry: %v", err)
	}
	return changes, nil
}

var changeFields = []field[job.Changes]{
	{"resources", func(r reader, c *job.Changes) error { return readAmounts(r, c.SetResource) }},
	{"timeout", func(r reader, c *job.Changes) error { return r.duration(func(d time.Duration) { c.Timeout = &d }) }},
	{"retries", func(r reader, c *job.Changes) error { return r.integer(func(n int) { c.Retries = &n }) }},
}
