package daemon

import (
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/page"
	"github.com/harrier-sched/harrier/internal/reply"
	"github.com/harrier-sched/harrier/internal/store/remote"
)

// MaxBody is the limit on the body of an HTTP request.
const MaxBody = 256 << 20

const (
	maxHeader = 16 << 10
	oneWrite  = 32 << 10 // an answer up to this size takes one system call
	// passedOverBody is the most of an unwanted body that the server is left to read past.
	passedOverBody = 64 << 10
	chunked        = -1 // as a body's length
	tooLargeMark   = "Harrier-Too-Large"
)

// ErrBodyTooLarge refuses a body of over MaxBody bytes.
var ErrBodyTooLarge = job.Errorf(job.TooLarge, "the request's body is over the limit of %d MiB; split the job", MaxBody>>20)

func (m *Member) serveHTTP(listener net.Listener, api fasthttp.RequestHandler) {
	server := m.httpServer(func(ctx *fasthttp.RequestCtx) error { return m.route(ctx, api) })
	server.HeaderReceived = markTooLarge
	m.ports = append(m.ports, servePort(listener, m.cfg.TLS, m.Node.Log, server))
}

func (m *Member) httpServer(route func(*fasthttp.RequestCtx) error) *fasthttp.Server {
	quiet, _ := zap.NewStdLogAt(m.Node.Log, zap.DebugLevel) // fails only on an unknown level
	return &fasthttp.Server{
		Handler:               func(ctx *fasthttp.RequestCtx) { m.handleHTTP(ctx, route) },
		ErrorHandler:          m.refuseMalformed,
		Logger:                quiet,
		ReadBufferSize:        maxHeader,
		WriteBufferSize:       oneWrite,
		ReadTimeout:           5 * time.Minute, // for the header and a small body
		IdleTimeout:           5 * time.Minute,
		NoDefaultServerHeader: true,
		NoDefaultDate:         true, // its clock is a goroutine that never ends

		// Or it would allocate whatever length a caller declares. A body is read only by the route that wants it.
		StreamRequestBody:            true,
		DisablePreParseMultipartForm: true,
	}
}

func (c *Config) authorised(header *fasthttp.RequestHeader) bool { return bears(header, c.Token) }

func (c *Config) fromPage(header *fasthttp.RequestHeader) bool {
	return c.PageToken != "" && bears(header, c.PageToken)
}

func (c *Config) stranger(header *fasthttp.RequestHeader) bool {
	return !c.authorised(header) && !c.fromPage(header)
}

func bears(header *fasthttp.RequestHeader, secret string) bool {
	token := bearerOf(header)
	return token != nil && subtle.ConstantTimeCompare(token, []byte(secret)) == 1
}

// bearerOf is nil for a request with no token.
func bearerOf(header *fasthttp.RequestHeader) []byte {
	if scheme, token, _ := bytes.Cut(header.Peek("Authorization"), []byte(" ")); bytes.EqualFold(scheme, []byte("Bearer")) {
		return token
	}
	return nil
}

// markTooLarge lets a request be refused on its header alone. The server would first wait for the
// start of a body whose length it knows.
func markTooLarge(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
	if header.ContentLength() > MaxBody && !putsBlob(header) {
		header.SetContentLength(chunked)
		header.Set(tooLargeMark, "1")
	}
	return fasthttp.RequestConfig{}
}

// putsBlob reports a request whose body goes to the store as a stream, so that only the store's budget limits it.
func putsBlob(header *fasthttp.RequestHeader) bool {
	uri := header.RequestURI()
	return header.IsPut() && (bytes.HasPrefix(uri, []byte(remote.BlobsRoute)) || bytes.HasPrefix(uri, []byte("/v1/blobs")))
}

var errNoToken = job.Errorf(job.Unauthorized,
	"the token is missing or wrong; send the header `Authorization: Bearer TOKEN`, with what `harrier token` prints on the scheduler's host")

func (m *Member) handleHTTP(ctx *fasthttp.RequestCtx, route func(*fasthttp.RequestCtx) error) {
	defer func() {
		if cause := recover(); cause != nil {
			m.Node.Log.Error("an HTTP handler panicked", zap.Any("cause", cause), zap.Stack("stack"))
			reply.Error(ctx, errors.New("the daemon met a bug, and has logged it"))
		}
		m.httpErrors.count(ctx.Response.StatusCode())
		if leftMuchUnread(ctx) && !ctx.Response.IsBodyStream() && !ctx.Hijacked() {
			ctx.SetConnectionClose()
			answerAndHangUp(ctx.Conn(), &ctx.Response)
		}
	}()
	if err := route(ctx); err != nil {
		reply.Error(ctx, err)
	}
}

func leftMuchUnread(ctx *fasthttp.RequestCtx) bool {
	length := ctx.Request.Header.ContentLength()
	return ctx.Request.IsBodyStream() && (length == chunked || length > passedOverBody)
}

func (m *Member) route(ctx *fasthttp.RequestCtx, api fasthttp.RequestHandler) (err error) {
	switch path := string(ctx.Path()); {
	case ctx.Request.Header.Peek(tooLargeMark) != nil && !m.cfg.stranger(&ctx.Request.Header):
		err = ErrBodyTooLarge
	case path == "/healthz", path == "/readyz" && m.Node.Ready():
		reply.JSON(ctx, fasthttp.StatusOK, map[string]string{"status": "ok"})
	case path == "/readyz":
		err = job.Errorf(job.Unavailable, "this daemon is joining or draining")
	case api != nil && page.Owns(path):
		err = page.Serve(ctx)
	case api != nil && m.cfg.fromPage(&ctx.Request.Header):
		api(ctx)
	case !m.cfg.authorised(&ctx.Request.Header):
		err = m.routeTenant(ctx, path)
	case path == link.Path:
		err = link.Upgrade(ctx, func(conn net.Conn) { m.acceptLink(conn, nil) })
	case path == link.JournalPath:
		err = link.Upgrade(ctx, m.role.AcceptJournal)
	case strings.HasPrefix(path, string(remote.BlobsRoute)):
		err = m.blobServer.Serve(ctx)
	case m.blobRoute(path) != nil:
		err = m.blobRoute(path).Serve(ctx)
	case path == metricsPath:
		err = m.serveMetrics(ctx)
	case strings.HasPrefix(path, profilePath):
		err = m.serveProfile(ctx, path[len(profilePath):])
	case api == nil:
		err = job.Errorf(job.NotFound, "this daemon serves only /healthz, /readyz, /metrics and /debug/pprof/; ask a scheduler")
	default:
		api(ctx)
	}
	if errors.Is(err, context.Canceled) { // only the daemon's own end does that, and the caller must know to go elsewhere
		err = job.Errorf(job.Unavailable, "%s is stopping", m.Node.Name)
	}
	return err
}

func (m *Member) blobRoute(path string) *remote.Server {
	for _, s := range m.blobRoutes {
		if s.Owns(path) {
			return s
		}
	}
	return nil
}

// refuseMalformed answers a request that fasthttp would not read.
func (m *Member) refuseMalformed(ctx *fasthttp.RequestCtx, cause error) {
	var smallBuffer *fasthttp.ErrSmallBuffer
	switch {
	case errors.As(cause, &smallBuffer):
		reply.Error(ctx, job.Errorf(job.TooLarge, "the request's header is over the limit of %d KiB", maxHeader>>10))
	default:
		reply.Error(ctx, job.Errorf(job.Invalid, "this is not a well-formed HTTP request: %.200v", cause))
	}
	m.httpErrors.count(ctx.Response.StatusCode())
	ctx.SetConnectionClose()
	answerAndHangUp(ctx.Conn(), &ctx.Response)
}

// answerAndHangUp reads on for a while. Closing on a caller that is still sending would reset the
// connection before it reads why.
func answerAndHangUp(conn net.Conn, answer io.WriterTo) {
	half, ok := conn.(interface{ CloseWrite() error })
	if !ok {
		return
	}
	err := conn.SetDeadline(time.Now().Add(2 * time.Second))
	if err == nil {
		_, err = answer.WriteTo(conn)
	}
	if err == nil {
		err = half.CloseWrite()
	}
	if err == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
}
