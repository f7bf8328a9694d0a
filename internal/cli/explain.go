package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	defaultAddr    = "127.0.0.1:7420"
	answerPatience = 30 * time.Second
	// tasksNamed keeps the tasks that wait for one reason to about a line.
	tasksNamed = 5
)

type explainCommand struct {
	ID string `arg:"" help:"The job's id."`
	clusterFlags
	JSON bool `name:"json" help:"Print the job's status and the reasons as JSON."`
}

func (*explainCommand) Help() string {
	return `Any scheduler answers for any job. Without --addr or HARRIER_ADDR, the one at ` + defaultAddr + ` is asked.

Example:

	harrier explain --addr 10.0.0.5:7420 "$id"`
}

func (c *explainCommand) Run(p *command.Process) error {
	if len(c.Addr) == 0 {
		c.Addr = []string{defaultAddr}
	}
	cluster, err := c.dial(p.Stop)
	if err != nil {
		return err
	}
	defer cluster.Close()
	ctx, cancel := context.WithTimeout(p.Stop, answerPatience)
	defer cancel()
	explanation, err := cluster.Explain(ctx, c.ID)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return job.Errorf(job.Unavailable, "the job's scheduler gave no answer in %v; try again", answerPatience)
	case err != nil:
		return err
	case c.JSON:
		return json.NewEncoder(p.Stdout).Encode(httpapi.ViewExplanation(explanation))
	}
	_, err = io.WriteString(p.Stdout, describe(explanation))
	return err
}

// workerPhrases has %s where a reason has a detail.
var workerPhrases = map[string]string{
	job.WorkerNoCommands:   "with --no-commands",
	job.WorkerMissingFunc:  "without the function %s",
	job.WorkerMissingLabel: "without a label that meets %s",
	job.WorkerTooSmall:     "with less than %s",
	job.WorkerSetAside:     "set aside after failing this job's tasks",
	job.WorkerNotPreferred: "not preferred",
	job.WorkerDraining:     "draining",
	job.WorkerSilent:       "not answering",
	job.WorkerSpread:       "where the job already runs a task at the same %s",
	job.WorkerReserved:     "kept for short tasks",
	job.WorkerBusy:         "busy",
}

func describe(e job.Explanation) string {
	var text strings.Builder
	s, counts := e.Status, e.Status.Counts
	fmt.Fprintf(&text, "Job %s", s.ID)
	if s.Name != "" {
		fmt.Fprintf(&text, " (%s)", inert(s.Name))
	}
	fmt.Fprintf(&text, ": %s. Of %s, %d waiting, %d running, %d ended.\n", s.State,
		english.Plural(counts.Total, "task", ""), counts.Pending, counts.Running, counts.Total-counts.Pending-counts.Running)
	if len(e.Waiting) == 0 {
		text.WriteString("No task is waiting.\n")
	}
	for _, w := range e.Waiting {
		fmt.Fprintf(&text, "\n%s: %s\n  Why: %s\n", english.Plural(w.Tasks, "task waits", "tasks wait"), nameTasks(w), inert(w.Message))
		for _, t := range w.Workers {
			phrase := strings.Replace(cmp.Or(workerPhrases[t.Reason], inert(t.Reason)), "%s", inert(t.Detail), 1)
			fmt.Fprintf(&text, "  %s %s\n", english.Plural(t.Workers, "worker", ""), phrase)
		}
	}
	return text.String()
}

// nameTasks names the first few by id, or by index if they have none.
func nameTasks(w job.Waiting) string {
	var names []string
	for i, index := range w.Indexes[:min(len(w.Indexes), tasksNamed)] {
		if i < len(w.IDs) && w.IDs[i] != "" {
			names = append(names, strconv.Quote(w.IDs[i]))
		} else {
			names = append(names, fmt.Sprintf("#%d", index))
		}
	}
	if more := w.Tasks - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// inert quotes text that holds anything a terminal would act on.
func inert(text string) string {
	if strings.ContainsFunc(text, func(c rune) bool { return !strconv.IsPrint(c) || c == utf8.RuneError }) {
		return strconv.Quote(text)
	}
	return text
}
