package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	jobsAPage   = 1000
	nameColumns = 40
)

// filterFlags picks jobs.
type filterFlags struct {
	State    []string `enum:"pending,running,succeeded,failed,cancelled" placeholder:"STATE" help:"Only the jobs in these states: ${enum}."`
	Name     *string  `placeholder:"TEXT" help:"Only the jobs with TEXT in their name, or in their command of harrier run, in any case."`
	Tenant   *string  `placeholder:"NAME" help:"Only this tenant's jobs."`
	Failures bool     `help:"Only the jobs in which a task has failed, timed out or been lost, whatever their own state."`
}

func (f *filterFlags) filter() (job.Filter, error) {
	states, err := job.ParseJobStates(f.State)
	if err != nil {
		return job.Filter{}, job.Errorf(job.Invalid, "--state: %v", err)
	}
	filter := job.Filter{States: states, Name: *cmp.Or(f.Name, new("")), Tenant: *cmp.Or(f.Tenant, new("")), Failures: f.Failures}
	if problem := filter.Check(); problem != "" {
		return filter, job.Errorf(job.Invalid, "--%s", problem)
	}
	return filter, nil
}

// narrows reports whether the flags ask for more than a state.
func (f *filterFlags) narrows() bool { return f.Name != nil || f.Tenant != nil || f.Failures }

type jobsCommand struct {
	filterFlags
	Limit int `short:"n" default:"50" placeholder:"N" help:"List the newest N, or with 0 all (default: ${default})."`
	askFlags
}

func (*jobsCommand) Help() string {
	return `A job that has ended is listed for as long as its scheduler retains it.

Examples:

	harrier jobs
	harrier jobs --state pending,running
	harrier jobs --name nightly --tenant ads
	harrier jobs --failures --limit 0 --json | jq -r '.jobs[].id'`
}

func (j *jobsCommand) Run(p *command.Process) error {
	filter, err := j.filter()
	switch {
	case err != nil:
		return err
	case j.Limit < 0:
		return job.Errorf(job.Invalid, "--limit: it is negative; write 0 for all jobs")
	}
	return j.converse(p, func(c *conversation) error {
		list, err := c.jobs(filter, j.Limit)
		if err == nil {
			err = c.report(httpapi.ViewJobs(list), jobTable(list.Jobs).render(c.colours))
		}
		switch {
		case err != nil:
			return err
		case len(list.Unreachable) > 0:
			return list.Incomplete()
		case c.json:
		case len(list.Jobs) == 0 && j.narrows():
			c.remark("No job matches.")
		case len(list.Jobs) == 0:
			c.remark("There are no %sjobs.", strings.TrimLeft(strings.Join(j.State, " or ")+" ", " "))
		case list.Next != "":
			c.remark("There are more; --limit 0 lists all.")
		}
		return nil
	})
}

func (c *conversation) jobs(filter job.Filter, limit int) (list client.JobsPage, err error) {
	for {
		query := client.JobsQuery{Cursor: list.Next, Limit: jobsAPage, Filter: filter}
		if limit > 0 {
			query.Limit = min(jobsAPage, limit-len(list.Jobs))
		}
		page, err := c.cluster.Jobs(c.Stop, query)
		list.Jobs, list.Next = append(list.Jobs, page.Jobs...), page.Next
		list.Unreachable = slices.Compact(slices.Sorted(slices.Values(append(list.Unreachable, page.Unreachable...))))
		if err != nil || list.Next == "" || len(list.Jobs) == limit {
			return list, err
		}
	}
}

func jobTable(jobs []job.Status) table {
	t := table{{"ID", "NAME", "TENANT", "STATE", "ENDED", "RUNNING", "FAILED", "SUBMITTED", "ELAPSED", "LEFT"}}
	for _, s := range jobs {
		left := ""
		if s.Forecast != nil {
			left = "~" + rounded(s.Forecast.Remaining).String()
		}
		if s.Tenant == job.DefaultTenant {
			s.Tenant = ""
		}
		t.add(s.ID, brief(cmp.Or(s.Name, s.Command), nameColumns), s.Tenant, stateOf(s), fmt.Sprintf("%d/%d", s.Counts.Ended(), s.Counts.Total),
			s.Counts.Running, s.Counts.Failures(), s.Submitted.Local().Format(time.DateTime), rounded(s.Elapsed), left)
	}
	return t
}

func stateOf(s job.Status) string {
	if s.Paused {
		return "paused"
	}
	return s.State.String()
}
