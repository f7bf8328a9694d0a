package run

import (
	"cmp"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
)

// Word is an argument with its exact bytes. Kong passes a plain string through JSON,
// which replaces whatever is not UTF-8.
type Word string

// Decode implements kong.MapperValue.
func (w *Word) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("string")
	if err != nil {
		return err
	}
	*w = Word(token.String())
	return nil
}

// Flags is the command line of "harrier run".
type Flags struct {
	ArgFile []Word `group:"Inputs" short:"a" sep:"none" placeholder:"FILE" help:"Read the inputs from FILE, one a line."`
	Range   []Word `group:"Inputs" sep:"none" placeholder:"FIRST-LAST" help:"Use these whole numbers as the inputs, such as 1-100."`
	Null    bool   `group:"Inputs" short:"0" help:"Inputs end with a NUL byte, as from find -print0."`

	Shell   bool   `group:"Command" help:"Run the command as a sh script. Inputs reach it as data, never as code."`
	Workdir Word   `group:"Command" placeholder:"DIR" help:"Run each task in DIR, which may hold placeholders."`
	Env     []Word `group:"Command" sep:"none" placeholder:"K[=V]" help:"Set a variable for the tasks; K alone copies yours. Repeatable."`
	Braces  string `group:"Command" placeholder:"PAIR" help:"Write placeholders between these two characters, such as @@ and @.@, so that all braces are text."`
	DryRun  bool   `group:"Command" help:"Print the commands, and run nothing."`

	Jobs           int           `group:"Scheduling" short:"j" placeholder:"N" help:"Run at most N tasks at once (default: one for each CPU, or every slot of a cluster)."`
	Halt           string        `group:"Scheduling" placeholder:"WHEN,fail=N" help:"After N failures start no more tasks (soon), or kill the running ones too (now)."`
	Retries        int           `group:"Scheduling" placeholder:"N" help:"Give a task that fails or times out N extra attempts."`
	OnLost         string        `group:"Scheduling" placeholder:"retry|fail" help:"Whether a task whose worker is lost runs again (default: retry)."`
	Yield          string        `group:"Scheduling" placeholder:"share|never" help:"Whether long tasks lend their slots to short ones, in a cluster (default: share)."`
	Timeout        time.Duration `group:"Scheduling" placeholder:"DURATION" help:"Kill an attempt that runs this long."`
	Deadline       time.Duration `group:"Scheduling" placeholder:"DURATION" help:"End the whole job after this long."`
	Estimate       time.Duration `group:"Scheduling" placeholder:"DURATION" help:"The expected run time of one task."`
	Priority       int           `group:"Scheduling" placeholder:"N" help:"Jobs with a higher priority go first."`
	Tenant         string        `group:"Scheduling" placeholder:"NAME" help:"Count the job against this tenant's share (default: default)."`
	Name           string        `group:"Scheduling" placeholder:"NAME" help:"Name the job."`
	Retain         time.Duration `group:"Scheduling" placeholder:"DURATION" help:"Have the cluster keep the job for this long after its end, read or not."`
	WaitForWorkers bool          `group:"Scheduling" help:"Wait for a worker that fits, instead of failing when there is none."`

	Require        []Word        `group:"Placement" sep:"none" placeholder:"CONSTRAINT" help:"Use only workers whose labels meet this: zone=a, model=t4|a10, zone!=a, gpu, !spot or cores>=8. Repeatable."`
	Resource       []Word        `group:"Placement" placeholder:"NAME=AMOUNT" help:"Each task holds this much: gpu=1, cpu=0.5, memory=512MiB or slots=2. Repeatable."`
	Prefer         []Word        `group:"Placement" sep:"none" placeholder:"WORKER|CONSTRAINT" help:"Favour this worker, or those that meet this constraint. Repeatable; any one will do."`
	PreferWait     time.Duration `group:"Placement" placeholder:"DURATION" help:"How long tasks wait for what the --prefer flags ask, before they go anywhere."`
	Spread         string        `group:"Placement" placeholder:"LABEL" help:"Run no two tasks at once at one value of this label, such as zone or worker."`
	PreferSpread   string        `group:"Placement" placeholder:"LABEL" help:"As --spread, until --prefer-wait has passed."`
	Together       string        `group:"Placement" placeholder:"LABEL" help:"Run all tasks at one value of this label."`
	PreferTogether string        `group:"Placement" placeholder:"LABEL" help:"As --together, until --prefer-wait has passed."`

	QoS     map[string]float64 `group:"Placement" name:"qos" mapsep:"," placeholder:"AIM=WEIGHT" help:"Weigh time, cost and reliability in placing long tasks, such as time=1,cost=3 (default: time alone)."`
	MaxCost float64            `group:"Placement" placeholder:"COST" help:"Plan the job to cost at most this, in the unit of the workers' --cost."`

	KeepOrder  bool  `group:"Output" short:"k" help:"Print outputs in the order of the inputs."`
	LineBuffer bool  `group:"Output" help:"Print whole lines as they are written, instead of each task's output at its end."`
	Tag        bool  `group:"Output" help:"Start each line of output with its input and a tab."`
	JSON       bool  `group:"Output" name:"json" help:"Print each result as one line of JSON."`
	Progress   *bool `group:"Output" negatable:"" help:"Show progress on stderr (default: only on a terminal)."`

	Joblog       Word `group:"Resuming" placeholder:"FILE" help:"Record each finished task in FILE. Without resuming, an earlier joblog is kept as FILE.~N~."`
	Resume       bool `group:"Resuming" help:"Skip the inputs that the joblog records. The command must be the same."`
	ResumeFailed bool `group:"Resuming" help:"Skip only the inputs that the joblog records as succeeded. The command may change."`

	Command []Word `arg:"" optional:"" passthrough:"partial" help:"COMMAND [ARG...] [::: INPUT...]. {} is the input, {.} drops its extension, {/} is its base name, {//} its folder, {/.} its base name without extension, {#} its number; {1}, {1.} and so on mean the same. With none of them the input is appended."`
}

// LocalSlots is the size of the private cluster that serves a run without --addr.
func (f *Flags) LocalSlots() int {
	if f.Jobs > 0 {
		return f.Jobs
	}
	return hardware.CPUs()
}

func (f *Flags) resumes() bool { return f.Resume || f.ResumeFailed }

func invalid(format string, args ...any) error { return job.Errorf(job.Invalid, format, args...) }

var haltPattern = regexp.MustCompile(`^(now|soon),fail=([1-9][0-9]{0,8})$`)

func (f *Flags) spec() (job.Spec, error) {
	spec := job.Spec{
		Name: f.Name, Estimate: f.Estimate, Timeout: f.Timeout, Deadline: f.Deadline, Retries: f.Retries,
		Priority: f.Priority, WaitForWorkers: f.WaitForWorkers, MaxRunning: f.Jobs, Tenant: f.Tenant, PreferWait: f.PreferWait, Retain: f.Retain,
	}
	if err := spec.SetOnLost(f.OnLost); err != nil {
		return spec, invalid("--on-lost: %v", err)
	}
	if err := spec.SetYield(f.Yield); err != nil {
		return spec, invalid("--yield: %v", err)
	}
	if f.LineBuffer && f.JSON {
		return spec, invalid("--line-buffer and --json are both set, and a line of JSON has a whole result; keep one")
	}
	if f.Jobs < 0 || f.Jobs > job.MaxTasks {
		return spec, invalid("-j: %d is not a number of tasks; write 1 to %d, or leave it out", f.Jobs, job.MaxTasks)
	}
	if match := haltPattern.FindStringSubmatch(f.Halt); match != nil {
		spec.HaltNow = match[1] == "now"
		spec.HaltAfter, _ = strconv.Atoi(match[2]) // the pattern admits only numbers that fit
	} else if f.Halt != "" && f.Halt != "never" {
		return spec, invalid("--halt: %q is not understood; write now,fail=N or soon,fail=N, with N from 1", f.Halt)
	}
	if err := f.place(&spec); err != nil {
		return spec, err
	}
	if err := spec.Validate(); err != nil {
		return spec, err
	}
	return spec, nil
}

func (f *Flags) place(spec *job.Spec) (err error) {
	if spec.Require, err = job.ParseEach(nil, f.Require, job.ParseConstraint); err != nil {
		return invalid("--require: %v", err)
	}
	if spec.Prefer, err = job.ParseEach(nil, f.Prefer, job.ParsePreference); err != nil {
		return invalid("--prefer: %v", err)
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
	qos := job.QoS{Time: f.QoS["time"], Cost: f.QoS["cost"], Reliability: f.QoS["reliability"], Budget: f.MaxCost}
	spec.QoS = qos.OrNil()
	for aim := range f.QoS {
		if aim != "time" && aim != "cost" && aim != "reliability" {
			return invalid("--qos: %.100q is not time, cost or reliability; write it like time=1,cost=3", aim)
		}
	}
	if err := cmp.Or(spec.Spread.Set(f.Spread, false), spec.Spread.Set(f.PreferSpread, true)); err != nil {
		return invalid("--spread, --prefer-spread: %v", err)
	}
	if err := cmp.Or(spec.Together.Set(f.Together, false), spec.Together.Set(f.PreferTogether, true)); err != nil {
		return invalid("--together, --prefer-together: %v", err)
	}
	return nil
}

func (f *Flags) environment() ([]string, error) {
	var env []string
	for _, pair := range f.Env {
		key, value, ok := strings.Cut(string(pair), "=")
		if key == "" {
			return nil, invalid("--env: %q names no variable; write NAME or NAME=value", pair)
		}
		if !ok {
			if value, ok = os.LookupEnv(key); !ok {
				return nil, invalid("--env: %s is not set here; export it, or write %[1]s=value", key)
			}
		}
		env = append(env, key+"="+value)
	}
	return env, nil
}

// split divides the positional words into the command and, if there is a ":::", its inputs.
func (f *Flags) split() (command, inputs []string, listed bool, err error) {
	for i, word := range f.Command {
		switch {
		case i == 0 && word == "--":
		case word == "::::" || word == "::::+":
			return nil, nil, false, invalid("%s is not supported; read inputs from a file with -a FILE", word)
		case word == ":::+" || word == ":::" && listed:
			return nil, nil, false, invalid("only one ::: group is supported; print the combinations, one a line, and pipe them in")
		case word == ":::":
			listed = true
		case listed:
			inputs = append(inputs, string(word))
		default:
			command = append(command, string(word))
		}
	}
	if len(command) == 0 || command[0] == "" {
		return nil, nil, false, invalid("there is no command to run; write it like: harrier run -- gzip ::: a.txt b.txt")
	}
	return command, inputs, listed, nil
}
