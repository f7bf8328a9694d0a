package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// The limits on a job.
const (
	MaxTasks    = 10_000_000
	MaxTaskSize = 16 << 20 // one task's input, arguments and stdin; also a function's output
	MaxName     = 1024     // a job's name and a task's id
	MaxShared   = 32 << 20
	maxSpec     = 4 << 20 // besides its shared data, so that a frame has room for both and for tasks
	MaxRetries  = 1000
	MaxDuration = 365 * 24 * time.Hour

	MaxShortName   = 48     // a tenant's, or a resource's
	MaxConstraints = 256    // in one require or prefer
	MaxValues      = 10_000 // in one constraint
	MaxResources   = 16     // kinds, of one task or worker
	MaxUnits       = 1 << 16
	// MaxNeeds is how many combinations of function, constraints, resources and preferences a job's tasks may have.
	MaxNeeds = 4096
	// MaxDepth is how deeply jobs may be nested. Each level may keep a waiting task in every slot.
	MaxDepth = 64
)

// Validate checks the job's own fields.
func (s *Spec) Validate() *Error {
	problem := cmp.Or(checkSettings(s.Estimate, s.Timeout, s.Retries), checkPlacement(s.Require, s.Prefer, s.Resources), s.QoS.Check(), s.checkLease(), s.Timing.check(s.Deadline))
	switch {
	case problem != "":
	case len(s.Name) > MaxName:
		problem = "name: it is over 1024 bytes; shorten it"
	case len(s.Command) > MaxName:
		problem = "command: it is over 1024 bytes; shorten it"
	case len(s.Key) > MaxName:
		problem = "key: it is over 1024 bytes; shorten it"
	case s.Deadline < 0 || s.Deadline > MaxDuration:
		problem = "deadline: it must be between 0 and a year"
	case s.Retain < 0 || s.Retain > MaxDuration:
		problem = "retain: it must be between 0 and a year"
	case s.PreferWait < 0 || s.PreferWait > MaxDuration:
		problem = "prefer_wait: it must be between 0 and a year"
	case s.Tenant != "" && CheckTenant(s.Tenant) != "":
		problem = "tenant: " + CheckTenant(s.Tenant)
	case len(s.Spread.Label) > MaxName, len(s.Together.Label) > MaxName:
		problem = "spread, together: a label's name is over 1024 bytes"
	case s.Spread.Label != "" && s.Spread.Label == s.Together.Label:
		problem = "spread, together: they name the same label, so no two tasks could run; keep one"
	case s.Origin == nil && s.Msgsize()-len(s.Shared) > maxSpec: // a retry has what its job was allowed, and its origin
		return Errorf(TooLarge, "job: require, prefer: together they are over the limit of %d MiB; name fewer values", maxSpec>>20)
	case len(s.Shared) > MaxShared:
		return Errorf(TooLarge, "job: shared: it is over the limit of %d MiB; pass large data by path or address", MaxShared>>20)
	case s.Speculate && s.AtMostOnce:
		problem = "speculate: it runs a task twice, which on_lost: fail forbids; keep one"
	case s.Replicas < 0 || s.Replicas > MaxReplicas:
		problem = fmt.Sprintf("replicas: it must be from 1 to %d", MaxReplicas)
	case s.Replicas > 1 && s.AtMostOnce:
		problem = "replicas: they run a task several times, which on_lost: fail forbids; keep one"
	case s.Replicas > 1 && s.Speculate:
		problem = "replicas, speculate: with replicas a straggler already runs elsewhere; keep one"
	case s.MaxRunning < 0:
		problem = "max_running: it is negative; leave it out for no cap"
	case checkYield(s.Yield) != nil:
		problem = "yield: " + checkYield(s.Yield).Error()
	case s.Yields() == YieldRestart && s.AtMostOnce:
		problem = "yield: restart, which is the default of an opportunistic job, runs a task again, and on_lost: fail forbids that; write yield: suspend or share"
	case s.Opportunistic && s.Yield == YieldNever:
		problem = "yield: an opportunistic job must give way; write restart, suspend or share"
	case s.Depth < 0 || s.Depth > MaxDepth:
		problem = fmt.Sprintf("depth: jobs that are submitted by tasks may be nested %d deep; look for a recursion without end", MaxDepth)
	case checkFiles(s.Send, s.Return) != "":
		problem = checkFiles(s.Send, s.Return)
	case s.HaltAfter < 0:
		problem = "halt: the number of failures is negative"
	default:
		return nil
	}
	return Errorf(Invalid, "job: %s", problem)
}

// ValidateTasks checks tasks, the first of which has the given index in its job.
func ValidateTasks(first int, tasks []Task) *Error {
	if first+len(tasks) > MaxTasks {
		return Errorf(TooLarge, "job: tasks: over the limit of %d; split the job", MaxTasks)
	}
	for i := range tasks {
		if problem := tasks[i].check(); problem != "" {
			return Errorf(Invalid, "job: tasks[%d]%s", first+i, problem)
		}
		if tasks[i].Size() > MaxTaskSize {
			return Errorf(TooLarge, "job: tasks[%d]: over the limit of 16 MiB for one task; pass large data by path or address", first+i)
		}
	}
	return nil
}

// ValidateWhole checks the tasks of a job that is submitted whole: each alone, their ids and their order.
func ValidateWhole(tasks []Task) *Error {
	if err := ValidateTasks(0, tasks); err != nil {
		return err
	}
	ids, err := indexIDs(tasks)
	if err == nil && ordered(tasks) {
		_, _, err = link(tasks, &ids)
	}
	return err
}

func (t *Task) check() string {
	if o := t.Overrides; o != nil {
		var none Spec
		problem := cmp.Or(checkSettings(o.Estimate, none.TimeoutOf(t), none.RetriesOf(t)), checkPlacement(o.Require, o.Prefer, o.Resources), checkFiles(o.Send, o.Return))
		if problem != "" {
			return "." + problem
		}
	}
	switch {
	case len(t.ID) > MaxName:
		return ".id: it is over 1024 bytes; shorten it"
	case t.Command == nil && t.Func == "":
		return ": it has nothing to run; give it a command or a func"
	case t.Command == nil:
		return ""
	case t.Func != "":
		return ": it has both a command and a func; keep one"
	case len(t.Input) > 0:
		return ".input: only a func takes input; give a command stdin"
	}
	return t.Command.check()
}

func (c *Command) check() string {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return ".command: it names no program; write the program, then its arguments"
	}
	for _, arg := range c.Args {
		if strings.ContainsRune(arg, 0) {
			return ".command: an argument cannot hold a NUL byte; send such data on stdin"
		}
	}
	for _, pair := range c.Env {
		if strings.IndexByte(pair, '=') < 1 || strings.ContainsRune(pair, 0) {
			return ".env: a variable needs a name, and cannot hold a NUL byte"
		}
	}
	if strings.ContainsRune(c.Dir, 0) {
		return ".dir: a path cannot hold a NUL byte"
	}
	return ""
}

// CheckTenant says what is wrong with a tenant's name, or nothing.
func CheckTenant(name string) string {
	odd := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("_-.@/", c)
	}
	if name == "" || len(name) > MaxShortName || strings.ContainsFunc(name, odd) {
		return fmt.Sprintf("%.100q is not a tenant's name; use up to %d bytes of letters, digits and _-.@/", name, MaxShortName)
	}
	return ""
}

func checkFiles(send []Blob, returned []string) string {
	switch {
	case slices.ContainsFunc(send, func(b Blob) bool { return b.Size < 0 }):
		return "send: a manifest has a negative size"
	case slices.Contains(returned, ""):
		return "return: a pattern is empty"
	}
	return ""
}

func checkPlacement(require, prefer []Constraint, resources Resources) string {
	if problem := checkConstraints(require); problem != "" {
		return "require: " + problem
	}
	if problem := checkConstraints(prefer); problem != "" {
		return "prefer: " + problem
	}
	if problem := resources.Check(); problem != "" {
		return "resources: " + problem
	}
	return ""
}

func checkConstraints(all []Constraint) string {
	if len(all) > MaxConstraints {
		return fmt.Sprintf("there are over %d entries; name fewer", MaxConstraints)
	}
	for i := range all {
		if problem := all[i].check(); problem != "" {
			return problem
		}
	}
	return ""
}

func checkSettings(estimate, timeout time.Duration, retries int) string {
	switch {
	case estimate < 0 || estimate > MaxDuration:
		return "estimate: it must be between 0 and a year"
	case timeout < 0 || timeout > MaxDuration:
		return "timeout: it must be between 0 and a year"
	case retries < 0 || retries > MaxRetries:
		return "retries: it must be between 0 and 1000"
	}
	return ""
}
