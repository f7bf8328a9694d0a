package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	failuresNamed  = 5
	messageColumns = 200
)

type statusCommand struct {
	jobArgument
	Tasks bool     `help:"List every task instead."`
	State []string `enum:"pending,running,succeeded,failed,timed_out,cancelled,lost,skipped" placeholder:"STATE" help:"List the tasks in these states instead: ${enum}."`
	askFlags
}

func (*statusCommand) Help() string {
	return `It exits with status 0 whatever the job's state. To act on a job's outcome, use harrier wait.

Examples:

	harrier status "$id"
	harrier status "$id" --tasks
	harrier status "$id" --state failed,timed_out,lost
	harrier status "$id" --json | jq .counts`
}

func (s *statusCommand) Run(p *command.Process) error {
	states, err := job.ParseTaskStates(s.State)
	if err != nil {
		return job.Errorf(job.Invalid, "--state: %v", err)
	}
	return s.converse(p, func(c *conversation) error {
		if s.Tasks || len(states) > 0 {
			return c.listTasks(s.ID, states)
		}
		e, err := c.cluster.Explain(c.Stop, s.ID)
		if err != nil {
			return err
		}
		text := describeStatus(e.Status, c.colours) + describeWaiting(e.Waiting) + c.describeFailures(e.Status)
		return c.report(httpapi.ViewExplanation(e), text)
	})
}

func describeStatus(s job.Status, colours palette) string {
	var text strings.Builder
	line := func(name, value string) { fmt.Fprintf(&text, "%-11s%s\n", name, value) }
	if line("Job", s.ID); s.Name != "" {
		line("Name", inert(s.Name))
	}
	if s.Command != "" {
		line("Command", inert(s.Command))
	}
	line("State", colours.state(stateOf(s)))
	line("Tasks", fmt.Sprintf("%d: %s", s.Counts.Total, describeCounts(s.Counts)))
	if s.Replicas > 1 {
		line("Replicas", fmt.Sprintf("up to %d of each task", s.Replicas))
	}
	if h := s.Hold; h != nil && h.Broken == "" {
		line("Waits", describeHold(h))
	}
	if s.Suspended > 0 {
		line("Suspended", fmt.Sprintf("%d of those that run, to make room for other work", s.Suspended))
	}
	if s.Awaiting > 0 {
		line("Awaiting", fmt.Sprintf("%d of those that run wait for jobs of their own, for a transfer, or for room in a store", s.Awaiting))
	}
	if s.RetryOf != "" {
		line("Retry of", s.RetryOf)
	}
	if s.FirstJob != s.RetryOf {
		line("First job", s.FirstJob)
	}
	if s.RetriedAs != "" {
		line("Retried as", s.RetriedAs)
	}
	line("Submitted", s.Submitted.Local().Format(time.DateTime)+" by "+inert(s.Submitter()))
	if s.CancelledBy != "" {
		line("Cancelled", "by "+inert(s.CancelledBy))
	}
	line("Elapsed", rounded(s.Elapsed).String())
	if f := s.Forecast; f != nil {
		forecast := fmt.Sprintf("ends in %v, give or take %v", rounded(f.Remaining), rounded(f.Margin))
		if f.Chance < 1 {
			forecast += fmt.Sprintf("; %d%% likely to meet its deadline", int(100*f.Chance))
		}
		line("Forecast", forecast)
	}
	line("Class", s.Class)
	if s.Tenant != job.DefaultTenant {
		line("Tenant", inert(s.Tenant))
	}
	line("Scheduler", inert(s.Scheduler))
	line("Durable", map[bool]string{true: "yes", false: "no"}[s.Durable])
	return text.String()
}

func describeHold(h *job.Hold) string {
	switch h.Reason {
	case job.WaitDelay:
		return fmt.Sprintf("%v more, for its delay", rounded(h.Left))
	case job.WaitRetryDelay:
		return fmt.Sprintf("%v more, for the next retry", rounded(h.Left))
	}
	return "for " + inert(strings.Join(h.Jobs, ", "))
}

func describeCounts(c job.Counts) string {
	var parts []string
	for state, count := range [...]int{
		job.Pending: c.Pending, job.Running: c.Running, job.Succeeded: c.Succeeded, job.Failed: c.Failed,
		job.Cancelled: c.Cancelled, job.TimedOut: c.TimedOut, job.Lost: c.Lost, job.Skipped: c.Skipped,
	} {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, inWords(job.State(state))))
		}
	}
	if parts == nil {
		return "no tasks"
	}
	return strings.Join(parts, ", ")
}

func inWords(state job.State) string { return strings.ReplaceAll(state.String(), "_", " ") }

// describeFailures names the first few, as far as their results can be had.
func (c *conversation) describeFailures(s job.Status) (text string) {
	if h := s.Hold; h != nil && h.Broken != "" {
		return "\nNo task ran: " + inert(h.Broken) + ".\n"
	}
	if c.json || s.Counts.Failures() == 0 {
		return ""
	}
	named, wanted := 0, min(s.Counts.Failures(), failuresNamed)
	for seen := 0; named < wanted; {
		glimpse, err := c.peek(s.ID, seen)
		if err != nil || len(glimpse.Results) == 0 {
			break
		}
		seen += glimpse.Skipped + len(glimpse.Results)
		for _, r := range glimpse.Results {
			if r.State.Failure() && named < wanted {
				text, named = text+describeFault(&r)+"\n", named+1
			}
		}
	}
	if more := s.Counts.Failures() - named; more > 0 && named > 0 {
		text += fmt.Sprintf("And %d more; `harrier status %s --state failed,timed_out,lost` lists them.\n", more, s.ID)
	}
	if text += fmt.Sprintf("`harrier logs %s` prints the output", s.ID); s.State.Ended() && s.RetriedAs == "" {
		text += ", and `harrier retry` runs what failed again"
	}
	return "\n" + text + ".\n"
}

func describeFault(r *job.Result) string {
	text := fmt.Sprintf("Task %s %s", nameTask(r.Index, r.ID), inWords(r.State))
	if r.Worker != "" {
		text += " on " + inert(r.Worker)
	}
	if r.Fault != nil {
		text += ": " + brief(r.Fault.Message, messageColumns)
	}
	return text
}

func (c *conversation) peek(id string, after int) (client.Glimpse, error) {
	return c.cluster.Peek(c.Stop, id, after)
}
