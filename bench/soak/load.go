package main

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// job is what both callers submit, in the form of the HTTP API.
type job struct {
	Name    string            `json:"name"`
	Key     string            `json:"key,omitempty"`
	Durable bool              `json:"durable"`
	Require map[string]string `json:"require,omitempty"`
	Tasks   []task            `json:"tasks"`
}

type task struct {
	ID      string   `json:"id"`
	Func    string   `json:"func,omitempty"`
	Input   []byte   `json:"input_base64,omitempty"`
	Command []string `json:"command,omitempty"`
	want    string
	starts  string // a file that gets the worker's life at each start
}

type result struct {
	index, attempt           int
	id, state, output, fault string
}

// kind is a sort of job. Each caller has one of each under way, with a rest in between.
type kind struct {
	name  string
	tasks int
	rest  time.Duration
	task  func(id, folder string) task
}

var kinds = []kind{
	{"noop", 100, 20 * time.Millisecond, func(string, string) task { return task{Func: "noop"} }},
	{"echo", 20, 20 * time.Millisecond, func(id, _ string) task {
		payload := strconv.Quote(strings.Repeat(id, 1+rand.N(100)))
		return task{Func: "echo", Input: []byte(payload), want: payload}
	}},
	{"sleep", 10, 0, func(string, string) task {
		return task{Func: "sleep", Input: fmt.Appendf(nil, `"%dms"`, 1+rand.N(100))}
	}},
	{"command", 4, 100 * time.Millisecond, func(id, folder string) task { return command(id, folder, 0) }},
	{"long", 4, 0, func(id, folder string) task { return command(id, folder, 2+rand.N(3)) }},
	{"output", 2, 200 * time.Millisecond, func(id, _ string) task { return printer(id, 3_000+rand.N(20_000)) }},
}

// printer writes too much for a result to carry, in two bursts, so that a kill may come between them. No two lines are alike.
// It stays under the default --max-output, so its callers get all of it from the store.
func printer(id string, lines int) task {
	const script = `seq -f "$0 %.0f" 1 "$1"; sleep 0.5; seq -f "$0 %.0f" $(($1 + 1)) "$2"`
	var want strings.Builder
	for line := range lines {
		fmt.Fprintln(&want, id, line+1)
	}
	return task{Command: []string{"sh", "-c", script, id, strconv.Itoa(lines / 2), strconv.Itoa(lines)}, want: want.String()}
}

func command(id, folder string, seconds int) task {
	const script = `echo "$LIFE" >>"$0"; sleep "$1"; printf %s "$2"`
	starts := filepath.Join(folder, id+".starts")
	return task{Command: []string{"sh", "-c", script, starts, strconv.Itoa(seconds), id}, want: id, starts: starts}
}

// The ends of a job that break no promise.
var (
	errNotAccepted = errors.New("jobs not acknowledged")
	errOwnerKilled = errors.New("jobs gone with a scheduler that was killed (410)")
)

// caller submits a job and returns all that was delivered for it.
type caller interface {
	fmt.Stringer
	run(context.Context, *job) ([]result, error)
	close()
}

func (c *cluster) load(ctx, loading context.Context, k kind, via caller) {
	defer via.close()
	for n := 0; pause(loading, k.rest); n++ {
		j, unique := &job{Name: k.name, Durable: c.durable && n%3 == 0}, cryptorand.Text()
		for i := range k.tasks {
			id := fmt.Sprint(unique, "-", i)
			j.Tasks = append(j.Tasks, k.task(id, c.folder))
			j.Tasks[i].ID = id
		}
		if j.Durable && j.Tasks[0].starts != "" {
			j.Key = unique // or a submission that is repeated would look like a restart
		}
		limited, cancel := context.WithTimeout(ctx, hangTimeout)
		results, err := via.run(limited, j)
		if cancel(); ctx.Err() == nil {
			c.judge(via.String(), j, results, err)
		}
	}
}

func (c *cluster) judge(via string, j *job, results []result, err error) {
	if j.Durable {
		via += ", durable"
	}
	switch {
	case errors.Is(err, errNotAccepted), errors.Is(err, errOwnerKilled):
		c.count(via+": "+err.Error(), 1)
	case err != nil:
		c.violate("%s: a job of %s, after %d results: %v", via, j.Name, len(results), err)
	case len(results) != len(j.Tasks):
		c.violate("%s: a job of %s ended with %d results for %d tasks", via, j.Name, len(results), len(j.Tasks))
	default:
		c.count(via+": jobs ended", 1)
	}

	seen := make([]bool, len(j.Tasks))
	for _, r := range results {
		if r.index < 0 || r.index >= len(seen) || seen[r.index] {
			c.violate("%s: a job of %s has one result too many: %.80v", via, j.Name, r)
			continue
		}
		seen[r.index] = true
		switch t := j.Tasks[r.index]; {
		case r.id != t.ID || r.state != "succeeded" || r.output != t.want:
			c.violate("%s: task %s of %s has the result %.200v, with %d bytes for %d", via, t.ID, j.Name, r, len(r.output), len(t.want))
		default:
			c.count(via+": tasks succeeded", 1)
			c.count(via+": attempts repeated", r.attempt-1)
			c.count(via+": KiB of output compared", len(r.output)>>10)
		}
	}

	for _, t := range j.Tasks {
		if t.starts != "" {
			if lives := takeLives(t.starts); j.Durable && err == nil {
				c.judgeStarts(via, t, lives)
			}
		}
	}
}

// takeLives reads and removes a file to which a task's attempts have added their workers' lives.
func takeLives(path string) []string {
	text, _ := os.ReadFile(path) // the task may never have started
	_ = os.Remove(path)
	return strings.Fields(string(text))
}

// judgeStarts allows a durable task to start again only where its worker has ended.
func (c *cluster) judgeStarts(via string, t task, lives []string) {
	for i := 1; i < len(lives); i++ {
		if c.lives(lives[i-1]) {
			c.violate("%s: task %s was restarted although %s lives; it ran on %v", via, t.ID, lives[i-1], lives)
		} else {
			c.count(via+": commands restarted for a worker that ended", 1)
		}
	}
}
