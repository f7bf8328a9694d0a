package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const maxWorkflow = 1 << 30

// wfFormat is the part of WfFormat that a simulation needs. It is the same in 1.5 and 1.6.
type wfFormat struct {
	SchemaVersion string
	Workflow      struct {
		Specification struct {
			Tasks []struct {
				ID                      string
				Parents, Children       []string
				InputFiles, OutputFiles []string
			}
			Files []struct {
				ID          string
				SizeInBytes float64
			}
		}
		Execution struct {
			Tasks []struct {
				ID               string
				RuntimeInSeconds *float64
			}
		}
	}
}

// readWorkflow reads a run in WfFormat as one job.
func readWorkflow(in io.Reader) (Trace, error) {
	file, err := decodeWorkflow(in)
	if err != nil {
		return Trace{}, err
	}
	tasks, numbers := file.Workflow.Specification.Tasks, map[string]int{}
	if len(tasks) == 0 || len(tasks) > job.MaxTasks {
		return Trace{}, fmt.Errorf("workflow.specification.tasks: it must have from 1 to %d tasks", job.MaxTasks)
	}
	for i, t := range tasks {
		if _, taken := numbers[t.ID]; taken || t.ID == "" {
			return Trace{}, fmt.Errorf("workflow.specification.tasks[%d]: the id %.100q is empty or taken; give each task its own", i, t.ID)
		}
		numbers[t.ID] = i
	}
	times := map[string]time.Duration{}
	for i, t := range file.Workflow.Execution.Tasks {
		if _, again := times[t.ID]; again {
			return Trace{}, fmt.Errorf("workflow.execution.tasks[%d]: %.100q has a run time already; keep one", i, t.ID)
		}
		if seconds := t.RuntimeInSeconds; seconds != nil && *seconds >= 0 && *seconds <= job.MaxDuration.Seconds() {
			times[t.ID] = fromSeconds(*seconds)
		}
	}

	// Either end may state a link.
	linked := make([]job.Task, len(tasks))
	for i, t := range tasks {
		if _, known := times[t.ID]; !known {
			return Trace{}, fmt.Errorf("workflow.execution.tasks: %.100q needs a runtimeInSeconds from 0 to a year", t.ID)
		}
		linked[i] = job.Task{ID: t.ID, Order: &job.Order{After: t.Parents}}
	}
	for i, t := range tasks {
		for _, id := range slices.Concat(t.Parents, t.Children) {
			if _, known := numbers[id]; !known {
				return Trace{}, fmt.Errorf("workflow.specification.tasks[%d]: no task has the id %.100q; correct its parents or children", i, id)
			}
		}
		for _, id := range t.Children {
			child := linked[numbers[id]].Order
			child.After = append(child.After, t.ID)
		}
	}
	if _, cycle := job.NewGraph(&job.Spec{}, linked); cycle != nil {
		return Trace{}, fmt.Errorf("workflow.specification.tasks: %w", cycle)
	}
	j, placed := parentsFirst(linked, numbers, times)
	if len(file.Workflow.Specification.Files) > 0 {
		if j.Data, err = dataOf(&file, &j, placed); err != nil {
			return Trace{}, err
		}
	}
	return Trace{Jobs: []Job{j}}, nil
}

func decodeWorkflow(in io.Reader) (file wfFormat, err error) {
	text, err := io.ReadAll(io.LimitReader(asText(in), maxWorkflow+1))
	if err != nil {
		return file, fmt.Errorf("it cannot be read: %w", err)
	} else if len(text) > maxWorkflow {
		return file, errors.New("it is over the limit of 1 GiB")
	}
	err = json.Unmarshal(text, &file)
	line := func(offset int64) int { return 1 + bytes.Count(text[:max(0, offset-1)], []byte("\n")) }
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		return file, fmt.Errorf("line %d: %w; write one workflow, as JSON", line(syntax.Offset), err)
	}
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return file, fmt.Errorf("line %d: WfFormat has no %.40s at %q; see its schema", line(wrong.Offset), wrong.Value, wrong.Field)
	}
	if err == nil && file.SchemaVersion != "1.5" && file.SchemaVersion != "1.6" {
		err = fmt.Errorf("schemaVersion: it is %.40q; convert the workflow to WfFormat 1.5 or 1.6", file.SchemaVersion)
	}
	return file, err
}

// parentsFirst numbers the tasks of a graph, which has no cycle, in the file's order as far as it can.
func parentsFirst(tasks []job.Task, numbers map[string]int, times map[string]time.Duration) (j Job, placed map[string]int) {
	placed = map[string]int{}
	var place func(id string) int
	place = func(id string) int {
		if _, done := placed[id]; !done {
			var parents []int
			for _, parent := range tasks[numbers[id]].After() {
				parents = append(parents, place(parent))
			}
			slices.Sort(parents)
			placed[id], j.Tasks, j.After = len(j.Tasks), append(j.Tasks, times[id]), append(j.After, slices.Compact(parents))
		}
		return placed[id]
	}
	for i := range tasks {
		place(tasks[i].ID)
	}
	return j, placed
}
