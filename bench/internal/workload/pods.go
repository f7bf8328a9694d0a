package workload

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// This file reads the lists of pods and nodes of Alibaba's GPU trace of 2023.

const (
	gpu        = job.GPU
	modelLabel = "model"
	maxNodes   = 1_000_000
	maxMiB     = 1 << 26
)

// Node is a worker.
type Node struct {
	Slots     int
	Labels    map[string]string
	Resources job.Resources
}

// Meets reports whether its labels are as a job requires.
func (n *Node) Meets(j *Job) bool {
	return !slices.ContainsFunc(j.Require, func(c job.Constraint) bool {
		value, has := n.Labels[c.Label]
		return !c.Holds(value, has)
	})
}

// Fits reports whether it could ever run a task of the job.
func (n *Node) Fits(j *Job) bool { return n.Resources.Holds(j.Resources, 1) == 1 && n.Meets(j) }

// readPods reads each pod as a job of one task. One that was never scheduled has no known run time.
func readPods(in io.Reader) (trace Trace, err error) {
	columns := []string{"cpu_milli", "memory_mib", "num_gpu", "gpu_spec", "creation_time", "scheduled_time", "deletion_time"}
	err = readRows(in, columns, MaxTasks, func(r *row) {
		j := Job{Resources: r.resources("num_gpu"), Due: r.time("creation_time")}
		if r.text("scheduled_time") == "" || r.text("deletion_time") == "" {
			trace.Skipped++
			return
		}
		length := r.time("deletion_time") - r.time("scheduled_time")
		if length < 0 || length > job.MaxDuration {
			r.refuse(r.field["deletion_time"], "deletion_time", "a time from scheduled_time to a year after it")
		}
		if models := strings.FieldsFunc(r.text("gpu_spec"), func(c rune) bool { return c == '|' || c == ' ' }); len(models) > job.MaxValues {
			r.refuse(r.field["gpu_spec"], "gpu_spec", fmt.Sprintf("at most %d models", job.MaxValues))
		} else if len(models) > 0 {
			slices.Sort(models)
			j.Require = []job.Constraint{{Label: modelLabel, Values: slices.Compact(models)}}
		}
		j.Tasks = []time.Duration{length}
		trace.Jobs = append(trace.Jobs, j)
	})
	if err != nil {
		return Trace{}, err
	}
	if len(trace.Jobs) == 0 {
		return Trace{}, errors.New("no line has a pod with a scheduled_time and a deletion_time")
	}
	return trace.ordered(), nil
}

// readNodes reads each node as a worker with a slot for each CPU, as a real one has by default.
func readNodes(in io.Reader) (nodes []Node, err error) {
	err = readRows(in, []string{"cpu_milli", "memory_mib", gpu, modelLabel}, maxNodes, func(r *row) {
		n := Node{Resources: r.resources(gpu)}
		n.Slots = max(1, int(n.Resources.Of(job.CPU)/1000))
		if model := r.text(modelLabel); model != "" {
			n.Labels = map[string]string{modelLabel: model}
		}
		nodes = append(nodes, n)
	})
	if err == nil && len(nodes) == 0 {
		err = errors.New("no line has a node; write one a line, under the header")
	}
	return nodes, err
}

// row is a record whose fields have names.
type row struct {
	record
	field map[string]int
}

func (r *row) text(column string) string { return r.fields[r.field[column]-1] }

func (r *row) time(column string) time.Duration { return r.seconds(r.field[column], column, MaxTime) }

func (r *row) resources(gpus string) (all job.Resources) {
	amount := func(column string, most int) int64 { return int64(r.whole(r.field[column], column, 0, most)) }
	return all.With(job.CPU, amount("cpu_milli", 1000*job.MaxUnits)).
		With(job.Memory, amount("memory_mib", maxMiB)<<20).With(job.GPU, amount(gpus, job.MaxUnits)*job.Whole)
}

// readRows reads CSV whose header has these columns, among others and in any order.
func readRows(in io.Reader, columns []string, most int, each func(*row)) error {
	text := bufio.NewReaderSize(asText(in), 64<<10)
	start, err := text.Peek(text.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("it cannot be read: %w", err)
	}
	reader := csv.NewReader(text)
	reader.Comma = separatorOf(string(start))
	reader.Comment, reader.TrimLeadingSpace, reader.FieldsPerRecord = '#', reader.Comma != '\t', -1
	var r row
	for width, rows := 0, 0; ; {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("it cannot be read as CSV: %w", err)
		}
		for i := range fields {
			fields[i] = strings.TrimSpace(fields[i])
		}
		switch r.fields = fields; {
		case strings.Join(fields, "") == "":
		case width == 0:
			width, r.field = len(fields), map[string]int{}
			r.readHeader(columns)
		case len(fields) != width:
			r.err = fmt.Errorf("it has %d fields, but the header has %d; write one for each column", len(fields), width)
		case strings.EqualFold(fields[0], "total"):
			r.err = errors.New("a total is no part of the list; remove the line")
		case rows == most:
			r.err = fmt.Errorf("over the limit of %d rows; use a part of the file", most)
		default:
			rows++
			each(&r)
		}
		if r.err != nil {
			line, _ := reader.FieldPos(0)
			return fmt.Errorf("line %d: %w", line, r.err)
		}
	}
}

// separatorOf is the one that the header uses: a comma, a semicolon or a tab.
func separatorOf(text string) rune {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "#") || strings.TrimSpace(line) == "" {
			continue
		}
		return slices.MaxFunc([]rune(",;\t"), func(a, b rune) int { return strings.Count(line, string(a)) - strings.Count(line, string(b)) })
	}
	return ','
}

func (r *row) readHeader(columns []string) {
	for _, column := range columns {
		named := func(name string) bool { return strings.EqualFold(name, column) }
		at := slices.IndexFunc(r.fields, named) + 1
		if r.field[column] = at; at == 0 || slices.ContainsFunc(r.fields[at:], named) {
			r.err = fmt.Errorf("the header needs one column %s; start with a line that names %s, separated by commas", column, strings.Join(columns, ", "))
			return
		}
	}
}
