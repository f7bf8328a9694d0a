package plancmd

import (
	"cmp"
	"fmt"
	"image/color"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/harrier-sched/harrier/internal/plan"
)

const maxLabelledMachines = 48

var (
	taskInks = [2]color.Color{color.RGBA{R: 120, G: 170, B: 220, A: 255}, color.RGBA{R: 180, G: 210, B: 240, A: 255}}
	busyInk  = color.Gray{Y: 215}
)

// schedulePlot is a Gantt chart: a row for each machine, and a bar for each task, with its number if that fits.
func schedulePlot(problem plan.Problem, r result) picture {
	p, machines := plot.New(), len(problem.Machines)
	p.Title.Text = fmt.Sprintf("%s: makespan %s s", r.planner, figure(r.Makespan))
	if hasCosts(problem) {
		p.Title.Text += ", cost " + figure(r.Cost)
	}
	p.X.Label.Text, p.Y.Label.Text = "time, s", "machine"
	p.X.Min, p.X.Max = 0, 1.03*cmp.Or(r.Makespan, 1)
	deadline := problem.Goal.Deadline
	showDeadline := deadline > 0 && deadline < 2*r.Makespan
	if showDeadline {
		p.X.Label.Text, p.X.Max = "time, s (dashed: the deadline)", max(p.X.Max, 1.03*deadline)
	}
	p.Y.Min, p.Y.Max, p.Y.Scale = -0.5, float64(machines)-0.5, plot.InvertedScale{Normalizer: plot.LinearScale{}}
	var ticks plot.ConstantTicks
	for m := 0; m < machines; m += 1 + (machines-1)/maxLabelledMachines {
		ticks = append(ticks, plot.Tick{Value: float64(m), Label: strconv.Itoa(m)})
	}
	p.Y.Tick.Marker = ticks

	style := p.X.Tick.Label
	style.Font.Size, style.XAlign, style.YAlign = 8, draw.XCenter, draw.YCenter
	p.Add(drawing(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		bar := func(m int, from, to float64, ink color.Color, label string) {
			a, b := at(from, float64(m)+0.4), at(min(to, p.X.Max), float64(m)-0.4)
			c.FillPolygon(ink, []vg.Point{a, {X: b.X, Y: a.Y}, b, {X: a.X, Y: b.Y}})
			if b.Y-a.Y > style.Font.Size && b.X-a.X > style.Font.Size && b.X-a.X > style.Width(label)+2 {
				c.FillText(style, a.Add(b).Scale(0.5), label)
			}
		}
		for m, tasks := range r.Order {
			now := problem.Machines[m].Free
			if now > 0 {
				bar(m, 0, now, busyInk, "busy")
			}
			for i, t := range tasks {
				bar(m, now, now+problem.Times[t][m], taskInks[i%2], strconv.Itoa(t))
				now += problem.Times[t][m]
			}
		}
		if x := at(deadline, 0).X; showDeadline {
			c.StrokeLine2(limitStyle, x, c.Min.Y, x, c.Max.Y)
		}
	}))
	return picture{p, (3 + 0.7*vg.Length(min(machines, maxLabelledMachines))) * vg.Centimeter}
}
