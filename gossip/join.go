package gossip

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// stragglerWait is how long a join that has succeeded waits for slower peers.
	stragglerWait = 300 * time.Millisecond
	maxExchanges  = 32
)

// Join exchanges members and values with the given gossip addresses (host:port),
// and then with every scheduler, so that they need not wait to hear of this member.
// It makes one attempt, and succeeds if any address answers; Members and Value then
// hold what those knew. This member's own address is skipped.
func (n *Node) Join(addrs ...string) error {
	if n.ctx.Err() != nil {
		return ErrClosed
	}
	targets, lookupErr := n.resolve(addrs)
	if len(targets) == 0 {
		return lookupErr
	}
	if err := n.join(targets); err != nil {
		return errors.Join(err, lookupErr)
	}
	return nil
}

func (n *Node) join(targets []netip.AddrPort) error {
	if err := n.exchangeAll(targets, nil); err != nil {
		return err
	}
	rest := slices.DeleteFunc(n.view.knownSchedulers(), func(addr netip.AddrPort) bool { return slices.Contains(targets, addr) })
	giveUp := time.After(stragglerWait)
	if n.cfg.Self.Role == Scheduler && len(n.view.others(Scheduler)) == 0 {
		giveUp = nil // it has met only workers, which cannot let it into the pool
	}
	_ = n.exchangeAll(rest, giveUp) // the roll call finds those that were missed
	if n.view.awaitsRoll() {
		select {
		case <-n.hasRoll:
		case <-time.After(streamTimeout):
		case <-n.ctx.Done():
		}
	}
	return nil
}

// resolve looks names up here because memberlist's lookups cannot be cancelled.
func (n *Node) resolve(addrs []string) ([]netip.AddrPort, error) {
	ctx, cancel := context.WithTimeout(n.ctx, streamTimeout)
	defer cancel()
	var targets []netip.AddrPort
	var errs []error
	for _, addr := range addrs {
		host, portText, _ := net.SplitHostPort(addr)
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil || host == "" {
			errs = append(errs, fmt.Errorf("gossip: cannot join %q: write it as host:port", addr))
			continue
		}
		ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			errs = append(errs, fmt.Errorf("gossip: cannot join %s: %w", addr, err))
		}
		for _, ip := range ips {
			if target := netip.AddrPortFrom(ip.Unmap(), uint16(port)); target != n.view.self.gossip && !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	return targets, errors.Join(errs...)
}

// exchangeAll exchanges state with the targets in parallel, and fails if all of them do.
// It waits for all, but only until giveUp, which a first success sets if it is nil.
// Exchanges that are still going then finish in the background.
func (n *Node) exchangeAll(targets []netip.AddrPort, giveUp <-chan time.Time) error {
	outcomes := make(chan error, len(targets))
	for _, addr := range targets {
		n.spawn(func() { outcomes <- n.exchange(addr) })
	}
	var errs []error
	for range targets {
		select {
		case err := <-outcomes:
			if err != nil {
				errs = append(errs, err)
			} else if giveUp == nil {
				giveUp = time.After(stragglerWait)
			}
		case <-giveUp:
			return nil
		case <-n.ctx.Done():
			return ErrClosed
		}
	}
	if len(errs) < len(targets) {
		return nil
	}
	return errors.Join(errs...)
}

func (n *Node) exchange(addr netip.AddrPort) error {
	select {
	case n.exchanges <- struct{}{}:
		defer func() { <-n.exchanges }()
	case <-n.ctx.Done():
		return ErrClosed
	}
	_, err := n.list.Join([]string{addr.String()})
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "no installed keys could decrypt"): // memberlist passes on only the text
		return fmt.Errorf("%w: %s has another; copy the token from that machine", ErrToken, addr)
	case errors.Unwrap(err) != nil: // a list of one error, printed on several lines
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("gossip: %w", err)
}
