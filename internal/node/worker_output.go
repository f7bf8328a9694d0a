package node

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// chunkBytes is the size of a chunk. A smaller output travels with its result.
	chunkBytes = 64 << 10
	// chunkWindow is how many chunks of one attempt may be under way. Then the command blocks.
	chunkWindow = 8
	// lastWords is how long a killed command waits for a reader that takes nothing.
	lastWords = 2 * time.Second
)

var errUnread = errors.New("nobody reads this output any more")

// output captures what one attempt prints.
type output struct {
	worker  *Worker
	owner   proto.NodeID
	attempt proto.AttemptID
	killed  context.Context
	limit   int // of each stream; negative for none
	// whole keeps it for the result, since chunks would die with a journal's leader.
	whole   bool
	streams [2]stream

	chunking sync.Once
	token    uint64
	window   chan []byte // the buffers that are not under way; nil until the first chunk
	unread   context.Context
	abandon  context.CancelFunc

	// Guarded by the worker's lock.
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

func newOutput(w *Worker, t work) *output {
	o := &output{worker: w, owner: t.Owner, attempt: t.ID, killed: t.ctx, limit: t.maxOutput, whole: t.Owner.Durable()}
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
	if s.taken += len(data); s.whole {
		s.buffered, data = append(s.buffered, data...), nil
	}
	for len(data) > 0 {
		fits := min(len(data), chunkBytes-len(s.buffered))
		s.buffered, data = append(s.buffered, data[:fits]...), data[fits:]
		if len(s.buffered) == chunkBytes && !s.flush() {
			return 0, errUnread
		}
	}
	return size, nil
}

func (s *stream) flush() bool {
	s.chunking.Do(s.beginChunks)
	spare, ok := s.takeTurn()
	if !ok {
		s.cut = true
		return false
	}
	w := s.worker
	w.step(func(proto.Time) {
		chunk := &wire.Chunk{
			Ack: wire.ChunkAck{Worker: w.id, Token: s.token, Number: s.chunks}, Attempt: s.attempt, Stream: s.which, Data: s.buffered,
		}
		s.underWay, s.chunks = append(s.underWay, chunk), s.chunks+1
		if p := w.peers.To(s.owner); p != nil {
			p.SendBulk(chunk)
			w.flushLater(p)
		}
	})
	s.buffered = spare
	return true
}

// resendChunks repeats over a new link what may have been lost with the last.
func (w *Worker) resendChunks(p *peer) {
	for _, o := range w.outputs {
		for i := 0; o.owner == p.hello.ID && i < len(o.underWay); i++ {
			p.SendBulk(o.underWay[i])
		}
	}
}

func (o *output) beginChunks() {
	o.window = make(chan []byte, chunkWindow)
	for range chunkWindow {
		o.window <- nil
	}
	o.unread, o.abandon = context.WithCancel(context.Background())
	o.worker.step(func(proto.Time) {
		o.worker.lastToken++
		o.token = o.worker.lastToken
		o.worker.outputs[o.token] = o
	})
}

func (o *output) takeTurn() (spare []byte, ok bool) {
	var giveUp <-chan time.Time
	for killed := o.killed.Done(); ; {
		select {
		case spare = <-o.window:
			return spare, o.unread.Err() == nil
		case <-o.unread.Done():
			return nil, false
		case <-killed:
			killed, giveUp = nil, time.After(lastWords)
			o.worker.step(func(proto.Time) {
				if o.worker.peers.To(o.owner) == nil {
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
	if o.window == nil {
		return &job.Process{Stdout: stdout.buffered, Stderr: stderr.buffered, Truncated: stdout.cut || stderr.cut}
	}
	for _, s := range []*stream{stdout, stderr} {
		if len(s.buffered) > 0 {
			s.flush()
		}
	}
	read := true
	for i := 0; i < chunkWindow && read; i++ {
		_, read = o.takeTurn()
	}
	o.abandon()
	o.worker.step(func(proto.Time) { delete(o.worker.outputs, o.token) })
	cut := stdout.cut || stderr.cut || !read
	return &job.Process{Chunked: true, Truncated: cut, ChunksCut: cut}
}
