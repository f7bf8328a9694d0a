package access

import (
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
)

// Register finds tokens by their secrets. It forgets none, so a revoked one stays revoked. It is safe for concurrent use.
type Register struct {
	Key Key

	byHash sync.Map // job.Ref to *Pass
}

// Enter takes a token that is new, or has been revoked. One goroutine at a time may call it.
func (r *Register) Enter(e Entry) {
	known, found := r.byHash.Load(e.Hash)
	if !found {
		known = newPass(e.Token())
	}
	if !e.Revoked.IsZero() {
		known.(*Pass).revoke()
	}
	if !found {
		r.byHash.Store(e.Hash, known)
		r.byHash.Store(hashOf(r.Key.TaskToken(e.ID)), known)
	}
}

// Admit gives the pass of a secret, or else why there is none.
func (r *Register) Admit(secret string) (*Pass, *job.Error) {
	known, found := r.byHash.Load(hashOf(secret))
	if !found {
		return nil, job.Errorf(job.Unauthorized, "this cluster knows no such tenant's token; ask its operator for one, from `harrier token create`")
	}
	pass := known.(*Pass)
	if pass.Life.Err() != nil {
		return nil, errRevoked(pass.ID)
	}
	return pass, nil
}
