package plancmd

import (
	"bytes"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/harrier-sched/harrier/internal/cli/command"
)

const plotWidth = 22 * vg.Centimeter

// picture is a plot and its height.
type picture struct {
	*plot.Plot
	height vg.Length
}

func save(file command.Output, p picture) error {
	canvas, err := draw.NewFormattedCanvas(plotWidth, p.height, file.ImageFormat())
	if err != nil {
		return err
	}
	const pad = 3 * vg.Millimeter
	page := draw.New(canvas)
	page.SetColor(color.White)
	page.Fill(page.Path())
	p.Draw(draw.Crop(page, pad, -pad, pad, -pad))
	var image bytes.Buffer
	if _, err := canvas.WriteTo(&image); err != nil {
		return err
	}
	return file.Write(image.Bytes())
}

// drawing is a plotter that paints in the axes' units.
type drawing func(c draw.Canvas, at func(x, y float64) vg.Point)

func (d drawing) Plot(c draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&c)
	d(c, func(x, y float64) vg.Point { return vg.Point{X: toX(x), Y: toY(y)} })
}

var limitStyle = draw.LineStyle{Color: color.RGBA{R: 200, A: 255}, Width: 1, Dashes: []vg.Length{4, 3}}
