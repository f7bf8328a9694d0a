package daemon

import (
	"net"
	"net/netip"
	"strings"
	"testing"
)

// debianHost maps its own name to loopback, and has an address on each of the given networks.
func debianHost(own ...string) network {
	parse := func(texts ...string) (ips []netip.Addr) {
		for _, text := range texts {
			ips = append(ips, netip.MustParseAddr(text))
		}
		return ips
	}
	names := map[string][]string{"me": {"127.0.1.1"}, "public": {"10.0.0.6"}, "head": {"10.0.0.5"}, "unknown": nil}
	return network{
		lookup: func(host string) []netip.Addr {
			if ips, isName := names[host]; isName {
				return parse(ips...)
			}
			return parse(host)
		},
		source: func(to netip.Addr) netip.Addr {
			for _, ip := range parse(own...) {
				if netip.PrefixFrom(ip, 24).Contains(to) {
					return ip
				}
			}
			return netip.Addr{}
		},
		own: func() []netip.Addr { return parse(own...) },
	}
}

func TestADaemonAdvertisesAnAddressThatOthersCanReach(t *testing.T) {
	one, two := debianHost("10.0.0.6", "fd00::6"), debianHost("172.17.0.1", "10.0.0.6")
	for _, c := range []struct {
		host                         network
		bound, advertise, join, want string
	}{
		{two, "0.0.0.0", "me", "head:1", "10.0.0.6:7"},
		{two, "::", "me:9", "me:1 unknown:1 head:1", "10.0.0.6:9"},
		{two, "0.0.0.0", "", "10.0.0.5:1", "10.0.0.6:7"},
		{two, "10.0.0.6", "me", "", "10.0.0.6:7"},
		{one, "0.0.0.0", "me", "", "10.0.0.6:7"},
		{two, "0.0.0.0", "me", "", "it has [172.17.0.1 10.0.0.6]"},
		{one, "0.0.0.0", "", "", "with --advertise"},
		{two, "0.0.0.0", "public", "head:1", "public:7"},
		{two, "0.0.0.0", "127.0.0.1", "", "127.0.0.1:7"},
		{two, "127.0.1.1", "me", "", "me:7"},
		{two, "127.0.0.1", "", "me:1 public:1", "127.0.0.1:7"},
		{two, "127.0.1.1", "", "head:1", "write --listen 10.0.0.6:PORT"},
	} {
		cfg := Config{Advertise: c.advertise, Join: strings.Fields(c.join)}
		host, port, err := c.host.advertised(&cfg, netip.AddrPortFrom(netip.MustParseAddr(c.bound), 7))
		if err == nil && net.JoinHostPort(host, port) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("on %s with --advertise %q and --join %q: got %s:%s, %v; want %s", c.bound, c.advertise, c.join, host, port, err, c.want)
		}
	}
}
