package simcmd

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg/draw"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/cli/command"
)

//go:embed page.html
var pageTemplate string

// page is the HTML report.
type page struct {
	Title, Preface string
	Warnings       []string
	Charts         []chart
	Tables         [][][]string
}

type chart struct {
	Title, Caption string
	Image          template.URL
}

func writePage(file command.Output, reports []*bench.Report) error {
	first := reports[0]
	p := &page{Title: either(first.Live == nil, "Harrier simulation", "Harrier load test"), Preface: preface(first), Tables: sections(reports, false)}
	for _, r := range reports {
		if r.Live != nil {
			p.Warnings = append(p.Warnings, warnings(r)...)
		}
	}
	if err := p.addCharts(reports); err != nil {
		return err
	}
	var text bytes.Buffer
	if err := template.Must(template.New("page").Parse(pageTemplate)).Execute(&text, p); err != nil {
		return err
	}
	return file.Write(text.Bytes())
}

// checkPage refuses to replace a file that is no page, as when --report is taken for a switch
// and the next word for its value.
func checkPage(file command.Output) error {
	const start = "<!doctype html>"
	info, err := os.Stat(file.Path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || strings.HasPrefix(strings.ToLower(filepath.Ext(file.Path)), ".htm") {
		return nil //nolint:nilerr // there is nothing to lose
	}
	old, err := os.Open(file.Path)
	if err != nil {
		return invalid("%s: %v", file.Flag, err)
	}
	defer old.Close()
	if head, _ := io.ReadAll(io.LimitReader(old, int64(len(start)))); string(head) != start {
		return invalid("%s: %q is not a page, and would be overwritten; name another file, like report.html", file.Flag, file.Path)
	}
	return nil
}

func (p *page) addCharts(reports []*bench.Report) error {
	first := reports[0]
	shown := classes(first)
	for _, c := range shown[:min(2, len(shown))] {
		if c.of(first).Jobs == 0 {
			continue
		}
		drawn, err := panel(c, reports)
		if err == nil {
			err = p.add(drawn, "The fraction of jobs that had ended within a time. Further left is better.")
		}
		if err != nil {
			return err
		}
	}
	latency := series{
		title: "Latency against load", x: "slots in use, %", y: "response time at p99, s",
		caption: either(first.Live == nil, "A point is a stretch of the run, with the jobs that were due in it.", "A point is a second of the run, with the jobs that ended in it."),
		points:  overTime(func(s bench.Stretch) (plotter.XY, bool) { return plotter.XY{X: 100 * s.Use, Y: s.P99}, s.P99 > 0 }),
	}
	if first.Live != nil && first.Live.Sweep != nil {
		latency.x, latency.caption, latency.points, latency.joined = "jobs sent a second", "A point is a step of the sweep.", sweepPoints, true
	}
	use := series{
		title: "Use of slots", x: "time, s", y: "slots in use, %", joined: true, top: 100,
		caption: either(first.Live == nil, "The mean of each stretch of the run, warm-up included.", "Read once a second, warm-up included."),
		points:  overTime(func(s bench.Stretch) (plotter.XY, bool) { return plotter.XY{X: s.At, Y: 100 * s.Use}, true }),
	}
	all := []series{latency, use}
	if first.Live != nil {
		all = append(all, seriesOfSeconds...)
	}
	for _, s := range all {
		if err := p.addSeries(s, reports); err != nil {
			return err
		}
	}
	return nil
}

// seriesOfSeconds show the course of a load test, and so where in a ramp the cluster gave way.
var seriesOfSeconds = []series{
	{
		title: "Response time", x: "time, s", y: "response time at p99, s", joined: true, caption: "Of the jobs that ended in each second.",
		points: eachSecond(func(s bench.Sample) (float64, bool) { return s.P99, s.Succeeded > 0 }),
	},
	{
		title: "Throughput", x: "time, s", y: "jobs a second", joined: true, caption: "The jobs that succeeded in each second.",
		points: eachSecond(func(s bench.Sample) (float64, bool) { return float64(s.Succeeded), true }),
	},
}

func eachSecond(value func(bench.Sample) (float64, bool)) func(*bench.Report) plotter.XYs {
	return func(r *bench.Report) (all plotter.XYs) {
		for _, s := range r.Live.Samples[:max(0, len(r.Live.Samples)-1)] { // the last is only a part of a second
			if y, ok := value(s); ok {
				all = append(all, plotter.XY{X: s.At, Y: y})
			}
		}
		return all
	}
}

// thinned keeps the chart of a long run small. Of each run of points the lowest and the highest stay, so no spike is lost.
func thinned(points plotter.XYs) (kept plotter.XYs) {
	const most = 1000
	if len(points) <= most {
		return points
	}
	byHeight := func(a, b plotter.XY) int { return cmp.Compare(a.Y, b.Y) }
	for run := range slices.Chunk(points, 2*len(points)/most+1) {
		low, high := slices.MinFunc(run, byHeight), slices.MaxFunc(run, byHeight)
		if low.X > high.X {
			low, high = high, low
		}
		kept = append(kept, low, high)
	}
	return kept
}

// series is a chart with a set of points for each policy.
type series struct {
	title, x, y, caption string
	points               func(*bench.Report) plotter.XYs
	joined               bool
	top                  float64 // the least height of the chart
}

func overTime(point func(bench.Stretch) (plotter.XY, bool)) func(*bench.Report) plotter.XYs {
	return func(r *bench.Report) (all plotter.XYs) {
		for _, s := range r.Timeline() {
			if xy, ok := point(s); ok {
				all = append(all, xy)
			}
		}
		return all
	}
}

func sweepPoints(r *bench.Report) (all plotter.XYs) {
	for _, step := range r.Live.Sweep {
		if step.All.Jobs > 0 {
			all = append(all, plotter.XY{X: step.Live.Rate, Y: step.All.P99})
		}
	}
	slices.SortFunc(all, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })
	return all
}

// addSeries leaves out a chart that would be empty.
func (p *page) addSeries(s series, reports []*bench.Report) error {
	drawn, lines := plot.New(), 0
	drawn.Title.Text, drawn.X.Label.Text, drawn.Y.Label.Text = s.title, s.x, s.y
	drawn.Add(plotter.NewGrid())
	for i, r := range reports {
		points := thinned(s.points(r))
		if len(points) == 0 {
			continue
		}
		line, dots, err := plotter.NewLinePoints(points)
		if err != nil {
			return err
		}
		line.Color, dots.GlyphStyle = plotutil.Color(i), draw.GlyphStyle{Color: plotutil.Color(i), Radius: 1.8, Shape: draw.CircleGlyph{}}
		if drawn.Add(dots); s.joined {
			drawn.Add(line)
		}
		drawn.Legend.Add(r.Policy, dots)
		lines++
	}
	if lines == 0 {
		return nil
	}
	// The margin on the right is the legend's.
	drawn.X.Min, drawn.Y.Min, drawn.X.Max, drawn.Y.Max = 0, 0, max(1, drawn.X.Max)*1.3, max(s.top, drawn.Y.Max)*1.05
	return p.add(drawn, s.caption)
}

func (p *page) add(drawn *plot.Plot, caption string) error {
	svg, err := drawn.WriterTo(panelWidth, panelHeight, "svg")
	if err != nil {
		return err
	}
	var image bytes.Buffer
	if _, err := svg.WriteTo(&image); err != nil {
		return err
	}
	url := "data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(image.Bytes())
	p.Charts = append(p.Charts, chart{drawn.Title.Text, caption, template.URL(url)})
	return nil
}
