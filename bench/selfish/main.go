// Command selfish simulates tenants that send their work in whatever way gains them most. See docs/selfish.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
)

type options struct {
	work, only                   string
	workers, jobs, seeds, rounds int
	load                         float64
	seed                         uint64
}

// The limits keep a game within the simulator's.
const (
	mostWorkers = 10_000
	mostJobs    = 100_000
	mostSeeds   = 100
)

func main() {
	var o options
	flag.StringVar(&o.work, "work", "", "short, long or mix; all three by default")
	flag.StringVar(&o.only, "only", "", "try only the strategies whose names match this regular expression")
	flag.IntVar(&o.workers, "workers", 25, "the workers, of four slots each")
	flag.IntVar(&o.jobs, "jobs", 600, "the jobs of all tenants together, if they are honest")
	flag.Float64Var(&o.load, "load", 0.85, "the fraction of the slots that those keep busy")
	flag.IntVar(&o.seeds, "seeds", 6, "how many workloads each strategy meets")
	flag.Uint64Var(&o.seed, "seed", 1, "the first seed")
	flag.IntVar(&o.rounds, "rounds", 3, "the most rounds in which each tenant may change its strategy")
	flag.Parse()
	debug.SetGCPercent(800) // runs keep little, and make much garbage
	err := errors.New("it takes nothing but flags")
	if flag.NArg() == 0 {
		err = run(context.Background(), os.Stdout, o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "selfish:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, w io.Writer, o options) error {
	only, err := regexp.Compile(o.only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	tried := slices.DeleteFunc(slices.Clone(moves), func(m move) bool { return !only.MatchString(m.name) })
	played := slices.DeleteFunc(slices.Clone(scenes), func(s scene) bool { return o.work != "" && o.work != s.name })
	switch {
	case len(tried) == 0:
		return errors.New("-only: it matches no strategy; leave it out to see them all")
	case len(played) == 0:
		return fmt.Errorf("-work: %q is unknown; choose short, long or mix", o.work)
	case o.workers < 1 || o.workers > mostWorkers:
		return fmt.Errorf("-workers: it must be between 1 and %d", mostWorkers)
	case o.jobs < 1 || o.jobs > mostJobs:
		return fmt.Errorf("-jobs: it must be between 1 and %d", mostJobs)
	case o.seeds < 2 || o.seeds > mostSeeds:
		return fmt.Errorf("-seeds: it must be between 2, which is the least that shows the noise, and %d", mostSeeds)
	case !(o.load >= 0.01 && o.load <= 10):
		return errors.New("-load: it must be between 0.01 and 10")
	case o.rounds < 0:
		return errors.New("-rounds: it must be 0, for none, or above")
	}
	for _, s := range played {
		if err := newGame(s, o).report(ctx, w, tried, o.rounds); err != nil {
			return err
		}
	}
	return nil
}

func (g *game) report(ctx context.Context, w io.Writer, moves []move, rounds int) error {
	honest, err := g.play(ctx, make([]strategy, len(g.scene.tenants)), 0)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "\n%s: the honest tenants' mean response times are", g.scene.name)
	for tenant, means := range honest {
		var sum float64
		for _, mean := range means {
			sum += mean
		}
		fmt.Fprintf(w, " %s=%.4gs", tenantName(tenant), sum/float64(len(means)))
	}
	fmt.Fprintln(w)
	if err := g.survey(ctx, w, honest, moves); err != nil || rounds == 0 {
		return err
	}
	_, err = g.adapt(ctx, w, make([]strategy, len(honest)), moves, rounds)
	return err
}
