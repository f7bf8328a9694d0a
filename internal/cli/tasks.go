package cli

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	tasksAPage     = 10_000
	commandColumns = 80
)

// eachPage passes on a job's tasks in some states, or with none all, until use reports false.
func (c *conversation) eachPage(id string, states []job.State, use func([]job.TaskStatus) bool) (job.Status, error) {
	for query := (client.TasksQuery{Limit: tasksAPage, States: states}); ; {
		page, err := c.cluster.Tasks(c.Stop, id, query)
		if query.First = page.Next; err != nil || !use(page.Tasks) || page.Next == 0 {
			return page.Job, err
		}
	}
}

func (c *conversation) listTasks(id string, states []job.State) error {
	var all []job.TaskStatus
	status, err := c.eachPage(id, states, func(page []job.TaskStatus) bool { all = append(all, page...); return true })
	switch {
	case err != nil:
		return err
	case c.json:
		return c.report(httpapi.ViewTasks(client.TasksPage{Job: status, Tasks: all}), "")
	case len(all) == 0:
		c.remark("There are no such tasks; the job has %s.", describeCounts(status.Counts))
	}
	t := table{{"INDEX", "ID", "STATE", "WORKER", "ATTEMPT", "TIME", "ERROR", "COMMAND"}}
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
		t.add(r.Index, brief(r.ID, nameColumns), r.State, r.Worker, unlessZero(r.Attempt), unlessZero(rounded(r.Ran)), problem,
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
func (c *conversation) findTask(id, name string) (index int, err error) {
	index, notNumber := strconv.Atoi(strings.TrimPrefix(name, "#"))
	found, named := false, false
	_, err = c.eachPage(id, nil, func(page []job.TaskStatus) bool {
		if i := slices.IndexFunc(page, func(t job.TaskStatus) bool { return name != "" && t.Result.ID == name }); i >= 0 {
			index, found = page[i].Result.Index, true
		}
		// A huge job whose tasks have no ids need not be searched to its end for a number.
		named = named || slices.ContainsFunc(page, func(t job.TaskStatus) bool { return t.Result.ID != "" })
		return !found && (named || notNumber != nil)
	})
	if err == nil && !found && notNumber != nil {
		err = job.Errorf(job.NotFound, "job %s has no task %.100q; `harrier status --tasks` lists their ids and indexes", id, name)
	}
	return index, err
}
