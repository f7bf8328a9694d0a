package cli

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	tasksAPage     = 10_000
	commandColumns = 80
)

// tasks gives a job's tasks in some states, or with none all.
func (c *conversation) tasks(id string, states []job.State) (status job.Status, all []job.TaskStatus, err error) {
	for query := (client.TasksQuery{Limit: tasksAPage, States: states}); ; {
		page, err := c.cluster.Tasks(c.Stop, id, query)
		all, query.First = append(all, page.Tasks...), page.Next
		if err != nil || page.Next == 0 {
			return page.Job, all, err
		}
	}
}

func (c *conversation) listTasks(id string, states []job.State) error {
	status, all, err := c.tasks(id, states)
	switch {
	case err != nil:
		return err
	case c.json:
		return c.report(httpapi.ViewTasks(client.TasksPage{Job: status, Tasks: all}), "")
	case len(all) == 0:
		c.remark("There are no such tasks; the job has %s.", describeCounts(status.Counts))
	}
	t := table{{"INDEX", "FIRST", "ID", "STATE", "WORKER", "ATTEMPT", "TIME", "CPU", "MEMORY", "ERROR", "COMMAND"}}
	for _, task := range all {
		r, problem := &task.Result, ""
		if r.State == job.Running {
			r.Ran = max(0, status.Elapsed-task.Start)
		}
		if r.Fault != nil {
			problem = r.Fault.Code
		}
		if problem == job.FaultExit && r.Process != nil {
			problem = "exit " + strconv.Itoa(r.Process.ExitCode)
		}
		function, args := task.Runs()
		first := ""
		if task.FirstIndex != nil {
			first = strconv.Itoa(*task.FirstIndex)
		}
		var state any = r.State
		if task.Pause != job.NoPause {
			state = task.Pause.String()
		}
		var cpu, memory any = "", ""
		if u := r.Used; u != nil {
			cpu, memory = rounded(u.CPU), strings.ReplaceAll(humanize.IBytes(uint64(u.PeakMemory)), " ", "")
		}
		t.add(r.Index, first, brief(r.ID, nameColumns), state, r.Worker, unlessZero(r.Attempt), unlessZero(rounded(r.Ran)), cpu, memory, problem,
			brief(cmp.Or(function, commandLine(args)), commandColumns))
	}
	return c.report(nil, t.render(c.colours))
}

// commandLine shows where each argument ends.
func commandLine(args []string) string {
	for i, arg := range args {
		if arg == "" || strings.ContainsRune(arg, ' ') || inert(arg) != arg {
			args[i] = strconv.Quote(arg)
		}
	}
	return strings.Join(args, " ")
}

func (c *conversation) task(id string, index int) (job.TaskStatus, error) {
	return c.cluster.Task(c.Stop, id, index)
}

// findTask takes a name for a task's id, or else for its index.
func (c *conversation) findTask(id, name string) (int, error) {
	if name != "" {
		page, err := c.cluster.Tasks(c.Stop, id, client.TasksQuery{ID: name})
		if err != nil {
			return 0, err
		}
		if len(page.Tasks) > 0 {
			return page.Tasks[0].Result.Index, nil
		}
	}
	index, err := strconv.Atoi(strings.TrimPrefix(name, "#"))
	if err != nil {
		return 0, job.Errorf(job.NotFound, "job %s has no task %.100q; `harrier status --tasks` lists their ids and indexes", id, name)
	}
	return index, nil
}
