package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// patience is how much longer than its length a measurement may take before it counts as hung.
const patience = time.Minute

// workload is measured on each side, and gives one value for each of its figures.
type workload struct {
	name    string
	figures []string
	sides   []side // Harrier, then its peer if it has one
}

type side struct {
	name    string
	measure func(*lab) ([]float64, error)
}

var workloads = append([]workload{
	{"round-trip", []string{"round trip p50, ms", "round trip p99, ms"}, onClusters(roundTrip)},
	{"no-ops", []string{"no-ops/s"}, onClusters(noopRate)},
	{"embedded", []string{"round trip, embedded, p50, ms", "round trip, embedded, p99, ms"}, []side{
		{"harrier", on(startEmbedded, roundTrip)}, {"separate", onClusters(roundTrip)[0].measure},
	}},
	{"speculate", []string{"a job with a straggler, s"}, []side{{"harrier", withStraggler(true)}, {"without", withStraggler(false)}}},
	{"commands", []string{"commands/s"}, []side{{"harrier", harrierCommands}, {"xargs", xargsCommands}}},
	{"durable", []string{"durable no-ops/s"}, []side{
		{"harrier", on(startDurable(1), noopRate)}, {"asynq", on(startAsynq, noopRate)},
	}},
	{"durable-3", []string{"durable no-ops/s, three centrals"}, []side{
		{"harrier", on(startDurable(3), noopRate)}, {"asynq", on(startAsynq, noopRate)},
	}},
	{"load", []string{"80% load p50, ms", "80% load p95, ms"}, []side{{"harrier", underLoad}, {"one queue", idealQueue}}},
	{"worker-killed", []string{"worker killed, s"}, []side{{"harrier", workerKilled}}},
	{"worker-frozen", []string{"a frozen worker's tasks start elsewhere, s"}, []side{{"harrier", workerFrozen}}},
	{"leader-killed", []string{"durable jobs are accepted again, s"}, []side{{"harrier", leaderKilled}}},
	{"behind-long", []string{"behind long, with estimates, s", "behind long, without, s"}, []side{{"harrier", behindLong}}},
	{"chain", []string{"a chain of 1,000, ms", "1,000 round trips, ms", "chain/round trips"}, []side{{"harrier", chain}}},
}, shareWorkloads()...)

// roles are the peers' workers, which this program plays too.
var roles = map[string]func(addr string) error{natsWorkerRole: serveNATS, asynqWorkerRole: serveAsynq}

func main() {
	if len(os.Args) == 3 && roles[os.Args[1]] != nil {
		exitOn(roles[os.Args[1]](os.Args[2]), 1)
		return
	}
	var all []string
	for _, w := range workloads {
		family, _, _ := strings.Cut(w.name, "/")
		all = append(all, family)
	}
	names := flag.String("workloads", strings.Join(slices.Compact(all), ","), "what to measure")
	rounds := flag.Int("rounds", 3, "how often to measure each workload")
	length := flag.Duration("length", time.Second, "how long a round of round-trip or no-ops lasts, and at least one of shares")
	flag.Parse()
	chosen, err := choose(*names)
	exitOn(err, 2)
	if *rounds < 1 || *length <= 0 || flag.NArg() > 0 {
		exitOn(errors.New("-rounds and -length must be above 0, and there are no arguments; see -help"), 2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = run(ctx, chosen, *rounds, *length)
	stop()
	exitOn(err, 1)
}

func exitOn(err error, status int) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(status)
	}
}

func choose(names string) (chosen []workload, err error) {
	for name := range strings.SplitSeq(names, ",") {
		matching := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !strings.HasPrefix(w.name+"/", strings.TrimSpace(name)+"/") })
		if len(matching) == 0 {
			return nil, fmt.Errorf("-workloads: %q is unknown; choose from %s", name, flag.Lookup("workloads").DefValue)
		}
		chosen = append(chosen, matching...)
	}
	return chosen, nil
}

// series names the values of one figure on one side, one from each round.
type series struct{ figure, side string }

func run(ctx context.Context, chosen []workload, rounds int, length time.Duration) error {
	bin, err := os.MkdirTemp("", "harrier-peers-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	if err := build(ctx, bin); err != nil {
		return err
	}

	values := map[series][]float64{}
	for round := range rounds {
		for _, w := range chosen {
			for turn := range w.sides {
				s := w.sides[(turn+round)%len(w.sides)] // neither side always goes first
				got, err := inLab(ctx, bin, length, s.measure)
				if err != nil {
					return fmt.Errorf("%s on %s: %w", w.name, s.name, err)
				}
				for i, figure := range w.figures {
					key := series{figure, s.name}
					values[key] = append(values[key], got[i])
					fmt.Fprintf(os.Stderr, "round %d: %s: %s: %s\n", round+1, s.name, figure, number(got[i]))
				}
			}
		}
	}
	return printTable(os.Stdout, chosen, values)
}

func printTable(out io.Writer, chosen []workload, values map[series][]float64) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "median (range)\tharrier\tpeer\t\tharrier/peer")
	for _, w := range chosen {
		for _, figure := range w.figures {
			ours := values[series{figure, w.sides[0].name}]
			if len(w.sides) == 1 {
				fmt.Fprintf(table, "%s\t%s\t-\t\t-\n", figure, spread(ours))
				continue
			}
			theirs := values[series{figure, w.sides[1].name}]
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.2f\n", figure, spread(ours), w.sides[1].name, spread(theirs), quantile(ours, 0.5)/quantile(theirs, 0.5))
		}
	}
	return table.Flush()
}

func spread(values []float64) string {
	return fmt.Sprintf("%s (%s-%s)", number(quantile(values, 0.5)), number(slices.Min(values)), number(slices.Max(values)))
}

func number(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3f", value)
}

// quantile interpolates, so that the median of an even number of rounds favours neither side.
func quantile(values []float64, fraction float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at := fraction * float64(len(sorted)-1)
	low := int(at)
	return sorted[low] + (at-float64(low))*(sorted[min(low+1, len(sorted)-1)]-sorted[low])
}
