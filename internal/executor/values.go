package executor

import (
	"context"

	json "github.com/go-json-experiment/json/v1"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// question is what a process may write in place of its answer, to get the paths of values' files.
type question struct {
	Open []struct {
		Task int      `json:"task"`
		Name string   `json:"name"`
		Blob *job.Ref `json:"blob"`
		Size int64    `json:"size"`
	} `json:"open_values"`
	Create []struct {
		Name string `json:"name"`
		Size int64  `json:"size"`
	} `json:"create_values"`
}

type pathsReply struct {
	ID    uint64   `json:"id"`
	Paths []string `json:"paths,omitempty"`
	Error string   `json:"error,omitempty"`
}

// converse is an exchange in which the process may give notices and ask questions. If a question is refused the attempt fails,
// whatever the process answers.
func converse(ctx context.Context, task *worker.Task, p *process, request []byte, id uint64) (_ answer, untouched bool, _ error) {
	if task.Listened {
		p.listener.set(task)
		defer p.listener.set(nil)
		defer p.drain.Now()
	}
	a, untouched, err := p.exchange(request, id)
	var refusal error
	for err == nil && (a.Notice != nil || len(a.Open)+len(a.Create) > 0) {
		if request = nil; a.Notice != nil {
			p.listener.tell(job.Notices, a.Notice)
		} else {
			request, refusal = a.reply(task, id, refusal)
		}
		if ctx.Err() != nil {
			return a, false, ctx.Err()
		}
		a, _, err = p.exchange(request, id)
	}
	a.refusal = refusal
	return a, untouched, err
}

// reply repeats an earlier refusal.
func (q *question) reply(task *worker.Task, id uint64, refusal error) (line []byte, _ error) {
	reply := pathsReply{ID: id}
	if refusal == nil {
		reply.Paths, refusal = q.paths(task)
	}
	if refusal != nil {
		reply.Paths, reply.Error = nil, refusal.Error()
	}
	line, _ = json.Marshal(reply) // plain fields cannot fail
	return append(line, '\n'), refusal
}

// paths has those to open, and then those to create.
func (q *question) paths(task *worker.Task) ([]string, error) {
	inputs := make([]worker.Input, len(q.Open))
	for i, open := range q.Open {
		if open.Blob != nil {
			inputs[i].Blob = job.Blob{Ref: *open.Blob, Size: open.Size}
		} else {
			inputs[i].Value = &job.ValueID{Index: open.Task, Name: open.Name}
		}
	}
	paths, err := task.InputFiles(inputs)
	for i := 0; err == nil && i < len(q.Create); i++ {
		var path string
		path, err = task.OutputFile(q.Create[i].Name, q.Create[i].Size)
		paths = append(paths, path)
	}
	return paths, err
}
