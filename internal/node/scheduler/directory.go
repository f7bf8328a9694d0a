package scheduler

import (
	"slices"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// pageEntries is how many inherited owners fit one gossiped value.
const pageEntries = 48

// directory tells the cluster which owners a scheduler has inherited. An entry keeps its place, since pages spread one by one.
type directory struct {
	gossip *daemon.Gossip
	own    wire.Inherited
}

func (d *directory) add(owner proto.NodeID, term uint64) {
	at := slices.Index(d.own.Owners, 0)
	if at < 0 {
		at = len(d.own.Owners)
		d.own.Owners, d.own.Terms = append(d.own.Owners, 0), append(d.own.Terms, 0)
	}
	d.set(at, owner, term)
}

func (d *directory) remove(owner proto.NodeID) { d.set(slices.Index(d.own.Owners, owner), 0, 0) }

func (d *directory) set(at int, owner proto.NodeID, term uint64) {
	d.own.Owners[at], d.own.Terms[at] = owner, term
	page := at / pageEntries
	first, end := page*pageEntries, min(len(d.own.Owners), (page+1)*pageEntries)
	d.gossip.Publish(daemon.InheritedKey+daemon.Numbered(page), &wire.Inherited{Owners: d.own.Owners[first:end], Terms: d.own.Terms[first:end]})
}

// read finds the member that speaks for each inherited owner. Of two, that is the one in the later term, or else with the lower id.
func (d *directory) read(node *daemon.Node, members map[proto.NodeID]gossip.Member) map[proto.NodeID]speaker {
	hosts := map[proto.NodeID]speaker{}
	for id, m := range members {
		for n := 0; m.Role == gossip.Scheduler; n++ {
			key := daemon.InheritedKey + daemon.Numbered(n)
			value := d.gossip.Value(id, key)
			if value == nil {
				break
			}
			page := daemon.Decode[wire.Inherited](node.Log, key, value)
			for i := 0; page != nil && i < min(len(page.Owners), len(page.Terms)); i++ {
				owner, claim := page.Owners[i], speaker{id, page.Terms[i]}
				if other := hosts[owner]; claim.term > other.term || claim.term == other.term && id < other.member {
					hosts[owner] = claim
				}
			}
		}
	}
	return hosts
}
