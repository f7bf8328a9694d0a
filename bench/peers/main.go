package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// workload is measured on each of its sides in turn, and makes one table.
type workload struct {
	name   string
	rounds int
	// A measurement gives a value for each of the figures, and then for each of the details.
	// Only figures have ratios. NaN leaves a cell empty, and infinity means over the bound.
	figures, details []string
	// Sides run in this order or its reverse, so those that are compared should be neighbours.
	sides []side
	lasts time.Duration // what a measurement needs beyond hangTimeout
}

// side is a row of a table.
type side struct {
	name    string
	beside  string // the side by which its figures are divided, if any
	measure func(*lab) ([]float64, error)
	rounds  int // if above 0, it is slow and takes part in only so many
}

var workloads = []workload{
	roundTrips, noops, oneTaskJobs, httpJobs, durableNoops, durableJobs, commands, chains, graphs,
	underLoad, behindLong, stragglers, workerKilled, workerFrozen, leaderKilled, shares(),
	unequal, million, variety(), crowd, replay,
}

// roles are the peers' workers, which this program plays too.
var roles = map[string]func(peerWorker) error{
	natsWorkerRole: serveNATS, jetStreamWorkerRole: serveJetStream, asynqWorkerRole: serveAsynq, bareServerRole: serveBare,
	relayRole: serveRelay,
}

func main() {
	if len(os.Args) == 3 && roles[os.Args[1]] != nil {
		exitOn(playWorker(roles[os.Args[1]], os.Args[2]), 1)
		return
	}
	var all []string
	for _, w := range workloads {
		all = append(all, w.name)
	}
	var common setting
	names := flag.String("workloads", strings.Join(all, ","), "what to measure")
	only := flag.String("only", "", "measure only the rows whose names match this `regexp`, such as '^(Harrier|NATS)$'")
	rounds := flag.Int("rounds", 0, "how often to measure every row, slow ones too (default: its own number)")
	write := flag.String("write", "", "put the tables between their markers in these Markdown `files`, separated by commas")
	flag.DurationVar(&common.length, "length", time.Second, "how long a round of round trips or no-ops lasts; load lasts ten times as long")
	flag.StringVar(&common.trace, "trace", "", "the `path` of NYH_trace90; without it the workload trace is left out")
	flag.Float64Var(&common.speedup, "speedup", 2, "what every time of that trace is divided by")
	flag.StringVar(&common.programs, "programs", "", "a `folder` that has harrier, scheduler, worker and nats-server (default: build them)")
	flag.Parse()
	if common.trace == "" && *names == strings.Join(all, ",") {
		*names = strings.Join(slices.DeleteFunc(all, func(name string) bool { return name == replay.name }), ",")
	}
	switch {
	case *rounds < 0 || common.length <= 0 || !(common.speedup > 0) || flag.NArg() > 0:
		exitOn(errors.New("-rounds, -length and -speedup must be above 0, and there are no arguments; see -help"), 2)
	case *only != "" && *write != "":
		exitOn(errors.New("-only would leave rows out of the tables that -write replaces; give one or the other"), 2)
	}
	chosen, err := choose(*names, *only, *rounds)
	exitOn(err, 2)
	if _, err := os.Stat(common.trace); err != nil && slices.ContainsFunc(chosen, func(w workload) bool { return w.name == replay.name }) {
		exitOn(fmt.Errorf("-trace: %w; give the path of NYH_trace90", err), 2)
	}
	pages, err := findMarkers(*write, chosen)
	exitOn(err, 2)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = run(ctx, chosen, common, pages)
	stop()
	exitOn(err, 1)
}

func exitOn(err error, status int) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(status)
	}
}

func choose(names, only string, rounds int) (chosen []workload, err error) {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	for name := range strings.SplitSeq(names, ",") {
		at := slices.IndexFunc(workloads, func(w workload) bool { return w.name == strings.TrimSpace(name) })
		if at < 0 {
			return nil, fmt.Errorf("-workloads: %q is unknown; -help lists them", name)
		}
		w := workloads[at]
		w.sides = slices.DeleteFunc(slices.Clone(w.sides), func(s side) bool { return !wanted.MatchString(s.name) })
		if rounds > 0 {
			w.rounds = rounds
			for i := range w.sides {
				w.sides[i].rounds = 0
			}
		}
		if len(w.sides) > 0 {
			chosen = append(chosen, w)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-only: no row of these workloads matches %q", only)
	}
	return chosen, nil
}

// run goes on after a workload has failed, since the others take minutes and are still worth having.
func run(ctx context.Context, chosen []workload, common setting, pages map[string]string) (err error) {
	if common.bin, err = os.MkdirTemp("", "harrier-peers-"); err != nil {
		return err
	}
	defer os.RemoveAll(common.bin)
	if common.programs == "" {
		common.programs = common.bin
		if err := build(ctx, common.bin); err != nil {
			return err
		}
	}
	var failures []error
	for _, w := range chosen {
		start := time.Now()
		values, err := w.measure(ctx, common)
		if ctx.Err() != nil {
			return errors.Join(append(failures, ctx.Err())...)
		}
		if err == nil {
			table := w.table(values)
			fmt.Printf("%s, in %.0f s\n\n%s\n", w.name, time.Since(start).Seconds(), table)
			if page := pages[w.name]; page != "" {
				err = writeTable(page, w.name, table)
			}
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// measured is the values of each side, round by round.
type measured map[string][][]float64

func (w workload) measure(ctx context.Context, common setting) (measured, error) {
	values, turns := measured{}, slices.Clone(w.sides)
	for common.round = range w.rounds {
		for _, s := range turns {
			if s.rounds > 0 && common.round >= s.rounds {
				continue
			}
			got, err := inLab(ctx, common, w.lasts, s.measure)
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", w.name, s.name, err)
			}
			values[s.name] = append(values[s.name], got)
			fmt.Fprintf(os.Stderr, "%s, round %d: %s: %.4g\n", w.name, common.round+1, s.name, got)
		}
		slices.Reverse(turns) // neither of a pair always goes first
	}
	return values, nil
}
