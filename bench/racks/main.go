// Command racks simulates racks that fail, and sets the forecast's chance of meeting a deadline beside what then happens.
// See docs/replicas.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"text/tabwriter"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/sim"
	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	racks, workersPerRack, slots = 8, 4, 4

	estimate = time.Minute // tasks take up to a tenth more or less
	jobGap   = 40 * time.Second
	outage   = 20 * time.Second
	// The deadlines leave little time to run a lost task again, or enough to do it once.
	tight, ample = 80 * time.Second, 140 * time.Second
)

// setting is one row of the table.
type setting struct {
	lifetime time.Duration // the mean time between the failures of one rack
	tasks    int
	deadline time.Duration
}

func (s setting) fitsARack() bool { return 2*s.tasks <= workersPerRack*slots }

var settings = []setting{
	{time.Hour, 1, tight}, {time.Hour, 8, tight},
	{15 * time.Minute, 1, tight}, {15 * time.Minute, 8, tight}, {15 * time.Minute, 24, tight},
	{5 * time.Minute, 1, tight}, {5 * time.Minute, 8, tight}, {5 * time.Minute, 8, ample}, {5 * time.Minute, 24, tight},
	{2 * time.Minute, 1, tight}, {2 * time.Minute, 8, ample},
}

// placements are its columns. A job within a rack only prefers that, so what it loses may run again elsewhere.
var placements = [...]func(*job.Spec){
	alone: func(*job.Spec) {},
	inRack: func(s *job.Spec) {
		s.Replicas, s.Together, s.PreferWait = 2, job.Affinity{Label: "rack", Soft: true}, time.Second
	},
	apart: func(s *job.Spec) { s.Replicas = 2 },
}

const (
	alone = iota
	inRack
	apart
)

// outcome is in percent of the jobs.
type outcome struct{ forecast, met float64 }

func main() {
	jobs, seed := flag.Int("jobs", 1500, "how many for each figure, from 100 to 100000"), flag.Uint64("seed", 1, "of the jobs and the failures")
	flag.Parse()
	err := errors.New("it takes only -seed, and -jobs from 100 to 100000")
	if flag.NArg() == 0 && *jobs >= 100 && *jobs <= 100_000 {
		err = report(context.Background(), os.Stdout, *jobs, *seed)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "racks:", err)
		os.Exit(1)
	}
}

func report(ctx context.Context, w io.Writer, jobs int, seed uint64) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "Deadlines met, in percent: forecast / observed")
	fmt.Fprintln(table, "a rack fails every\ttasks\tdeadline\tno replicas\t2 in a rack\t2 apart\tmisses, apart over in a rack\t")
	var worst float64
	var misses [len(placements)]float64
	for row, s := range settings {
		fmt.Fprintf(table, "%.0f min\t%d\t%.0f s\t", s.lifetime.Minutes(), s.tasks, s.deadline.Seconds())
		var missed [len(placements)]float64
		for column, vary := range placements {
			if column == inRack && !s.fitsARack() {
				fmt.Fprint(table, "-\t")
				continue
			}
			o, err := s.run(ctx, vary, jobs, seed<<8+uint64(row))
			if err != nil {
				return err
			}
			fmt.Fprintf(table, "%.1f / %.1f\t", o.forecast, o.met)
			worst, missed[column] = max(worst, o.forecast-o.met, o.met-o.forecast), 100-o.met
		}
		if s.fitsARack() {
			misses[inRack], misses[apart] = misses[inRack]+missed[inRack], misses[apart]+missed[apart]
		}
		fmt.Fprintf(table, "%s\t\n", ratio(missed[apart], missed[inRack]))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "The forecast is off by at most %.1f points. In all, replicas apart miss %s as many deadlines as those in a rack.\n",
		worst, ratio(misses[apart], misses[inRack]))
	return err
}

func ratio(misses, of float64) string {
	if of == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f", misses/of)
}

// run leaves out the first tenth of the jobs, from which the scheduler learns, and any that had no forecast.
func (s setting) run(ctx context.Context, vary func(*job.Spec), count int, seed uint64) (o outcome, _ error) {
	cluster := sim.Cluster{
		Workers: racks * workersPerRack, Slots: slots, Lend: true, Schedulers: 1,
		Delay: 500 * time.Microsecond, Gossip: 400 * time.Millisecond, Seed: seed, Faults: s.lifetime / racks,
	}
	for i := range cluster.Workers {
		cluster.Nodes = append(cluster.Nodes, workload.Node{Slots: slots, Labels: map[string]string{"rack": fmt.Sprint(i / workersPerRack)}})
	}
	rng, jobs := rand.New(rand.NewPCG(seed, 0)), make([]workload.Job, count)
	for i := range jobs {
		jobs[i] = workload.Job{Due: time.Duration(i) * jobGap, Stated: estimate, Deadline: s.deadline}
		for range s.tasks {
			jobs[i].Tasks = append(jobs[i].Tasks, proto.Scaled(estimate, 0.9+0.2*rng.Float64()))
		}
	}
	fates, err := sim.RunWithFailingRacks(ctx, cluster, proto.Settings{Policy: proto.Policies[0], Reserve: proto.DefaultReserve}, jobs, outage, vary)
	if err != nil {
		return o, err
	}
	counted := 0.0
	for _, fate := range fates[count/10:] {
		if fate.Foreseen {
			counted++
			o.forecast += fate.Chance
		}
		if fate.Foreseen && fate.Met {
			o.met++
		}
	}
	return outcome{100 * o.forecast / counted, 100 * o.met / counted}, nil
}
