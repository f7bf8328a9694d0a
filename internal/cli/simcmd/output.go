package simcmd

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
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
	report, _ := os.Stat(f.Report) // most often there is none yet
	for _, path := range inputs {
		if input, err := os.Stat(path); err == nil && os.SameFile(input, report) {
			return invalid("--report: %q is also an input, and would be overwritten; name another file", f.Report)
		}
	}
	return cmp.Or(command.CheckImage("--plot", f.Plot), command.CheckOutput("--report", f.Report))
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
	if !f.JSON {
		if _, err := io.WriteString(p.Stdout, tables(reports, verbose)); err != nil {
			return err
		}
	}
	if f.Plot != "" {
		if err := writePlot(f.Plot, reports); err != nil {
			return err
		}
	}
	if f.Report != "" {
		return cmp.Or(writePage(f.Report, reports), failure)
	}
	return failure
}
