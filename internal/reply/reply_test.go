package reply

import (
	"errors"
	"fmt"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestError(t *testing.T) {
	for _, c := range []struct {
		err          error
		status       int
		header, body string
	}{
		{job.Errorf(job.Overloaded, "full"), 429, "Retry-After", `{"error":{"code":"overloaded","message":"full"}}`},
		{job.Errorf(job.Unauthorized, "who?"), 401, "WWW-Authenticate", `{"error":{"code":"unauthorized","message":"who?"}}`},
		{fmt.Errorf("a: %w", job.Errorf(job.JobLost, "b")), 410, "Content-Type", `{"error":{"code":"job_lost","message":"a: b"}}`},
		{errors.New("odd"), 500, "Content-Type", `{"error":{"code":"internal","message":"odd"}}`},
	} {
		var ctx fasthttp.RequestCtx
		ctx.SetBodyString("half an answer")
		Error(&ctx, c.err)
		if got := &ctx.Response; got.StatusCode() != c.status || string(got.Body()) != c.body+"\n" || got.Header.Peek(c.header) == nil {
			t.Errorf("%v: got\n%s\nwant %d, a %s header and %s", c.err, got, c.status, c.header, c.body)
		}
	}
}
