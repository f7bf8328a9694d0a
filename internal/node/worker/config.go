package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/store"
)

const maxSlots = 1 << 16

// Config sets a worker up.
type Config struct {
	daemon.Config
	Slots      int   // one for each CPU if zero
	Lend       *bool // unless Slots is 1, if nil
	Labels     map[string]string
	Funcs      map[string]Func
	NoCommands bool
	// Suspendable, if set, says which of Funcs run in other processes, as executors do. They heed their Task's Control and SharedFile.
	Suspendable func(function string) bool
	// DismissIdle, if set, ends the idle processes of those that hold at least so many bytes, and reports whether there were any.
	DismissIdle func(atLeast int64) bool
	// SafeExecutors are those of them that run only their own code, so that a job which is barred from commands may call them.
	SafeExecutors []string
	// Setup runs before the worker takes a task, and its teardown, if any, after the last.
	Setup func(ctx context.Context, worker string) (state any, teardown func(), err error)
	// Resources replace and add to those that are detected. Memory is in bytes, and 0 removes one.
	Resources map[string]float64
	// Siblings is how many workers this process has, if several, and Sibling which of them this is,
	// from 0. The GPUs that are detected are dealt out between them.
	Sibling, Siblings int
	// InheritGPUs leaves a command that holds no GPU the GPUs of this process, and one that holds
	// nothing its thread counts too.
	InheritGPUs bool
	// Keeper is the store of the one scheduler of a local cluster. It is a store.Blobs too.
	Keeper store.Peer
	Speed  float64 // 1 if zero
	Cost   float64 // of a slot-second

	// It leaves once it has had no work for IdleTimeout, has left TimeLimit after its start, and fails if it has not
	// joined within those or JoinTimeout. Zero is never.
	IdleTimeout, TimeLimit, JoinTimeout time.Duration
}

// offer checks what the worker would tell schedulers of itself, apart from its resources and who it is.
func (c *Config) offer() (proto.WorkerInfo, error) {
	info := proto.WorkerInfo{
		Slots: cmp.Or(c.Slots, hardware.CPUs()), Labels: maps.Clone(c.Labels), Funcs: slices.Sorted(maps.Keys(c.Funcs)),
		Commands: !c.NoCommands, Speed: cmp.Or(c.Speed, 1), Cost: c.Cost, Lends: *cmp.Or(c.Lend, new(c.Slots != 1)),
	}
	if info.Slots < 0 || info.Slots > maxSlots {
		return info, job.Errorf(job.Invalid, "slots: %d is out of range; a worker has from 1 to %d", info.Slots, maxSlots)
	}
	if problem := job.CheckWorker(info.Speed, info.Cost); problem != "" {
		return info, job.Errorf(job.Invalid, "%s", problem)
	}
	isExecutor := func(name string) bool { return c.inProcess(&job.Task{Func: name}) }
	for _, name := range c.SafeExecutors {
		if !isExecutor(name) {
			return info, job.Errorf(job.Invalid, "safe-executor: there is no executor named %.100q; give the NAME of an --executor", name)
		}
	}
	info.RunCode = slices.DeleteFunc(slices.Clone(info.Funcs), func(name string) bool { return !isExecutor(name) || slices.Contains(c.SafeExecutors, name) })
	return info, CheckLabels(c.Labels)
}

// inProcess reports whether a task runs in a process of its own.
func (c *Config) inProcess(t *job.Task) bool {
	return t.Command != nil || c.Suspendable != nil && c.Suspendable(t.Func)
}

// CheckLabels refuses those that a worker may not have.
func CheckLabels(labels map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if name == job.WorkerLabel {
			return job.Errorf(job.Invalid, "label: every worker already has the label %q, with its name; set --name, or choose another label", name)
		}
		if c, err := job.ParseConstraint(name); err != nil || c.Label != name {
			return job.Errorf(job.Invalid, "label: no constraint could name %.100q; use from 1 to %d bytes, with none of =!<> and no space at either end", name, job.MaxName)
		}
	}
	return nil
}
