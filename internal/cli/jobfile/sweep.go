package jobfile

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

// maxSweep is what a scheduler takes of one job.
const maxSweep = 2 << 30

// FromSweep makes a whole job of a command and its inputs, so that a bad input leaves nothing half submitted.
// In a dry run it prints the commands, and the job has no tasks.
func FromSweep(p *command.Process, spec job.Spec, flags *sweep.Flags, words []sweep.Word) (*File, error) {
	return command.Interruptibly(p.Stop, func() (*File, error) {
		s, err := sweep.Open(flags, words, p.Stdin)
		if err != nil {
			return nil, err
		}
		defer s.Close()
		if s.UsesSlot() {
			return nil, job.Errorf(job.Invalid, "{%%} is handed out by harrier run while it waits, so a job that is left to run has none; "+
				"use {#} for a name of the task's own, or --resource gpu=1 for a GPU")
		}
		for _, remark := range s.Remarks {
			fmt.Fprintln(p.Stderr, "harrier:", remark)
		}
		f := &File{Spec: spec, Dir: "."}
		f.Spec.Command = s.Title()
		if f.Sender, err = files.NewSender(f.Dir); err != nil {
			return nil, err
		}
		if flags.DryRun {
			f.Sender.DryRun()
		}
		common := s.CommonPaths()
		if f.Spec.Send, _, err = f.Sender.Send(p.Stop, common.Send); err != nil {
			return nil, job.Errorf(job.Invalid, "--send: %v", err)
		}
		f.Spec.Return = common.Return
		if flags.DryRun {
			return f, f.printCommands(p.Stop, s, bufio.NewWriter(p.Stdout))
		}
		f.Tasks, err = f.tasksOf(p.Stop, s)
		return f, err
	})
}

func (f *File) printCommands(ctx context.Context, s *sweep.Sweep, out *bufio.Writer) error {
	err := s.Each(func(in sweep.Input) error {
		c, err := s.Command(in, 0)
		if err != nil {
			return err
		}
		if _, err := f.ownFiles(ctx, s, in); err != nil {
			return inInput(in, err)
		}
		_, err = fmt.Fprintln(out, sweep.ShellLine(c))
		return err
	})
	return cmp.Or(err, out.Flush())
}

// tasksOf gives the tasks their inputs as ids, if all of those can be.
func (f *File) tasksOf(ctx context.Context, s *sweep.Sweep) ([]job.Task, error) {
	tasks, size := make([]job.Task, 0, s.Count), 0
	ids := map[string]bool{} // nil once an input is unfit
	err := s.Each(func(in sweep.Input) error {
		c, err := s.Command(in, 0)
		if err != nil {
			return err
		}
		t := job.Task{Command: c}
		if t.Overrides, err = f.ownFiles(ctx, s, in); err != nil {
			return inInput(in, err)
		}
		if id := strings.Join(in.Values, " "); ids != nil && isFitID(id) && !ids[id] {
			t.ID, ids[id] = id, true
		} else {
			ids = nil
		}
		if size += t.Size(); size > maxSweep || len(tasks) == job.MaxTasks {
			return job.Errorf(job.Invalid, "the job is over the limit of %d tasks or %d GiB; split it, or use harrier run, which streams", job.MaxTasks, maxSweep>>30)
		}
		tasks = append(tasks, t)
		return nil
	})
	if err == nil && len(tasks) == 0 {
		return nil, job.Errorf(job.Invalid, "there are no inputs, so there is no job; give them after the command, as ::: a b or :::: FILE")
	}
	if ids == nil {
		for i := range tasks {
			tasks[i].ID = ""
		}
	}
	return tasks, err
}

func inInput(in sweep.Input, err error) error {
	return job.Errorf(job.Invalid, "input %d, %.80q: %v", in.Number, in.Key, err)
}

// ownFiles is nil for a task that has none.
func (f *File) ownFiles(ctx context.Context, s *sweep.Sweep, in sweep.Input) (*job.Overrides, error) {
	paths, err := s.Paths(in, 0)
	if err != nil || len(paths.Send)+len(paths.Return) == 0 {
		return nil, err
	}
	manifests, _, err := f.Sender.Send(ctx, paths.Send)
	if err != nil {
		return nil, fmt.Errorf("--send: %w", err)
	}
	return &job.Overrides{Send: manifests, Return: paths.Return}, nil
}

func isFitID(id string) bool {
	return id != "" && len(id) <= job.MaxName && utf8.ValidString(id) && !strings.ContainsFunc(id, unicode.IsControl)
}
