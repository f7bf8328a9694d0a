package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
)

// The limits of a daemon.
const (
	MaxBody      = 256 << 20
	maxSlots     = 1 << 16
	maxMaxOutput = 16 << 20
	maxNameBytes = 128
)

var (
	errStopped  = errors.New("the node has stopped")
	errReplaced = errors.New("the same daemon has opened a newer link")
	errDeposed  = errors.New("the journal has a newer leader")
)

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
	Logger        *zap.Logger
}

// SchedulerConfig sets a scheduler up.
type SchedulerConfig struct {
	Config
	Settings
	Central   bool
	Planner   string        // what it plans with while it is the central; the default if empty
	Retain    time.Duration // 10 minutes if zero
	MaxOutput int           // 1 MiB if zero
	MaxJobs   int           // unfinished ones; 100,000 if zero
	// DataDir makes a central a peer of the journal of durable jobs, which has CentralPeers: 1 if zero.
	DataDir      string
	CentralPeers int
	// API serves the HTTP routes that the daemon does not serve itself.
	API func(*client.Client) fasthttp.RequestHandler
}

// Func is a task that runs inside the worker.
type Func func(ctx context.Context, input []byte) ([]byte, error)

// WorkerConfig sets a worker up.
type WorkerConfig struct {
	Config
	Slots      int // one for each CPU if zero
	Labels     map[string]string
	Funcs      map[string]Func
	NoCommands bool
	// Setup runs before the worker takes a task, and its teardown, if any, after the last.
	Setup func(ctx context.Context, worker string) (state any, teardown func(), err error)
	// Resources replace and add to those that are detected. Memory is in bytes, and 0 removes one.
	Resources map[string]float64
	// Siblings is how many workers this process has, if several, and Sibling which of them this is,
	// from 0. The GPUs that are detected are dealt out between them.
	Sibling, Siblings int
	// InheritGPUs leaves a command that holds no GPU the GPUs of this process, and one that holds
	// nothing its thread counts too.
	InheritGPUs bool
	Speed       float64 // 1 if zero
	Cost        float64 // of a slot-second
}

func (c *Config) credentials() link.Credentials {
	return link.Credentials{Token: c.Token, TLS: c.TLS}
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
	host, _ := os.Hostname() // the role alone will do
	return fmt.Sprintf("%.64s-%04x", cmp.Or(host, role), rand.N(1<<16)), nil
}

func (c *SchedulerConfig) check() error {
	switch {
	case c.MaxOutput < 0 || c.MaxOutput > maxMaxOutput:
		return job.Errorf(job.Invalid, "max-output: it must be between 1 byte and %d MiB", maxMaxOutput>>20)
	case c.MaxJobs < 0:
		return job.Errorf(job.Invalid, "max-jobs: it must be at least 1")
	case c.Retain < 0 || c.Retain > job.MaxDuration:
		return job.Errorf(job.Invalid, "retain: it must be a duration of up to a year")
	case c.DataDir != "" && !c.Central:
		return job.Errorf(job.Invalid, "data-dir: only a central keeps durable jobs; add --central")
	case c.DataDir == "" && c.CentralPeers != 0:
		return job.Errorf(job.Invalid, "central-peers: each peer needs a folder for the durable jobs; add --data-dir DIR")
	}
	return central.CheckPlanner(c.Planner)
}
