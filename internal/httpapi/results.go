package httpapi

import (
	"context"
	"errors"
	"io"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reply"
)

// reading is one caller's pass over a job's results.
type reading struct {
	job        *client.Job
	ended      bool
	withOutput bool
	files      *lister // nil without output
	present    context.Context
	stopWatch  func()
}

func (a api) startReading(ctx *fasthttp.RequestCtx, j *client.Job, withOutput bool) *reading {
	r := &reading{job: j, withOutput: withOutput}
	if withOutput {
		r.files = &lister{client: a.client, jobID: j.ID()}
	} else {
		j.LeaveOutput()
	}
	r.present, r.stopWatch = readings.untilHangUp(ctx.Conn())
	return r
}

// receive waits for results and passes on those that have come, if any. Each is good only during the call.
func (r *reading) receive(use func(*job.Result)) error {
	err := r.job.Receive(r.present, func(result *job.Result) bool {
		if !r.withOutput {
			result.DropOutput()
		}
		use(result)
		return true
	})
	r.ended = errors.Is(err, io.EOF)
	switch {
	case errors.Is(err, session.ErrClosed):
		err = job.Errorf(job.Unavailable, "this scheduler has stopped, and job %s goes on without it; do not submit it again, "+
			"but read on within a minute at /v1/jobs/%[1]s/results, with after set to the number of results that you have", r.job.ID())
	case errors.Is(err, context.Canceled):
		// Only a caller that closed just its sending half lives to read this.
		err = job.Errorf(job.Invalid, "the caller hung up; keep both halves of the connection open until the answer ends")
	}
	return err
}

// encode adds a result and lets go of its bytes.
func (r *reading) encode(b *body, result *job.Result) error {
	view, err := r.files.viewWithFiles(r.present, result)
	if err == nil {
		b.piece.Grow(usualResult)
		b.piece.Write(view.appendTo(b.piece.AvailableBuffer()))
		*result = job.Result{}
	}
	return err
}

// close cancels an attached job that has not ended.
func (r *reading) close() {
	r.stopWatch()
	r.job.Close()
}

type endLine struct {
	End   bool   `json:"end"`
	State string `json:"state"`
}

// answerAsTheyCome answers with a line for each result. The status has gone out by the time that
// anything can fail, so a refusal then takes the place of the last line.
func answerAsTheyCome(ctx *fasthttp.RequestCtx, r *reading) {
	var batch []job.Result
	setContentType(ctx, "application/x-ndjson")
	ctx.Response.ImmediateHeaderFlush = true
	ctx.SetBodyStream(newBody(func(b *body) {
		var err error
		if len(batch) == 0 {
			err = r.receive(func(result *job.Result) { batch = append(batch, *result) })
		}
		for ; err == nil && len(batch) > 0 && !b.full(); batch = batch[1:] {
			if err = r.encode(b, &batch[0]); err == nil {
				b.piece.WriteByte('\n')
			}
		}
		switch {
		case r.ended:
			b.line(endLine{true, r.job.State().String()})
		case err != nil:
			b.line(reply.RefusalOf(err))
		}
		b.last = err != nil
	}, r.close), -1)
}

func setContentType(ctx *fasthttp.RequestCtx, contentType string) {
	ctx.SetContentType(contentType)
	ctx.Response.Header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
}
