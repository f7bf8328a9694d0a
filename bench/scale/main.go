// Command scale measures a large cluster of real daemons on loopback, and judges it by the targets of docs/scale.md.
// Run it with scripts/scale-bench.sh. It reads /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type options struct {
	program                        string
	workers, processes, schedulers int
	rate, rounds                   int
	idle, length                   time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.program, "program", "", "the built harrier")
	flag.IntVar(&o.workers, "workers", 2000, "the workers, at least 10")
	flag.IntVar(&o.processes, "processes", 3, "the processes for nine tenths of them; the tenth that is killed has one more")
	flag.IntVar(&o.schedulers, "schedulers", 3, "the schedulers")
	flag.IntVar(&o.rate, "rate", 2000, "the no-ops a second at which a task's cost is measured")
	flag.IntVar(&o.rounds, "rounds", 5, "the paired rounds of that")
	flag.DurationVar(&o.length, "length", 2*time.Second, "how long each side of a round, and the flood, lasts")
	flag.DurationVar(&o.idle, "idle", 20*time.Second, "how long the idle cluster is watched; a link at rest speaks once in 20s")
	flag.Parse()
	if o.program == "" || flag.NArg() > 0 || o.workers < 10 || o.processes > o.workers/2 ||
		min(o.processes, o.schedulers, o.rate, o.rounds) < 1 || min(o.idle, o.length) <= 0 {
		fmt.Fprintln(os.Stderr, "scale: give -program, at least 10 workers and two for each process, other numbers above 0, and nothing but flags; or use scripts/scale-bench.sh")
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "scale:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	folder, err := os.MkdirTemp("", "harrier-scale")
	if err != nil {
		return err
	}
	fmt.Printf("%d workers of %d slots in %d processes, and %d schedulers; the logs stay in %s if it fails\n", o.workers, slots, o.processes+1, o.schedulers, folder)
	t := &trial{options: o, large: newCluster(o.program, folder, "large"), small: newCluster(o.program, folder, "small")}
	defer t.small.stop()
	defer t.large.stop()
	for _, step := range []func(context.Context) error{t.join, t.rest, t.compareCost, t.flood, t.killTenth} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if t.missed {
		return errors.New("a target was missed")
	}
	t.small.stop()
	t.large.stop()
	return os.RemoveAll(folder)
}
