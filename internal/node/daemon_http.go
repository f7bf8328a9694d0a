package node

import (
	"bytes"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/reply"
)

const (
	maxHeader = 16 << 10
	// httpGrace is how long answers that are under way may take once the daemon stops.
	httpGrace = 500 * time.Millisecond
)

func (d *daemon) serveHTTP(listener net.Listener, api fasthttp.RequestHandler) {
	quiet, _ := zap.NewStdLogAt(d.log, zap.DebugLevel) // fails only on an unknown level
	d.server = &fasthttp.Server{
		Handler:               func(ctx *fasthttp.RequestCtx) { d.handleHTTP(ctx, api) },
		HeaderReceived:        d.limitBody,
		ErrorHandler:          d.refuseMalformed,
		Logger:                quiet,
		ReadBufferSize:        maxHeader,
		ReadTimeout:           5 * time.Minute,
		IdleTimeout:           5 * time.Minute,
		CloseOnShutdown:       true,
		NoDefaultServerHeader: true,

		DisablePreParseMultipartForm: true,
	}
	accepting := &firstAccept{Listener: listener, reached: make(chan struct{})}
	d.background.Go(func() {
		if err := d.server.Serve(accepting); err != nil {
			d.fail(fmt.Errorf("serving on %s: %w", d.addr, err))
		}
	})
	<-accepting.reached // until then, shutting the server down would miss its listener
}

type firstAccept struct {
	net.Listener
	reached chan struct{}
	told    bool
}

func (l *firstAccept) Accept() (net.Conn, error) {
	if !l.told {
		l.told = true
		close(l.reached)
	}
	return l.Listener.Accept()
}

func (d *daemon) authorised(header *fasthttp.RequestHeader) bool {
	scheme, token, _ := bytes.Cut(header.Peek("Authorization"), []byte(" "))
	return bytes.EqualFold(scheme, []byte("Bearer")) && subtle.ConstantTimeCompare(token, []byte(d.cfg.Token)) == 1
}

// limitBody keeps a caller without the token from making the daemon hold a large body.
func (d *daemon) limitBody(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
	if d.authorised(header) {
		return fasthttp.RequestConfig{MaxRequestBodySize: MaxBody}
	}
	return fasthttp.RequestConfig{MaxRequestBodySize: strangersBody}
}

const strangersBody = 1 << 20

var errNoToken = job.Errorf(job.Unauthorized,
	"the token is missing or wrong; send the header `Authorization: Bearer TOKEN`, with what `harrier token` prints on the scheduler's host")

func (d *daemon) handleHTTP(ctx *fasthttp.RequestCtx, api fasthttp.RequestHandler) {
	defer func() {
		if cause := recover(); cause != nil {
			d.log.Error("an HTTP handler panicked", zap.Any("cause", cause), zap.Stack("stack"))
			reply.Error(ctx, errors.New("the daemon met a bug, and has logged it"))
		}
	}()
	var err error
	switch path := string(ctx.Path()); {
	case path == "/healthz", path == "/readyz" && d.ready.Load():
		reply.JSON(ctx, fasthttp.StatusOK, map[string]string{"status": "ok"})
	case path == "/readyz":
		err = job.Errorf(job.Unavailable, "this daemon is joining or draining")
	case !d.authorised(&ctx.Request.Header):
		err = errNoToken
	case path == link.Path:
		err = link.Upgrade(ctx, d.acceptLink)
	case api == nil:
		err = job.Errorf(job.NotFound, "this daemon serves only /healthz and /readyz; ask a scheduler")
	default:
		api(ctx)
	}
	if err != nil {
		reply.Error(ctx, err)
	}
}

// refuseMalformed answers a request that fasthttp would not read.
func (d *daemon) refuseMalformed(ctx *fasthttp.RequestCtx, cause error) {
	var smallBuffer *fasthttp.ErrSmallBuffer
	switch {
	case errors.Is(cause, fasthttp.ErrBodyTooLarge) && !d.authorised(&ctx.Request.Header):
		reply.Error(ctx, errNoToken)
	case errors.Is(cause, fasthttp.ErrBodyTooLarge):
		reply.Error(ctx, job.Errorf(job.TooLarge, "the request's body is over the limit of %d MiB; split the job", MaxBody>>20))
	case errors.As(cause, &smallBuffer):
		reply.Error(ctx, job.Errorf(job.TooLarge, "the request's header is over the limit of %d KiB", maxHeader>>10))
	default:
		reply.Error(ctx, job.Errorf(job.Invalid, "this is not a well-formed HTTP request: %.200v", cause))
	}
}
