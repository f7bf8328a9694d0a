package harrier

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/token"
)

// SchedulerConfig describes a scheduler inside this process.
type SchedulerConfig struct {
	// Join is the listen address of any members. With none, the scheduler starts a new cluster.
	Join []string
	// Token is the cluster's secret. The default is HARRIER_TOKEN, then the token in TLSDir, and
	// then the user's token file, which a scheduler with no Join creates.
	Token string
	// Name must be unique in the cluster. By default one is made up.
	Name string
	// Listen is the address of the HTTP API and the links. The default is a free port on 127.0.0.1.
	Listen string
	// Advertise is the address at which others reach Listen, if it differs.
	Advertise string
	// GossipListen is by default the port after Listen's, or a free one if that is 0.
	GossipListen string
	// MetricsListen, if set, is a second address that serves only /metrics, with no token and no TLS.
	MetricsListen string
	// TLSDir turns TLS on. It is a folder with ca.crt, tls.crt and tls.key, as `harrier init` writes.
	TLSDir string
	// Insecure allows listening beyond loopback without TLS, where the token and the tasks travel
	// in the clear.
	Insecure bool
	// StoreDir is the folder in which the daemon keeps output and ended jobs. By default it is "store" in DataDir,
	// or else a folder in TMPDIR or /var/tmp, which is made when it is first needed and goes with the scheduler.
	StoreDir string
	// StoreSize is the most bytes that it keeps there. The default is half of the disk's room.
	StoreSize int64
	// Logger is silent by default.
	Logger *zap.Logger

	// Policy is "harrier", "sparrow", "hawk" or "eagle". Like the next four fields it holds for the
	// whole cluster: left unset it is adopted, and one that contradicts the cluster's is an error.
	Policy string
	// Reserve is the fraction of slots kept from long tasks. In a new cluster the default is 0.1,
	// and none where workers lend.
	Reserve *float64
	// Cutoff is the mean task time that makes a job long. At 0, as in a new cluster, it sets itself.
	Cutoff *time.Duration
	// TenantWeights divides a busy cluster between tenants. One that is not named has weight 1.
	TenantWeights map[string]float64
	// TenantCaps is the greatest fraction of any resource that a tenant may hold, however idle the rest.
	TenantCaps map[string]float64

	// Central offers this scheduler as the one that places long tasks.
	Central bool
	// Planner is what a central plans long jobs with, on unequal workers: "race", the default, or
	// another that `harrier plan` lists. With "none" they take the next free slot.
	Planner string
	// DataDir is the folder in which a central keeps the cluster's durable jobs.
	DataDir string
	// CentralPeers is how many centrals keep them: 1, the default, or 3 or 5, of which most must be up.
	CentralPeers int
	// Retain is how long a job is kept after its end, unless it says otherwise. The default is a week, and 30 days for a durable job.
	Retain time.Duration
	// MaxOutput is the most bytes of a command's stdout, and of its stderr, that a [Result] holds. The default is 1 MiB.
	MaxOutput int
	// MaxJobs is the number of unfinished jobs at which new ones have to wait. The default is 100,000.
	MaxJobs int
}

// Scheduler is a member of a cluster that accepts jobs, from its own client and over the network.
type Scheduler struct {
	node   *scheduler.Scheduler
	client *Client
}

// StartScheduler returns once the scheduler has joined, which it tries until ctx ends.
// It then runs until Shutdown.
func StartScheduler(ctx context.Context, config SchedulerConfig) (*Scheduler, error) {
	find := token.Find
	if len(config.Join) == 0 {
		find = token.FindOrCreate
	}
	secure, err := certs.LoadMember(config.TLSDir)
	if err != nil {
		return nil, err
	}
	secret, err := tokenOr(config.Token, config.TLSDir, find)
	if err != nil {
		return nil, err
	}
	s, err := scheduler.Start(ctx, scheduler.Config{
		Config: daemon.Config{
			Name: config.Name, Listen: config.Listen, Advertise: config.Advertise, GossipListen: config.GossipListen,
			Join: config.Join, Token: secret.Value, TLS: secure, Insecure: config.Insecure, StoreDir: config.StoreDir, StoreSize: config.StoreSize, Logger: config.Logger,
			MetricsListen: config.MetricsListen,
		},
		Settings: settings.Given{
			Policy: config.Policy, Reserve: config.Reserve, Cutoff: config.Cutoff, TenantWeights: config.TenantWeights, TenantCaps: config.TenantCaps,
		},
		Central: config.Central, Retain: config.Retain, MaxOutput: config.MaxOutput, MaxJobs: config.MaxJobs, API: httpapi.Handler,
		DataDir: config.DataDir, CentralPeers: config.CentralPeers, Planner: config.Planner,
	})
	if err != nil {
		return nil, secret.Explain(err)
	}
	return &Scheduler{node: s, client: &Client{link: s.Client(), borrowed: true}}, nil
}

// Client submits to this scheduler with no network hop.
func (s *Scheduler) Client() *Client { return s.client }

// Addr is the address for others to join or dial.
func (s *Scheduler) Addr() string { return s.node.Addr() }

// Name is the scheduler's name in the cluster.
func (s *Scheduler) Name() string { return s.node.Name() }

// Shutdown refuses new jobs, hands the others to another scheduler, and stops. With no other, it lets
// them finish until ctx ends, and keeps them for its restart if it has a fixed port or a StoreDir.
// Handing over may take 5 s beyond the deadline of ctx. Cancelling ctx stops it at once.
func (s *Scheduler) Shutdown(ctx context.Context) error { return s.node.Shutdown(ctx) }
