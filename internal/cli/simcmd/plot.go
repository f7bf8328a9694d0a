package simcmd

import (
	"bytes"
	"fmt"
	"image/color"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/cli/command"
)

const (
	panelWidth  = 14 * vg.Centimeter
	panelHeight = 10 * vg.Centimeter
	curvePoints = 400
	// leastTime keeps a job of no length on a logarithmic axis.
	leastTime = 1e-4
)

// writePlot draws a panel for short jobs and one for long jobs, as far as there are any.
func writePlot(file command.Output, reports []*bench.Report) error {
	shown := classes(reports[0])
	panels := make([]*plot.Plot, min(2, len(shown)))
	for i := range panels {
		var err error
		if panels[i], err = panel(shown[i], reports); err != nil {
			return err
		}
	}
	canvas, err := draw.NewFormattedCanvas(vg.Length(len(panels))*panelWidth, panelHeight, file.ImageFormat())
	if err != nil {
		return err
	}
	const pad = 3 * vg.Millimeter
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: 2 * pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	page := draw.New(canvas)
	page.FillPolygon(color.White, []vg.Point{page.Min, {X: page.Max.X, Y: page.Min.Y}, page.Max, {X: page.Min.X, Y: page.Max.Y}})
	for i, tile := range plot.Align([][]*plot.Plot{panels}, tiles, page)[0] {
		panels[i].Draw(tile)
	}

	var image bytes.Buffer
	if _, err := canvas.WriteTo(&image); err != nil {
		return err
	}
	return file.Write(image.Bytes())
}

func panel(c class, reports []*bench.Report) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text = fmt.Sprintf("%d %s jobs", c.of(reports[0]).Jobs, c.name)
	p.X.Label.Text, p.Y.Label.Text = "response time, s", "fraction of jobs"
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, plot.TickerFunc(timeTicks)
	p.Add(plotter.NewGrid())

	add := func(name string, points plotter.XYs, ink color.Color, dashes ...vg.Length) error {
		line, err := plotter.NewLine(points)
		if err != nil {
			return err
		}
		line.LineStyle = draw.LineStyle{Color: ink, Width: 1.5, Dashes: dashes}
		p.Add(line)
		p.Legend.Add(name, line)
		return nil
	}
	for i, r := range reports {
		responses, _ := curves(c.of(r))
		if err := add(r.Policy, responses, plotutil.Color(i)); err != nil {
			return nil, err
		}
	}
	_, ideals := curves(c.of(reports[0]))
	if err := add("ideal", ideals, color.Black, 2, 3); err != nil {
		return nil, err
	}
	// The margins leave room for the legend, and give the axis a width when all jobs are alike.
	p.X.Min, p.X.Max = p.X.Min/1.2, p.X.Max*2
	return p, nil
}

// timeTicks also labels the twos and fives of an axis that has too few powers of ten to be read.
func timeTicks(from, to float64) []plot.Tick {
	// Asked from a fraction, LogTicks would leave out the rest of its decade.
	ticks := slices.DeleteFunc(plot.LogTicks{Prec: -1}.Ticks(from/10, to), func(t plot.Tick) bool { return t.Value < from })
	for i, t := range ticks {
		if lead := strconv.FormatFloat(t.Value, 'e', 0, 64)[0]; to < 100*from && (lead == '2' || lead == '5') {
			ticks[i].Label = strconv.FormatFloat(t.Value, 'g', 6, 64)
		}
	}
	return ticks
}

func curves(s bench.Summary) (responses, ideals plotter.XYs) {
	for i := range curvePoints + 1 {
		fraction := float64(i) / curvePoints
		response, ideal := s.Quantile(fraction)
		responses = append(responses, plotter.XY{X: max(response, leastTime), Y: fraction})
		ideals = append(ideals, plotter.XY{X: max(ideal, leastTime), Y: fraction})
	}
	return responses, ideals
}
