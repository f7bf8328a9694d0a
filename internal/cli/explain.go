package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

// tasksNamed keeps the tasks that wait for one reason to about a line.
const tasksNamed = 5

type explainCommand struct {
	jobArgument
	askFlags
}

func (*explainCommand) Help() string {
	return `Example:

	harrier explain --addr 10.0.0.5:7420 "$id"`
}

func (e *explainCommand) Run(p *command.Process) error {
	return e.converse(p, func(c *conversation) error {
		explanation, err := c.cluster.Explain(c.Stop, e.ID)
		if err != nil {
			return err
		}
		return c.report(httpapi.ViewExplanation(explanation), describe(explanation)+describeLearned(explanation.Learned))
	})
}

func describe(e job.Explanation) string {
	s, counts := e.Status, e.Status.Counts
	text := fmt.Sprintf("%s: %s. Of %s, %d waiting, %d running, %d ended.\n", nameJob(s), s.State,
		english.Plural(counts.Total, "task", ""), counts.Pending, counts.Running, counts.Ended())
	if s.Hold != nil && s.Hold.Broken != "" {
		return text + "No task ran: " + inert(s.Hold.Broken) + ".\n"
	}
	if len(e.Waiting) == 0 {
		return text + "No task is waiting.\n"
	}
	if s.Hold != nil && s.Hold.Reason != job.WaitAfterJobs {
		text += "It waits " + describeHold(s.Hold) + ".\n"
	}
	return text + describeWaiting(e.Waiting)
}

func describeLearned(l job.Learned) (text string) {
	inBytes := func(n int64) string { return humanize.IBytes(uint64(n)) }
	if l.From != "" {
		from := english.Plural(l.Jobs, "job", "") + " with the same " + l.From
		if l.From == job.FromLike {
			from = "this job or one like it"
		}
		text = fmt.Sprintf("Learned from %s: a task takes %v", from, roughly(l.Took))
		if l.Memory > 0 {
			text += fmt.Sprintf(", with %v of CPU and up to %s of memory", roughly(l.CPU), inBytes(l.Memory))
		}
		if text += ".\n"; !l.Sure {
			text += "That is unsure, since such jobs have been few or have differed.\n"
		}
	}
	if l.Reserved > 0 {
		text += fmt.Sprintf("Each task that declares no memory reserves %s, which is not a limit.\n", inBytes(l.Reserved))
	}
	if text == "" {
		return ""
	}
	return "\n" + text
}

// roughly keeps three digits.
func roughly(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

func nameJob(s job.Status) string {
	name := cmp.Or(s.Name, brief(s.Command, nameColumns))
	if name == "" {
		return "Job " + s.ID
	}
	return fmt.Sprintf("Job %s (%s)", s.ID, inert(name))
}

func describeWaiting(all []job.Waiting) string {
	var text strings.Builder
	for _, w := range all {
		what := english.Plural(w.Tasks, "task waits", "tasks wait") + ": " + nameTasks(w)
		if len(w.Indexes) == 0 { // a lease that has no tasks yet
			what = english.Plural(w.Tasks, "slot is wanted", "slots are wanted")
		}
		fmt.Fprintf(&text, "\n%s\n  Why: %s\n", what, inert(w.Message))
		for _, t := range w.Workers {
			if t.Reason != job.WorkerMissingFunc { // whose phrase quotes it
				t.Detail = inert(t.Detail)
			}
			fmt.Fprintf(&text, "  %s %s\n", english.Plural(t.Workers, "worker", ""), t.Phrase())
		}
	}
	return text.String()
}

// nameTask goes by the id, or by the index if there is none.
func nameTask(index int, id string) string {
	if id == "" {
		return fmt.Sprintf("#%d", index)
	}
	return strconv.Quote(id)
}

func nameTasks(w job.Waiting) string {
	var names []string
	for i := range min(len(w.Indexes), len(w.IDs), tasksNamed) {
		names = append(names, nameTask(w.Indexes[i], w.IDs[i]))
	}
	if more := w.Tasks - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}
