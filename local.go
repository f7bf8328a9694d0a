package harrier

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/node"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// LocalConfig describes a cluster inside this process.
type LocalConfig struct {
	// Workers is 1 by default.
	Workers int
	// Slots is for each worker. The default is the number of CPUs.
	Slots int
	// Lend is for each worker, as in [WorkerConfig]: by default up to twice Slots tasks may run, unless Slots is given as 1.
	Lend *bool
	// Funcs is served beside noop, echo, sleep and spin, and replaces those of the same name.
	Funcs  []Handler
	Labels map[string]string
	// Resources is for each worker, as in [WorkerConfig]. GPUs that are detected are dealt out between them.
	Resources map[string]float64
	// NoCommands refuses OS commands.
	NoCommands bool
	// Setup runs for each worker, as [WorkerConfig.Setup] does.
	Setup func(ctx context.Context, worker string) (state any, teardown func(), err error)

	// Policy is "harrier", the default, or "sparrow", "hawk" or "eagle".
	Policy string
	// Reserve is the fraction of slots kept from long tasks. The default is none.
	Reserve float64
	// Cutoff is the mean task time that makes a job long. By default it sets itself.
	Cutoff time.Duration
	// TenantWeights divides a busy cluster between tenants. One that is not named has weight 1.
	TenantWeights map[string]float64
	// TenantCaps is the greatest fraction of any resource that a tenant may hold, however idle the rest.
	TenantCaps map[string]float64
	// Retain is how long a job is kept after its end, unless it says otherwise. The default is a week.
	Retain time.Duration
	// MaxOutput is the most bytes of a command's stdout, and of its stderr, that a [Result] holds. The default is 1 MiB.
	MaxOutput int
	// Logger is silent by default.
	Logger *zap.Logger
}

// Local is a scheduler and its workers inside this process. It opens no port and needs no token.
type Local struct {
	node   *node.Local
	client *Client
}

// StartLocal starts a cluster that is ready at once. It runs until Close, whatever becomes of ctx.
func StartLocal(ctx context.Context, config LocalConfig) (*Local, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	funcs, err := funcsOf(config.Funcs)
	if err != nil {
		return nil, err
	}
	local, err := node.StartLocal(ctx, node.LocalConfig{
		Settings: settings.Given{
			Policy: config.Policy, Reserve: &config.Reserve, Cutoff: &config.Cutoff, TenantWeights: config.TenantWeights, TenantCaps: config.TenantCaps,
		},
		Workers: config.Workers,
		Worker: worker.Config{
			Slots: config.Slots, Lend: config.Lend, Labels: config.Labels, Resources: config.Resources,
			Funcs: funcs, NoCommands: config.NoCommands, Setup: config.Setup,
		},
		MaxOutput: config.MaxOutput, Retain: config.Retain, Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	return &Local{node: local, client: &Client{link: local.Client(), borrowed: true}}, nil
}

// Client submits to this cluster.
func (l *Local) Client() *Client { return l.client }

// Close stops the cluster and whatever tasks are still running.
func (l *Local) Close() error { return l.node.Close() }
