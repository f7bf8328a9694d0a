package httpapi

import (
	"errors"

	"github.com/harrier-sched/harrier/internal/job"
)

// Sends is the paths that a job file names in send, which only its reader can follow.
type Sends struct {
	Job   []string
	Tasks map[int][]string // by index
}

// ParseJobFile is ParseJob for a job that may have send.
func ParseJobFile(body []byte) (job.Spec, []job.Task, Sends, error) {
	q, err := jobFiles.parse(body)
	return q.spec, q.tasks, q.sends, err
}

var jobFiles = dialectWith(field[request]{"send", func(r reader, q *request) error {
	return r.words(`a list of paths; write it like ["run.sh", "data"]`, func(path string) error {
		switch sends := &q.sends; {
		case path == "":
			return errors.New("the path is empty; name a file or a folder")
		case q.inTask && sends.Tasks == nil:
			sends.Tasks = map[int][]string{len(q.tasks) - 1: {path}}
		case q.inTask:
			sends.Tasks[len(q.tasks)-1] = append(sends.Tasks[len(q.tasks)-1], path)
		default:
			sends.Job = append(sends.Job, path)
		}
		return nil
	})
}})
