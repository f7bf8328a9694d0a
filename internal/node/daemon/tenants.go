package daemon

import (
	"context"
	"net"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/store/remote"
)

// Tenant is what a scheduler serves to the holder of a tenant's token. Each part reaches only what that token may.
type Tenant struct {
	Pass  *access.Pass
	API   fasthttp.RequestHandler // nil if the scheduler has none
	Kept  store.Peer
	Blobs store.Blobs
}

// routeTenant is the only way in for a caller who lacks the cluster's token.
func (m *Member) routeTenant(ctx *fasthttp.RequestCtx, path string) error {
	secret := string(bearerOf(&ctx.Request.Header))
	if m.role.AdmitTenant == nil || !access.IsTenants(secret) {
		return errNoToken
	}
	tenant, err := m.role.AdmitTenant(secret)
	if err != nil {
		return err
	}
	pass := tenant.Pass
	route, isDaemons := daemonRoute(path)
	if isDaemons || tenant.API == nil {
		if refusal := pass.Permit(access.OfRoute(string(ctx.Method()), route)); refusal != nil {
			return refusal
		}
	}
	if route == link.Path {
		return link.Upgrade(ctx, func(conn net.Conn) { m.acceptLink(conn, pass) })
	}
	cutOnRevoking(ctx, pass)
	switch {
	case ctx.Request.Header.Peek(tooLargeMark) != nil:
		return ErrBodyTooLarge
	case route == string(remote.BlobsRoute):
		return m.blobServer.Of(m.Node.Life, tenant.Blobs).Serve(ctx)
	case route == string(remote.Kept):
		return remote.NewServer(m.Node.Life, remote.Kept, tenant.Kept).Serve(ctx)
	}
	tenant.API(ctx)
	return nil
}

// daemonRoute is the name by which a path has its rule, unless it is left to the API.
func daemonRoute(path string) (route string, ok bool) {
	for _, prefix := range []remote.Route{remote.BlobsRoute, remote.Kept, remote.Copies, profilePath} {
		if strings.HasPrefix(path, string(prefix)) {
			return string(prefix), true
		}
	}
	if path == link.Path || path == link.JournalPath || path == metricsPath {
		return path, true
	}
	return "", false
}

// cutOnRevoking lasts until the whole answer is written, which for a stream is long after its handler has returned.
// The server closes a request's values then.
func cutOnRevoking(ctx *fasthttp.RequestCtx, pass *access.Pass) {
	socket := certs.Socket(ctx.Conn())
	ctx.SetUserValue(pass, stopper(context.AfterFunc(pass.Life, func() { _ = socket.Close() })))
}

type stopper func() bool

func (stop stopper) Close() error {
	stop()
	return nil
}
