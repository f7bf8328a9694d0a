// Package reply writes the JSON answers of a daemon's HTTP port, so that every refusal has one shape.
package reply

import (
	"encoding/json"
	"errors"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
)

// The codes that only HTTP has.
const (
	MethodNotAllowed    job.Code = "method_not_allowed"
	RangeNotSatisfiable job.Code = "range_not_satisfiable"
	Internal            job.Code = "internal"
)

var statuses = map[job.Code]int{
	job.Invalid:         fasthttp.StatusBadRequest,
	job.Unauthorized:    fasthttp.StatusUnauthorized,
	job.Forbidden:       fasthttp.StatusForbidden,
	job.NotFound:        fasthttp.StatusNotFound,
	MethodNotAllowed:    fasthttp.StatusMethodNotAllowed,
	job.JobLost:         fasthttp.StatusGone,
	job.TooLarge:        fasthttp.StatusRequestEntityTooLarge,
	RangeNotSatisfiable: fasthttp.StatusRequestedRangeNotSatisfiable,
	job.Unschedulable:   fasthttp.StatusUnprocessableEntity,
	job.Overloaded:      fasthttp.StatusTooManyRequests,
	job.Unavailable:     fasthttp.StatusServiceUnavailable,
}

// Refusal is the body of every answer that is not a success.
type Refusal struct {
	Error struct {
		Code    job.Code `json:"code"`
		Message string   `json:"message"`
	} `json:"error"`
}

// RefusalOf describes err. One that carries no job.Code is Internal.
func RefusalOf(err error) (r Refusal) {
	r.Error.Code, r.Error.Message = Internal, err.Error()
	errors.As(err, &r.Error.Code)
	return r
}

// Error answers with err, under the status that its code stands for.
func Error(ctx *fasthttp.RequestCtx, err error) {
	refusal := RefusalOf(err)
	status, known := statuses[refusal.Error.Code]
	if !known {
		status = fasthttp.StatusInternalServerError
	}
	switch status {
	case fasthttp.StatusTooManyRequests:
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, "1")
	case fasthttp.StatusUnauthorized:
		ctx.Response.Header.Set(fasthttp.HeaderWWWAuthenticate, `Bearer realm="harrier"`)
	}
	JSON(ctx, status, refusal)
}

// JSON answers with v on one line, in place of any body written so far.
func JSON(ctx *fasthttp.RequestCtx, status int, v any) {
	ctx.ResetBody()
	ctx.SetStatusCode(status)
	ctx.SetContentType("application/json")
	ctx.Response.Header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	encoder := json.NewEncoder(ctx)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		Error(ctx, err)
	}
}

// OnlyGet refuses a request that does not merely read.
func OnlyGet(ctx *fasthttp.RequestCtx) error {
	if ctx.IsGet() || ctx.IsHead() {
		return nil
	}
	ctx.Response.Header.Set(fasthttp.HeaderAllow, "GET, HEAD")
	return job.Errorf(MethodNotAllowed, "this route does not take %.20q; use GET", ctx.Method())
}
