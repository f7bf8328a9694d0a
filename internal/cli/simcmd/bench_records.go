package simcmd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/cli/command"
)

// ReadsRecords reports whether the flags ask for Review, in place of Measure.
func (c *Bench) ReadsRecords() bool { return c.Merge || c.Compare }

// Review reports on the records of earlier runs.
func (c *Bench) Review(p *command.Process, parsed *kong.Context) error {
	if c.Merge {
		return c.merge(p, parsed)
	}
	return c.compareRecords(p, parsed)
}

// onlyFlags refuses any other that was typed. Variables, such as HARRIER_ADDR, are let be.
func onlyFlags(parsed *kong.Context, mode string, others ...string) error {
	for _, step := range parsed.Path {
		if f := step.Flag; f != nil && f.Name != mode && !slices.Contains(others, f.Name) {
			return invalid("--%s reads records and sends nothing, so it takes only --%s; leave out --%s", mode, strings.Join(others, ", --"), f.Name)
		}
	}
	return nil
}

func (c *Bench) merge(p *command.Process, parsed *kong.Context) error {
	paths := c.words()
	if len(paths) == 0 {
		return invalid("--merge: name the files that --record wrote, like harrier bench --merge a.jsonl b.jsonl")
	}
	warmup, _, err := warmupAndCutoff(c.Warmup, "auto")
	if err := cmp.Or(onlyFlags(parsed, "merge", "assert", "warmup", "json", "plot", "report"), err, c.check(paths...)); err != nil {
		return err
	}
	return c.publish(p, []string{""}, func(string) (*bench.Report, error) {
		return command.Interruptibly(p.Stop, func() (*bench.Report, error) {
			return bench.Merge(p.Stop, paths, bench.MergeConfig{Warmup: warmup, Assert: c.Assert})
		})
	})
}

func (c *Bench) compareRecords(p *command.Process, parsed *kong.Context) error {
	if err := onlyFlags(parsed, "compare", "json"); err != nil {
		return err
	}
	paths := c.words()
	if len(paths) != 2 {
		return invalid("--compare: name two files that --record wrote, before and after; for repeats or several generators, name two folders of them")
	}
	comparison, err := command.Interruptibly(p.Stop, func() (*bench.Comparison, error) { return bench.Compare(p.Stop, paths[:1], paths[1:]) })
	if err != nil {
		return err
	}
	for _, warning := range comparison.Warnings {
		fmt.Fprintln(p.Stderr, printable(warning))
	}
	if c.JSON {
		return json.NewEncoder(p.Stdout).Encode(comparison)
	}
	_, err = io.WriteString(p.Stdout, comparisonPreface(comparison)+aligned(comparisonRows(comparison)))
	return err
}

func comparisonPreface(c *bench.Comparison) string {
	const chance = "It is a 95% interval, so about one row in twenty exceeds it by chance.\n"
	if c.RunsBefore+c.RunsAfter > 2 {
		return fmt.Sprintf("Means of the runs: %d before and %d after. The noise is from how the runs of a side differ.\n%s", c.RunsBefore, c.RunsAfter, chance)
	}
	return "One run on each side. The noise is from how their tenths differ.\n" + chance +
		"Whole runs often differ by more. To be sure, repeat each in turn, and compare two folders of records.\n"
}

func comparisonRows(c *bench.Comparison) [][]string {
	rows := [][]string{{"jobs", "figure", "before", "after", "change", "noise", "verdict"}}
	for _, change := range c.Changes {
		// Errors, and whatever starts from nothing, change by an amount and not by a share.
		size := func(difference float64) string {
			switch {
			case change.Unit == bench.Fraction:
				return fmt.Sprintf("%.2f points", 100*difference)
			case change.Before == 0:
				return withUnit(difference, change.Unit)
			}
			return percent(difference / change.Before)
		}
		moved, noise := "+"+size(change.After-change.Before), "-"
		if change.After < change.Before {
			moved = "-" + size(change.Before-change.After)
		}
		if change.Noise != nil {
			noise = "±" + size(*change.Noise)
		}
		rows = append(rows, []string{
			cmp.Or(change.Name, "all"), change.Figure, withUnit(change.Before, change.Unit), withUnit(change.After, change.Unit), moved, noise, change.Verdict,
		})
	}
	return rows
}
