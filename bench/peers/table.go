package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// table is Markdown, with a row for each side.
func (w workload) table(values measured) string {
	heading := slices.Concat([]string{"", "rounds"}, w.figures, w.details)
	if slices.ContainsFunc(w.sides, func(s side) bool { return values[s.beside] != nil }) {
		heading = append(heading, "divided by")
		for _, figure := range w.figures {
			name, _, _ := strings.Cut(figure, ",")
			if name = "ratio of " + name; len(w.figures) == 1 {
				name = "ratio"
			}
			heading = append(heading, name)
		}
	}
	var out strings.Builder
	line := func(cells []string) {
		cells = append(cells, make([]string, len(heading)-len(cells))...)
		fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | "))
	}
	line(heading)
	out.WriteString(strings.Repeat("|---", len(heading)) + "|\n")
	for _, s := range w.sides {
		own, other := values[s.name], values[s.beside]
		cells := []string{s.name, strconv.Itoa(len(own))}
		for i := range len(w.figures) + len(w.details) {
			cells = append(cells, number(quantile(column(own, i), 0.5)))
		}
		if other != nil {
			cells = append(cells, s.beside)
			for i := range w.figures {
				cells = append(cells, ratio(column(own, i), column(other, i)))
			}
		}
		line(cells)
	}
	return out.String()
}

func column(rounds [][]float64, i int) (values []float64) {
	for _, round := range rounds {
		values = append(values, round[i])
	}
	return values
}

// ratio divides within each round, since the machine's speed drifts between them.
func ratio(own, other []float64) string {
	ratios := make([]float64, min(len(own), len(other)))
	for i := range ratios {
		ratios[i] = own[i] / other[i]
	}
	short := func(ratio float64) string {
		if ratio >= 10 {
			return number(ratio)
		}
		return fmt.Sprintf("%.2f", ratio)
	}
	median := quantile(ratios, 0.5)
	switch {
	case math.IsNaN(median) || math.IsInf(median, 0):
		return ""
	case len(ratios) == 1:
		return short(median)
	}
	return fmt.Sprintf("%s (%s to %s)", short(median), short(slices.Min(ratios)), short(slices.Max(ratios)))
}

// number has three significant digits, or none after the point if it is a count.
func number(value float64) string {
	switch {
	case math.IsNaN(value):
		return ""
	case math.IsInf(value, 1):
		return fmt.Sprint("over ", bound.Seconds())
	case value < 0.0005:
		return "0"
	case value >= 100 || value == math.Trunc(value):
		rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", value), 64)
		return humanize.Commaf(rounded)
	}
	return fmt.Sprintf("%.*f", min(3, 2-int(math.Floor(math.Log10(value)))), value)
}

// quantile interpolates, so that the median of an even number of rounds favours neither side.
func quantile(values []float64, fraction float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at := fraction * float64(len(sorted)-1)
	low := int(at)
	if part := at - float64(low); part > 0 {
		return (1-part)*sorted[low] + part*sorted[low+1]
	}
	return sorted[low]
}

const endMarker = "<!-- end -->"

func startMarker(name string) string { return "<!-- peers: " + name + " -->" }

// place matches a pair of markers with nothing but a table between them, so that a missing end
// marker cannot cost the text up to the next one.
func place(name string) *regexp.Regexp {
	return regexp.MustCompile(regexp.QuoteMeta(startMarker(name)) + `\s*(\|.*\s*)*` + endMarker)
}

// findMarkers says which file takes each workload's table.
func findMarkers(files string, chosen []workload) (map[string]string, error) {
	pages := map[string]string{}
	if files == "" {
		return pages, nil
	}
	for file := range strings.SplitSeq(files, ",") {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("-write: %w", err)
		}
		for _, w := range chosen {
			if place(w.name).Match(text) {
				pages[w.name] = file
			}
		}
	}
	for _, w := range chosen {
		if pages[w.name] == "" {
			return nil, fmt.Errorf("-write: the table of %s has no place; add the lines %s and %s, with only a table between them", w.name, startMarker(w.name), endMarker)
		}
	}
	return pages, nil
}

// writeTable reads the file afresh, since it may have been edited during the run.
func writeTable(file, name, table string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if !place(name).Match(text) {
		return fmt.Errorf("%s has lost the markers of %s; paste its table from the output", file, name)
	}
	return os.WriteFile(file, place(name).ReplaceAllLiteral(text, []byte(startMarker(name)+"\n\n"+table+"\n"+endMarker)), 0o666)
}
