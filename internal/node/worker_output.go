package node

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core"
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
	to      *peer
	attempt core.AttemptID
	killed  context.Context
	limit   int // of each stream; negative for none
	streams [2]stream

	chunking sync.Once
	token    uint64
	window   chan struct{} // holds one for each chunk under way; nil until the first
	unread   context.Context
	abandon  context.CancelFunc
}

type stream struct {
	*output
	which    job.Stream
	buffered []byte
	taken    int
	cut      bool
}

func newOutput(w *Worker, t work) *output {
	o := &output{worker: w, to: t.owner, attempt: t.ID, killed: t.ctx}
	if t.Streamed {
		o.limit = -1
	} else if t.owner != nil {
		o.limit = t.owner.hello.MaxOutput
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
	if !s.takeTurn() {
		s.cut = true
		return false
	}
	s.to.SendBulk(&wire.Chunk{
		Ack: wire.ChunkAck{Worker: s.worker.id, Token: s.token}, Attempt: s.attempt, Stream: s.which, Data: s.buffered,
	})
	s.to.Flush()
	s.buffered = s.buffered[:0]
	return true
}

func (o *output) beginChunks() {
	o.window = make(chan struct{}, chunkWindow)
	o.unread, o.abandon = context.WithCancel(context.Background())
	o.worker.step(func(core.Time) {
		o.worker.lastToken++
		o.token = o.worker.lastToken
		o.worker.outputs[o.token] = o
		if o.to == nil || !o.worker.current(o.to) {
			o.abandon()
		}
	})
}

func (o *output) takeTurn() bool {
	var giveUp <-chan time.Time
	for killed := o.killed.Done(); ; {
		select {
		case o.window <- struct{}{}:
			return o.unread.Err() == nil
		case <-o.unread.Done():
			return false
		case <-killed:
			killed, giveUp = nil, time.After(lastWords)
		case <-giveUp:
			o.abandon()
		}
	}
}

func (o *output) acknowledge() {
	select {
	case <-o.window:
	default:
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
		read = o.takeTurn()
	}
	o.abandon()
	o.worker.step(func(core.Time) { delete(o.worker.outputs, o.token) })
	cut := stdout.cut || stderr.cut || !read
	return &job.Process{Chunked: true, Truncated: cut, ChunksCut: cut}
}
