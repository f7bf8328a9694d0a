package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

type options struct {
	programs         string
	length, interval time.Duration
	seed             uint64
	durable          bool
}

func main() {
	var o options
	flag.StringVar(&o.programs, "programs", "", "the folder of the built scheduler and worker")
	flag.DurationVar(&o.length, "length", 10*time.Minute, "how long to submit jobs; memory is judged from "+(3*warmUp).String())
	flag.DurationVar(&o.interval, "interval", 3*time.Second, "the mean time between two stops of a daemon")
	flag.Uint64Var(&o.seed, "seed", rand.Uint64N(1e9), "picks the victims and their times")
	flag.BoolVar(&o.durable, "durable", true, "run three centrals, and make a third of the jobs durable")
	if flag.Parse(); o.programs == "" || o.length <= 0 || o.interval <= 0 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "soak: give -programs, durations above 0, and nothing but flags; or use scripts/soak.sh")
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	folder, err := os.MkdirTemp("", "harrier-soak")
	if err != nil {
		return err
	}
	fmt.Printf("%v with seed %d, durable %v; the logs stay in %s if it fails\n", o.length, o.seed, o.durable, folder)
	t := &tally{}
	c := newCluster(o, folder, t)
	defer c.stop()
	if err := c.start(ctx); err != nil {
		return err
	}

	// Jobs that are under way at the end are seen through.
	loading, end := context.WithTimeout(ctx, o.length)
	defer end()
	var all sync.WaitGroup
	all.Go(func() { c.stopAtRandom(loading) })
	all.Go(func() { c.watchStores(loading) })
	all.Go(func() { c.killWorkers(ctx, loading, &goCaller{cluster: c}) })
	for _, k := range kinds {
		all.Go(func() { c.load(ctx, loading, k, &goCaller{cluster: c}) })
		all.Go(func() { c.load(ctx, loading, k, httpCaller{c}) })
	}
	watched := []*gauge{{name: "client", pid: os.Getpid()}, c.schedulers[0].gauge(), c.workers[0].gauge()}
	err = watchMemory(loading, watched)
	all.Wait()
	c.stop()
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if violations := t.report(os.Stdout, watched, o.length >= 3*warmUp); violations > 0 {
		return fmt.Errorf("%d violations with seed %d", violations, o.seed)
	}
	return os.RemoveAll(folder)
}

// pause reports whether ctx has lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
