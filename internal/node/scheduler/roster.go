package scheduler

import (
	"fmt"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// keptChanges is how far behind a watcher may be, and still be told of each change.
const keptChanges = 4096

// roster is the workers that have been linked and not given up, for clients that watch them.
// A link that merely drops changes nothing.
type roster struct {
	node    *daemon.Node
	gossip  *daemon.Gossip
	cluster *cluster

	present  map[proto.NodeID]job.Worker
	changes  []job.WorkerChange // the latest
	count    int                // of all changes
	watchers map[call]bool      // for the next change
}

func (r *roster) joined(hello *wire.Hello, policy proto.Policy) {
	if _, known := r.present[hello.ID]; !known {
		r.present[hello.ID] = daemon.DescribeWorker(&hello.Worker, hello.Status, policy)
		r.announce(job.WorkerChange{Worker: r.present[hello.ID]})
	}
}

func (r *roster) left(id proto.NodeID) {
	if worker, known := r.present[id]; known {
		delete(r.present, id)
		r.announce(job.WorkerChange{Worker: worker, Left: true})
	}
}

func (r *roster) announce(change job.WorkerChange) {
	r.changes, r.count = append(r.changes[max(0, len(r.changes)-keptChanges+1):], change), r.count+1
	for c := range r.watchers {
		c.answer(&wire.RosterChanges{Cursor: r.cursor(), Changes: []job.WorkerChange{change}})
	}
	clear(r.watchers)
}

func (r *roster) cursor() string { return fmt.Sprintf("%x %d", uint64(r.node.ID), r.count) }

// watch answers with the changes after a cursor, once there are any. For a cursor that is too old,
// or another scheduler's, it lists the workers instead.
func (r *roster) watch(c call, cursor string) wire.Reply {
	if !r.node.Ready() && r.gossip.Started() && r.cluster.phase != draining {
		return failed(errNotJoined) // its list would make every worker seem to have left
	}
	var issuer uint64
	var seen int
	_, err := fmt.Sscanf(cursor, "%x %d", &issuer, &seen)
	missed := r.count - seen
	switch {
	case err != nil || proto.NodeID(issuer) != r.node.ID || missed < 0 || missed > len(r.changes):
		return &wire.Roster{Cursor: r.cursor(), Workers: slices.Collect(maps.Values(r.present))}
	case missed > 0:
		return &wire.RosterChanges{Cursor: r.cursor(), Changes: r.changes[len(r.changes)-missed:]}
	}
	r.watchers[c] = true
	return nil
}

func (r *roster) release(c call) { delete(r.watchers, c) }

func (r *roster) releaseAll(client *clientLink) {
	maps.DeleteFunc(r.watchers, func(c call, _ bool) bool { return c.client == client })
}
