package daemon

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/reply"
)

const (
	handshakeTimeout = 10 * time.Second
	expiryNotice     = 30 * 24 * time.Hour
)

// certifiedHost is the host to advertise: the given one or, if the certificate bears only that,
// the name that it stands for. A member that nobody can dial would join, and never get work.
func (m *Member) certifiedHost(host string) (string, error) {
	if m.cfg.TLS == nil {
		return host, nil
	}
	if end := m.cfg.TLS.Certificates[0].Leaf.NotAfter; time.Until(end) < expiryNotice {
		m.Node.Log.Warn("the TLS certificate expires soon; replace it, and restart this daemon", zap.Time("expires", end))
	}
	err := certs.CheckAdvertised(m.cfg.TLS, host)
	if name := m.cfg.hostName(); err != nil && certs.CheckAdvertised(m.cfg.TLS, name) == nil {
		return name, nil
	}
	return host, err
}

// hostName is the host as the user wrote it, or for a daemon that listens everywhere, the machine's name.
func (c *Config) hostName() string {
	if host, _ := c.advertisedHost(); host != "" {
		return host
	}
	host, _, err := net.SplitHostPort(c.Listen)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		host, _ = os.Hostname() // no certificate bears an empty name
	}
	return host
}

// shakeHands makes a connection fit to be served. A plain one always is.
func shakeHands(conn net.Conn, log *zap.Logger) error {
	secure, ok := conn.(*certs.Accepted)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	err := secure.HandshakeContext(ctx)
	if err == nil {
		return nil
	}
	level := zap.DebugLevel // a port check, say
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		level = zap.WarnLevel // the caller does not trust this daemon
	}
	log.Log(level, "a TLS handshake failed", zap.Stringer("from", conn.RemoteAddr()), zap.Error(err))
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		answerAndHangUp(plain.Conn, plainRefusal())
	}
	return err
}

// plainRefusal is written by hand, since a response from outside the server would start fasthttp's
// clock, a goroutine that never ends.
func plainRefusal() io.WriterTo {
	body, _ := json.Marshal(reply.RefusalOf(job.Errorf(job.Invalid, // two strings cannot fail to encode
		"this daemon uses TLS; write https:// in the URL, and trust the cluster's CA, as with `curl --cacert DIR/ca.crt`")))
	return strings.NewReader(fmt.Sprintf("HTTP/1.1 400 Bad Request\r\nUpgrade: %s\r\nConnection: close\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s\n", link.NeedsTLS, len(body)+1, body))
}
