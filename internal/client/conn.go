package client

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// partBytes is the size from which a request takes no further task. Small parts leave small garbage.
const partBytes = 256 << 10

// conn is one link to a scheduler, and the calls that are open on it.
type conn struct {
	addr    string
	owner   proto.NodeID // of the jobs at the other end
	link    *link.Link
	timeout time.Duration // the silence that closes the link; zero within the process
	// keeper has the output of the scheduler's jobs, of which maxOutput bytes a stream go into a result.
	keeper    store.Peer
	maxOutput int
	blobs     store.Blobs
	alive     context.Context // ends once err is set
	// leaving says that the scheduler has refused a job as unavailable.
	leaving atomic.Bool
	// handedOver says that its jobs go on at an heir.
	handedOver atomic.Bool

	mu      sync.Mutex
	lastRef wire.Ref
	calls   map[wire.Ref]*call
	crowd   crowd
	contact session.Contact
	err     *job.Error
}

func (s *conn) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		return nil
	}
	return s.err
}

func (s *conn) mayRestart() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.contact.MayRestart(now())
}

func (s *conn) alternatives(given []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.contact.Alternatives(s.addr, given)
}

// ask numbers a request, sends it and waits for its reply. One that Failed is an error.
func (s *conn) ask(ctx context.Context, r wire.Request, reader *Job) (*call, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c := &call{conn: s, reader: reader, changed: make(chan struct{}, 1)}
	c.results = c.first[:0]
	var tasks *[]job.Task
	switch r := r.(type) {
	case *wire.Submit:
		tasks, c.follows = &r.Tasks, !r.Unread
	case *wire.Move:
		tasks, c.follows = &r.Tasks, true
	case *wire.Add:
		tasks = &r.Tasks
	case *wire.Follow:
		c.follows = true
	case *wire.WatchWorkers, *wire.FindValue, *wire.WatchLease, *wire.AwaitEnd:
		c.watches = true
	}
	s.mu.Lock()
	s.lastRef++
	c.ref, c.err = s.lastRef, s.err
	if c.err == nil {
		s.calls[c.ref] = c
		if !c.watches {
			s.crowd.unanswered++
		}
	}
	s.mu.Unlock()
	r.SetNumber(c.ref)
	s.send(r, tasks)
	s.flush()

	if err := c.await(ctx, func() bool { return c.reply != nil }); err != nil {
		c.release()
		return nil, err
	}
	if refusal, ok := c.reply.(*wire.Failed); ok {
		return nil, &refusal.Error
	}
	return c, nil
}

func (s *conn) flush() {
	s.mu.Lock()
	flushes := s.crowd.gather(&s.mu)
	s.mu.Unlock()
	if flushes {
		s.link.Flush()
	}
}

// send queues a request. If it has many tasks, most go ahead in parts that each fit a frame.
func (s *conn) send(r wire.Request, tasks *[]job.Task) {
	if tasks == nil {
		s.link.Send(r)
		return
	}
	all, rest := *tasks, *tasks
	for i, size := 0, 0; i < len(rest); i++ {
		if size >= partBytes {
			s.link.Post(&wire.Part{Ref: r.Number(), Tasks: rest[:i], Left: len(rest)})
			rest, i, size = rest[i:], 0, 0
		}
		size += rest[i].Size()
	}
	*tasks = rest
	s.link.Send(r)
	*tasks = all // it may be sent again
}

// replyOf takes the outcome of asking, and gives the reply as the type that the request gets.
func replyOf[R any](answered *call, err error) (reply R, _ error) {
	if err != nil {
		return reply, err
	}
	typed, ok := any(answered.reply).(*R)
	if !ok {
		return reply, wrongReply(answered.reply)
	}
	return *typed, nil
}

func wrongReply(reply wire.Reply) error {
	return job.Errorf(job.Unavailable, "garbage on the link: the scheduler answered with a %T", reply)
}

func (s *conn) serve() {
	cause := s.link.Serve(link.Watch{Timeout: s.timeout}, s.handle)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contact.Close(now())
	s.err = job.Errorf(job.Unavailable, "the link to the scheduler at %s was lost: %v", s.addr, cause)
	if errors.Is(cause, net.ErrClosed) {
		s.err = session.ErrClosed
	}
	for _, c := range s.calls {
		c.err = s.err
		c.signal()
	}
	clear(s.calls)
}

func (s *conn) handle(messages []wire.Message) {
	s.mu.Lock()
	for _, m := range messages {
		switch m := m.(type) {
		case *wire.Results:
			if c := s.calls[m.Ref]; c != nil {
				c.results = append(c.results, m)
				s.advance(c, m.State.Ended() && !m.AwaitsRelease)
			}
		case *wire.Chunk:
			s.deliver(m)
		case *wire.Memo:
			if c := s.calls[m.Ref]; c != nil && c.reader != nil {
				c.reader.onMemo(&m.Memo)
			}
		case *wire.News:
			s.contact.Hear(m.Others, m.Stopping)
			s.handedOver.Store(m.Leaving)
		case wire.Reply:
			s.onReply(m)
		}
	}
	s.mu.Unlock()
}

func (s *conn) onReply(m wire.Reply) {
	failure, failed := m.(*wire.Failed)
	switch c := s.calls[m.Number()]; {
	case c == nil:
	case c.reply == nil:
		c.reply = m
		if !c.watches {
			s.crowd.unanswered--
		}
		s.advance(c, !c.follows || failed || c.referral() != "")
	case failed:
		c.err = &failure.Error
		s.advance(c, true)
	}
}

func (s *conn) advance(c *call, last bool) {
	if last {
		delete(s.calls, c.ref)
	}
	c.signal()
}

// deliver lets go of the lock while the caller's function runs.
func (s *conn) deliver(chunk *wire.Chunk) {
	c := s.calls[chunk.Ref]
	s.mu.Unlock()
	defer s.mu.Lock()
	if c != nil && c.reader != nil {
		c.reader.onOutput(chunk)
	}
	s.link.Post(&chunk.Ack)
}
