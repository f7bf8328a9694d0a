package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

type cancelCommand struct {
	IDs  []string `arg:"" optional:"" name:"id" completes:"jobs" help:"The jobs' ids."`
	Task *string  `short:"t" placeholder:"TASK" help:"Cancel only the task with this id or index. Its dependants are skipped."`

	Filter filterFlags `embed:"" group:"In place of ids"`
	All    bool        `group:"In place of ids" help:"Cancel the jobs of every name and tenant."`
	DryRun bool        `group:"In place of ids" help:"List the jobs that would be cancelled, and cancel none."`
	askFlags
}

func (*cancelCommand) Help() string {
	return `Running commands get TERM, and KILL two seconds later. A job or task that has ended stays as it is.

In place of ids, give --name, --tenant or --all. It reports each job, goes on past errors, and exits with a status other than 0 if there were any.

Examples:

	harrier cancel "$id" "$other"
	harrier cancel "$id" --task 3
	harrier cancel --name nightly --tenant ads --dry-run
	harrier cancel --all --state pending`
}

// check refuses what could cancel more than was meant, as when a shell's variable is empty.
func (k *cancelCommand) check() error {
	f, problem := &k.Filter, ""
	switch filtered := k.All || k.DryRun || f.narrows() || len(f.State) > 0; {
	case f.Name != nil && strings.TrimSpace(*f.Name) == "", f.Tenant != nil && *f.Tenant == "":
		problem = "--name or --tenant is empty, which any job would match; write a value, or leave it out"
	case len(k.IDs) > 0 && filtered:
		problem = "ids do not go with --all, --dry-run or a filter; give one or the other"
	case k.Task != nil && len(k.IDs) != 1:
		problem = "--task: it needs the id of one job"
	case len(k.IDs) == 0 && !k.All && f.Name == nil && f.Tenant == nil:
		problem = "no job is named; give ids, --name or --tenant, or --all for the jobs of every name and tenant"
	case slices.ContainsFunc(f.State, func(s string) bool { return s != "pending" && s != "running" }):
		problem = "--state: a job that has ended cannot be cancelled; write pending or running"
	default:
		return nil
	}
	return job.Errorf(job.Invalid, "%s", problem)
}

func (k *cancelCommand) Run(p *command.Process) error {
	filter, err := k.Filter.filter()
	if err = cmp.Or(k.check(), err); err != nil {
		return err
	}
	return k.converse(p, func(c *conversation) error {
		switch {
		case k.Task != nil:
			return c.cancelTask(k.IDs[0], *k.Task)
		case len(k.IDs) > 0:
			return c.cancelEach(k.IDs)
		}
		return c.cancelMatching(filter, k.DryRun)
	})
}

func (c *conversation) cancelTask(id, name string) error {
	index, err := c.findTask(id, name)
	if err != nil {
		return err
	}
	status, err := c.cluster.CancelTask(c.Stop, id, index)
	if err != nil {
		return err
	}
	return c.reportCancelled(status)
}

// cancelMatching lists all the jobs first, so that it leaves alone those that are submitted meanwhile.
func (c *conversation) cancelMatching(filter job.Filter, dryRun bool) error {
	if len(filter.States) == 0 {
		filter.States = []job.State{job.Pending, job.Running}
	}
	list, err := c.jobs(filter, 0)
	if err != nil {
		return err
	}
	if len(list.Jobs) == 0 {
		c.remark("No unfinished job matches.")
	}
	if dryRun {
		return cmp.Or(c.report(httpapi.ViewJobs(list), jobTable(list.Jobs).render(c.colours)), list.Incomplete())
	}
	ids := make([]string, len(list.Jobs)) // newest first, so that a waiting job does not start in the slots of an older one
	for i := range list.Jobs {
		ids[i] = list.Jobs[i].ID
	}
	return errors.Join(c.cancelEach(ids), list.Incomplete())
}

// cancelEach goes on past errors, even those of stdout. Its error has the code of the first.
func (c *conversation) cancelEach(ids []string) error {
	var first, unreported error
	failures := 0
	for _, id := range ids {
		status, err := c.cluster.Cancel(c.Stop, id)
		switch {
		case err == nil:
			unreported = cmp.Or(unreported, c.reportCancelled(status))
		case len(ids) == 1, errors.Is(err, context.Canceled):
			return err
		default:
			c.remark("Job %s could not be cancelled: %s", inert(id), inert(err.Error()))
			first, failures = cmp.Or(first, err), failures+1
		}
	}
	if first == nil {
		return unreported
	}
	code, _ := errors.AsType[job.Code](first)
	return job.Errorf(cmp.Or(code, job.Unavailable), "%d of %s could not be cancelled", failures, english.Plural(len(ids), "job", ""))
}

func (c *conversation) reportCancelled(status job.Status) error {
	verb := "is"
	if status.State == job.Succeeded || status.State == job.Failed {
		verb = "has"
	}
	text := fmt.Sprintf("%s %s %s: %s.\n", nameJob(status), verb, c.colours.state(status.State.String()), describeCounts(status.Counts))
	return c.report(httpapi.ViewStatus(status), text)
}
