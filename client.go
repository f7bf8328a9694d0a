package harrier

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reuse"
	"github.com/harrier-sched/harrier/internal/token"
)

// ClientConfig says how to reach a cluster.
type ClientConfig struct {
	// Addrs is the listen address of one scheduler or several.
	// The default is HARRIER_ADDR, split at commas, and then 127.0.0.1:7420.
	Addrs []string
	// Token is the cluster's secret, or a tenant's. The default is HARRIER_TOKEN, then the token in TLSDir, and
	// then the user's token file.
	Token string
	// TLSDir is the folder with the ca.crt of a cluster that uses TLS.
	TLSDir string
}

// Client submits jobs and asks about them. It is safe for concurrent use.
type Client struct {
	link *client.Client
	// borrowed marks the client of an embedded scheduler, which closes it.
	borrowed bool
}

// Dial connects to a scheduler. ctx limits only the connecting.
func Dial(ctx context.Context, config ClientConfig) (*Client, error) {
	secure, err := certs.LoadClient(config.TLSDir)
	if err != nil {
		return nil, err
	}
	secret, err := tokenOr(config.Token, config.TLSDir, token.Find)
	if err != nil {
		return nil, err
	}
	if len(config.Addrs) == 0 {
		config.Addrs = strings.Split(cmp.Or(os.Getenv("HARRIER_ADDR"), "127.0.0.1:7420"), ",")
	}
	link, err := client.Dial(ctx, client.Config{Addrs: config.Addrs, Token: secret.Value, TLS: secure})
	if err != nil {
		return nil, secret.Explain(err)
	}
	return &Client{link: link}, nil
}

func tokenOr(given, tlsDir string, find func(file, tlsDir string) (token.Token, error)) (token.Token, error) {
	if given == "" {
		return find("", tlsDir)
	}
	return token.Parse(given, "the config's Token field")
}

// Close drops the connection. Submitted jobs go on, and those of [Map] and [Client.Open] are cancelled.
// It does nothing to the client of a [Local] or a [Scheduler], which ends with its owner.
func (c *Client) Close() error {
	if c.borrowed {
		return nil
	}
	return c.link.Close()
}

// spareTasks keeps slices between submissions, since the link encodes what it is given.
var spareTasks = sync.Pool{New: func() any { return new([]job.Task) }}

// Submit returns once a scheduler has accepted the job, and waits for room if it is overloaded.
// The job outlives ctx. Nothing in spec is kept, so the caller may change it afterwards.
func (c *Client) Submit(ctx context.Context, spec JobSpec) (*Job, error) {
	settings, files, err := spec.settings(ctx, false)
	if err != nil {
		return nil, err
	}
	spare := spareTasks.Get().(*[]job.Task)
	tasks, err := (&batch{files: files}).convertInto(ctx, *spare, spec.Tasks)
	if err != nil {
		return nil, err
	}
	feed, err := c.link.Submit(ctx, settings, tasks, files.options(client.Options{}))
	*spare = reuse.Emptied(tasks)
	spareTasks.Put(spare)
	if err != nil {
		return nil, err
	}
	j := &Job{link: c.link, id: feed.ID(), submitted: feed, tasks: len(tasks)}
	if !feed.Delivered() {
		j.cleanup = runtime.AddCleanup(j, (*client.Job).Release, feed)
	}
	return j, nil
}

// Job is a handle on any scheduler's job. If there is no such job, its methods say so.
func (c *Client) Job(id string) *Job { return &Job{link: c.link, id: id} }
