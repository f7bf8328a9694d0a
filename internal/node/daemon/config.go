package daemon

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/job"
)

const maxNameBytes = 128

// Config is what both daemons take.
type Config struct {
	Name          string // generated if empty
	Listen        string // a free port on loopback if empty
	Advertise     string // HOST or HOST:PORT
	GossipListen  string
	MetricsListen string   // serves only /metrics, with no token
	Join          []string // other members' Listen addresses
	Token         string
	PageToken     string      // if set, a scheduler takes it too, but only for the routes of its API
	TLS           *tls.Config // from certs.LoadMember; nil for plain connections
	Insecure      bool        // allows an address other than loopback without TLS
	StoreDir      string      // a scratch folder if empty, made when it is first needed
	StoreSize     int64       // half of the disk's room if zero
	Logger        *zap.Logger
}

// defaultListen follows a seed onto IPv6, since gossip's datagrams cannot cross between the families.
func (c *Config) defaultListen() string {
	for _, seed := range c.Join {
		if at, err := netip.ParseAddrPort(seed); err == nil && at.Addr() == netip.IPv6Loopback() {
			return "[::1]:0"
		}
	}
	return "127.0.0.1:0"
}

func (c *Config) nameOr(role string) (string, error) {
	if len(c.Name) > maxNameBytes {
		return "", job.Errorf(job.Invalid, "name: it is over %d bytes; shorten it", maxNameBytes)
	}
	if c.Name != "" {
		return c.Name, nil
	}
	return MadeUpName(role), nil
}

// MadeUpName is the name of a daemon that was given none.
func MadeUpName(role string) string {
	host, _ := os.Hostname() // the role alone will do
	return fmt.Sprintf("%.64s-%04x", cmp.Or(host, role), rand.N(1<<16))
}
