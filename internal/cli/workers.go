package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

type workersCommand struct{ askFlags }

func (*workersCommand) Help() string {
	return `SHORT and LONG are the slots that such tasks take. LENT is those that two tasks share, or - if the worker does not lend. RESERVED is those that long tasks may not take. A resource is shown as held/total.

Examples:

	harrier workers
	harrier workers --json | jq '[.workers[].slots] | add'`
}

func (w *workersCommand) Run(p *command.Process) error {
	return w.converse(p, func(c *conversation) error {
		workers, err := c.cluster.Workers(c.Stop)
		if err != nil {
			return err
		}
		if len(workers) == 0 && !c.json {
			c.remark("There are no workers; start one with `harrier worker --join ADDR`.")
		}
		return c.report(httpapi.ViewWorkers(workers), workerTable(workers).render(c.colours))
	})
}

func workerTable(workers []job.Worker) table {
	t := table{{"NAME", "STATE", "SLOTS", "SHORT", "LONG", "LENT", "PAUSED", "RESERVED", "SPEED", "COST", "ADDRESS", "RESOURCES", "LABELS"}}
	alike := !slices.ContainsFunc(workers, func(w job.Worker) bool { return w.Speed != 1 })
	for _, w := range workers {
		state, short, long, lent := "ready", fmt.Sprint(w.Short()), fmt.Sprint(w.Long), fmt.Sprint(w.Lent)
		if w.Silent {
			state, short, long, lent = "silent", "?", "?", "?"
		} else if w.Draining {
			state = "draining"
		}
		if w.TimeLeft > 0 && !w.Silent {
			state += fmt.Sprintf(" (%v left)", w.TimeLeft.Round(time.Second))
		}
		if !w.Lends && w.Lent == 0 {
			lent = ""
		}
		if alike {
			w.Speed = 0
		}
		held := w.Held.Values()
		resources := listed(w.Resources.Values(), func(name string, total float64) string {
			if name == job.Memory {
				return strings.ReplaceAll(humanize.IBytes(uint64(held[name]))+"/"+humanize.IBytes(uint64(total)), " ", "")
			}
			return fmt.Sprintf("%g/%g", held[name], total)
		})
		t.add(w.Name, state, w.Slots, short, long, lent, unlessZero(w.Paused), w.Reserved, unlessZero(w.Speed), unlessZero(w.Cost), w.Addr, resources,
			listed(w.Labels, func(_, value string) string { return value }))
	}
	return t
}

func listed[V any](values map[string]V, show func(string, V) string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, name+"="+show(name, values[name]))
	}
	return strings.Join(pairs, ",")
}

type drainCommand struct {
	Worker string `arg:"" completes:"workers" help:"The worker's name."`
	Wait   bool   `short:"w" help:"Wait until the worker has left."`
	askFlags
}

func (*drainCommand) Help() string {
	return `The worker takes no new task and finishes those that it runs, however long that takes. Then it leaves the cluster, and its process exits with status 0. To have it back, start it again. If several workers have the name, all are drained and awaited. --wait fails if a worker is out of reach, since its tasks may still run.

Example:

	harrier drain --wait worker-3 && ssh host-3 sudo reboot`
}

func (d *drainCommand) Run(p *command.Process) error {
	return d.converse(p, func(c *conversation) error {
		workers, err := c.cluster.Drain(c.Stop, d.Worker)
		if err != nil {
			return err
		}
		for _, w := range workers {
			text := fmt.Sprintf("Worker %s is draining, with %s in use. Once it is idle it leaves, and its process exits.\n",
				inert(w.Name), english.Plural(w.Running, "slot", ""))
			if err := c.report(httpapi.ViewWorker(w), text); err != nil {
				return err
			}
		}
		if !d.Wait {
			return nil
		}
		for _, w := range workers {
			hasLeft := func(ctx context.Context) (bool, error) { return c.cluster.HasLeft(ctx, w) }
			if err := c.poll(pollPauses, func() (bool, error) { return hasLeft(c.Stop) }); err != nil {
				return err
			}
		}
		c.remark("%s left.", english.PluralWord(len(workers), "It has", "They have"))
		return nil
	})
}
