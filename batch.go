package harrier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
)

// batch converts tasks that are given to a job together.
type batch struct {
	firstID string    // the job's, and empty if it has yet to start
	files   *jobFiles // nil if no files can be sent
	ids     map[string]bool
	scanner *files.Scanner // reads once what many tasks send
}

func (b *batch) convert(ctx context.Context, from []TaskSpec) ([]job.Task, error) {
	return b.convertInto(ctx, nil, from)
}

// convertInto uses the memory of an emptied slice.
func (b *batch) convertInto(ctx context.Context, tasks []job.Task, from []TaskSpec) ([]job.Task, error) {
	tasks = slices.Grow(tasks, len(from))[:len(from)]
	for i := range from {
		t, to := &from[i], &tasks[i]
		to.ID, to.Func, to.Input, to.Order = t.ID, t.Func, t.Input, job.After(t.After...)
		var err error
		if t.overrides() {
			err = b.override(ctx, to, t, from)
		}
		if err == nil {
			to.Command, err = t.command()
		}
		if err != nil {
			return nil, inField(fmt.Sprintf("tasks[%d]", i), err)
		}
	}
	return tasks, nil
}

func (t *TaskSpec) overrides() bool {
	return t.Estimate != 0 || t.Timeout != nil || t.Retries != nil || len(t.Needs)+len(t.Send)+len(t.Return) > 0 ||
		t.Require != nil || t.Where != nil || t.Resources != nil || t.Prefer != nil
}

func (b *batch) override(ctx context.Context, to *job.Task, t *TaskSpec, all []TaskSpec) error {
	o, err := placement(t.Require, t.Where, t.Resources, t.Prefer)
	if err != nil {
		return fmt.Errorf(".%w", err)
	}
	o.Estimate, o.Timeout, o.Retries, o.Return = t.Estimate, t.Timeout, t.Retries, t.Return
	if err := checkReturn(t.Return); err != nil {
		return fmt.Errorf(".return: %w", err)
	}
	if o.Send, err = b.send(ctx, t.Send); err != nil {
		return fmt.Errorf(".send: %w", err)
	}
	to.Overrides = &o
	if err := b.need(to, t.Needs, all); err != nil {
		return fmt.Errorf(".needs: %w", err)
	}
	return nil
}

// send hashes files, and keeps them for whichever scheduler lacks them.
func (b *batch) send(ctx context.Context, paths []string) (manifests []job.Blob, err error) {
	switch {
	case len(paths) == 0:
		return nil, nil
	case b.files == nil:
		return nil, errors.New("only a job's caller can send files; put the data in a value, and its Ref in the task's input")
	case b.scanner == nil:
		if b.scanner, err = files.NewScanner(b.files.root); err != nil {
			return nil, err
		}
	}
	bundles, err := b.scanner.Scan(ctx, paths)
	for _, bundle := range bundles {
		b.files.supplier.Add(bundle)
		manifests = append(manifests, bundle.Manifest())
	}
	return manifests, err
}

// need also puts the task after those of the batch whose values it needs.
func (b *batch) need(t *job.Task, refs []Ref, all []TaskSpec) error {
	var after map[string]bool
	for _, ref := range refs {
		id, err := ref.within(b.firstID)
		if err != nil {
			return err
		}
		t.Overrides.Needs = append(t.Overrides.Needs, id)
		// In a job that has yet to start, an id that is not in the batch is a mistake, which After reports.
		if id.ID == "" || b.firstID != "" && !b.hasID(id.ID, all) {
			continue
		}
		if after == nil {
			after, t.Order = map[string]bool{}, &job.Order{After: slices.Clip(t.After())}
			for _, given := range t.After() {
				after[given] = true
			}
		}
		if !after[id.ID] {
			after[id.ID], t.Order.After = true, append(t.Order.After, id.ID)
		}
	}
	return nil
}

func (b *batch) hasID(id string, all []TaskSpec) bool {
	if b.ids == nil {
		b.ids = map[string]bool{}
		for i := range all {
			b.ids[all[i].ID] = true
		}
	}
	return b.ids[id]
}

// command is nil for a call of a function.
func (t *TaskSpec) command() (*job.Command, error) {
	if len(t.Command) == 0 && len(t.Env) == 0 && t.Dir == "" && len(t.Stdin) == 0 {
		return nil, nil
	}
	if t.Func != "" && len(t.Command) == 0 {
		return nil, errors.New(": Env, Dir and Stdin are for a command; give a function its data as Input")
	}
	command := &job.Command{Args: t.Command, Dir: t.Dir, Stdin: t.Stdin}
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		if strings.Contains(name, "=") {
			return nil, fmt.Errorf(`.env: the name %q holds "="; make the rest its value`, name)
		}
		command.Env = append(command.Env, name+"="+t.Env[name])
	}
	return command, nil
}

// inField puts the name of a job's field before an error, which is ErrInvalid unless it is ErrTooLarge or a context's.
func inField(field string, err error) error {
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("job: %s%w", field, err)
	case errors.Is(err, job.TooLarge):
		return job.Errorf(job.TooLarge, "job: %s%v", field, err)
	}
	return job.Errorf(job.Invalid, "job: %s%v", field, err)
}
