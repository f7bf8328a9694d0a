package plancmd

import (
	"cmp"
	"fmt"
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/harrier-sched/harrier/internal/plan"
)

// frontPlot shows cost against makespan, with reliability as colour. Without costs, it shows reliability upwards.
func frontPlot(problem plan.Problem, chosen plan.Plan) picture {
	p := plot.New()
	p.Title.Text = fmt.Sprintf("nsga2: the plans that no other beats (%d)", len(chosen.Front))
	p.X.Label.Text, p.Y.Label.Text = "makespan, s", "cost"
	height := func(p plan.Plan) float64 { return p.Cost }
	if !hasCosts(problem) {
		p.Y.Label.Text, height = "reliability, %", func(p plan.Plan) float64 { return 100 * p.Reliability }
	}
	least, most := 1.0, 0.0
	for _, f := range chosen.Front {
		p.X.Min, p.X.Max = min(p.X.Min, f.Makespan), max(p.X.Max, f.Makespan)
		p.Y.Min, p.Y.Max = min(p.Y.Min, height(f)), max(p.Y.Max, height(f))
		least, most = min(least, f.Reliability), max(most, f.Reliability)
	}
	widen(&p.X, 0.05, 0.3) // the legend stands on the right
	widen(&p.Y, 0.05, 0.05)

	dot := func(reliability float64) draw.GlyphStyle {
		share := (most - reliability) / cmp.Or(most-least, 1)
		mix := func(best, worst float64) uint8 { return uint8(best + share*(worst-best)) }
		return draw.GlyphStyle{Color: color.RGBA{R: mix(20, 250), G: mix(60, 170), B: mix(160, 30), A: 255}, Radius: 3, Shape: draw.CircleGlyph{}}
	}
	ring := draw.GlyphStyle{Color: color.Black, Radius: 6, Shape: draw.RingGlyph{}}
	p.Legend.Top, p.Legend.Padding = true, 4
	if hasCosts(problem) && most > least {
		for _, reliability := range []float64{most, (least + most) / 2, least} {
			p.Legend.Add("reliability "+percent(reliability), &plotter.Scatter{GlyphStyle: dot(reliability)})
		}
	}
	p.Legend.Add("chosen", &plotter.Scatter{GlyphStyle: ring})
	goal := problem.Goal
	if goal.Deadline+goal.MaxCost > 0 {
		p.Legend.Add("limit", &plotter.Line{LineStyle: limitStyle})
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = busyInk, busyInk
	p.Add(grid, drawing(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		limit := at(goal.Deadline, goal.MaxCost)
		if goal.Deadline > 0 && c.ContainsX(limit.X) {
			c.StrokeLine2(limitStyle, limit.X, c.Min.Y, limit.X, c.Max.Y)
		}
		if goal.MaxCost > 0 && c.ContainsY(limit.Y) {
			c.StrokeLine2(limitStyle, c.Min.X, limit.Y, c.Max.X, limit.Y)
		}
		for _, f := range chosen.Front {
			c.DrawGlyph(dot(f.Reliability), at(f.Makespan, height(f)))
		}
		c.DrawGlyph(ring, at(chosen.Makespan, height(chosen)))
	}))
	return picture{p, 13 * vg.Centimeter}
}

// widen adds margins to an axis, as shares of its length. One whose values are all alike gets a length.
func widen(axis *plot.Axis, below, above float64) {
	length := cmp.Or(max(axis.Max-axis.Min, math.Abs(axis.Max)/100), 1)
	axis.Min, axis.Max = axis.Min-below*length, axis.Max+above*length
}
