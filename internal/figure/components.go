// Package figure draws a mixture's components, as in Figure 2 of Meng et al. 2019.
package figure

import (
	"fmt"
	"image/color"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Components is two rows of bars, with one bar in each for every component.
type Components struct {
	// Title may be any text.
	Title             string
	BLEU, MeanWeights []float64
	MixtureBLEU       float64
}

const (
	height      = 400 * vg.Length(1)
	leastWidth  = 540 * vg.Length(1)
	axisWidth   = 80 * vg.Length(1)
	leastPerBar = 32 * vg.Length(1) // holds a bar's label
	margin      = 12 * vg.Length(1)
	titleHeight = 24 * vg.Length(1)
)

var (
	blue   = color.RGBA{0x3b, 0x75, 0xaf, 0xff}
	orange = color.RGBA{0xe0, 0x8a, 0x2e, 0xff}
	ink    = color.Gray{0x30}
)

func sans(points vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: points}
}

func (c Components) draw(canvas draw.Canvas) error {
	k, width := len(c.BLEU), canvas.Size().X
	barWidth := min(0.65*(width-axisWidth)/vg.Length(k), 72)
	var plots [][]*plot.Plot
	for _, r := range []row{
		{"BLEU", "%.1f", c.BLEU, blue, "mixture", c.MixtureBLEU},
		{"Mean weight p(z|x)", "%.2f", c.MeanWeights, orange, "equal weights", 1 / float64(k)},
	} {
		p, err := r.plot(barWidth)
		if err != nil {
			return err
		}
		plots = append(plots, []*plot.Plot{p})
	}
	plots[1][0].X.Label.Text = "Component"

	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	style := text.Style{Color: color.Black, Font: sans(12), XAlign: text.XCenter, YAlign: text.YTop, Handler: plot.DefaultTextHandler}
	canvas.FillText(style, vg.Point{X: canvas.Center().X, Y: canvas.Max.Y - margin}, shorten(c.Title, style, width-2*margin))
	tiles := draw.Tiles{Rows: 2, Cols: 1, PadTop: margin + titleHeight, PadBottom: margin, PadLeft: margin, PadRight: margin, PadY: margin}
	for i, tile := range plot.Align(plots, tiles, canvas) {
		plots[i][0].Draw(tile[0])
	}
	return nil
}

// shorten drops the end of a title that is too wide.
func shorten(title string, style text.Style, width vg.Length) string {
	if style.Width(title) <= width {
		return title
	}
	fitting := ""
	for end := range title {
		if style.Width(title[:end]+"…") > width {
			break
		}
		fitting = title[:end]
	}
	return fitting + "…"
}

// A row is bars, and a dashed line to compare them with.
type row struct {
	name, format string
	values       plotter.Values
	color        color.Color
	lineName     string
	line         float64
}

func (r row) plot(barWidth vg.Length) (*plot.Plot, error) {
	bars, err := plotter.NewBarChart(r.values, barWidth)
	if err != nil {
		return nil, err
	}
	bars.Color, bars.LineStyle = r.color, draw.LineStyle{Color: r.color}
	line := plotter.NewFunction(func(float64) float64 { return r.line })
	line.Samples, line.LineStyle = 2, draw.LineStyle{Color: ink, Width: 0.8, Dashes: []vg.Length{4, 3}}

	p := plot.New()
	p.Add(bars, line, barLabels(r))
	p.Legend.Add(r.lineName+": "+fmt.Sprintf(r.format, r.line), line)
	p.Legend.Top, p.Legend.TextStyle.Font = true, sans(9)

	var ticks plot.ConstantTicks
	for z := range r.values {
		ticks = append(ticks, plot.Tick{Value: float64(z), Label: strconv.Itoa(z)})
	}
	p.X.Min, p.X.Max, p.X.Tick.Marker = -0.6, float64(len(r.values))-0.4, ticks
	// The room above the bars is for their labels and the legend.
	p.Y.Min, p.Y.Max, p.Y.Label.Text = 0, 1.3*max(slices.Max(r.values), r.line, 0.1), r.name
	p.Y.Tick.Marker = plot.TickerFunc(roundTicks)
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans(10), sans(9)
		axis.Padding, axis.Label.Padding, axis.Tick.Length = 0, 4, 3
	}
	return p, nil
}

// roundTicks marks three to six multiples of 1, 2 or 5 times a power of ten.
func roundTicks(_, top float64) (ticks []plot.Tick) {
	power := math.Pow(10, math.Floor(math.Log10(top))-1)
	factors := []float64{2, 5, 10, 20}
	step := power * factors[slices.IndexFunc(factors, func(factor float64) bool { return top < 6*factor*power })]
	for i := 0.0; i*step <= top; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: fmt.Sprintf("%.3g", i*step)})
	}
	return ticks
}

// barLabels writes each value over its bar, on white so that the line does not cross it.
type barLabels row

func (b barLabels) Plot(canvas draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&canvas)
	style := text.Style{Color: ink, Font: sans(9), XAlign: text.XCenter, Handler: plot.DefaultTextHandler}
	for z, value := range b.values {
		label, at := fmt.Sprintf(b.format, value), vg.Point{X: x(float64(z)), Y: y(value) + 1}
		box := style.Rectangle(label).Add(at)
		box.Min.X, box.Max.X, box.Min.Y = box.Min.X-2, box.Max.X+2, at.Y
		canvas.SetColor(color.White)
		canvas.Fill(box.Path())
		canvas.FillText(style, at, label)
	}
}
