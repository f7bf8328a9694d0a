// Command learned judges a scheduler's learned estimates on logs in the Standard Workload Format.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"text/tabwriter"

	"github.com/harrier-sched/harrier/bench/internal/workload"
)

func main() {
	tuning := flag.Bool("tuning", false, "leave the second half of each log unread, and judge on the second quarter")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: learned [-tuning] LOG.swf[.gz]...")
		os.Exit(2)
	}
	if err := report(os.Stdout, flag.Args(), *tuning); err != nil {
		fmt.Fprintln(os.Stderr, "learned:", err)
		os.Exit(1)
	}
}

func report(out io.Writer, paths []string, tuning bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LOG\tJOBS\tESTIMATE\tMEDIAN ERROR\tMEDIAN FACTOR\tWITHIN 2X")
	for _, path := range paths {
		log, err := workload.ReadLog(path)
		if err != nil {
			return err
		}
		if tuning {
			log = log[:len(log)/2]
		}
		for _, s := range judge(log) {
			fmt.Fprintf(table, "%s\t%d\t%s\t%.0f s\t%.2f\t%.0f%%\n", filepath.Base(path), s.jobs, s.method, s.error.Seconds(), s.factor, 100*s.withinTwo)
		}
	}
	return table.Flush()
}
