package node

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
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

// submission is a client's Submit or Move, with all of its tasks.
type submission struct {
	*wire.Request
	client *session
}

func (s *Scheduler) submit(now proto.Time, c *session, r *wire.Request) *wire.Reply {
	tasks, err := c.tasksOf(r)
	switch {
	case err != nil:
		return &wire.Reply{Error: err}
	case r.Spec == nil:
		return &wire.Reply{Error: job.Errorf(job.Invalid, "job: the request has none")}
	case r.Spec.Key != "":
		r.Spec.Fingerprint = job.Fingerprint(r.Spec.Shared, tasks)
	}
	r.Tasks = tasks
	return s.take(now, submission{r, c})
}

// take starts a job, unless it is refused or its key may belong to an earlier one.
func (s *Scheduler) take(now proto.Time, sub submission) *wire.Reply {
	if first := s.store.keys[keyOf(sub.Spec)]; first != nil {
		return s.repeat(sub, first)
	}
	weight := weigh(sub.Tasks) + len(sub.Spec.Shared)
	if err := s.admit(sub.Request, weight); err != nil {
		return &wire.Reply{Error: err}
	}
	if !sub.Here && keyOf(sub.Spec) != "" && !sub.Spec.Durable {
		if rivals := s.rivals(now); len(rivals) > 0 {
			s.claim(sub, rivals)
			return nil
		}
	}
	rec := &record{weight: weight, open: sub.Open}
	if err := s.startJob(now, sub.Request, rec); err != nil {
		return &wire.Reply{Error: err}
	}
	s.store.begin(now, rec)
	if !sub.Unread {
		f := s.store.follow(sub.client, sub.Request, rec, rec.read)
		f.attached = sub.Attached || sub.Streamed || sub.Open
		if sub.Streamed {
			rec.streamTo = f
		}
	}
	accepted := &wire.Reply{Ref: sub.Ref, Job: s.store.id(rec)}
	if sub.Unread || sub.Spec.Durable || !s.core.EndsSoon(rec.job) {
		return accepted
	}
	s.sendWithResults(now, sub.client.peer, accepted)
	return nil
}

// startJob gives a record its job in the core. One that moves here numbers its results on from those that were read.
func (s *Scheduler) startJob(now proto.Time, r *wire.Request, rec *record) (err *job.Error) {
	whole := owner.Submission{Spec: *r.Spec, Tasks: r.Tasks, Open: r.Open, Streamed: r.Streamed, Tag: rec}
	if r.Past != nil {
		whole.Tasks, rec.read, rec.deadline = r.Past.Arrange(r.Tasks), r.Past.Ended(), r.Spec.Deadline
		rec.log.Count = rec.read
		rec.job, err = s.core.TakeOver(now, whole, moveOf(r), &s.out)
		return err
	}
	rec.job, err = s.core.Submit(now, whole, &s.out)
	if err != nil && r.Spec.Durable && err.Code == job.Unschedulable && s.meetsAWorker() {
		return job.Errorf(job.Unavailable, "the owner of the durable jobs is still linking to a new worker; try again")
	}
	return err
}

// moveOf holds commands back at a scheduler that has just started. It may stand in for the one that
// the job has left, whose workers have yet to find it, and are still stopping their commands.
func moveOf(r *wire.Request) *owner.Move {
	move := &owner.Move{Past: r.Past}
	for _, id := range r.Past.Former {
		if owner, number, valid := wire.ParseJobID(id); valid {
			move.Former = append(move.Former, proto.JobRef{Owner: owner, Job: number})
		}
	}
	if slices.ContainsFunc(r.Tasks, func(t job.Task) bool { return t.Command != nil }) {
		move.NotBefore = proto.StopTimeout // a scheduler's clock starts with it
	}
	return move
}

// meetsAWorker reports whether a first dial is under way. A worker says that it is ready without
// waiting for the owner of the durable jobs, which gossip does not list.
func (s *Scheduler) meetsAWorker() bool {
	for id, state := range s.dialling {
		if !state.failed && s.peers.To(id) == nil && s.members[id].Role == gossip.Worker {
			return true
		}
	}
	return false
}

// sendWithResults lets a tiny job's acceptance wait a moment for its results, which spares the
// scheduler a write and the client a wake-up.
func (s *Scheduler) sendWithResults(now proto.Time, client *peer, accepted *wire.Reply) {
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
	s.withheld, s.withheldUntil = nil, proto.Never
}

func (s *Scheduler) admit(r *wire.Request, weight int) *job.Error {
	switch {
	case s.draining:
		return job.Errorf(job.Unavailable, "this scheduler is shutting down; submit to another")
	case !s.ready.Load(): // until it has linked to the workers, it would call any job unschedulable
		return errNotJoined
	case r.Spec.Durable != s.id.Durable(), r.Spec.Durable && (r.Open || r.Streamed || r.Attached || r.Past != nil):
		return job.Errorf(job.Invalid, "job: durable: such a job goes whole to the journal's leader, and is tied to no caller")
	case r.Spec.Speculate && r.Streamed:
		return job.Errorf(job.Invalid, "job: speculate: the output of two attempts at once cannot be streamed")
	case s.store.live >= s.maxJobs, s.store.live > 0 && s.store.liveBytes+weight > maxLiveBytes:
		return job.Errorf(job.Overloaded, "this scheduler holds %d unfinished jobs in %d MiB, which is its limit; try again later",
			s.store.live, s.store.liveBytes>>20)
	}
	err := cmp.Or(r.Spec.Validate(), job.ValidateTasks(0, r.Tasks))
	if err == nil && r.Past != nil {
		err = r.Past.Validate(len(r.Tasks))
	}
	return err
}

func (s *Scheduler) add(now proto.Time, rec *record, tasks []job.Task) *job.Error {
	err := job.ValidateTasks(rec.job.Counts.Total, tasks)
	if err == nil {
		err = s.core.Add(now, rec.job, tasks, &s.out)
	}
	return err
}
