package node

import (
	"cmp"
	"errors"
	"io"
	"net"
	"slices"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

var errNotJoined = job.Errorf(job.Unavailable, "this scheduler has not joined its cluster yet; wait for /readyz")

// clients is what a scheduler keeps of its clients as a whole.
type clients struct {
	sessions      map[*session]bool
	others        []string // the other schedulers' addresses, as the clients were told
	withheld      []*peer  // those that may have an acceptance waiting
	withheldUntil proto.Time
}

// session is a client's link.
type session struct {
	*peer
	followers map[uint64]*follower
	watches   map[uint64]bool // for the next change of workers
	claiming  map[uint64]bool // submissions that wait to hear whose their key is
	parts     map[uint64][]job.Task
	partBytes int
}

// serveClient has no patience to run out: a client that is suspended keeps its jobs.
func (s *Scheduler) serveClient(p *peer) {
	c := &session{peer: p, followers: map[uint64]*follower{}, parts: map[uint64][]job.Task{}, watches: map[uint64]bool{}, claiming: map[uint64]bool{}}
	s.step(func(proto.Time) {
		s.sessions[c] = true
		s.send(p, s.news())
	})
	defer s.step(func(now proto.Time) {
		delete(s.sessions, c)
		for _, f := range c.followers {
			s.release(now, f)
		}
	})
	cause := p.Serve(link.Watch{}, func(messages []wire.Message) {
		s.step(func(now proto.Time) {
			for _, m := range messages {
				s.fromClient(now, c, m)
			}
		})
	})
	if !errors.Is(cause, io.EOF) && !errors.Is(cause, net.ErrClosed) {
		s.log.Info("closed a client's link", zap.Error(cause))
	}
}

// introduce tells the clients where else they can go, should this scheduler die.
func (s *Scheduler) introduce(members []gossip.Member) {
	var others []string
	for _, m := range members {
		if m.Role == gossip.Scheduler && proto.NodeID(m.ID) != s.id {
			others = append(others, m.Addr)
		}
	}
	if !slices.Equal(others, s.others) {
		s.others = others
		s.tellClients()
	}
}

// news is what a client is told when it links, and whenever that changes.
func (s *Scheduler) news() *wire.Reply { return &wire.Reply{Ask: s.others, Stopping: s.draining} }

func (s *Scheduler) tellClients() {
	for c := range s.sessions {
		s.send(c.peer, s.news())
	}
}

func (s *Scheduler) fromClient(now proto.Time, c *session, m wire.Message) {
	switch m := m.(type) {
	case *wire.Request:
		s.answer(c, m, s.onRequest(now, c, m))
	case *wire.Credit:
		if f := c.followers[m.Ref]; f != nil {
			f.credit = min(wire.ResultWindow, f.credit+m.Bytes)
			s.store.touch(f.record)
		}
	case *wire.ChunkAck:
		if worker := s.peers.To(m.Worker); worker != nil {
			s.send(worker, m)
		}
	}
}

// answer sends a reply, unless that is nil because it comes later or never.
func (s *Scheduler) answer(c *session, r *wire.Request, reply *wire.Reply) {
	if reply == nil {
		return
	}
	reply.Ref = r.Ref
	if reply.Error != nil && r.Op == wire.Submit {
		s.tally.countRefusal(reply.Error)
	}
	s.send(c.peer, reply)
}

func (s *Scheduler) onRequest(now proto.Time, c *session, r *wire.Request) *wire.Reply {
	switch r.Op {
	case wire.Part:
		// Past the limit the parts are only counted, and their request is refused.
		if c.partBytes += weigh(r.Tasks); c.partBytes <= maxLiveBytes {
			c.parts[r.Ref] = appendPart(c.parts[r.Ref], r)
		} else {
			c.parts[r.Ref] = nil
		}
		return nil
	case wire.Release:
		if f := c.followers[r.Ref]; f != nil {
			s.release(now, f)
		}
		delete(c.watches, r.Ref)
		delete(c.claiming, r.Ref)
		return nil
	case wire.Watch:
		return s.watch(c, r)
	case wire.Submit, wire.Move:
		return s.submit(now, c, r)
	case wire.Claim:
		return s.onClaim(now, r)
	case wire.Jobs:
		return s.listJobs(now, r)
	case wire.Stats:
		return s.reportStats(now, r.Limit)
	case wire.Peers:
		return s.listPeers()
	case wire.Workers:
		s.takeCensus(c, r, censusPatience, func(p *peer) bool { return p.hello.Role == wire.Worker })
		return nil
	case wire.Drain:
		return s.drainWorker(c, r)
	case wire.Enquire:
		return s.enquire(c, r)
	}
	return s.onJobRequest(now, c, r)
}

func (s *Scheduler) onJobRequest(now proto.Time, c *session, r *wire.Request) *wire.Reply {
	rec, answer := s.find(r.Job)
	switch {
	case r.Op == wire.Seal:
		if rec != nil {
			rec.open = false
			s.core.Seal(now, rec.job, &s.out)
		}
		return nil
	case r.Op == wire.Add:
		tasks, err := c.tasksOf(r)
		if answer.Error = cmp.Or(err, answer.Error); err == nil && rec != nil {
			answer.Error = s.add(now, rec, tasks)
		}
	case rec == nil:
	case r.Op == wire.Follow:
		answer.Error = s.followFrom(c, r, rec, r.After)
	case r.Op == wire.Cancel:
		s.tellMovers(rec, job.Memo{Cancelled: true})
		s.core.Cancel(now, rec.job, &s.out)
		answer.Jobs = []job.Status{s.status(now, rec)}
	case r.Op == wire.CancelTask:
		s.tellMovers(rec, job.Memo{CancelledTasks: []int{r.Index}})
		answer.Error = s.core.CancelTask(now, rec.job, r.Index, &s.out)
		answer.Jobs = []job.Status{s.status(now, rec)}
	case r.Op == wire.Status:
		answer.Jobs = []job.Status{s.status(now, rec)}
	case r.Op == wire.Tasks, r.Op == wire.Task:
		return s.listTasks(c, r, rec)
	case r.Op == wire.Peek:
		return s.peek(now, r, rec)
	case r.Op == wire.Retry:
		return s.retry(c, r, rec)
	case r.Op == wire.Explain:
		answer.Jobs, answer.Waiting = []job.Status{s.status(now, rec)}, s.core.Explain(rec.job)
	default:
		answer.Error = job.Errorf(job.Invalid, "this scheduler does not know request %d; upgrade it", r.Op)
	}
	return answer
}

// release ends a following before the job's last result was sent.
func (s *Scheduler) release(now proto.Time, f *follower) {
	s.store.unfollow(f)
	if f.attached {
		s.abandon(now, f.record)
	}
}

func (s *Scheduler) abandon(now proto.Time, rec *record) {
	s.core.Cancel(now, rec.job, &s.out)
	s.core.Seal(now, rec.job, &s.out)
}

// onChunk keeps the start of an output. The worker may send more once the chunk's last reader has
// it, so a slow client slows only the tasks whose output it takes.
func (s *Scheduler) onChunk(worker *peer, chunk *wire.Chunk) {
	if j := s.core.Awaits(worker.hello.ID, chunk.Attempt); j != nil {
		rec := j.Tag.(*record)
		rec.keepOutput(chunk, s.maxOutput)
		rec.forgetOutputs(chunk.Attempt.Index, func(attempt int) bool { return j.Runs(chunk.Attempt.Index, attempt) })
		if f := rec.streamTo; f != nil {
			chunk.Ref = f.ref
			f.session.SendBulk(chunk)
			s.flushLater(f.session.peer)
			return
		}
	}
	s.send(worker, &chunk.Ack)
}

// appendPart makes room in a few long strides, each of which the tasks that have come vouch for.
func appendPart(tasks []job.Task, part *wire.Request) []job.Task {
	const stride = 32
	if have := len(tasks) + len(part.Tasks); have > cap(tasks) {
		tasks = slices.Grow(tasks, max(0, min(part.Limit, job.MaxTasks, stride*have)))
	}
	return append(tasks, part.Tasks...)
}
