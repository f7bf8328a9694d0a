package scheduler

import (
	"context"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/charter"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// reception lets in the holders of tenants' tokens. Each token that is used gets a client of its own, through which its
// HTTP requests go. So whatever they ask, here or at another scheduler, is held to the rules of a link with that token.
type reception struct {
	host     *Scheduler
	register access.Register
	api      func(*client.Client, *access.Pass) fasthttp.RequestHandler // nil if the scheduler has none

	mu      sync.Mutex
	tenants map[*access.Pass]*daemon.Tenant
	life    context.Context
	end     context.CancelFunc
	closing sync.WaitGroup
}

func newReception(host *Scheduler) *reception {
	r := &reception{host: host, register: access.Register{Key: access.Key(host.cfg.Token)}, tenants: map[*access.Pass]*daemon.Tenant{}}
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

func (r *reception) onCharter(record *charter.Record) {
	for _, e := range tokensIn(record) {
		r.register.Enter(e)
	}
}

// admit takes no token until the scheduler has caught up, since its data folder may not know of a revocation.
func (r *reception) admit(secret string) (*daemon.Tenant, error) {
	if r.host.charter.Current() == nil {
		return nil, errNotJoined
	}
	pass, refusal := r.register.Admit(secret)
	if refusal != nil {
		return nil, refusal
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if tenant := r.tenants[pass]; tenant != nil {
		return tenant, nil
	}
	if r.life.Err() != nil {
		return nil, errStopped
	}
	return r.open(pass)
}

var errStopped = job.Errorf(job.Unavailable, "this scheduler has stopped; ask another")

// open needs the reception's lock.
func (r *reception) open(pass *access.Pass) (*daemon.Tenant, error) {
	s := r.host
	inner, hello, err := s.Member.PipeAs(pass, wire.Hello{Role: wire.Client, Host: s.Node.ID})
	if err != nil {
		return nil, errStopped
	}
	with := s.Member.Credentials()
	with.Token = r.register.Key.TaskToken(pass.ID)
	stored := &tenantStore{pass: pass, kept: s.outputs, blobs: s.blobs}
	stored.client = client.Over(inner, hello.MaxOutput, stored, with)
	tenant := &daemon.Tenant{Pass: pass, Kept: stored, Blobs: stored}
	if r.api != nil {
		tenant.API = r.api(stored.client, pass)
	}
	r.tenants[pass] = tenant
	r.closing.Go(func() {
		select {
		case <-pass.Life.Done():
		case <-r.life.Done():
		}
		_ = stored.client.Close() // it never fails
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.tenants, pass)
	})
	return tenant, nil
}

// close returns once the tokens' clients are closed. It may be called again.
func (r *reception) close() {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.closing.Wait()
}

// clients is how many it has.
func (r *reception) clients() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.tenants)
}
