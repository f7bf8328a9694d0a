package httpapi

import (
	"cmp"
	"context"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reply"
)

const (
	defaultTaskPage = 1000
	maxTaskPage     = 10_000
)

type taskView struct {
	Index     int      `json:"index"`
	ID        string   `json:"id"`
	Func      string   `json:"func,omitempty"`
	Command   []string `json:"command,omitempty"`
	State     string   `json:"state"`
	Worker    string   `json:"worker"`
	Attempt   int      `json:"attempt"`
	StartMS   *float64 `json:"start_ms"`
	EndMS     *float64 `json:"end_ms"`
	ExitCode  *int     `json:"exit_code"`
	ErrorCode string   `json:"error_code"`
	Pause     string   `json:"pause"`

	HasDependants bool `json:"has_dependants"`
	FirstIndex    *int `json:"first_index"`
	reply.Usage
}

func viewTask(t job.TaskStatus) taskView {
	r := &t.Result
	v := taskView{
		Index: r.Index, ID: r.ID, State: r.State.String(), Worker: r.Worker, Attempt: r.Attempt,
		HasDependants: t.HasDependants, FirstIndex: t.FirstIndex, Pause: t.Pause.String(), Usage: reply.UsageOf(r.Used),
	}
	if v.Func, v.Command = t.Runs(); r.State == job.Running || r.Ran > 0 {
		v.StartMS = new(milliseconds(t.Start))
	}
	if hasResult(t) {
		v.EndMS = new(milliseconds(t.Start + r.Ran))
	}
	if r.Process != nil {
		v.ExitCode = &r.Process.ExitCode
	}
	if r.Fault != nil {
		v.ErrorCode = r.Fault.Code
	}
	return v
}

func hasResult(t job.TaskStatus) bool { return t.Result.State.Ended() && t.Result.State != job.Unknown }

// ViewTasks is a page of tasks, ready to be encoded as JSON.
func ViewTasks(page client.TasksPage) any {
	return struct {
		Job   statusView `json:"job"`
		Tasks []taskView `json:"tasks"`
		Next  int        `json:"next,omitempty,string"`
	}{viewStatus(page.Job), viewAll(page.Tasks, viewTask), page.Next}
}

func (a api) tasks(limited context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	first, err := queryNumber(ctx.QueryArgs(), "cursor", 0, 0, job.MaxTasks)
	if err != nil {
		return nil, err
	}
	limit, err := queryNumber(ctx.QueryArgs(), "limit", defaultTaskPage, 1, maxTaskPage)
	if err != nil {
		return nil, err
	}
	states, err := queryStates(ctx.QueryArgs(), job.ParseTaskStates)
	if err != nil {
		return nil, err
	}
	id := string(ctx.QueryArgs().Peek("id"))
	if id == "" && ctx.QueryArgs().Has("id") {
		return nil, job.Errorf(job.Invalid, "query: id: it is empty; write a task's id, or leave it out for all tasks")
	}
	page, err := a.client.Tasks(limited, jobID(ctx), client.TasksQuery{First: first, Limit: limit, States: states, ID: id})
	return ViewTasks(page), err
}

func (a api) task(limited context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	index, indexErr := taskIndex(ctx)
	withOutput, outputErr := queryOutput(ctx.QueryArgs())
	if err := cmp.Or(indexErr, outputErr); err != nil {
		return nil, err
	}
	task, err := a.client.Task(limited, jobID(ctx), index)
	var files *lister
	if err == nil && withOutput {
		files = &lister{client: a.client, jobID: jobID(ctx)}
		err = a.client.Fill(limited, jobID(ctx), &task.Result)
	} else {
		task.Result.DropOutput()
	}
	answer := struct {
		taskView
		Result *resultView `json:"result"`
	}{taskView: viewTask(task)}
	if err == nil && hasResult(task) {
		answer.Result = new(resultView)
		*answer.Result, err = files.viewWithFiles(limited, &task.Result)
	}
	return answer, err
}

func (a api) cancelTask(limited context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	index, err := taskIndex(ctx)
	if err != nil {
		return nil, err
	}
	status, err := a.client.CancelTask(limited, jobID(ctx), index)
	return viewStatus(status), err
}

func taskIndex(ctx *fasthttp.RequestCtx) (int, error) {
	text, _ := ctx.UserValue("index").(string)
	index, err := strconv.Atoi(text)
	if err != nil {
		return 0, job.Errorf(job.Invalid, "%q is not a task's index; write its place in the job, from 0", shown(text))
	}
	return index, nil
}
