package node

import (
	"github.com/harrier-sched/harrier/internal/core"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// maxTaskPage keeps a list of tasks with the longest ids within a frame.
const maxTaskPage = 10_000

// retained is the bytes that a job holds once it has ended.
func (r *record) retained() int {
	return r.log.Bytes + r.job.Outline.Bytes + len(r.job.Setbacks.Data) + len(r.job.Spec.Shared)
}

// listTasks searches the results outside the lock, since a job may have millions.
func (s *Scheduler) listTasks(now core.Time, c *session, r *wire.Request, rec *record) *wire.Reply {
	limit, withOutput := min(r.Limit, maxTaskPage), r.Op == wire.Task
	if withOutput {
		limit = 1
	}
	if total := rec.job.Counts.Total; r.Index < 0 || withOutput && r.Index >= total {
		return &wire.Reply{Error: job.NoSuchTask(r.Index, total)}
	}
	answer := &wire.Reply{Ref: r.Ref, Jobs: []job.Status{s.status(now, rec)}, Tasks: rec.job.Tasks(r.Index, limit)}
	s.background.Go(func() {
		var log job.Log
		s.step(func(core.Time) { log = rec.log.Clone() }) // by now it has the results of the step that asked
		log.Complete(answer.Tasks, withOutput)
		s.step(func(core.Time) { s.send(c.peer, answer) })
	})
	return nil
}

// peek answers with some results. They do not count as read, so they stay for the job's reader.
func (s *Scheduler) peek(now core.Time, r *wire.Request, rec *record) *wire.Reply {
	cursor := job.Cursor{Next: max(r.After, rec.log.First())}
	skipped := cursor.Next - r.After // before reading moves the cursor
	return &wire.Reply{Jobs: []job.Status{s.status(now, rec)}, Skipped: skipped, Results: rec.log.Read(&cursor)}
}

// retry submits what failed in a job as a new one. The request's Cursor makes it safe to repeat.
// The tasks are decoded and sorted outside the lock, since there may be millions.
func (s *Scheduler) retry(c *session, r *wire.Request, rec *record) *wire.Reply {
	j := rec.job
	if !j.State.Ended() {
		return &wire.Reply{Error: job.Errorf(job.Invalid, "job %s has not ended; wait for it, or cancel it", r.Job)}
	}
	setbacks, state, spec := j.Setbacks, j.State, j.Spec // an ended job adds no setback
	spec.Key, spec.Fingerprint, spec.Nonce = "", "", r.Cursor
	id, again := r.Job, &wire.Request{Ref: r.Ref, Spec: &spec, Unread: true, Here: true}
	s.background.Go(func() {
		tasks, err := setbacks.Retry()
		s.step(func(now core.Time) {
			answer := &wire.Reply{}
			switch {
			case s.closed:
				return
			case err != nil:
				answer.Error = job.Errorf(err.Code, "job %s: %v", id, err)
			case len(tasks) == 0:
				answer.Error = job.Errorf(job.Invalid, "job %s has no failed task to retry: its state is %v", id, state)
			default:
				again.Tasks = tasks
				answer = s.submit(now, c, again)
				if started, _ := s.find(answer.Job); started != nil {
					answer.Jobs = []job.Status{s.status(now, started)}
				}
			}
			answer.Ref = again.Ref
			s.send(c.peer, answer)
		})
	})
	return nil
}
