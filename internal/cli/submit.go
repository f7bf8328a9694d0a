package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"time"

	"github.com/alecthomas/kong"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/cli/jobfile"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/run"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/sweep"
)

type submitCommand struct {
	Words    []sweep.Word   `arg:"" optional:"" name:"file" help:"The job, in JSON or YAML; - reads it from stdin. Or, after --, a command and its inputs, as for harrier run."`
	Wait     bool           `short:"w" help:"Wait for the job to end, write the files that it returns, and exit with status 1 unless it succeeded."`
	Gang     bool           `help:"Start all tasks together or none, and retry them as a whole. Each gets HARRIER_RANK, HARRIER_SIZE and HARRIER_HOSTS."`
	Durable  *bool          `negatable:"" help:"Keep the job on disk, or not (default: as the file says, or else if the cluster can)."`
	Delay    *time.Duration `group:"Scheduling" placeholder:"DURATION" help:"Start no task until this long after the job is accepted."`
	Replicas *int           `group:"Placement" placeholder:"N" help:"Run each task N times at once, in zones, racks or hosts that fail apart. The first success counts."`
	sweep.Flags
	run.JobFlags
	askFlags
}

func (*submitCommand) Help() string {
	return `The file has the fields of the HTTP API, of which only tasks is required. A flag beats the job's field in the file. The paths of send and return start from the file's folder. With --wait, Ctrl-C leaves the job running.

	name: thumbnails
	retries: 2
	tasks:
	  - {id: a, command: [convert, a.png, a.jpg]}
	  - {command: [sh, -c, "ls *.jpg | wc -l"], after: [a]}

Examples:

	id=$(harrier submit --wait job.yaml); harrier logs "$id"
	./make-job | harrier submit -
	harrier submit --retries 2 -- ./train --rate {1} --seed {2} ::: 0.1 0.01 ::: 1 2 3`
}

func (s *submitCommand) Run(p *command.Process, parsed *kong.Context) error {
	file, err := s.load(p, parsed)
	if err != nil || s.DryRun {
		return err
	}
	return s.converse(p, func(c *conversation) error {
		returned := newReceiver(c, file.Dir)
		submitted, err := s.submit(c, file, returned)
		if errors.Is(err, job.Unavailable) && !errors.Is(err, client.ErrInDoubt) && cmp.Or(s.Durable, file.Durable) == nil {
			return job.Errorf(job.Unavailable, "%v\nIf only the centrals are down, --no-durable does without them.", err)
		} else if err != nil {
			return file.Locate(err)
		}
		if !s.Wait {
			return c.report(map[string]any{"id": submitted.ID(), "durable": file.Spec.Durable}, submitted.ID()+"\n")
		}
		if err := c.announce(submitted.ID()); err != nil {
			return err
		}
		err = c.readToEnd(submitted, len(file.Tasks))
		returned.summarise()
		return cmp.Or(err, returned.outcome())
	})
}

// load reads the job from its file, or makes it from a sweep. A dry run prints it instead.
func (s *submitCommand) load(p *command.Process, parsed *kong.Context) (*jobfile.File, error) {
	isSweep, err := s.isSweep(parsed.Args)
	if err != nil {
		return nil, err
	}
	if !isSweep {
		file, err := jobfile.Load(p.Stop, string(s.Words[0]), p.Stdin)
		if err != nil {
			return nil, err
		}
		file.Spec.SetGang(s.Gang || file.Spec.IsGang())
		return file, s.apply(&file.Spec)
	}
	if s.DryRun && s.JSON {
		return nil, job.Errorf(job.Invalid, "--dry-run prints commands, not JSON; leave out --json, or use harrier run --dry-run --json")
	}
	var spec job.Spec
	spec.SetGang(s.Gang)
	if err := s.apply(&spec); err != nil {
		return nil, err
	}
	return jobfile.FromSweep(p, spec, &s.Flags, s.Words)
}

func (s *submitCommand) apply(spec *job.Spec) error {
	timing := spec.Times()
	timing.Delay = *cmp.Or(s.Delay, &timing.Delay)
	spec.SetTimes(timing)
	spec.Replicas = *cmp.Or(s.Replicas, &spec.Replicas)
	return s.Apply(spec)
}

// isSweep wants a -- before a command, or else one of its flags, such as -w, could be taken for ours.
func (s *submitCommand) isSweep(args []string) (bool, error) {
	const usage = "write harrier submit FILE for a job's file, or harrier submit [flags] -- COMMAND ::: INPUT..."
	dashed := args[len(args)-len(s.Words)-1] == "--"
	switch plain := reflect.ValueOf(s.Flags).IsZero(); {
	case len(s.Words) == 0 && len(s.ArgFile) == 0:
		return false, job.Errorf(job.Invalid, "there is nothing to submit; %s", usage)
	case len(s.Words) == 0, sweep.StartsList(s.Words[0]):
		return true, nil
	case len(s.Words) == 1 && plain:
		return dashed && !jobfile.IsNamed(string(s.Words[0])), nil
	case !dashed:
		return false, job.Errorf(job.Invalid, "a job's file takes no further words, and no flags for inputs or a command; %s", usage)
	}
	return true, nil
}

func (s *submitCommand) submit(c *conversation, file *jobfile.File, returned *receiver) (_ *client.Job, err error) {
	if stated := cmp.Or(s.Durable, file.Durable); stated != nil {
		file.Spec.Durable = *stated
	} else if file.Spec.Durable, err = c.cluster.KeepsDurableJobs(c.Stop); err != nil {
		return nil, err
	}
	freshKey := file.Spec.Key == ""
	if freshKey {
		// A submission that is sent again after a broken link must not make a second job. Also,
		// once its results are read, a job with no key is the first to be forgotten, and logs and retry need it.
		file.Spec.Key = rand.Text()
	}
	options := client.Options{Unread: !s.Wait, Looking: true, FreshKey: freshKey, Files: file.Sender}
	if s.Wait {
		options.OnReturned = func(ctx context.Context, from store.Blobs, jobID string, r *job.Result) error {
			return returned.receiveAll(ctx, from, jobID, []job.Result{*r})
		}
	}
	return c.cluster.Submit(c.Stop, file.Spec, file.Tasks, options)
}

// announce prints the id of a job that will be waited for. With --json, its last status has that.
func (c *conversation) announce(id string) error {
	if c.json {
		return nil
	}
	return c.report(nil, id+"\n")
}

// readToEnd follows the results, so that the job moves if its scheduler dies.
func (c *conversation) readToEnd(submitted *client.Job, tasks int) error {
	id, progress := submitted.ID(), c.newProgress()
	counts := job.Counts{Total: tasks, Pending: tasks}
	for {
		progress.show(counts)
		results, err := submitted.Next(c.Stop)
		for i := range results {
			counts.Pending--
			counts.Add(results[i].State)
		}
		if moved := submitted.ID(); moved != id {
			progress.clear()
			c.remark("Job %s has lost its scheduler, and goes on as job %s.", id, moved)
			id = moved
		}
		if err == nil {
			continue
		}
		if progress.clear(); !submitted.State().Ended() {
			return c.leaving(id, err)
		}
		status, err := c.cluster.Status(c.Stop, id)
		if errors.Is(err, context.Canceled) {
			return err
		}
		// What was read is the whole truth, even if the job has moved or is no longer retained.
		status.ID, status.State, status.Counts = id, submitted.State(), counts
		return c.conclude(status)
	}
}

// conclude follows announce.
func (c *conversation) conclude(status job.Status) (err error) {
	if c.json {
		err = c.report(httpapi.ViewStatus(status), "")
	} else {
		_, err = c.Stderr.Write([]byte(c.summary(status, paletteOf(c.Stderr))))
	}
	return outcome(status.State, err)
}
