package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// chunkBytes is the size of a chunk. A smaller output travels with its result.
	chunkBytes = 64 << 10
	// chunkWindow is how many chunks of one attempt may be under way. Then the command blocks.
	chunkWindow = 8
	// killedReadTimeout is how long a killed command waits for a reader that takes nothing.
	killedReadTimeout = 2 * time.Second
)

var errUnread = errors.New("nobody reads this output any more")

// outputs is the attempts' outputs that travel in chunks.
type outputs struct {
	node *daemon.Node

	// These need the lock.
	byToken   map[uint64]*output
	lastToken uint64
}

func (all *outputs) add(o *output) (token uint64) {
	all.node.Step(func(proto.Time) {
		all.lastToken++
		token = all.lastToken
		all.byToken[token] = o
	})
	return token
}

func (all *outputs) remove(token uint64) {
	all.node.Step(func(proto.Time) { delete(all.byToken, token) })
}

// onAck needs the lock.
func (all *outputs) onAck(ack *wire.ChunkAck) {
	if o := all.byToken[ack.Token]; o != nil {
		o.acknowledge(ack.Number)
	}
}

// resend repeats over a new link what may have been lost with the last. It needs the lock.
func (all *outputs) resend(p *daemon.Peer) {
	for _, o := range all.byToken {
		for i := 0; o.owner == p.Hello.ID && i < len(o.underWay); i++ {
			all.node.SendBulk(p, o.underWay[i])
		}
	}
}

// abandon ends every wait for a reader. It needs the lock.
func (all *outputs) abandon() {
	for _, o := range all.byToken {
		o.abandon()
	}
}

// output captures what one attempt prints.
type output struct {
	all     *outputs
	owner   proto.NodeID
	attempt proto.AttemptID
	killed  context.Context
	limit   int // of each stream; negative for none
	// whole keeps all output for the result, since chunks would die with a journal's leader.
	whole   bool
	streams [2]stream

	chunking sync.Once
	token    uint64
	window   chan []byte // the buffers that are not under way; nil until the first chunk
	unread   context.Context
	abandon  context.CancelFunc

	// These need the lock.
	underWay []*wire.Chunk
	chunks   int
}

type stream struct {
	*output
	which    job.Stream
	buffered []byte
	taken    int
	cut      bool
}

func (all *outputs) capture(t work) *output {
	o := &output{all: all, owner: t.Owner, attempt: t.ID, killed: t.ctx, limit: t.maxOutput, whole: t.Owner.Durable()}
	if t.Streamed {
		o.limit = -1
	}
	o.streams = [2]stream{{output: o, which: job.Stdout}, {output: o, which: job.Stderr}}
	return o
}

func (s *stream) Write(data []byte) (int, error) {
	size := len(data)
	if s.limit >= 0 && s.taken+size > s.limit {
		data, s.cut = data[:s.limit-s.taken], true
	}
	s.taken += len(data)
	if s.whole {
		s.buffered, data = append(s.buffered, data...), nil
	}
	for len(data) > 0 {
		fits := min(len(data), chunkBytes-len(s.buffered))
		s.buffered, data = append(s.buffered, data[:fits]...), data[fits:]
		if len(s.buffered) < chunkBytes {
			continue
		}
		if err := s.flush(); err != nil {
			return 0, err
		}
	}
	return size, nil
}

func (s *stream) flush() error {
	s.chunking.Do(s.beginChunks)
	empty, ok := s.takeBuffer()
	if !ok {
		s.cut = true
		return errUnread
	}
	s.all.node.Step(func(proto.Time) { s.send(s.which, s.buffered) })
	s.buffered = empty
	return nil
}

// send needs the lock.
func (o *output) send(which job.Stream, data []byte) {
	node := o.all.node
	chunk := &wire.Chunk{Ack: wire.ChunkAck{Worker: node.ID, Token: o.token, Number: o.chunks}, Attempt: o.attempt, Stream: which, Data: data}
	o.underWay, o.chunks = append(o.underWay, chunk), o.chunks+1
	if p := node.Links.To(o.owner); p != nil {
		node.SendBulk(p, chunk)
	}
}

// chunked reports whether the output has outgrown a result.
func (o *output) chunked() bool { return o.window != nil }

func (o *output) beginChunks() {
	o.window = make(chan []byte, chunkWindow)
	for range chunkWindow {
		o.window <- nil
	}
	o.unread, o.abandon = context.WithCancel(context.Background())
	o.token = o.all.add(o)
}

// takeBuffer waits until the window has room for a chunk, and fails once nobody reads.
func (o *output) takeBuffer() (empty []byte, ok bool) {
	var giveUp <-chan time.Time
	for killed := o.killed.Done(); ; {
		select {
		case empty = <-o.window:
			return empty, o.unread.Err() == nil
		case <-o.unread.Done():
			return nil, false
		case <-killed:
			killed, giveUp = nil, time.After(killedReadTimeout)
			o.all.node.Step(func(proto.Time) {
				if !o.all.node.Linked(o.owner) {
					o.abandon()
				}
			})
		case <-giveUp:
			o.abandon()
		}
	}
}

func (o *output) acknowledge(number int) {
	for len(o.underWay) > 0 && o.underWay[0].Ack.Number <= number {
		o.window <- o.underWay[0].Data[:0]
		o.underWay = o.underWay[1:]
	}
}

// finish waits until every chunk has been read, since the result would overtake them.
func (o *output) finish() *job.Process {
	stdout, stderr := &o.streams[job.Stdout], &o.streams[job.Stderr]
	if !o.chunked() {
		return &job.Process{Stdout: stdout.buffered, Stderr: stderr.buffered, Truncated: stdout.cut || stderr.cut}
	}
	for _, s := range []*stream{stdout, stderr} {
		if len(s.buffered) > 0 {
			_ = s.flush() // it notes the cut
		}
	}
	read := true
	for i := 0; i < chunkWindow && read; i++ {
		_, read = o.takeBuffer()
	}
	o.abandon()
	o.all.remove(o.token)
	cut := stdout.cut || stderr.cut || !read
	return &job.Process{Chunked: true, Truncated: cut, ChunksCut: cut}
}
