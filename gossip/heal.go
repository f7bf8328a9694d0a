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
	// A member that is cut off looks for the cluster at every healTick. Others
	// do so once in as many ticks as there are members, and calmTicks at least,
	// so the load on a seed does not grow with the cluster.
	healTick     = time.Second
	calmTicks    = 15
	lostPerRound = 3
)

// syncSoon asks for an exchange with addr at the next tick. One request waits at
// a time, since any member can tell all that the others can.
func (n *Node) syncSoon(addr netip.AddrPort) { n.syncWith.Store(&addr) }

// heal looks for the rest of the cluster, which memberlist never does once it
// has declared a member dead.
func (n *Node) heal() {
	seeking := make(chan struct{}, 1) // held while Seeds is asked
	for ok := true; ok; ok = sleep(n.ctx, healTick) {
		n.view.expire(time.Now())
		if addr := n.syncWith.Swap(nil); addr != nil {
			n.spawn(func() { n.logRejoin(n.exchange(*addr)) })
		}
		others := n.view.others()
		hasScheduler := n.cfg.Self.Role == Scheduler || slices.ContainsFunc(others, func(c contact) bool { return c.role == Scheduler })
		if len(others) > 0 && hasScheduler && rand.N(max(calmTicks, len(others))) != 0 {
			continue
		}
		if lost := n.lostTargets(); len(lost) > 0 {
			n.spawn(func() { n.rejoin(lost) })
		}
		if n.cfg.Seeds == nil {
			continue
		}
		select {
		case seeking <- struct{}{}:
			n.spawn(func() {
				seeds := n.seedTargets()
				<-seeking
				n.rejoin(seeds)
			})
		default:
		}
	}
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

// rejoin joins those of the targets that are not members already. It leaves
// half of the exchanges for Join, so silent addresses cannot pile up.
func (n *Node) rejoin(targets []netip.AddrPort) {
	others := n.view.others()
	targets = slices.DeleteFunc(shuffled(targets), func(addr netip.AddrPort) bool {
		return slices.ContainsFunc(others, func(c contact) bool { return c.addr == addr })
	})
	if room := maxExchanges/2 - len(n.exchanges); room > 0 && len(targets) > 0 {
		n.logRejoin(n.join(targets[:min(room, len(targets))]))
	}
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
