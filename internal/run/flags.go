package run

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

// Flags is the command line of "harrier run".
type Flags struct {
	sweep.Flags
	JobFlags

	KeepOrder  bool  `group:"Output" short:"k" help:"Print outputs in the order of the inputs."`
	LineBuffer bool  `group:"Output" help:"Print whole lines as they are written, instead of each task's output at its end."`
	Tag        bool  `group:"Output" help:"Start each line of output with its input and a tab."`
	JSON       bool  `group:"Output" name:"json" help:"Print each result as one line of JSON."`
	Progress   *bool `group:"Output" negatable:"" help:"Show progress on stderr (default: only on a terminal)."`

	Joblog       sweep.Word `group:"Resuming" placeholder:"FILE" help:"Record each finished task in FILE. Without resuming, an earlier joblog is kept as FILE.~N~."`
	Resume       bool       `group:"Resuming" help:"Skip the inputs that the joblog records. The command must be the same."`
	ResumeFailed bool       `group:"Resuming" help:"Skip only the inputs that the joblog records as succeeded. The command may change."`

	Command []sweep.Word `arg:"" optional:"" passthrough:"partial" help:"COMMAND [ARG...] [::: INPUT...]... [:::: FILE...]... {} is the input, {.} drops its extension, {/} is its base name, {//} its folder, {/.} its base name without extension, {#} its number and {%} its slot. {1}, {2.} and so on pick one list or column. With none of them the input is appended."`
}

// JobFlags set the fields of a job, for "harrier run" and "harrier submit".
type JobFlags struct {
	Jobs           int            `group:"Scheduling" short:"j" placeholder:"N" help:"Run at most N tasks at once (default: one for each CPU, or every slot of a cluster)."`
	Halt           string         `group:"Scheduling" placeholder:"WHEN,fail=N" help:"After N failures start no more tasks (soon), or kill the running ones too (now)."`
	Retries        *int           `group:"Scheduling" placeholder:"N" help:"Give a task that fails or times out N extra attempts."`
	RetryDelay     *time.Duration `group:"Scheduling" placeholder:"DURATION" help:"Pause this long after a task's first failure, and twice as long after each further one (default: 250ms)."`
	After          []string       `group:"Scheduling" sep:"none" placeholder:"JOB,..." help:"Start once these jobs of the cluster have succeeded, and skip the tasks if one does not. Repeatable."`
	OnLost         string         `group:"Scheduling" placeholder:"retry|fail" help:"Whether a task whose worker is lost runs again (default: retry)."`
	Yield          string         `group:"Scheduling" placeholder:"share|suspend|restart|never" help:"How tasks give way to others, in a cluster: go on at low priority, be stopped and continued, be ended and run again, or not at all (default: share)."`
	Opportunistic  bool           `group:"Scheduling" help:"Run only on what other jobs leave, beyond the tenant's cap. The default of --yield is then restart."`
	Timeout        time.Duration  `group:"Scheduling" placeholder:"DURATION" help:"Kill an attempt that runs this long."`
	Deadline       time.Duration  `group:"Scheduling" placeholder:"DURATION" help:"End the whole job after this long."`
	Estimate       time.Duration  `group:"Scheduling" placeholder:"DURATION" help:"The expected run time of one task."`
	Priority       *int           `group:"Scheduling" placeholder:"N" help:"Jobs with a higher priority go first."`
	Tenant         string         `group:"Scheduling" placeholder:"NAME" help:"Count the job against this tenant's share (default: default)."`
	Name           string         `group:"Scheduling" placeholder:"NAME" help:"Name the job."`
	Retain         time.Duration  `group:"Scheduling" placeholder:"DURATION" help:"Have the cluster keep the job for this long after its end, read or not."`
	WaitForWorkers bool           `group:"Scheduling" help:"Wait for a worker that fits, instead of failing when there is none."`

	Require        []sweep.Word  `group:"Placement" sep:"none" placeholder:"CONSTRAINT" help:"Use only workers whose labels meet this: zone=a, model=t4|a10, zone!=a, gpu, !spot or cores>=8. Repeatable."`
	Resource       []sweep.Word  `group:"Placement" placeholder:"NAME=AMOUNT" help:"Each task holds this much: gpu=1, cpu=0.5, memory=512MiB or slots=2. Repeatable."`
	Prefer         []sweep.Word  `group:"Placement" sep:"none" placeholder:"WORKER|CONSTRAINT" help:"Favour this worker, or those that meet this constraint. Repeatable; any one will do."`
	PreferWait     time.Duration `group:"Placement" placeholder:"DURATION" help:"How long tasks wait for what the --prefer flags ask, before they go anywhere."`
	Spread         string        `group:"Placement" placeholder:"LABEL" help:"Run no two tasks at once at one value of this label, such as zone or worker."`
	PreferSpread   string        `group:"Placement" placeholder:"LABEL" help:"As --spread, until --prefer-wait has passed."`
	Together       string        `group:"Placement" placeholder:"LABEL" help:"Run all tasks at one value of this label."`
	PreferTogether string        `group:"Placement" placeholder:"LABEL" help:"As --together, until --prefer-wait has passed."`

	QoS     map[string]float64 `group:"Placement" name:"qos" mapsep:"," placeholder:"AIM=WEIGHT" help:"Weigh time, cost and reliability in placing long tasks, such as time=1,cost=3 (default: time alone)."`
	MaxCost float64            `group:"Placement" placeholder:"COST" help:"Plan the job to cost at most this, in the unit of the workers' --cost."`
}

// LocalSlots is the size of the private cluster that serves a run without --addr.
func (f *Flags) LocalSlots() int {
	if f.Jobs > 0 {
		return f.Jobs
	}
	return hardware.CPUs()
}

func (f *Flags) resumes() bool { return f.Resume || f.ResumeFailed }

// words is the command and its lists. Kong leaves in the -- that ends the flags.
func (f *Flags) words() []sweep.Word {
	if len(f.Command) > 0 && f.Command[0] == "--" {
		return f.Command[1:]
	}
	return f.Command
}

func invalid(format string, args ...any) error { return job.Errorf(job.Invalid, format, args...) }

func (f *Flags) spec() (spec job.Spec, err error) {
	if f.LineBuffer && f.JSON {
		return spec, invalid("--line-buffer and --json are both set, and a line of JSON has a whole result; keep one")
	}
	err = cmp.Or(f.checkStrayPaths(), f.Apply(&spec))
	return spec, err
}

var haltPattern = regexp.MustCompile(`^(now|soon),fail=([1-9][0-9]{0,8})$`)

// Apply sets the fields whose flags are given, and leaves the others as they are.
func (f *JobFlags) Apply(spec *job.Spec) error {
	override(&spec.Name, f.Name)
	override(&spec.Estimate, f.Estimate)
	override(&spec.Timeout, f.Timeout)
	override(&spec.Deadline, f.Deadline)
	override(&spec.WaitForWorkers, f.WaitForWorkers)
	override(&spec.Opportunistic, f.Opportunistic)
	override(&spec.MaxRunning, f.Jobs)
	override(&spec.Tenant, f.Tenant)
	override(&spec.PreferWait, f.PreferWait)
	override(&spec.Retain, f.Retain)
	spec.Retries = *cmp.Or(f.Retries, &spec.Retries)
	spec.Priority = *cmp.Or(f.Priority, &spec.Priority)
	timing := spec.Times()
	override(&timing.RetryDelay, f.RetryDelay)
	if f.After != nil {
		timing.AfterJobs = strings.Split(strings.Join(f.After, ","), ",") // an empty id stays, and is refused
	}
	spec.SetTimes(timing)
	if f.OnLost != "" {
		if err := spec.SetOnLost(f.OnLost); err != nil {
			return invalid("--on-lost: %v", err)
		}
	}
	if f.Yield != "" {
		if err := spec.SetYield(f.Yield); err != nil {
			return invalid("--yield: %v", err)
		}
	}
	if f.Jobs < 0 || f.Jobs > job.MaxTasks {
		return invalid("-j: %d is not a number of tasks; write 1 to %d, or leave it out", f.Jobs, job.MaxTasks)
	}
	switch match := haltPattern.FindStringSubmatch(f.Halt); {
	case match != nil:
		spec.HaltNow = match[1] == "now"
		spec.HaltAfter, _ = strconv.Atoi(match[2]) // the pattern admits only numbers that fit
	case f.Halt == "never":
		spec.HaltNow, spec.HaltAfter = false, 0
	case f.Halt != "":
		return invalid("--halt: %q is not understood; write now,fail=N or soon,fail=N, with N from 1", f.Halt)
	}
	if err := cmp.Or(f.place(spec), f.weigh(spec)); err != nil {
		return err
	}
	if err := spec.Validate(); err != nil {
		return err
	}
	return nil
}

func override[T comparable](field *T, flag T) { *field = cmp.Or(flag, *field) }

func (f *JobFlags) place(spec *job.Spec) (err error) {
	if len(f.Require) > 0 {
		if spec.Require, err = job.ParseEach(nil, f.Require, job.ParseConstraint); err != nil {
			return invalid("--require: %v", err)
		}
	}
	if len(f.Prefer) > 0 {
		if spec.Prefer, err = job.ParseEach(nil, f.Prefer, job.ParsePreference); err != nil {
			return invalid("--prefer: %v", err)
		}
	}
	if len(f.Resource) > 0 {
		spec.Resources = nil
	}
	for _, pair := range f.Resource {
		name, amount, ok := strings.Cut(string(pair), "=")
		if !ok {
			return invalid("--resource: %.100q has no amount; write it like gpu=1, cpu=0.5 or memory=512MiB", pair)
		}
		if err := spec.Resources.SetText(name, amount); err != nil {
			return invalid("--resource: %v", err)
		}
	}
	var spread, together job.Affinity
	if err := cmp.Or(spread.Set(f.Spread, false), spread.Set(f.PreferSpread, true)); err != nil {
		return invalid("--spread, --prefer-spread: %v", err)
	}
	if err := cmp.Or(together.Set(f.Together, false), together.Set(f.PreferTogether, true)); err != nil {
		return invalid("--together, --prefer-together: %v", err)
	}
	override(&spec.Spread, spread)
	override(&spec.Together, together)
	return nil
}

func (f *JobFlags) weigh(spec *job.Spec) error {
	for aim := range f.QoS {
		if aim != "time" && aim != "cost" && aim != "reliability" {
			return invalid("--qos: %.100q is not time, cost or reliability; write it like time=1,cost=3", aim)
		}
	}
	qos := *cmp.Or(spec.QoS, &job.QoS{})
	if len(f.QoS) > 0 {
		qos.Time, qos.Cost, qos.Reliability = f.QoS["time"], f.QoS["cost"], f.QoS["reliability"]
	}
	override(&qos.Budget, f.MaxCost)
	spec.QoS = qos.OrNil()
	return nil
}
