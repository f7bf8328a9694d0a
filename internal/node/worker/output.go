package worker

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// flushBytes and flushDelay are how much output gathers in memory, and for how long, before it is passed on.
	flushBytes = job.MaxInlineOutput
	flushDelay = 50 * time.Millisecond
	// tailBytes is how much of the end of stderr is kept, to explain a failure.
	tailBytes = 4 << 10
)

// output captures what one attempt prints. It passes that on to the store, and to a client that takes chunks.
// The small output of a quick command is never passed on, and only travels in its result.
type output struct {
	runner *runner
	work   work
	large  atomic.Bool // it has outgrown a result
	passed atomic.Bool // some of it has been passed on

	mu      sync.Mutex
	streams [2]stream
	timer   *time.Timer // nil unless some output waits to be passed on
	ended   bool
	chunks  *chunker // nil until the first chunk
}

type stream struct {
	*output
	which  job.Stream
	size   int64
	recent []byte  // the last bytes; all of them until the output is large
	fresh  int     // how many of those have yet to be passed on
	tail   []byte  // of stderr, what came just before those
	start  []byte  // for a result that can point to no store
	upload *upload // nil until the stream is first passed on
}

func (r *runner) capture(t work) *output {
	o := &output{runner: r, work: t}
	o.streams = [2]stream{{output: o, which: job.Stdout}, {output: o, which: job.Stderr}}
	return o
}

func (s *stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent, s.fresh, s.size = append(s.recent, data...), s.fresh+len(data), s.size+int64(len(data))
	if s.streams[job.Stdout].size+s.streams[job.Stderr].size > job.MaxInlineOutput {
		s.large.Store(true)
	}
	if s.fresh > flushBytes {
		s.flush()
	} else if s.timer == nil {
		s.timer = time.AfterFunc(flushDelay, s.flushLate)
	}
	return len(data), nil
}

// flushLate does not wait for a slow client, which would hold the command back for a few bytes.
func (o *output) flushLate() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.timer = nil
	for i := 0; i < len(o.streams) && !o.ended; i++ {
		if o.chunks != nil && !o.chunks.hasRoom() {
			o.timer = time.AfterFunc(flushDelay, o.flushLate)
			return
		}
		o.streams[i].flush()
	}
}

// flush passes on what is fresh, and forgets it if the output is large.
func (s *stream) flush() {
	if len(s.recent) == 0 {
		return
	}
	s.passed.Store(true)
	s.sendChunk()
	if s.upload == nil && s.runner.uploads.take(s.work) {
		s.upload = s.runner.uploads.begin(s.work, s.which, s.large.Load)
	}
	if s.upload != nil {
		s.upload.add(s.size-int64(len(s.recent)), s.recent)
	}
	if s.large.Load() {
		s.forget()
	}
}

func (s *stream) sendChunk() {
	if s.work.Streamed && s.fresh > 0 {
		if s.chunks == nil {
			s.chunks = s.runner.chunkers.begin(s.work.ctx)
		}
		s.chunks.send(s.which, s.recent[len(s.recent)-s.fresh:])
	}
	s.fresh = 0
}

func (s *stream) forget() {
	if s.work.Streamed && s.start == nil {
		s.start = slices.Clone(s.recent[:min(len(s.recent), job.MaxInlineOutput)])
	}
	if s.which == job.Stderr {
		s.tail = s.lastBytes()
	}
	s.recent = s.recent[:0]
}

func (s *stream) lastBytes() []byte {
	last := func(data []byte) []byte { return data[max(0, len(data)-tailBytes):] }
	return last(slices.Concat(s.tail, last(s.recent)))
}

func (o *output) endOfStderr() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.streams[job.Stderr].lastBytes()
}

// noteExit lifts the timeout, since the time that the output takes to arrive is not the command's.
func (o *output) noteExit() {
	if o.passed.Load() || o.large.Load() {
		o.runner.node.Step(func(proto.Time) { o.work.Exited() })
	}
}

// finish follows the last Write. It returns once the output is where the Process says, or with the reason why it is not all there.
func (o *output) finish() (*job.Process, error) {
	o.noteExit()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended = true
	if o.timer != nil {
		o.timer.Stop()
	}
	for i := range o.streams {
		if o.large.Load() {
			o.streams[i].flush()
		} else if o.chunks != nil {
			o.streams[i].sendChunk()
		}
	}
	p := &job.Process{Chunked: o.chunks != nil}
	if p.Chunked {
		p.ChunksCut = !o.chunks.finish()
	}
	stdout, stderr := &o.streams[job.Stdout], &o.streams[job.Stderr]
	if !o.large.Load() {
		stdout.upload.discard()
		stderr.upload.discard()
		p.Stdout, p.Stderr = stdout.recent, stderr.recent
		return p, nil
	}
	err := o.awaitUploads(p)
	if o.work.Streamed && (err != nil || !p.Stored) { // its client has had all of it, so nothing has failed
		return &job.Process{Chunked: true, ChunksCut: p.ChunksCut, Stdout: stdout.start, Stderr: stderr.start, Truncated: true}, nil
	}
	return p, err
}

func (o *output) awaitUploads(p *job.Process) error {
	stdout, stderr := o.streams[job.Stdout].upload, o.streams[job.Stderr].upload
	stdout.seal()
	stderr.seal()
	var outErr, errErr error
	p.StdoutSize, outErr = stdout.await(o.work)
	p.StderrSize, errErr = stderr.await(o.work)
	p.Stored, p.Truncated = stdout != nil || stderr != nil, outErr != nil || errErr != nil
	return cmp.Or(outErr, errErr)
}
