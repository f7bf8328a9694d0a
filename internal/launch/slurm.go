package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/core/alloc"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/slurm"
	"github.com/harrier-sched/harrier/internal/sweep"
	"github.com/harrier-sched/harrier/internal/token"
)

// ownOptions are those of sbatch that would break the rule of one known job for each worker, and what to do instead.
var ownOptions = []struct{ long, short, remedy string }{
	{"--time", "-t", "give the allocator --time-limit"},
	{"--nodes", "-N", "each job has one node, and --max-workers says how many jobs"},
	{"--array", "-a", "--max-workers says how many jobs"},
	{"--job-name", "-J", "give the allocator --name"},
	{"--output", "-o", "give the allocator --dir"},
	{"--error", "-e", "give the allocator --dir"},
	{"--clusters", "-M", "set SLURM_CLUSTERS, which squeue reads too"},
	{"--wrap", "", "give the allocator --setup"},
	{"--wait", "-W", "leave it out"},
	{"--test-only", "", "leave it out"},
}

// Slurm starts each worker as a batch job. Slurm itself is its record of them: they are the user's jobs of one name.
type Slurm struct {
	Folder  *Folder
	JobName string
	Worker  Worker
	Token   token.Token
	Limit   time.Duration
	CPUs    int      // zero to leave it to Slurm
	Options []string // the user's, for sbatch
}

// Prepare has Slurm check the job, and submits none. The nodes must see this machine's files.
func (s *Slurm) Prepare(ctx context.Context) error {
	for _, option := range s.Options {
		for _, own := range ownOptions {
			if name, _, _ := strings.Cut(option, "="); name == own.long || own.short != "" && strings.HasPrefix(option, own.short) {
				return job.Errorf(job.Invalid, "sbatch's %s is not for an allocator's jobs; %s", own.long, own.remedy)
			}
		}
	}
	if strings.Contains(s.Folder.path, `\`) {
		return job.Errorf(job.Invalid, "--dir: Slurm cannot write logs to a path with a backslash, as %s is; name another folder", s.Folder.path)
	}
	if err := s.keepToken(); err != nil {
		return job.Errorf(job.Invalid, "--dir: %v; name a folder that this user can write", err)
	}
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	if _, err := s.submit(ctx, "--test-only"); err != nil {
		return errors.Join(job.Errorf(job.Invalid, "Slurm would not take a worker's job: %v", err), ctx.Err())
	}
	return nil
}

// keepToken puts a token that has no file into one, since Slurm stores a job's script and its environment.
func (s *Slurm) keepToken() (err error) {
	if s.Token.Source != token.Variable {
		s.Token.Source, err = filepath.Abs(s.Token.Source)
		return err
	}
	draft, err := os.CreateTemp(s.Folder.path, ".token-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(s.Token.Value + "\n")
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	s.Token.Source = s.Folder.file(token.File)
	return os.Rename(draft.Name(), s.Token.Source)
}

// script has its first command before any text of the user's, since sbatch reads no #SBATCH line after that.
func (s *Slurm) script() string {
	name := `--name="$SLURMD_NODENAME-$SLURM_JOB_ID"`
	return "#!/bin/bash\n" + s.Worker.script(name+" "+sweep.ShellWords([]string{"--token-file=" + s.Token.Source})) + "\n"
}

func (s *Slurm) submit(ctx context.Context, mode string) (string, error) {
	args := []string{
		mode, "--job-name=" + s.JobName, "--nodes=1", "--no-requeue", fmt.Sprintf("--time=%.0f", math.Ceil(s.Limit.Minutes())),
		"--output=" + strings.ReplaceAll(s.Folder.path, "%", "%%") + "/%j.log",
	}
	if s.CPUs > 0 {
		args = append(args, fmt.Sprint("--cpus-per-task=", s.CPUs))
	}
	cmd := slurm.Command(ctx, "sbatch", append(args, s.Options...)...)
	cmd.Env, cmd.Stdin = withoutToken(cmd.Env), strings.NewReader(s.script())
	cmd.ExtraFiles = []*os.File{s.Folder.lock} // so that no allocator lists the jobs before this one is among them
	return slurm.Output(cmd)
}

// Start implements Launcher.
func (s *Slurm) Start(ctx context.Context, _ int) (alloc.Allocation, error) {
	answer, err := s.submit(ctx, "--parsable")
	id, _, _ := strings.Cut(answer[strings.LastIndex(answer, "\n")+1:], ";") // a site's wrapper may speak first
	if err == nil && !isJobID(id) {
		err = fmt.Errorf("sbatch answered %.200q, which is not a job's id", answer)
	}
	return alloc.Allocation{ID: id}, err
}

func isJobID(text string) bool {
	_, err := strconv.ParseUint(text, 10, 64)
	return err == nil
}

// ListInterval implements Launcher. A controller serves all of a site's users, so it is spared.
func (*Slurm) ListInterval() time.Duration { return 5 * time.Second }

// List implements Launcher.
func (s *Slurm) List(ctx context.Context, known []string) (list []alloc.Allocation, _ error) {
	text, err := slurm.Output(slurm.Command(ctx, "squeue", "--noheader", "--all", "--states=all", fmt.Sprint("--user=", os.Getuid()), "--name="+s.JobName, "--format=%A %T %r"))
	if err != nil {
		return nil, err
	}
	jobs := parseJobs(text)
	for _, id := range known {
		if !slices.ContainsFunc(jobs, func(a alloc.Allocation) bool { return a.ID == id }) {
			jobs = append(jobs, alloc.Allocation{ID: id, State: alloc.Ended, Detail: "Slurm has forgotten it"})
		}
	}
	for _, a := range jobs {
		if a.State < alloc.Ended {
			list = append(list, a)
		} else if slices.Contains(known, a.ID) {
			a.Detail += ": " + lastWords(s.Folder.file(a.ID+".log"))
			list = append(list, a)
		}
	}
	return list, s.tidy(jobs)
}

// parseJobs reads lines of an id, a state and a reason. A state that it does not know counts as running, so that the job keeps its place.
func parseJobs(text string) (jobs []alloc.Allocation) {
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 2 || !isJobID(fields[0]) {
			continue
		}
		a := alloc.Allocation{ID: fields[0], State: alloc.Running, Detail: fields[1]}
		switch fields[1] {
		case "PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD":
			a.State, a.Detail = alloc.Queued, strings.TrimPrefix(strings.Join(fields[2:], " "), "None")
		case "COMPLETED", "CANCELLED", "PREEMPTED", "TIMEOUT", "REVOKED":
			a.State = alloc.Ended
		case "FAILED", "BOOT_FAIL", "DEADLINE", "NODE_FAIL", "OUT_OF_MEMORY":
			a.State = alloc.Failed
		}
		jobs = append(jobs, a)
	}
	return jobs
}

// tidy removes the logs of the jobs that are over. That of the last failure stays, as failed.log.
func (s *Slurm) tidy(jobs []alloc.Allocation) error {
	entries, err := os.ReadDir(s.Folder.path)
	for _, entry := range entries {
		id, isLog := strings.CutSuffix(entry.Name(), ".log")
		switch at := slices.IndexFunc(jobs, func(a alloc.Allocation) bool { return a.ID == id }); {
		case !isLog || !isJobID(id) || at >= 0 && jobs[at].State < alloc.Ended:
		case at >= 0 && jobs[at].State == alloc.Failed:
			_ = os.Rename(s.Folder.file(entry.Name()), s.Folder.file("failed.log")) // the next list tries again
		default:
			_ = os.Remove(s.Folder.file(entry.Name()))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the allocator's folder has gone; start it again: %w", err)
	}
	return err
}

// Withdraw implements Launcher.
func (s *Slurm) Withdraw(ctx context.Context, id string) error {
	_, err := slurm.Output(slurm.Command(ctx, "scancel", "--quiet", "--state=PENDING", id))
	return err
}

// Stop implements Launcher.
func (s *Slurm) Stop(ctx context.Context, id string) error {
	_, err := slurm.Output(slurm.Command(ctx, "scancel", "--quiet", id))
	return err
}
