package gossip

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	// sealedVersion begins every datagram that a member sends. The byte is not
	// authenticated, and memberlist trusts it to say how the rest is padded.
	sealedVersion = 1
	// maxDatagram is well over the 1,400 bytes that a member sends at most.
	maxDatagram   = 4 << 10
	receiveBuffer = 2 << 20
	bindAttempts  = 20
	errorPause    = 50 * time.Millisecond
)

// transport gives memberlist its sockets. Unlike the stock one, it ends dials
// and open streams when it shuts down, so a silent peer cannot hold up Close.
type transport struct {
	tcp        *net.TCPListener
	udp        *net.UDPConn
	advertised netip.AddrPort
	packets    chan *memberlist.Packet
	streams    chan net.Conn

	ctx     context.Context
	cancel  context.CancelFunc
	readers sync.WaitGroup
}

func listen(addr, advertise string) (*transport, error) {
	tcp, udp, err := bind(addr)
	if err != nil {
		return nil, fmt.Errorf("gossip: cannot listen on %q: %w; choose another host:port with --gossip-listen", addr, err)
	}
	bound := tcp.Addr().(*net.TCPAddr).AddrPort()
	ip, err := advertisedIP(advertise, bound.Addr().Unmap())
	if err != nil {
		return nil, errors.Join(
			fmt.Errorf("gossip: no address to advertise: %w; give this machine's name or IP with --advertise", err),
			tcp.Close(), udp.Close())
	}
	_ = udp.SetReadBuffer(receiveBuffer) // a smaller one only drops more in a burst
	t := &transport{
		tcp:        tcp,
		udp:        udp,
		advertised: netip.AddrPortFrom(ip, bound.Port()),
		packets:    make(chan *memberlist.Packet),
		streams:    make(chan net.Conn),
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.readers.Go(t.readPackets)
	t.readers.Go(t.acceptStreams)
	return t, nil
}

// bind opens one port for both TCP and UDP.
func bind(addr string) (*net.TCPListener, *net.UDPConn, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, nil, err
	}
	want, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, nil, err
	}
	for attempt := 1; ; attempt++ {
		tcp, err := net.ListenTCP("tcp", want)
		if err != nil {
			return nil, nil, err
		}
		udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: want.IP, Zone: want.Zone, Port: tcp.Addr().(*net.TCPAddr).Port})
		if err == nil {
			return tcp, udp, nil
		}
		_ = tcp.Close()
		if want.Port != 0 || attempt == bindAttempts || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, nil, err
		}
	}
}

// advertisedIP picks the literal IP that memberlist needs.
func advertisedIP(host string, bound netip.Addr) (netip.Addr, error) {
	if host == "" && !bound.IsUnspecified() {
		return bound, nil
	}
	ips, err := candidateIPs(host)
	if err != nil {
		return netip.Addr{}, err
	}
	// Debian maps a host's own name to 127.0.1.1, at which every other host would call itself.
	if _, notIP := netip.ParseAddr(host); host != "" && notIP != nil && !bound.IsLoopback() {
		if ips = slices.DeleteFunc(ips, netip.Addr.IsLoopback); len(ips) == 0 {
			return advertisedIP("", bound)
		}
	}
	wantV4 := bound.Is4() || bound.IsUnspecified()
	var best netip.Addr
	for _, ip := range ips {
		switch ip = ip.Unmap(); {
		case ip.IsUnspecified():
		case ip == bound:
			return ip, nil
		case !best.IsValid(), best.Is4() != wantV4 && ip.Is4() == wantV4:
			best = ip
		}
	}
	if !best.IsValid() {
		return best, fmt.Errorf("others cannot reach any of %v", ips)
	}
	return best, nil
}

// candidateIPs lists the addresses of host, or with none, of this machine.
func candidateIPs(host string) ([]netip.Addr, error) {
	if host != "" {
		ctx, cancel := context.WithTimeout(context.Background(), streamTimeout)
		defer cancel()
		return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	}
	addrs, err := net.InterfaceAddrs()
	var ips []netip.Addr
	for _, a := range addrs {
		if p, err := netip.ParsePrefix(a.String()); err == nil && p.Addr().IsGlobalUnicast() {
			ips = append(ips, p.Addr())
		}
	}
	if len(ips) == 0 {
		ips = append(ips, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	}
	return ips, err
}

func (t *transport) readPackets() {
	buf := make([]byte, maxDatagram)
	for t.ctx.Err() == nil {
		n, from, err := t.udp.ReadFromUDP(buf)
		if err != nil {
			sleep(t.ctx, errorPause)
			continue
		}
		if n == 0 || buf[0] != sealedVersion {
			continue
		}
		select {
		case t.packets <- &memberlist.Packet{Buf: bytes.Clone(buf[:n]), From: from, Timestamp: time.Now()}:
		case <-t.ctx.Done():
		}
	}
}

func (t *transport) acceptStreams() {
	for t.ctx.Err() == nil {
		conn, err := t.tcp.Accept()
		if err != nil {
			sleep(t.ctx, errorPause)
			continue
		}
		select {
		case t.streams <- t.track(conn):
		case <-t.ctx.Done():
		}
	}
}

// stream is a connection that closes with its transport.
type stream struct {
	net.Conn
	untrack func() bool
}

func (t *transport) track(conn net.Conn) net.Conn {
	return stream{conn, context.AfterFunc(t.ctx, func() { _ = conn.Close() })}
}

func (s stream) Close() error {
	s.untrack()
	return s.Conn.Close()
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.advertised.Addr().AsSlice(), int(t.advertised.Port()), nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }

func (t *transport) StreamCh() <-chan net.Conn { return t.streams }

func (t *transport) WriteTo(b []byte, addr string) (time.Time, error) {
	// Not a network error, or memberlist would go on to wait for indirect pings.
	if t.ctx.Err() != nil {
		return time.Time{}, ErrClosed
	}
	to, err := netip.ParseAddrPort(addr)
	if err == nil {
		_, err = t.udp.WriteToUDPAddrPort(b, to)
	}
	return time.Now(), err
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: timeout}
	conn, err := dialer.DialContext(t.ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return t.track(conn), nil
}

func (t *transport) Shutdown() error {
	t.cancel()
	err := errors.Join(t.tcp.Close(), t.udp.Close())
	t.readers.Wait()
	return err
}
