package journal

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// bottleneck is a slow network with one queue for all connections, which drops nothing.
type bottleneck struct {
	bytesPerSecond int
	carried        atomic.Int64
	dead           atomic.Bool // it takes bytes, and delivers none

	mu        sync.Mutex
	busyUntil time.Time
}

func (b *bottleneck) arrivalOf(size int) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.busyUntil = time.Now().Add(max(0, time.Until(b.busyUntil)) + time.Duration(size)*time.Second/time.Duration(b.bytesPerSecond))
	return b.busyUntil
}

// slowConn writes through a bottleneck, once there is one. Like a socket, it takes much at once.
type slowConn struct {
	net.Conn
	through *atomic.Pointer[bottleneck]
	last    chan struct{} // closed when the last write has arrived
}

func newSlowConn(conn net.Conn, through *atomic.Pointer[bottleneck]) *slowConn {
	c := &slowConn{conn, through, make(chan struct{})}
	close(c.last)
	return c
}

func (c *slowConn) Write(p []byte) (int, error) {
	b := c.through.Load()
	if b == nil {
		return c.Conn.Write(p)
	}
	data, arrival, previous, arrived := bytes.Clone(p), b.arrivalOf(len(p)), c.last, make(chan struct{})
	c.last = arrived
	go func() {
		defer close(arrived)
		time.Sleep(time.Until(arrival))
		if <-previous; !b.dead.Load() {
			n, _ := c.Conn.Write(data)
			b.carried.Add(int64(n))
		}
	}()
	return len(p), nil
}

// Close is not heard across a dead network.
func (c *slowConn) Close() error {
	if b := c.through.Load(); b != nil && b.dead.Load() {
		return c.SetDeadline(time.Now())
	}
	return c.Conn.Close()
}

func (p *peer) slowTo(bytesPerSecond int) *bottleneck {
	b := &bottleneck{bytesPerSecond: bytesPerSecond}
	p.inbound.Store(b)
	return b
}

// inFakeTime gives a test three peers that agree.
func inFakeTime(t *testing.T, snapshotBytes int64, test func(t *testing.T, c *cluster, leader *peer, followers []*peer)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Hour) }) // for the queues to empty
		c := newCluster(t)
		c.snapshotBytes = snapshotBytes
		peers := c.startEmpty(3, 3)
		c.write(1, 0, peers...)
		c.agree(peers...)
		leader := c.leader(peers...)
		test(t, c, leader, without(peers, leader))
	})
}

func TestLargeCommitsCrossASlowNetworkOnceAndUnderOneLeader(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and other tests run the same goroutines")
	}
	inFakeTime(t, 0, func(t *testing.T, c *cluster, leader *peer, followers []*peer) {
		const rate = 250_000 // at which even one batch outlasts the stall timeout
		network := followers[0].slowTo(rate)
		followers[1].slowTo(rate)
		term := leader.term.Load()
		defer time.AfterFunc(10*time.Minute, func() { leader.stop(errClosed) }).Stop()
		var wait func() error
		for _, item := range []string{"a", "b", "c"} {
			wait = term.Append([]byte(item + strings.Repeat(" ", callBytes)))
			c.acknowledged = append(c.acknowledged, item)
		}
		must(t, wait())
		c.agree(followers...)
		if carried := network.carried.Load(); carried > 4*callBytes {
			t.Errorf("%d bytes were sent for three batches of %d", carried, callBytes)
		}
	})
}

// lagBehindASnapshot returns once a follower has begun to get a snapshot that takes it over 16 s.
func (c *cluster) lagBehindASnapshot(leader, lagging *peer) *bottleneck {
	lagging.disconnect()
	for _, letter := range "abcd" {
		item := strings.Repeat(string(letter), 1<<20)
		must(c.t, leader.term.Load().Append([]byte(item))())
		c.acknowledged = append(c.acknowledged, item)
	}
	synctest.Wait()
	must(c.t, leader.raft.Snapshot().Error())
	network := lagging.slowTo(200_000)
	lagging.connect()
	// The first item may come as an entry, from a call that was being retried.
	eventually(c.t, "the snapshot to start", func() bool { return network.carried.Load() > 3<<19 })
	return network
}

func TestASnapshotCrossesASlowNetwork(t *testing.T) {
	inFakeTime(t, 1<<20, func(t *testing.T, c *cluster, leader *peer, followers []*peer) {
		network := c.lagBehindASnapshot(leader, followers[0])
		for megabytes := int64(1); megabytes <= 4; megabytes++ {
			eventually(t, "the snapshot to go on", func() bool { return network.carried.Load() > megabytes<<20 })
		}
		c.agree(followers...)
		if restores := followers[0].state.restores; restores != 1 {
			t.Errorf("the follower restored %d snapshots", restores)
		}
	})
}

func TestAFollowerVotesAgainWhenItsSnapshotStopsComing(t *testing.T) {
	inFakeTime(t, 1<<20, func(_ *testing.T, c *cluster, leader *peer, followers []*peer) {
		c.lagBehindASnapshot(leader, followers[0]).dead.Store(true)
		leader.kill()
		time.Sleep(time.Second) // until its connections have closed, unheard
		followers[0].inbound.Store(nil)
		time.Sleep(stallTimeout)
		c.write(1, 0, followers...)
		c.agree(followers...)
	})
}
