package gossip

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"go.uber.org/zap"
)

const (
	// A member that is cut off looks for the cluster at every tick. Others do so once in as many ticks as
	// there are members of their role, and calmTicks at least, so the load on a seed does not grow with the cluster.
	calmTicks    = 15
	lostPerRound = 3
)

// heal looks for the rest of the cluster, which memberlist never does once it
// has declared a member dead.
func (n *Node) heal() {
	n.view.expire(time.Now())
	for _, addr := range n.withinRoom(n.view.takeExchanges()) {
		n.spawn(func() { n.logRejoin(n.exchange(addr)) })
	}
	if rand.N(n.view.healOnceIn()) != 0 {
		return
	}
	if lost := n.lostTargets(); len(lost) > 0 {
		n.spawn(func() { n.rejoin(lost) })
	}
	if n.cfg.Seeds != nil && n.seeking.CompareAndSwap(false, true) {
		n.spawn(func() {
			seeds := n.seedTargets()
			n.seeking.Store(false)
			n.rejoin(seeds)
		})
	}
}

func (v *view) healOnceIn() (ticks int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.self.Role == Scheduler && len(v.schedulers)+len(v.workers) > 0:
		return max(calmTicks, len(v.schedulers))
	case len(v.schedulers) > 0:
		return max(calmTicks, v.sizeLocked())
	}
	return 1
}

// lostTargets picks a few vanished members to try: a scheduler, if there is one, and any others.
func (n *Node) lostTargets() []netip.AddrPort {
	lost := n.view.vanished()
	if i := slices.IndexFunc(lost, func(c contact) bool { return c.role == Scheduler }); i > 0 {
		lost[0], lost[i] = lost[i], lost[0]
	}
	var targets []netip.AddrPort
	for _, c := range lost[:min(lostPerRound, len(lost))] {
		targets = append(targets, c.addr)
	}
	return targets
}

func (n *Node) seedTargets() []netip.AddrPort {
	ctx, cancel := context.WithTimeout(n.ctx, streamTimeout)
	defer cancel()
	targets, err := n.resolve(n.cfg.Seeds(ctx))
	n.logRejoin(err)
	return targets
}

// rejoin joins those of the targets that are not members already.
func (n *Node) rejoin(targets []netip.AddrPort) {
	if targets = n.withinRoom(slices.DeleteFunc(targets, n.view.lists)); len(targets) > 0 {
		n.logRejoin(n.join(targets))
	}
}

// withinRoom leaves half of the exchanges for Join, so silent addresses cannot pile up.
func (n *Node) withinRoom(targets []netip.AddrPort) []netip.AddrPort {
	return shuffled(targets)[:min(len(targets), max(0, maxExchanges/2-len(n.exchanges)))]
}

func (n *Node) logRejoin(err error) {
	switch {
	case err == nil || n.ctx.Err() != nil:
	case errors.Is(err, ErrToken):
		n.log.Warn("cannot rejoin", zap.Error(err))
	default:
		n.log.Debug("cannot rejoin", zap.Error(err))
	}
}
