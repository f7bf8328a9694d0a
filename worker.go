package harrier

import (
	"context"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/executor"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/token"
)

// WorkerConfig describes a worker inside this process. Only Join is required.
type WorkerConfig struct {
	// Join is the listen address of any members.
	Join []string
	// Token is the cluster's secret. The default is HARRIER_TOKEN, then the token in TLSDir, and
	// then the user's token file.
	Token string
	// Name must be unique in the cluster. By default one is made up.
	Name string
	// Listen is the address of the links. The default is a free port on loopback.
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
	// StoreDir is the folder in which the daemon keeps output on its way to a scheduler. By default it is a folder
	// in TMPDIR or /var/tmp, which is made when it is first needed and goes with the worker.
	StoreDir string
	// StoreSize is the most bytes that it keeps there. The default is half of the disk's room.
	StoreSize int64
	// Logger is silent by default.
	Logger *zap.Logger

	// Slots is the number of tasks that run at once, besides those in lent slots. The default is the number of CPUs.
	Slots int
	// Lend lets a short task start in the slot of a long one, which goes on, so that up to twice Slots
	// tasks run. By default a worker lends unless Slots is given as 1. With new(false), Slots is a hard limit
	// on the tasks that are not waiting for jobs of their own.
	Lend *bool
	// Speed says how fast the worker is: a task is expected to take its estimate divided by this.
	// The default is 1.
	Speed float64
	// Cost is the price of one slot for one second, in any unit that all workers share.
	Cost float64
	// Labels is what a job's Require is matched against. The label "worker" is taken: it has the Name.
	Labels map[string]string
	// Resources is what tasks can hold: "cpu", "memory" in bytes, and named counts such as "gpu".
	// Those three are detected unless given, and 0 removes one.
	Resources map[string]float64
	// Funcs is served beside noop, echo, sleep and spin, and replaces those of the same name.
	Funcs []Handler
	// Executors serves each named function from warm processes of a program, given with its
	// arguments, as `worker --executor` does. One replaces any other function of its name.
	Executors map[string][]string
	// SafeExecutors names those that run only their own code, so that a token without commands may call them.
	SafeExecutors []string
	// NoCommands refuses OS commands.
	NoCommands bool
	// Setup runs before the worker takes a task. Its state is each task's [RunningTask.State], and
	// its teardown, if not nil, runs once the worker has stopped. An error ends the start.
	Setup func(ctx context.Context, worker string) (state any, teardown func(), err error)
}

// Worker is a member of a cluster that runs tasks for all its schedulers.
type Worker struct {
	node      *worker.Worker
	executors *executor.Set
}

// StartWorker returns once the worker has joined, which it tries until ctx ends.
// It then runs until Shutdown.
func StartWorker(ctx context.Context, config WorkerConfig) (*Worker, error) {
	if len(config.Join) == 0 {
		return nil, job.Errorf(job.Invalid, "config: Join is empty; give the listen address of any member of the cluster")
	}
	funcs, err := funcsOf(config.Funcs)
	if err != nil {
		return nil, err
	}
	secure, err := certs.LoadMember(config.TLSDir)
	if err != nil {
		return nil, err
	}
	secret, err := tokenOr(config.Token, config.TLSDir, token.Find)
	if err != nil {
		return nil, err
	}
	executors, err := executor.Start(ctx, config.Executors, funcs, config.Logger)
	if err != nil {
		return nil, err
	}
	w, err := worker.Start(ctx, worker.Config{
		Config: daemon.Config{
			Name: config.Name, Listen: config.Listen, Advertise: config.Advertise, GossipListen: config.GossipListen,
			Join: config.Join, Token: secret.Value, TLS: secure, Insecure: config.Insecure, StoreDir: config.StoreDir, StoreSize: config.StoreSize, Logger: config.Logger,
			MetricsListen: config.MetricsListen,
		},
		Slots: config.Slots, Lend: config.Lend, Labels: config.Labels, Resources: config.Resources, Funcs: funcs, NoCommands: config.NoCommands, Setup: config.Setup,
		Speed: config.Speed, Cost: config.Cost, Suspendable: executors.Serves, SafeExecutors: config.SafeExecutors, DismissIdle: executors.DismissIdle,
	})
	if err != nil {
		executors.Close()
		return nil, secret.Explain(err)
	}
	return &Worker{w, executors}, nil
}

// Addr is the address for others to join.
func (w *Worker) Addr() string { return w.node.Addr() }

// Name is the worker's name in the cluster and in results.
func (w *Worker) Name() string { return w.node.Name() }

// Shutdown takes no new tasks, lets the running ones finish until ctx ends, and then stops them.
func (w *Worker) Shutdown(ctx context.Context) error {
	defer w.executors.Close()
	return w.node.Shutdown(ctx)
}
