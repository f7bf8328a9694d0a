package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
)

const exampleTask = `{"command": ["echo", "hello"]}`

// firstStride is the most tasks for which there is room at first.
const firstStride = 128

// request is a job while it is being read.
type request struct {
	spec   job.Spec
	timing job.Timing // for the spec
	tasks  []job.Task
	// objects is at least the number of tasks, and lets their list grow in a few long strides.
	objects     int
	saysDurable bool // true or false
	inTask      bool // the last of the tasks is being read
	dialect     *dialect
	sending     sending // over HTTP
	sends       Sends   // in a job file
}

// dialect is the fields that a job and its tasks may have.
type dialect struct{ job, task []field[request] }

// dialectWith lets both the job and its tasks have some more fields.
func dialectWith(more ...field[request]) *dialect {
	task := viewAll(taskFields, func(f field[job.Task]) field[request] {
		return field[request]{f.name, func(r reader, q *request) error { return f.read(r, &q.tasks[len(q.tasks)-1]) }}
	})
	return &dialect{slices.Concat(jobFields, more), append(task, more...)}
}

var plainJobs = dialectWith()

// ParseJob reads and validates a job written in JSON. Nothing that it returns points into body.
func ParseJob(body []byte) (job.Spec, []job.Task, error) {
	q, err := plainJobs.parse(body)
	return q.spec, q.tasks, err
}

// parse gives an empty request with an error.
func (d *dialect) parse(body []byte) (*request, error) {
	q := &request{objects: min(bytes.Count(body, []byte("{"))-1, job.MaxTasks), dialect: d}
	if err := q.read(bytes.TrimPrefix(body, []byte("\uFEFF"))); err != nil {
		if _, ok := errors.AsType[*job.Error](err); !ok {
			err = job.Errorf(job.Invalid, "job: %v", err)
		}
		return &request{}, err
	}
	return q, nil
}

func (q *request) read(body []byte) error {
	const example = `{"tasks": [` + exampleTask + `]}`
	if err := readBody(body, "a job; write it like "+example, q.dialect.job, q); err != nil {
		return err
	}
	if len(q.tasks) == 0 {
		return errors.New("tasks: the job has no tasks; give it at least one, like " + example)
	}
	q.spec.SetTimes(q.timing)
	if err := q.spec.Validate(); err != nil {
		return err
	}
	return nil
}

var jobFields = []field[request]{
	{"tasks", func(r reader, q *request) error {
		return r.list("a list; write it like ["+exampleTask+"]", func(i int) error { return q.readTask(r, i) })
	}},
	{"name", func(r reader, q *request) error { return r.text(&q.spec.Name) }},
	{"estimate", func(r reader, q *request) error { return r.duration(setter(&q.spec.Estimate)) }},
	{"timeout", func(r reader, q *request) error { return r.duration(setter(&q.spec.Timeout)) }},
	{"deadline", func(r reader, q *request) error { return r.duration(setter(&q.spec.Deadline)) }},
	{"retries", func(r reader, q *request) error { return r.integer(setter(&q.spec.Retries)) }},
	{"delay", func(r reader, q *request) error { return r.duration(setter(&q.timing.Delay)) }},
	{"retry_delay", func(r reader, q *request) error {
		return r.duration(func(d time.Duration) { q.timing.RetryDelay = &d })
	}},
	{"after", func(r reader, q *request) error {
		return r.words(`a list of jobs' ids; write it like ["8f3c0a17d2b94e65-12"]`, func(id string) error {
			q.timing.AfterJobs = append(q.timing.AfterJobs, id)
			return nil
		})
	}},
	{"priority", func(r reader, q *request) error { return r.integer(setter(&q.spec.Priority)) }},
	{"tenant", func(r reader, q *request) error { return r.text(&q.spec.Tenant) }},
	{"require", func(r reader, q *request) error { return readRequire(r, &q.spec.Require) }},
	{"resources", func(r reader, q *request) error { return readResources(r, &q.spec.Resources) }},
	{"prefer", func(r reader, q *request) error { return readPrefer(r, &q.spec.Prefer) }},
	{"prefer_wait", func(r reader, q *request) error { return r.duration(setter(&q.spec.PreferWait)) }},
	{"spread", func(r reader, q *request) error { return readAffinity(r, &q.spec.Spread, false) }},
	{"prefer_spread", func(r reader, q *request) error { return readAffinity(r, &q.spec.Spread, true) }},
	{"together", func(r reader, q *request) error { return readAffinity(r, &q.spec.Together, false) }},
	{"prefer_together", func(r reader, q *request) error { return readAffinity(r, &q.spec.Together, true) }},
	{"shared", func(r reader, q *request) error { return readJSON(r, &q.spec.Shared) }},
	{"shared_base64", func(r reader, q *request) error {
		return readBytes(r, inBase64, func() *[]byte { return &q.spec.Shared })
	}},
	{"qos", readQoS},
	{"gang", func(r reader, q *request) error {
		return scalar(r, "true or false", func(gang bool) error { q.spec.SetGang(gang); return nil })
	}},
	{"speculate", func(r reader, q *request) error { return r.flag(&q.spec.Speculate) }},
	{"replicas", func(r reader, q *request) error { return r.integer(setter(&q.spec.Replicas)) }},
	{"wait_for_workers", func(r reader, q *request) error { return r.flag(&q.spec.WaitForWorkers) }},
	{"key", func(r reader, q *request) error { return r.text(&q.spec.Key) }},
	{"durable", func(r reader, q *request) error {
		return scalar(r, "true or false", func(value bool) error { q.spec.Durable, q.saysDurable = value, true; return nil })
	}},
	{"retain", func(r reader, q *request) error { return r.duration(setter(&q.spec.Retain)) }},
	{"on_lost", func(r reader, q *request) error { return scalar(r, wantString, q.spec.SetOnLost) }},
	{"max_running", func(r reader, q *request) error { return r.integer(setter(&q.spec.MaxRunning)) }},
	{"yield", func(r reader, q *request) error { return scalar(r, wantString, q.spec.SetYield) }},
	{"opportunistic", func(r reader, q *request) error { return r.flag(&q.spec.Opportunistic) }},
	{"depth", func(r reader, q *request) error { return r.integer(setter(&q.spec.Depth)) }},
	{"return", func(r reader, q *request) error { return readReturn(r, &q.spec.Return) }},
}

func setter[T any](into *T) func(T) { return func(value T) { *into = value } }

// readTask validates as it goes, so that a huge job with a bad first task is refused at once.
func (q *request) readTask(r reader, index int) error {
	if index == cap(q.tasks) {
		q.tasks = slices.Grow(q.tasks, max(1, min(max(32*index, firstStride), q.objects-index)))
	}
	q.tasks = append(q.tasks, job.Task{})
	task := &q.tasks[index]
	q.inTask = true
	err := readFields(r, "a task; write it like "+exampleTask, q.dialect.task, q)
	q.inTask = false
	if err != nil {
		return err
	}
	if task.Func != "" && task.Command != nil && task.Command.Args == nil {
		return errors.New("env, dir and stdin are for a command; give a func its data as input")
	}
	if err := job.ValidateTasks(index, q.tasks[index:]); err != nil {
		return err
	}
	return nil
}

var taskFields = []field[job.Task]{
	{"id", func(r reader, t *job.Task) error { return r.text(&t.ID) }},
	{"command", readArgs(plain)},
	{"command_base64", readArgs(inBase64)},
	{"env", readEnv},
	{"dir", func(r reader, t *job.Task) error {
		return scalar(r, wantString, func(dir string) error { made(&t.Command).Dir = dir; return nil })
	}},
	{"stdin", readStdin(plain)},
	{"stdin_base64", readStdin(inBase64)},
	{"func", func(r reader, t *job.Task) error { return r.name(&t.Func) }},
	{"input", func(r reader, t *job.Task) error { return readJSON(r, &t.Input) }},
	{"input_base64", func(r reader, t *job.Task) error {
		return readBytes(r, inBase64, func() *[]byte { return &t.Input })
	}},
	{"estimate", func(r reader, t *job.Task) error {
		return r.duration(func(d time.Duration) { made(&t.Overrides).Estimate = d })
	}},
	{"timeout", func(r reader, t *job.Task) error {
		return r.duration(func(d time.Duration) { made(&t.Overrides).Timeout = &d })
	}},
	{"retries", func(r reader, t *job.Task) error {
		return r.integer(func(n int) { made(&t.Overrides).Retries = &n })
	}},
	{"require", override(func(r reader, o *job.Overrides) error {
		o.Require = []job.Constraint{}
		return readRequire(r, &o.Require)
	})},
	{"resources", override(func(r reader, o *job.Overrides) error {
		o.Resources = job.Resources{}
		return readResources(r, (*job.Resources)(&o.Resources))
	})},
	{"prefer", override(func(r reader, o *job.Overrides) error {
		o.Prefer = []job.Constraint{}
		return readPrefer(r, &o.Prefer)
	})},
	{"after", func(r reader, t *job.Task) error {
		if r.atNull() {
			_, err := r.next()
			return err
		}
		o := made(&t.Order)
		return r.words(`a list of ids; write it like ["a", "b"]`, func(id string) error { o.After = append(o.After, id); return nil })
	}},
	{"return", override(func(r reader, o *job.Overrides) error { return readReturn(r, &o.Return) })},
}

func readReturn(r reader, into *[]string) error {
	return r.words(`a list of patterns; write it like ["out.txt", "logs/*.gz"]`, func(pattern string) error {
		*into = append(*into, pattern)
		if err := files.CheckPattern(pattern); err != nil {
			return errors.New(err.Error()) // without its code, so that it gets its place in the request
		}
		return nil
	})
}

// override tells null, which keeps the job's setting, from an empty value, which lifts it.
func override(read func(reader, *job.Overrides) error) func(reader, *job.Task) error {
	return func(r reader, t *job.Task) error {
		if r.atNull() {
			_, err := r.next()
			return err
		}
		return read(r, made(&t.Overrides))
	}
}

// made allocates a part of a task when its first field turns up.
func made[T any](part **T) *T {
	if *part == nil {
		*part = new(T)
	}
	return *part
}

// setTwin stores a value that has both a plain and a _base64 field.
func setTwin[T any](into *[]T, value []T) error {
	if *into != nil {
		return errors.New("both the plain field and its _base64 twin are given; keep one")
	}
	*into = value
	return nil
}

func readJSON(r reader, into *[]byte) error {
	value, err := r.compact()
	if err != nil || string(value) == "null" {
		return err
	}
	return setTwin(into, value)
}

func readBytes(r reader, spell spelling, into func() *[]byte) error {
	return scalar(r, wantString, func(text string) error {
		data, err := spell(text)
		if err != nil {
			return err
		}
		return setTwin(into(), data)
	})
}

func readStdin(spell spelling) func(reader, *job.Task) error {
	return func(r reader, t *job.Task) error {
		return readBytes(r, spell, func() *[]byte { return &made(&t.Command).Stdin })
	}
}

func readArgs(spell spelling) func(reader, *job.Task) error {
	return func(r reader, t *job.Task) error {
		var args []string
		err := r.words(`a list; write it like ["ls", "-l"], or ["sh", "-c", "..."] for a shell`, func(text string) error {
			arg, err := spell(text)
			args = append(args, string(arg))
			return err
		})
		if err != nil || args == nil {
			return err
		}
		return setTwin(&made(&t.Command).Args, args)
	}
}

func readEnv(r reader, t *job.Task) error {
	var env map[string]string
	if err := r.pairs(&env); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if strings.Contains(name, "=") {
			return fmt.Errorf(`the name %q holds "="; write it like {"NAME": "value"}`, shown(name))
		}
		command := made(&t.Command)
		command.Env = append(command.Env, name+"="+env[name])
	}
	return nil
}
