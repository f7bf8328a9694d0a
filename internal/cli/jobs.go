package cli

import (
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

type jobsCommand struct {
	State []string `enum:"pending,running,succeeded,failed,cancelled" placeholder:"STATE" help:"List only the jobs in these states: ${enum}."`
	Limit int      `short:"n" default:"50" placeholder:"N" help:"List the newest N, or with 0 all (default: ${default})."`
	askFlags
}

func (*jobsCommand) Help() string {
	return `A job that has ended is listed for as long as its scheduler retains it.

Examples:

	harrier jobs
	harrier jobs --state pending,running
	harrier jobs --state failed --limit 0 --json | jq -r '.jobs[].id'`
}

func (j *jobsCommand) Run(p *command.Process) error {
	states, err := job.ParseJobStates(j.State)
	switch {
	case err != nil:
		return job.Errorf(job.Invalid, "--state: %v", err)
	case j.Limit < 0:
		return job.Errorf(job.Invalid, "--limit: it is negative; write 0 for all jobs")
	}
	return j.converse(p, func(c *conversation) error {
		list, err := c.jobs(states, j.Limit)
		if err == nil {
			err = c.report(httpapi.ViewJobs(list), jobTable(list.Jobs).render(c.colours))
		}
		switch {
		case err != nil:
			return err
		case len(list.Unreachable) > 0:
			silent := strings.Replace(strings.Join(list.Unreachable, ", "), client.DurableJobs, "the leader of the durable jobs", 1)
			return job.Errorf(job.Unavailable, "the list is incomplete: no answer came from %s", silent)
		case c.json:
		case len(list.Jobs) == 0:
			c.remark("There are no %sjobs.", strings.TrimLeft(strings.Join(j.State, " or ")+" ", " "))
		case list.Next != "":
			c.remark("There are more; --limit 0 lists all.")
		}
		return nil
	})
}

func (c *conversation) jobs(states []job.State, limit int) (list client.JobsPage, err error) {
	for {
		query := client.JobsQuery{Cursor: list.Next, Limit: jobsAPage, States: states}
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
		t.add(s.ID, brief(s.Name, nameColumns), s.Tenant, stateOf(s), fmt.Sprintf("%d/%d", s.Counts.Ended(), s.Counts.Total),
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
