package worker

import (
	"context"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// chunkWindow is how many chunks of one attempt may be under way. Then the command blocks.
	chunkWindow = 8
	// killedReadTimeout is how long a killed command waits for a reader that takes nothing.
	killedReadTimeout = 2 * time.Second
)

// chunkers is the attempts whose output a client takes as it comes, over the links.
type chunkers struct {
	node *daemon.Node

	// These need the lock.
	byToken   map[uint64]*chunker
	lastToken uint64
}

func (all *chunkers) begin(of *taskContext) *chunker {
	c := &chunker{all: all, owner: of.owner, attempt: of.id, killed: of, window: make(chan []byte, chunkWindow)}
	for range chunkWindow {
		c.window <- nil
	}
	c.unread, c.abandon = context.WithCancel(context.Background())
	all.node.Step(func(proto.Time) {
		all.lastToken++
		c.token = all.lastToken
		all.byToken[c.token] = c
	})
	return c
}

// onAck needs the lock.
func (all *chunkers) onAck(ack *wire.ChunkAck) {
	if c := all.byToken[ack.Token]; c != nil {
		c.acknowledge(ack.Number)
	}
}

// resend repeats over a new link what may have been lost with the last. It needs the lock.
func (all *chunkers) resend(p *daemon.Peer) {
	for _, c := range all.byToken {
		for i := 0; c.owner == p.Hello.ID && i < len(c.underWay); i++ {
			all.node.SendBulk(p, c.underWay[i])
		}
	}
}

// abandon ends every wait for a reader. It needs the lock.
func (all *chunkers) abandon() {
	for _, c := range all.byToken {
		c.abandon()
	}
}

// chunker sends one attempt's output in chunks, as fast as they are read. One goroutine at a time may use it.
type chunker struct {
	all     *chunkers
	owner   proto.NodeID
	attempt proto.AttemptID
	killed  context.Context
	token   uint64
	window  chan []byte // the buffers that are not under way
	unread  context.Context
	abandon context.CancelFunc

	// These need the lock.
	underWay []*wire.Chunk
	chunks   int
}

// hasRoom reports whether send would return at once.
func (c *chunker) hasRoom() bool { return len(c.window) > 0 || c.unread.Err() != nil }

// send waits until the window has room. Once nobody reads, it drops the data.
func (c *chunker) send(which job.Stream, data []byte) {
	empty, ok := c.takeBuffer()
	if !ok {
		return
	}
	node := c.all.node
	chunk := &wire.Chunk{Attempt: c.attempt, Stream: which, Data: append(empty, data...)}
	node.Step(func(proto.Time) {
		chunk.Ack = wire.ChunkAck{Worker: node.ID, Token: c.token, Number: c.chunks}
		c.underWay, c.chunks = append(c.underWay, chunk), c.chunks+1
		if p := node.Links.To(c.owner); p != nil {
			node.SendBulk(p, chunk)
		}
	})
}

// takeBuffer waits until the window has room for a chunk, and fails once nobody reads.
func (c *chunker) takeBuffer() (empty []byte, ok bool) {
	var giveUp <-chan time.Time
	for killed := c.killed.Done(); ; {
		select {
		case empty = <-c.window:
			return empty, c.unread.Err() == nil
		case <-c.unread.Done():
			return nil, false
		case <-killed:
			killed, giveUp = nil, time.After(killedReadTimeout)
			c.all.node.Step(func(proto.Time) {
				if !c.all.node.Linked(c.owner) {
					c.abandon()
				}
			})
		case <-giveUp:
			c.abandon()
		}
	}
}

func (c *chunker) acknowledge(number int) {
	for len(c.underWay) > 0 && c.underWay[0].Ack.Number <= number {
		c.window <- c.underWay[0].Data[:0]
		c.underWay = c.underWay[1:]
	}
}

// finish waits until every chunk has been read, since the result would overtake them.
func (c *chunker) finish() (allRead bool) {
	allRead = true
	for i := 0; i < chunkWindow && allRead; i++ {
		_, allRead = c.takeBuffer()
	}
	c.abandon()
	c.all.node.Step(func(proto.Time) { delete(c.all.byToken, c.token) })
	return allRead
}
