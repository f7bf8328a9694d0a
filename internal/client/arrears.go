package client

import (
	"context"
	"errors"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// A job is in arrears while its backup has tasks that its scheduler is not known to have, since the link was lost as they were added.
// All of this needs the job's lock.

func (j *Job) arrears() (tasks []job.Task) {
	if j.delivered < j.added {
		j.withBackup(func(b *session.Backup) { tasks = b.From(j.delivered) })
	}
	return tasks
}

func (j *Job) owesFiles() bool { return len(j.cargoOf(nil, j.arrears()).manifests) > 0 }

// catchUp tells a job that was found again, or has moved, what it has missed. Tasks with files may have to wait for the room
// that reading makes, so they are added beside that.
func (j *Job) catchUp() {
	if !j.owesFiles() {
		j.payArrears()
		return
	}
	go func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.payArrears()
	}()
}

// payArrears leaves them for the next scheduler if the link is lost again. Any other failure ends the reading.
func (j *Job) payArrears() {
	at := j.where.Load()
	tasks := j.arrears()
	for part := len(tasks); len(tasks) > 0; {
		part = min(part, len(tasks))
		safe, err := j.add(context.Background(), at, tasks[:part])
		switch {
		case err == nil:
			tasks, j.delivered = tasks[part:], j.delivered+part
		case safe:
			return
		case part > 1 && errors.Is(err, job.NotFound): // their files do not fit in the store at once
			part /= 2
		default:
			at.fail(job.Errorf(job.Invalid, "the tasks that were added while the job changed its scheduler are refused: %v", err))
			return
		}
	}
	if j.sealed {
		at.conn.link.Post(&wire.Seal{Job: at.id})
	}
	j.repeatCancels()
}
