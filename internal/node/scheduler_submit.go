package node

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// The limits on accepted jobs that have not ended. A task counts as its size plus taskOverhead.
const (
	defaultMaxJobs = 100_000
	maxLiveBytes   = 2 << 30
	taskOverhead   = 128
)

const acceptancePatience = 2 * time.Millisecond

func weigh(tasks []job.Task) (bytes int) {
	for i := range tasks {
		bytes += tasks[i].Size() + taskOverhead
	}
	return bytes
}

// tasksOf joins a request's tasks to the parts that came before it.
func (c *session) tasksOf(r *wire.Request) ([]job.Task, *job.Error) {
	parts, had := c.parts[r.Ref]
	if !had {
		return r.Tasks, nil
	}
	tooLarge := c.partBytes > maxLiveBytes
	if delete(c.parts, r.Ref); len(c.parts) == 0 {
		c.partBytes = 0
	} else if !tooLarge {
		c.partBytes -= weigh(parts)
	}
	if tooLarge {
		return nil, job.Errorf(job.TooLarge, "job: its tasks are over the limit of %d GiB; split it", maxLiveBytes>>30)
	}
	return append(parts, r.Tasks...), nil
}

func (s *Scheduler) submit(now core.Time, c *session, r *wire.Request) *wire.Reply {
	tasks, err := c.tasksOf(r)
	if err == nil && r.Spec != nil && keyOf(r.Spec) != "" {
		if answer := s.answerKeyed(c, r, tasks); answer != nil {
			return answer
		}
	}
	weight := weigh(tasks)
	if r.Spec != nil {
		weight += len(r.Spec.Shared)
	}
	if err == nil {
		err = s.admit(r, tasks, weight)
	}
	if err != nil {
		return &wire.Reply{Error: err}
	}
	rec := &record{weight: weight, open: r.Open}
	submission := core.Submission{Spec: *r.Spec, Tasks: tasks, Open: r.Open, Streamed: r.Streamed, Tag: rec}
	if rec.job, err = s.core.Submit(now, submission, &s.out); err != nil {
		if r.Spec.Durable && err.Code == job.Unschedulable && s.meetsAWorker() {
			err = job.Errorf(job.Unavailable, "the owner of the durable jobs is still linking to a new worker; try again")
		}
		return &wire.Reply{Error: err}
	}
	s.store.begin(now, rec)
	if !r.Unread {
		f := s.store.follow(c, r.Ref, rec, 0)
		f.attached, f.movable = r.Attached || r.Streamed || r.Open, r.Movable
		if r.Streamed {
			rec.streamTo = f
		}
	}
	accepted := &wire.Reply{Ref: r.Ref, Job: s.store.id(rec)}
	if r.Unread || r.Spec.Durable || !s.core.EndsSoon(rec.job) {
		return accepted
	}
	s.sendWithResults(now, c.peer, accepted)
	return nil
}

// meetsAWorker reports whether a first dial is under way. A worker says that it is ready without
// waiting for the owner of the durable jobs, which gossip does not list.
func (s *Scheduler) meetsAWorker() bool {
	for id, state := range s.dialling {
		if !state.failed && s.peers[id] == nil && s.members[id].Role == gossip.Worker {
			return true
		}
	}
	return false
}

// sendWithResults lets a tiny job's acceptance wait a moment for its results, which spares the
// scheduler a write and the client a wake-up.
func (s *Scheduler) sendWithResults(now core.Time, client *peer, accepted *wire.Reply) {
	client.Send(accepted)
	if !slices.Contains(s.withheld, client) {
		s.withheld = append(s.withheld, client)
	}
	s.withheldUntil = min(s.withheldUntil, now+acceptancePatience)
}

func (s *Scheduler) sendWithheld() {
	for _, client := range s.withheld {
		s.flushLater(client)
	}
	s.withheld, s.withheldUntil = nil, core.Never
}

func (s *Scheduler) admit(r *wire.Request, tasks []job.Task, weight int) *job.Error {
	switch {
	case s.draining:
		return job.Errorf(job.Unavailable, "this scheduler is shutting down; submit to another")
	case !s.ready.Load(): // until it has linked to the workers, it would call any job unschedulable
		return errNotJoined
	case r.Spec == nil:
		return job.Errorf(job.Invalid, "job: the request has none")
	case r.Spec.Durable != s.id.Durable(), r.Spec.Durable && (r.Open || r.Streamed || r.Attached):
		return job.Errorf(job.Invalid, "job: durable: such a job goes whole to the journal's leader, and is tied to no caller")
	case r.Spec.Speculate && r.Streamed:
		return job.Errorf(job.Invalid, "job: speculate: the output of two attempts at once cannot be streamed")
	case s.store.live >= s.maxJobs, s.store.live > 0 && s.store.liveBytes+weight > maxLiveBytes:
		return job.Errorf(job.Overloaded, "this scheduler holds %d unfinished jobs in %d MiB, which is its limit; try again later",
			s.store.live, s.store.liveBytes>>20)
	}
	if err := r.Spec.Validate(); err != nil {
		return err
	}
	return job.ValidateTasks(0, tasks)
}

func (s *Scheduler) add(now core.Time, rec *record, tasks []job.Task) *job.Error {
	err := job.ValidateTasks(rec.job.Counts.Total, tasks)
	if err == nil {
		err = s.core.Add(now, rec.job, tasks, &s.out)
	}
	return err
}
