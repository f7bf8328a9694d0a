package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

type retryCommand struct {
	jobArgument
	Wait   bool        `short:"w" xor:"dry" help:"Wait for the new job to end, write the files that it returns, and exit with status 1 unless it succeeded."`
	Dir    *sweep.Word `placeholder:"DIR" help:"With --wait, write the files in this folder, which is made if need be (default: the current one)."`
	DryRun bool        `xor:"dry" help:"Say how many tasks it would take up, and start nothing."`

	Resource []string       `group:"Changes, for every task" placeholder:"NAME=AMOUNT" help:"Hold this much, such as memory=8GiB; 0 lifts it. Other resources stay. Repeatable."`
	Timeout  *time.Duration `group:"Changes, for every task" placeholder:"DURATION" help:"Kill an attempt that runs this long; 0 lifts the limit."`
	Retries  *int           `group:"Changes, for every task" placeholder:"N" help:"Give a task that fails or times out N extra attempts."`
	askFlags
}

func (*retryCommand) Help() string {
	return `The new job has the tasks that failed, timed out or were lost, and those that were skipped because of them. The first job must have ended. If it was retried before, the new job has what has not succeeded in the latest retry.

Examples:

	harrier wait "$id" || id=$(harrier retry --wait "$id")
	harrier retry "$id" --resource memory=8GiB --timeout 2h`
}

func (r *retryCommand) changes() (job.Changes, error) {
	changes := job.Changes{Timeout: r.Timeout, Retries: r.Retries}
	for _, pair := range r.Resource {
		name, amount, ok := strings.Cut(pair, "=")
		if !ok {
			return changes, job.Errorf(job.Invalid, "--resource: %.100q has no amount; write it like gpu=1, cpu=0.5 or memory=512MiB", pair)
		}
		if err := changes.SetResource(name, amount); err != nil {
			return changes, job.Errorf(job.Invalid, "--resource: %v", err)
		}
	}
	return changes, nil
}

func (r *retryCommand) plan(c *conversation) error {
	plan, err := c.cluster.PlanRetry(c.Stop, r.ID)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("A retry would take up %s of job %s", english.Plural(plan.Tasks, "task", ""), plan.Job)
	if plan.Skipped > 0 {
		text += fmt.Sprintf(", of which %s skipped", english.Plural(plan.Skipped, "was", "were"))
	}
	return c.report(httpapi.ViewRetryPlan(plan), text+".\n")
}

func (r *retryCommand) Run(p *command.Process) error {
	changes, err := r.changes()
	if err != nil {
		return err
	}
	if r.Dir != nil && !r.Wait {
		return job.Errorf(job.Invalid, "--dir: files are written only with --wait; add that, or use harrier fetch later")
	}
	dir := *cmp.Or(r.Dir, new(sweep.Word(".")))
	if err := checkDir(dir); err != nil {
		return err
	}
	if r.DryRun {
		return r.converse(p, r.plan)
	}
	return r.converse(p, func(c *conversation) error {
		status, err := c.cluster.Retry(c.Stop, r.ID, changes)
		if err != nil {
			return err
		}
		if !c.json {
			c.remark("Retrying %s of job %s as a new job.", english.Plural(status.Counts.Total, "task", ""), status.RetryOf)
		}
		if !r.Wait {
			return c.report(httpapi.ViewStatus(status), status.ID+"\n")
		}
		if err := c.announce(status.ID); err != nil {
			return err
		}
		returned := newReceiver(c, string(dir))
		if status, err = returned.follow(status.ID); err != nil {
			return err
		}
		err = c.conclude(status)
		returned.summarise()
		return cmp.Or(err, returned.outcome())
	})
}

// follow waits for a job's end, and writes its tasks' files as they come.
func (r *receiver) follow(jobID string) (job.Status, error) {
	from, err := r.cluster.BlobsOf(r.Stop, jobID)
	if err != nil {
		return job.Status{}, r.leaving(jobID, err)
	}
	status, err := r.awaitBy(jobID, func() (job.Status, error) { return r.catchUp(from, jobID) })
	if r.dropped > 0 && r.tasks > 0 { // most jobs return no files, and so have lost none
		r.lacksDropped()
	}
	return status, err
}
