package daemon

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const lookupTimeout = 5 * time.Second

// network is what a host knows of addresses. Tests replace it.
type network struct {
	lookup func(host string) []netip.Addr
	source func(to netip.Addr) netip.Addr // this host's address on the route there, if there is one
	own    func() []netip.Addr            // all but the loopback and link-local ones
}

var hostNetwork = network{
	lookup: func(host string) []netip.Addr {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // gossip or joining reports a name that is unknown
		for i := range ips {
			ips[i] = ips[i].Unmap()
		}
		return ips
	},
	source: func(to netip.Addr) netip.Addr {
		conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(to, 1))) // this sends nothing
		if err != nil {
			return netip.Addr{}
		}
		defer conn.Close()
		return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
	},
	own: func() (ips []netip.Addr) {
		addrs, _ := net.InterfaceAddrs() // with none, the user is asked
		for _, a := range addrs {
			if p, err := netip.ParsePrefix(a.String()); err == nil && p.Addr().IsGlobalUnicast() {
				ips = append(ips, p.Addr())
			}
		}
		return ips
	},
}

// advertisedHost is the host and the port in Advertise. Either may be empty.
func (c *Config) advertisedHost() (host, port string) {
	if host, port, err := net.SplitHostPort(c.Advertise); err == nil {
		return host, port
	}
	return strings.Trim(c.Advertise, "[]"), ""
}

// advertised is where the others are told to reach a daemon that listens at bound.
func (n network) advertised(c *Config, bound netip.AddrPort) (host, port string, err error) {
	host, port = c.advertisedHost()
	if port == "" {
		port = strconv.Itoa(int(bound.Port()))
	}
	ip := bound.Addr().Unmap()
	if host != "" && (ip.IsLoopback() || !n.namesOnlyLoopback(host)) {
		return host, port, nil
	}
	switch {
	case ip.IsUnspecified():
		ip, err = n.outwardAddress(c, host)
	case ip.IsLoopback():
		err = n.checkSeedsAreHere(c.Join, ip)
	}
	return ip.WithZone("").String(), port, err
}

// namesOnlyLoopback reports a name that is of no use to other hosts, as Debian's own name is.
func (n network) namesOnlyLoopback(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return false
	}
	ips := n.lookup(host)
	return len(ips) > 0 && !slices.ContainsFunc(ips, func(ip netip.Addr) bool { return !ip.IsLoopback() })
}

// outwardAddress picks one for a daemon that listens on all, and was given no name or a useless one.
func (n network) outwardAddress(c *Config, name string) (netip.Addr, error) {
	for _, seed := range n.addressesBeyondLoopback(c.Join) {
		if ip := n.source(seed); ip.IsValid() {
			return ip, nil
		}
	}
	if name == "" {
		return netip.Addr{}, job.Errorf(job.Invalid, "listen: %s is every address of this host; name the one that others should use with --advertise", c.Listen)
	}
	own := n.own()
	if slices.ContainsFunc(own, netip.Addr.Is4) {
		own = slices.DeleteFunc(own, netip.Addr.Is6)
	}
	if len(own) != 1 {
		return netip.Addr{}, job.Errorf(job.Invalid, "advertise: on this host %s is a loopback address, which others cannot reach; "+
			"give --advertise the IP address that they should use (it has %v)", name, own)
	}
	return own[0], nil
}

// checkSeedsAreHere refuses a daemon that could call its cluster, and could never be called back.
func (n network) checkSeedsAreHere(seeds []string, bound netip.Addr) error {
	for _, seed := range n.addressesBeyondLoopback(seeds) {
		if ip := n.source(seed); ip.IsValid() && !slices.Contains(n.own(), seed) {
			return job.Errorf(job.Invalid, "listen: %v is a loopback address, which the member at %v cannot reach; write --listen %s",
				bound, seed, net.JoinHostPort(ip.String(), "PORT"))
		}
	}
	return nil
}

// addressesBeyondLoopback resolves seeds, and puts IPv4 first, as gossip does for a name.
func (n network) addressesBeyondLoopback(seeds []string) (ips []netip.Addr) {
	for _, seed := range seeds {
		host, _, _ := net.SplitHostPort(seed) // Listen has checked it
		ips = append(ips, n.lookup(host)...)
	}
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return slices.DeleteFunc(ips, func(ip netip.Addr) bool { return !ip.IsGlobalUnicast() })
}

func (c *Config) resolve(flag, addr string) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	switch {
	case err != nil:
		return nil, job.Errorf(job.Invalid, "%s: %v; write HOST:PORT, such as 127.0.0.1:7420", flag, err)
	case !resolved.IP.IsLoopback() && c.TLS == nil && !c.Insecure:
		return nil, job.Errorf(job.Invalid, "%s: %s can be reached from other hosts, and the token would cross the network "+
			"in the clear; make certificates with `harrier init --dir D` and pass --tls-dir D, "+
			"or pass --insecure on a network that you trust", flag, addr)
	}
	return resolved, nil
}

// listenAddrs checks what a daemon needs to listen, and says where its port and its gossip go.
func (c *Config) listenAddrs() (port, gossipAt *net.TCPAddr, err error) {
	if c.Token == "" {
		return nil, nil, job.Errorf(job.Invalid, "token: there is none; every member of a cluster needs the same one")
	}
	for _, seed := range c.Join {
		if _, _, err := net.SplitHostPort(seed); err != nil {
			return nil, nil, job.Errorf(job.Invalid, "join: %q is not a member's address; write HOST:PORT, such as 127.0.0.1:7420", seed)
		}
	}
	port, err = c.resolve("listen", cmp.Or(c.Listen, c.defaultListen()))
	if err != nil {
		return nil, nil, err
	}
	gossipAt = &net.TCPAddr{IP: port.IP, Zone: port.Zone}
	if c.GossipListen != "" {
		gossipAt, err = c.resolve("gossip-listen", c.GossipListen)
	} else if port.Port != 0 {
		gossipAt.Port = port.Port + 1
	}
	return port, gossipAt, err
}
