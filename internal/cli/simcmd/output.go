package simcmd

import (
	"cmp"
	"encoding/json"
	"io"
	"strings"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/cli/command"
)

// outputFlags say what becomes of the reports.
type outputFlags struct {
	Warmup string `group:"Output" default:"0s" help:"Leave out the jobs that are due before this time."`
	JSON   bool   `group:"Output" help:"Print one JSON object a line, for each policy."`
	Plot   string `group:"Output" placeholder:"FILE" help:"Draw the distributions of response times into a .svg or .png file."`
	Report string `group:"Output" placeholder:"FILE.html" help:"Write the tables and charts into one self-contained page."`
}

// check finds the usual mistakes before the runs have been waited for.
func (f *outputFlags) check(inputs ...string) error {
	plot, page := f.plotFile(), f.pageFile()
	return cmp.Or(plot.CheckImage(), command.CheckOutputs(inputs, plot, page), checkPage(page))
}

func (f *outputFlags) plotFile() command.Output { return command.Output{Flag: "--plot", Path: f.Plot} }

func (f *outputFlags) pageFile() command.Output {
	return command.Output{Flag: "--report", Path: f.Report}
}

// compare measures each policy and writes the reports. An error ends it, but what was measured is kept.
func (f *outputFlags) compare(p *command.Process, policies []string, verbose bool, measure func(policy string) (*bench.Report, error)) error {
	var reports []*bench.Report
	var failure error
	for i := 0; i < len(policies) && failure == nil; i++ {
		var report *bench.Report
		if report, failure = measure(strings.TrimSpace(policies[i])); report == nil {
			break
		}
		reports = append(reports, report)
		if f.JSON {
			if err := json.NewEncoder(p.Stdout).Encode(report); err != nil {
				return err
			}
		}
		if report.Planner != "" { // tables and charts know a run by this name alone
			report.Policy += plannerMark + report.Planner
		}
	}
	if len(reports) == 0 || failure != nil && reports[0].Live == nil {
		return failure
	}
	// The runs may have been long, so one output that fails does not cost the others.
	var printErr, plotErr, pageErr error
	if !f.JSON {
		_, printErr = io.WriteString(p.Stdout, tables(reports, verbose))
	}
	if f.Plot != "" {
		plotErr = writePlot(f.plotFile(), reports)
	}
	if f.Report != "" {
		pageErr = writePage(f.pageFile(), reports)
	}
	return cmp.Or(plotErr, pageErr, printErr, failure)
}
