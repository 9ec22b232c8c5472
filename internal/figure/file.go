package figure

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"
)

var canvases = map[string]func(width, height vg.Length) vg.CanvasWriterTo{
	".png": func(width, height vg.Length) vg.CanvasWriterTo {
		return vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(192))}
	},
	".svg": func(width, height vg.Length) vg.CanvasWriterTo { return vgsvg.New(width, height) },
	".pdf": func(width, height vg.Length) vg.CanvasWriterTo { return vgpdf.New(width, height) },
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// CheckPath reports what would keep Save from writing to path. It changes nothing.
func CheckPath(path string) error {
	if canvases[extension(path)] == nil {
		return fmt.Errorf("cannot tell the format of the plot %q: end its name with .png, .svg or .pdf", path)
	}
	written := filepath.Dir(path) + "/"
	if info, err := os.Stat(path); err == nil {
		if written = path; info.IsDir() {
			return fmt.Errorf("cannot write the plot: %s is a folder, so give it another name", path)
		}
	}
	if err := unix.Access(written, unix.W_OK); err != nil {
		return fmt.Errorf("cannot write the plot: %s: %w", written, err)
	}
	return nil
}

// Save writes panels side by side, in the format that the extension of path names.
func Save(path string, panels ...Components) error {
	if err := CheckPath(path); err != nil {
		return err
	}
	width := max(leastWidth, axisWidth+leastPerBar*vg.Length(len(panels[0].BLEU)))
	if len(panels) > 1 {
		width = axisWidth + 2*leastPerBar*vg.Length(len(panels[0].BLEU))
	}
	canvas := canvases[extension(path)](width*vg.Length(len(panels)), height)
	for i, c := range panels {
		c.Title = drawable(c.Title, extension(path))
		if err := c.draw(draw.Tiles{Rows: 1, Cols: len(panels)}.At(draw.New(canvas), i, 0)); err != nil {
			return fmt.Errorf("cannot draw the plot: %w", err)
		}
	}
	var file bytes.Buffer
	if _, err := canvas.WriteTo(&file); err != nil {
		return fmt.Errorf("cannot draw the plot: %w", err)
	}
	if err := os.WriteFile(path, file.Bytes(), 0o666); err != nil { //nolint:gosec // a picture to share, under the umask
		return fmt.Errorf("cannot write the plot: %w", err)
	}
	return nil
}

// drawable replaces what XML forbids, and what our font lacks unless the format
// leaves fonts to the viewer.
func drawable(title, extension string) string {
	face := font.DefaultCache.Lookup(sans(1), 1)
	return strings.Map(func(r rune) rune {
		glyph, err := face.Face.GlyphIndex(nil, r)
		if !unicode.IsGraphic(r) || extension != ".svg" && (glyph == 0 || err != nil) {
			return '?'
		}
		return r
	}, title)
}
