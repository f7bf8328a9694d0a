package bench

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/token"
)

const dialTimeout = 30 * time.Second

// target is a cluster under load.
type target interface {
	// run submits the nth job and passes on its results. If ctx ends it cancels the job, for which
	// it has until grace ends.
	run(ctx, grace context.Context, n int, r *request, each func(*job.Result) bool) error
	use(ctx context.Context) (busy, slots int, err error)
	close()
}

func connect(ctx context.Context, cfg RunConfig) (target, error) {
	secure, err := certs.LoadClient(cfg.TLSDir)
	if err != nil {
		return nil, err
	}
	var secret token.Token
	if cfg.Token == "" {
		secret, err = token.Find("", cfg.TLSDir)
	} else {
		secret, err = token.Parse(cfg.Token, "the config's Token field")
	}
	if err != nil {
		return nil, err
	}
	if cfg.HTTP {
		return newAPI(cfg.Addrs, secret.Value, secure)
	}
	limited, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var all links
	for i := range cfg.Addrs {
		// Each link has a scheduler of its own, and the others to fall back on.
		c, err := client.Dial(limited, client.Config{Addrs: slices.Concat(cfg.Addrs[i:], cfg.Addrs[:i]), Token: secret.Value, TLS: secure})
		if err != nil {
			all.close()
			return nil, unanswered(ctx, secret.Explain(err))
		}
		all = append(all, c)
	}
	return all, nil
}

// unanswered explains the end of dialTimeout.
func unanswered(ctx context.Context, err error) error {
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		return job.Errorf(job.Unavailable, "no answer from the cluster in %v; check the address", dialTimeout)
	}
	return cmp.Or(ctx.Err(), err)
}

// links reaches a cluster as a Go program does.
type links []*client.Client

func (l links) run(ctx, grace context.Context, n int, r *request, each func(*job.Result) bool) error {
	// Submitting outlasts ctx, since a durable job can be cancelled only by its id.
	j, err := l[n%len(l)].Submit(grace, r.spec, r.tasks, client.Options{Attached: true, NoWait: true})
	if err != nil {
		return err
	}
	if err = j.Each(ctx, each); err != nil && ctx.Err() != nil {
		_ = j.Cancel(grace) // nothing more can be done for a cluster that does not answer
	}
	return err
}

func (l links) use(ctx context.Context) (busy, slots int, err error) {
	workers, err := l[0].Workers(ctx)
	sum, _ := job.Total(workers)
	return sum.Running, sum.Slots, err
}

func (l links) close() {
	for _, c := range l {
		c.Close()
	}
}
