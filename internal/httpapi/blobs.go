package httpapi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reply"
)

type blobView struct {
	Ref    string `json:"ref"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

func (a api) putBlob(ctx *fasthttp.RequestCtx) error {
	declared := ctx.Request.Header.ContentLength()
	body := &blamedBody{stream: strings.NewReader("")}
	if stream := ctx.RequestBodyStream(); stream != nil {
		body.stream = &restOfBody{ctx.Conn(), stream, declared}
	}
	blob, err := a.keeper.Take(a.confined(context.Background()), body, int64(declared))
	if err == nil {
		err = ctx.Request.CloseBodyStream()
	}
	if err == nil {
		reply.JSON(ctx, fasthttp.StatusOK, blobView{ref{blob: blob}.String(), blob.Size, blob.Ref.String()})
	}
	return err
}

// blamedBody tells the caller's faults from the store's.
type blamedBody struct{ stream io.Reader }

func (b *blamedBody) Read(p []byte) (int, error) {
	n, err := b.stream.Read(p)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, brokenBody(err)
}

func brokenBody(cause error) error {
	if errors.Is(cause, os.ErrDeadlineExceeded) {
		return job.Errorf(job.Invalid, "the request's body stopped coming before its end; send it again")
	}
	return job.Errorf(job.Invalid, "the request's body is cut short or badly chunked: %.200v; send it again", cause)
}

func (a api) getBlob(ctx *fasthttp.RequestCtx) error {
	text, _ := ctx.UserValue("ref").(string)
	r, err := parseRef(text)
	if err != nil {
		return job.Errorf(job.Invalid, "%v", err)
	}
	return answerWithBlob(ctx, func(present context.Context) (job.Blob, opener, error) {
		if r.task.job == "" {
			return r.blob, a.openUpload, nil
		}
		all, err := returnedBy(present, a.client, r.task)
		return r.blob, all.open, err
	})
}

func (a api) openUpload(ctx context.Context, blob job.Blob, offset int64) (io.ReadCloser, error) {
	r, err := a.keeper.GetAnywhere(a.confined(ctx), blob, offset)
	if errors.Is(err, job.NotFound) {
		err = job.Errorf(job.NotFound, "no scheduler has the blob %s; an upload goes with its scheduler, or when that needs the room, so send it again", ref{blob: blob})
	}
	return r, err
}

type opener func(ctx context.Context, blob job.Blob, offset int64) (io.ReadCloser, error)

// answerWithBlob states the length, so that an answer which breaks off cannot pass for whole.
func answerWithBlob(ctx *fasthttp.RequestCtx, find func(context.Context) (job.Blob, opener, error)) (err error) {
	present, stop := questions.untilHangUp(ctx.Conn())
	defer func() {
		if err != nil {
			stop()
		}
	}()
	blob, open, err := find(present)
	if err != nil {
		return err
	}
	header := &ctx.Response.Header
	start, end, partial := parseRange(string(ctx.Request.Header.Peek(fasthttp.HeaderRange)), blob.Size)
	end = min(end, blob.Size)
	stream, err := open(present, blob, min(start, blob.Size))
	if err != nil {
		return err
	}
	if partial && start >= blob.Size {
		_ = stream.Close() // it has only shown that the blob is there
		header.Set(fasthttp.HeaderContentRange, fmt.Sprintf("bytes */%d", blob.Size))
		return job.Errorf(reply.RangeNotSatisfiable, "the range starts at %d, and there are %d bytes", start, blob.Size)
	}
	if partial {
		ctx.SetStatusCode(fasthttp.StatusPartialContent)
		header.Set(fasthttp.HeaderContentRange, fmt.Sprintf("bytes %d-%d/%d", start, end-1, blob.Size))
	}
	markAsBytes(ctx)
	ctx.SetBodyStream(blobBody{bufio.NewReaderSize(io.LimitReader(stream, end-start), blockSize), stream, stop}, int(end-start))
	return nil
}

// blobBody is closed by fasthttp.
type blobBody struct {
	*bufio.Reader
	stream io.Closer
	stop   func()
}

// SupportsBodyWriteTo has fasthttp send a block at a time, instead of 4 KiB.
func (b blobBody) SupportsBodyWriteTo() bool { return true }

func (b blobBody) Close() error {
	defer b.stop()
	return b.stream.Close()
}
