package node

import (
	"slices"

	coreledger "github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// maxJobLog is how many bytes of a running job's results are retained. Beyond it, those that were
// read make room; if that is not enough, the job's grants pause until its reader catches up.
const maxJobLog = 128 << 20

// underWay is more than a window and two sockets hold. So much of what was sent may not have
// arrived, and is kept for a reader whose connection breaks.
const underWay = 32 << 20

// follower is a client's reading of a job's results.
type follower struct {
	session  *session
	ref      uint64
	record   *record
	cursor   job.Cursor
	credit   int
	attached bool
	movable  bool // its client takes the job elsewhere if this scheduler goes
	told     standing
}

func (st *store) follow(c *session, request *wire.Request, r *record, after int) *follower {
	ref := request.Ref
	if old := c.followers[ref]; old != nil {
		st.unfollow(old)
	}
	f := &follower{session: c, ref: ref, record: r, cursor: job.Cursor{Next: after}, credit: wire.ResultWindow, movable: request.Movable}
	c.followers[ref] = f
	r.followers = append(r.followers, f)
	st.followers++
	st.touch(r)
	return f
}

func (st *store) unfollow(f *follower) {
	r := f.record
	delete(f.session.followers, f.ref)
	if r.followers = slices.DeleteFunc(r.followers, func(other *follower) bool { return other == f }); len(r.followers) == 0 {
		r.followers = nil
	}
	if r.streamTo == f {
		r.streamTo = nil
	}
	st.followers--
	st.touch(r)
}

// serveFollowers sends what is new in the jobs that changed. It reports whether it paused,
// resumed or gave up one, which has effects of its own.
func (s *Scheduler) serveFollowers(now proto.Time) (stepped bool) {
	var moving []*record
	for _, r := range s.store.dirty {
		for i := len(r.followers) - 1; i >= 0; i-- {
			s.sendResults(r.followers[i])
		}
		r.dirty = false
		if r.over {
			if !r.shelved && len(r.followers) == 0 { // until then, it is not known which shelf
				s.store.shelve(r)
			}
			continue
		}
		sentToAll := r.read
		for _, f := range r.followers {
			sentToAll = min(sentToAll, f.cursor.Next)
		}
		if r.log.Bytes > maxJobLog && r.log.Trim(maxJobLog, r.log.Before(sentToAll, underWay)) {
			s.store.note(coreledger.Entry{Kind: coreledger.Trimmed, Job: r.job.ID, Number: r.log.First()})
		}
		if paused := r.log.Bytes > maxJobLog || r.windingDown; paused != r.job.Paused {
			s.core.SetPaused(now, r.job, paused, &s.out)
			stepped = true
		}
		if r.readyToMove() {
			moving = append(moving, r)
		}
	}
	clear(s.store.dirty)
	s.store.dirty = s.store.dirty[:0]
	for _, r := range moving {
		s.giveUp(now, r)
	}
	return stepped || len(moving) > 0
}

func (s *Scheduler) sendResults(f *follower) {
	r := f.record
	s.tellStanding(f)
	for f.credit > 0 || f.cursor.Next >= r.log.Count {
		m := wire.Results{Ref: f.ref}
		if m.Data = r.log.Read(&f.cursor); len(m.Data) > 0 {
			f.credit -= len(m.Data)
			r.read = max(r.read, f.cursor.Next)
		}
		if r.over && f.cursor.Next >= r.log.Count {
			m.State = r.job.State
			s.send(f.session.peer, &m)
			s.store.unfollow(f)
			return
		}
		if len(m.Data) == 0 {
			return
		}
		s.send(f.session.peer, &m)
	}
}

// followFrom follows a job that has begun, unless the results that are asked for are gone.
func (s *Scheduler) followFrom(c *session, request *wire.Request, r *record, after int) *job.Error {
	if first := r.log.First(); after < first {
		return job.Errorf(job.NotFound,
			"the first %d results of job %s were read, and are no longer kept; ask for those after %[1]d", first, s.store.id(r))
	}
	s.store.follow(c, request, r, after)
	return nil
}
