package scheduler

import (
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

var errNotJoined = job.Errorf(job.Unavailable, "this scheduler has not joined its cluster yet; wait for /readyz")

// phase is an owner's standing in its cluster. It only moves forward.
type phase uint8

const (
	// joining knows too little to dial anybody, or to call a job lost.
	joining phase = iota
	// serving has the cluster's settings and members.
	serving
	// draining takes no new job.
	draining
	// leaving changes its jobs no more, since they are being handed over.
	leaving
)

// cluster is an owner's view of the members, and its standing among them. The other parts only read it.
type cluster struct {
	self    proto.NodeID
	phase   phase
	members map[proto.NodeID]gossip.Member
	others  []string // the addresses of the other schedulers
	// inherited has the address of each owner that some scheduler has inherited. Only a scheduler's own owner knows them.
	inherited map[proto.NodeID]string
	notices   notices // likewise
	heir      string  // where this owner has gone on, once it has left
}

// join follows the adoption of the cluster's settings.
func (c *cluster) join() { c.phase = serving }

// drain follows the order to stop.
func (c *cluster) drain() { c.phase = max(c.phase, draining) }

// leave follows the drain, if there is somewhere for the jobs to go.
func (c *cluster) leave() { c.phase = leaving }

// goOnAt follows a hand-over.
func (c *cluster) goOnAt(heir string) { c.heir = heir }

func (c *cluster) setInherited(addrs map[proto.NodeID]string) { c.inherited = addrs }

// otherOwners is the addresses of all other owners of ordinary jobs.
func (c *cluster) otherOwners() []string {
	return slices.AppendSeq(slices.Clone(c.others), maps.Values(c.inherited))
}

func (c *cluster) joined() bool { return c.phase != joining }

func (c *cluster) lists(id proto.NodeID) bool {
	_, listed := c.members[id]
	return listed
}

func (c *cluster) hasOwnerAt(addr string) bool {
	_, inherited := wire.SplitAddr(addr)
	return slices.Contains(c.others, addr) || c.inherited[inherited] == addr
}

// membersChange is how a list of members differs from the last.
type membersChange struct {
	newSchedulers []proto.NodeID
	gone          []proto.NodeID
	others        bool // the other schedulers' addresses differ
}

func (c *cluster) setMembers(members []gossip.Member) (change membersChange) {
	before, othersBefore := c.members, c.others
	c.members, c.others = make(map[proto.NodeID]gossip.Member, len(members)), nil
	for _, m := range members {
		id := proto.NodeID(m.ID)
		c.members[id] = m
		if m.Role != gossip.Scheduler {
			continue
		}
		if id != c.self {
			c.others = append(c.others, m.Addr)
		}
		if _, known := before[id]; !known {
			change.newSchedulers = append(change.newSchedulers, id)
		}
	}
	for id := range before {
		if !c.lists(id) {
			change.gone = append(change.gone, id)
		}
	}
	change.others = !slices.Equal(c.others, othersBefore)
	return change
}
