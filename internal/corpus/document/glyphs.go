package document

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"chorus/internal/corpus/chars"
)

// A PDF draws right-to-left text from the left. PDFium turns some of it round, by rules that depend on the program that
// made the file, and mixes up the words. So the order of such text is taken from the places of its glyphs alone.

// glyph is a letter or a ligature with its marks, or one other character.
type glyph struct {
	word
	origin float64 // along the line, as left and right are
}

func (g glyph) centre() float64 { return (g.left + g.right) / 2 }
func (g glyph) isMark() bool    { return unicode.Is(unicode.Mn, chars.First(g.text)) }
func (g glyph) isSpace() bool   { return g.text == " " }

// spaceGap, in ems, is less than the narrowest space.
const spaceGap = 0.15

// bidirectionalWords returns the words of a page that has right-to-left text. A page that is read from the right is
// mirrored, so that its lines start on the left as all others do.
func (p *textPage) bidirectionalWords(characters []rune) (words []word) {
	fromRight := readsFromRight(characters)
	type row struct {
		glyphs []glyph
		plain  []word // of a row with nothing to reorder
	}
	var rows []row
	widths := letterWidths{}
	for start, end := 0, 0; start < len(characters) && p.err == nil; start = end {
		var r row
		if r.glyphs, end = p.row(characters, start); fromRight || slices.ContainsFunc(characters[start:end], rightToLeft) {
			r.glyphs = attachMarks(withoutEchoes(r.glyphs))
			widths.learn(r.glyphs)
		} else {
			r = row{plain: p.words(characters[:end], start)}
		}
		rows = append(rows, r)
	}
	for _, r := range rows {
		words = append(words, r.plain...)
		widths.widen(r.glyphs)
		cells := cellsOf(r.glyphs)
		if fromRight {
			slices.Reverse(cells)
		}
		for _, cell := range cells {
			left, right := cell[0].left, cell[len(cell)-1].right
			if fromRight {
				left, right = -right, -left
			}
			words = append(words, setBetween(left, right, readingOrder(cell, fromRight))...)
		}
	}
	return words
}

// row returns the glyphs on one baseline, from a character on, and the character after them.
func (p *textPage) row(characters []rune, start int) (row []glyph, end int) {
	var base glyph // the largest
	for end = start; end < len(characters) && p.err == nil; end++ {
		g := p.glyph(characters, end)
		switch last := len(row) - 1; {
		case g.isSpace() && g.left == g.right: // PDFium's own guess at a space or a line's end
		case last >= 0 && row[last].origin == g.origin && row[last].right == g.right && row[last].y == g.y && row[last].left == g.left:
			row[last].text += g.text
		case last >= 0 && (g.turn != base.turn || math.Abs(g.y-base.y) > 0.7*max(g.size, base.size)):
			return row, end
		default:
			if row = append(row, g); last < 0 || !g.isMark() && (g.size > base.size || base.isMark()) {
				base = g
			}
		}
	}
	return row, end
}

func (p *textPage) glyph(characters []rune, i int) glyph {
	g := glyph{word: word{text: " ", font: p.font(i)}}
	switch r := characters[i]; {
	case utf16.IsSurrogate(r):
		// The first half stands for both, which may come in either order.
		g.text = ""
		if i+1 < len(characters) && utf16.IsSurrogate(characters[i+1]) && p.box(i) == p.box(i+1) {
			g.text = string(utf16.DecodeRune(min(r, characters[i+1]), max(r, characters[i+1])))
		}
	case kindOf(r) != space:
		g.text = textOf([]rune{unmirrored(characters, i)})
	}
	x, y := p.origin(i)
	g.origin, g.y = upright(x, y, g.turn)
	g.left, g.right = extentOf(p.box(i), g.turn)
	return g
}

// unmirrored undoes PDFium's mirroring of quotation marks and signs, which it does after a right-to-left letter, and
// at the start of a line of them.
func unmirrored(characters []rune, i int) rune {
	const reach = 16 // characters
	pairs := []rune("“”‘’<>≤≥")
	n := slices.Index(pairs, characters[i])
	if n < 0 {
		return characters[i]
	}
	for _, step := range []int{-1, 1} {
		for k := i; max(0, i-reach) <= k && k < min(len(characters), i+reach) && characters[k] != '\n'; k += step {
			if rightToLeft(characters[k]) {
				return pairs[n^1]
			} else if leftToRight(characters[k]) {
				return pairs[n]
			}
		}
	}
	return pairs[n]
}

// withoutEchoes drops what PDFium gives twice. Where a file states the text of a letter with its marks, PDFium may
// repeat that text at the place of each mark.
func withoutEchoes(row []glyph) []glyph {
	type cluster struct {
		glyphs      []glyph
		text        string
		left, right float64
	}
	slices.SortStableFunc(row, func(a, b glyph) int { return cmp.Or(cmp.Compare(a.origin, b.origin), cmp.Compare(a.y, b.y)) })
	var clusters []cluster
	for i, g := range row {
		if i == 0 || g.origin != row[i-1].origin || g.y != row[i-1].y {
			clusters = append(clusters, cluster{left: g.left, right: g.right})
		}
		c := &clusters[len(clusters)-1]
		c.glyphs, c.text, c.left, c.right = append(c.glyphs, g), c.text+g.text, min(c.left, g.left), max(c.right, g.right)
	}
	const near = 3 // clusters
	var kept []glyph
	for i, c := range clusters {
		echoes := func(other cluster) bool {
			return other.right-other.left > c.right-c.left && other.left < c.right && c.left < other.right &&
				!strings.ContainsFunc(c.text, func(r rune) bool { return !strings.ContainsRune(other.text, r) })
		}
		marked := strings.ContainsFunc(c.text, unicode.IsMark) && strings.ContainsFunc(c.text, unicode.IsLetter)
		if !marked || !slices.ContainsFunc(clusters[max(0, i-near):min(len(clusters), i+near+1)], echoes) {
			kept = append(kept, c.glyphs...)
		}
	}
	return kept
}

// attachMarks sorts glyphs from the left, and puts each mark after the letter that it stands on.
func attachMarks(row []glyph) []glyph {
	// Of the letters that share a place, an alef is the last to be read, since it joins none after it.
	rank := func(g glyph) float64 {
		if g.isSpace() || isAlef(chars.First(g.text)) {
			return math.Inf(-1)
		}
		return g.centre()
	}
	slices.SortStableFunc(row, func(a, b glyph) int { return cmp.Or(cmp.Compare(a.origin, b.origin), cmp.Compare(rank(a), rank(b))) })
	var bases, marks []glyph
	for _, g := range row {
		if g.text = spelt(g.text); g.isMark() {
			marks = append(marks, g)
		} else {
			bases = append(bases, g)
		}
	}
	if len(bases) == 0 {
		return nil
	}
	for _, mark := range marks {
		next, _ := slices.BinarySearchFunc(bases, mark.centre(), func(g glyph, x float64) int { return cmp.Compare(g.origin, x) })
		distance := func(g glyph) float64 {
			switch {
			case !unicode.IsLetter(chars.First(g.text)):
				return math.Inf(1)
			case g.origin == mark.origin && g.y == mark.y:
				return math.Inf(-1)
			}
			return max(g.left-mark.centre(), mark.centre()-g.right)
		}
		near := bases[max(0, next-3):min(len(bases), next+2)]
		best := 0
		for i := range near {
			if distance(near[i]) < distance(near[best]) {
				best = i
			}
		}
		near[best].text += mark.text
	}
	return bases
}

func isAlef(r rune) bool { return strings.ContainsRune("اأإآٱ", r) }

// spelt puts the letters of a right-to-left ligature in order. PDFium reverses them, unless the font names the
// ligature by its presentation form. No ligature starts with a mark or an alef, but for the name of God.
func spelt(text string) string {
	letters := []rune(text)
	endsOnly := func(r rune) bool { return unicode.IsMark(r) || isAlef(r) }
	if !slices.ContainsFunc(letters, rightToLeft) || text == "الله" || text != "هللا" && endsOnly(chars.Last(text)) && !endsOnly(letters[0]) {
		return text
	}
	slices.Reverse(letters)
	return string(letters)
}

// letterWidths has the least width of each letter on a page, in ems. PDFium may give a letter with a mark the box of
// the mark, and the rest of the letter would pass for a space.
type letterWidths map[string]float64

func (w letterWidths) learn(row []glyph) {
	for _, g := range row {
		if width := (g.right - g.origin) / g.size; w[g.text] == 0 || width < w[g.text] {
			w[g.text] = width
		}
	}
}

func (w letterWidths) widen(row []glyph) {
	for i, g := range row {
		if letters := strings.TrimRightFunc(g.text, unicode.IsMark); letters != g.text {
			row[i].right = max(g.right, g.origin+w[letters]*g.size)
		}
	}
}

// cellsOf cuts a row at its wide gaps, and fills the lesser ones with a space.
func cellsOf(row []glyph) (cells [][]glyph) {
	var last glyph
	spaced := false
	for _, g := range row {
		if g.isSpace() {
			// The space that ends a line may be drawn over its last letter.
			spaced = spaced || g.origin-last.origin > 0.5*(last.right-last.origin)
			continue
		}
		// The origin counts and not the box, since a letter's tail may reach under the space on its left.
		switch gap := (g.origin - last.right) / g.size; {
		case len(cells) == 0 || gap >= wideGap:
			cells = append(cells, nil)
		case spaced || gap > spaceGap:
			cells[len(cells)-1] = append(cells[len(cells)-1], glyph{word: word{text: " ", left: last.right, right: g.left}})
		}
		cells[len(cells)-1], last, spaced = append(cells[len(cells)-1], g), g, false
	}
	return cells
}

// setBetween gives glyphs new places, one after the other, which fill their line.
func setBetween(left, right float64, glyphs []glyph) (words []word) {
	var total float64
	for _, g := range glyphs {
		total += g.right - g.left
	}
	scale := (right - left) / max(total, 1)
	for i, g := range glyphs {
		width := (g.right - g.left) * scale
		if !g.isSpace() {
			g.left, g.right, g.spaced = left, left+width, i == 0 || glyphs[i-1].isSpace()
			words = append(words, g.word)
		}
		left += width
	}
	return words
}
