package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reply"
)

const (
	attemptHeader = "Harrier-Attempt"
	extentHeader  = "Harrier-Output"
	// openEnd stands for the last byte of a range that is still being written, as in RFC 8673.
	openEnd = 1<<53 - 1
)

// output is the route for one stream of a task.
func (a api) output(stream job.Stream) func(*fasthttp.RequestCtx) error {
	return func(ctx *fasthttp.RequestCtx) error {
		index, indexErr := taskIndex(ctx)
		attempt, attemptErr := queryNumber(ctx.QueryArgs(), "attempt", 0, 1, math.MaxInt32)
		follow, followErr := queryFlag(ctx.QueryArgs(), "follow")
		if err := cmp.Or(indexErr, attemptErr, followErr); err != nil {
			return err
		}
		present, stop := readings.untilHangUp(ctx.Conn())
		output, err := a.client.Output(present, jobID(ctx), client.OutputQuery{Index: index, Attempt: attempt, Stream: stream, Follow: follow})
		if err == nil {
			err = answerWithOutput(ctx, output, follow, stop)
		}
		if err != nil {
			stop()
		}
		return err
	}
}

// answerWithOutput breaks the connection off if the stream fails, so that the answer lacks its stated length or its last chunk.
func answerWithOutput(ctx *fasthttp.RequestCtx, output *client.Output, follow bool, onClose func()) error {
	header := &ctx.Response.Header
	size, extent := output.Size()
	header.Set(attemptHeader, strconv.Itoa(output.Attempt()))
	header.Set(extentHeader, string(extent))
	open := follow && extent != client.Whole
	if open && !ctx.Request.Header.IsHTTP11() {
		return job.Errorf(job.Invalid, "query: follow needs HTTP/1.1, in which an answer that breaks off can be told from a whole one; for nginx, set proxy_http_version 1.1")
	}
	start, end, partial := parseRange(string(ctx.Request.Header.Peek(fasthttp.HeaderRange)), size)
	length, total := -1, "*"
	if !open {
		if partial && start >= size {
			header.Set(fasthttp.HeaderContentRange, fmt.Sprintf("bytes */%d", size))
			return job.Errorf(reply.RangeNotSatisfiable, "the range starts at %d, and the stream has %d bytes", start, size)
		}
		end = min(end, size)
		length, total = int(end-start), strconv.FormatInt(size, 10)
	}
	output.Range(start, end)
	b := newBody(func(b *body) {
		data, err := output.Next()
		b.piece.Write(data)
		// An answer with a length has said in its header that the stream is cut.
		if b.last = err != nil; !errors.Is(err, io.EOF) && (open || !errors.Is(err, client.ErrCut)) {
			b.err = err
		}
	}, onClose)
	if !open && !b.more() && b.err != nil { // a first block that is damaged can still have its status
		return b.err
	}
	if partial {
		ctx.SetStatusCode(fasthttp.StatusPartialContent)
		header.Set(fasthttp.HeaderContentRange, fmt.Sprintf("bytes %d-%d/%s", start, min(end-1, openEnd), total))
	}
	markAsBytes(ctx)
	ctx.Response.ImmediateHeaderFlush = true
	ctx.SetBodyStream(b, length)
	return nil
}

// markAsBytes keeps a browser from taking what a task or a caller wrote for a page of this origin.
func markAsBytes(ctx *fasthttp.RequestCtx) {
	header := &ctx.Response.Header
	setContentType(ctx, "application/octet-stream")
	header.Set(fasthttp.HeaderContentSecurityPolicy, "default-src 'none'; sandbox")
	header.Set(fasthttp.HeaderCacheControl, "no-store")
	header.Set(fasthttp.HeaderAcceptRanges, "bytes")
}

var rangePattern = regexp.MustCompile(`^(?i:bytes)=([0-9]*)-([0-9]*)$`)

// parseRange reads a Range header for a stream with so many bytes so far. The end is the offset after the
// range. As HTTP allows, a header that is not one well-formed range of bytes asks for everything.
func parseRange(header string, size int64) (start, end int64, partial bool) {
	match := rangePattern.FindStringSubmatch(header)
	if match == nil {
		return 0, client.NoEnd, false
	}
	first, _ := strconv.ParseInt(match[1], 10, 64) // too large a number gives the largest
	last, _ := strconv.ParseInt(match[2], 10, 64)
	switch {
	case match[1] == "" && (match[2] == "" || size == 0), match[2] != "" && last < first:
		return 0, client.NoEnd, false
	case match[1] == "":
		return max(0, size-last), client.NoEnd, true
	case match[2] == "" || last >= openEnd:
		return min(first, openEnd), client.NoEnd, true
	}
	return first, last + 1, true
}
