package daemon

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/link"
)

// goroutines is all that must end with a node.
type goroutines struct {
	cancel     context.CancelFunc  // ends the node's Life
	links      map[*link.Link]bool // those that are being served; needs the lock
	serving    sync.WaitGroup      // their goroutines
	background sync.WaitGroup
}

// Go runs a function that ends with the node's Life, and that stopping waits for.
// A step that may come after the node has stopped must first see that it is not Closed.
func (n *Node) Go(f func()) { n.threads.background.Go(f) }

// Closed reports whether the node has begun to close its links. It needs the lock.
func (n *Node) Closed() bool { return n.closed }

// Own runs serve with a link that stopping will close and wait for.
func (n *Node) Own(l *link.Link, serve func()) {
	n.mu.Lock()
	closed := n.closed
	if !closed {
		n.threads.links[l] = true
		n.threads.serving.Add(1)
	}
	n.mu.Unlock()
	defer l.Abort(errStopped)
	if closed {
		return
	}
	defer n.threads.serving.Done()
	defer func() {
		if cause := recover(); cause != nil {
			n.Log.Error("a link's handler panicked", zap.Any("cause", cause), zap.Stack("stack"))
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.threads.links, l)
	}()
	serve()
}

// Stop ends a node that is no Member's.
func (n *Node) Stop() {
	n.End()
	n.closeLinks()
	n.threads.background.Wait()
}

// Stop closes the ports, the links and gossip. It may be called again.
func (m *Member) Stop() {
	m.stopped.Do(func() {
		m.Node.End()
		for _, p := range m.ports {
			p.close()
		}
		m.Node.closeLinks()
		m.Gossip.close()
		m.Node.threads.background.Wait()
		m.Stores.Close()
		if err := m.Store.Close(); err != nil {
			m.Node.Log.Warn("cannot close the store", zap.Error(err))
		}
	})
}

// End ends the node's Life, and does not wait. Stop must follow.
func (n *Node) End() {
	n.SetReady(false)
	n.threads.cancel()
}

// closeLinks sends what is pending, and waits for the goroutines that serve the links.
func (n *Node) closeLinks() {
	n.mu.Lock()
	n.closed = true
	n.timer.Stop()
	for l := range n.threads.links {
		l.Close()
	}
	n.mu.Unlock()
	n.threads.serving.Wait()
}
