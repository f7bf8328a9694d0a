package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

const dialTimeout = 30 * time.Second

// clusterFlags belong to every command that talks to a running cluster.
type clusterFlags struct {
	Addr []string `env:"HARRIER_ADDR" placeholder:"HOST:PORT" help:"Use the cluster of these schedulers (default: HARRIER_ADDR)."`
	credentialFlags
}

func (f *clusterFlags) dial(ctx context.Context) (*client.Client, error) {
	secure, err := certs.LoadClient(f.tlsDir())
	if err != nil {
		return nil, err
	}
	secret, err := f.token()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	c, err := client.Dial(ctx, client.Config{Addrs: f.Addr, Token: secret.Value, TLS: secure})
	if errors.Is(err, context.DeadlineExceeded) {
		err = job.Errorf(job.Unavailable, "no answer from %s in %v; check the address", strings.Join(f.Addr, ", "), dialTimeout)
	}
	return c, secret.Explain(err)
}
