package scheduler

import (
	"context"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// lingering is how long an inherited owner stays linked after its last job, for the last words of that job's attempts.
const lingering = proto.StopTimeout

// sleep is the state of an inherited owner's links. It has them only while it runs a job, since it may be kept
// for weeks. A nil sleep is that of an owner which is always linked. The methods need the owner's lock.
type sleep struct {
	awake   bool
	wanted  bool
	waiting []func(proto.Time)
}

func (sl *sleep) isAwake() bool { return sl == nil || sl.awake }

// wakesFor reports whether the owner must first link to the workers. If so, it takes the request up again once that is done.
func (o *owner) wakesFor(c call, request wire.Request) bool {
	sl := o.sleep
	if sl.isAwake() {
		return false
	}
	sl.wanted, sl.waiting = true, append(sl.waiting, func(now proto.Time) { c.answer(o.onRequest(now, c, request)) })
	return true
}

// wake follows the opening of the links.
func (sl *sleep) wake(now proto.Time) {
	waiting := sl.waiting
	sl.awake, sl.wanted, sl.waiting = true, false, nil
	for _, then := range waiting {
		then(now)
	}
}

func (sl *sleep) fallAsleep() { sl.awake = false }

// awaitIdle returns once an inherited owner has had no unfinished job for a while, and has closed its links.
func (o *owner) awaitIdle(ctx context.Context) error {
	for idle := false; !idle; {
		if err := o.node.Await(ctx, func() bool { return o.store.Live() == 0 }); err != nil {
			return err
		}
		if err := daemon.Pause(ctx, lingering); err != nil {
			return err
		}
		o.node.Step(func(proto.Time) {
			idle = o.store.Live() == 0 && o.cluster.phase != leaving
			if idle {
				o.sleep.fallAsleep()
				o.links.hangUp()
			}
		})
	}
	return o.node.Await(ctx, func() bool { return len(o.dialler.dialling) == 0 })
}
