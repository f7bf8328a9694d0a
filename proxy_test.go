package harrier_test

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/harrier-sched/harrier"
)

// proxy passes connections on to one address, and counts the bytes that go there.
type proxy struct {
	listener net.Listener
	bytes    atomic.Int64

	mu    sync.Mutex
	conns []net.Conn
}

func startProxy(t *testing.T, target string) *proxy {
	p := &proxy{listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	var copying sync.WaitGroup
	accepted := make(chan struct{})
	go func() {
		defer close(accepted)
		for from, err := p.listener.Accept(); err == nil; from, err = p.listener.Accept() {
			to, err := net.Dial("tcp", target)
			if err != nil {
				from.Close()
				continue
			}
			p.mu.Lock()
			p.conns = append(p.conns, from, to)
			p.mu.Unlock()
			copying.Go(func() { _, _ = io.Copy(to, io.TeeReader(from, p)); to.Close() })
			copying.Go(func() { _, _ = io.Copy(from, to); from.Close() })
		}
	}()
	t.Cleanup(func() {
		p.listener.Close()
		<-accepted
		p.drop()
		copying.Wait()
	})
	return p
}

func (p *proxy) Write(data []byte) (int, error) {
	p.bytes.Add(int64(len(data)))
	return len(data), nil
}

func (p *proxy) addr() string { return p.listener.Addr().String() }

func (p *proxy) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
}

// startProxiedWorker starts a worker that schedulers reach only through a proxy.
func startProxiedWorker(t *testing.T, s *harrier.Scheduler, config harrier.WorkerConfig) *proxy {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	p := startProxy(t, free.Addr().String())
	config.Listen, config.Advertise, config.GossipListen = free.Addr().String(), p.addr(), "127.0.0.1:0"
	check(t, free.Close())
	startWorker(t, s, config)
	return p
}

func dialThroughProxy(t *testing.T, s *harrier.Scheduler, others ...string) (*harrier.Client, *proxy) {
	p := startProxy(t, s.Addr())
	c := must(harrier.Dial(bounded(t), harrier.ClientConfig{Addrs: append([]string{p.addr()}, others...), Token: testToken}))
	t.Cleanup(func() { check(t, c.Close()) })
	return c, p
}
