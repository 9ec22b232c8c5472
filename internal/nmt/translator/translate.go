package translator

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/search"
	"chorus/internal/nmt/transformer"
)

// Options steer a translation.
type Options struct {
	search.Options
	// Escape, if set, rewrites each translation for the format in which it will be
	// printed. The scores are those of the rewritten text.
	Escape func(string) string
	// WholeLogProb gives the translations of a line that was split the LogProb of
	// the whole pair, where Encode accepts that. It takes one more pass over them.
	WholeLogProb bool
	// Sampling is nil for a search. With it, a caller who gives a text in several
	// batches must set FirstLine to the number of lines before each.
	Sampling  *Sampling
	FirstLine int64
}

// Validate reports what makes the options unusable.
func (o Options) Validate() error {
	if err := o.Options.Validate(); err != nil || o.Sampling == nil {
		return err
	}
	return search.CheckTemperature(o.Sampling.Temperature)
}

// A Translation is one line of valid UTF-8 with no control characters.
type Translation struct {
	Text string
	// The numbers are as in search.Translation, for Text as the vocabulary cuts it.
	// A line that was split has the mean of its pieces' Score and, but for
	// WholeLogProb, the sums of their log-probabilities.
	LogProb, LMLogProb, Score float64
}

// Translate returns from one to NBest different translations of each line, best
// first. A blank line, and no other, gets an empty one. A line's result depends
// neither on the other lines nor, while that is within the beam, on NBest.
//
// With Sampling a list has NBest independent draws, in the order of drawing.
func (t *Translator) Translate(ctx context.Context, lines []string, options Options) ([][]Translation, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	options.LM = t.languageModel()
	switch {
	case t.IsLanguageModel():
		return nil, ErrLanguageModel
	case options.Sampling != nil:
		return t.sample(ctx, lines, options)
	}
	return t.translateLines(ctx, lines, make([]uint64, len(lines)), options)
}

// translateLines takes a key for each line, which only sampling reads.
func (t *Translator) translateLines(ctx context.Context, lines []string, keys []uint64, options Options) ([][]Translation, error) {
	pieces, counts := t.splitLines(lines)
	keys = pieceKeys(keys, counts)
	lists := make([][]Translation, 0, len(pieces))
	for chunk := range slices.Chunk(pieces, t.piecesAtOnce()) {
		translated, err := t.translatePieces(ctx, chunk, keys[len(lists):][:len(chunk)], options)
		if err != nil {
			return nil, err
		}
		lists = append(lists, translated...)
	}

	results := make([][]Translation, len(lines))
	for i, count := range counts {
		results[i], lists = distinct(combine(lists[:count], options.NBest, t.spaced)), lists[count:]
		if options.WholeLogProb && count > 1 {
			if err := t.scoreWhole(ctx, lines[i], results[i], options.Mix); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

func (t *Translator) scoreWhole(ctx context.Context, line string, list []Translation, mix mixture.Mix) error {
	for i := range list {
		pair, tooLong := t.Encode(line, list[i].Text)
		if tooLong != nil {
			continue
		}
		logProbs, err := t.LogProbs(ctx, []transformer.Example{pair}, mix)
		if err != nil {
			return err
		}
		lmLogProbs, err := t.lmLogProbs(ctx, []transformer.Example{pair})
		if err != nil {
			return err
		}
		list[i].LogProb, list[i].LMLogProb = logProbs[0], lmLogProbs[0]
	}
	return nil
}

// splitLines returns the pieces of all lines, and how many each line has.
func (t *Translator) splitLines(lines []string) (pieces []string, counts []int) {
	counts = make([]int, len(lines))
	for i, line := range lines {
		parts := splitTagged(line, t.source.Tag(strings.TrimSpace(line)), t.fits)
		pieces, counts[i] = append(pieces, parts...), len(parts)
	}
	return pieces, counts
}

// piecesAtOnce is a limit because a whole beam of tokens for each piece would be far
// larger than a long line.
func (t *Translator) piecesAtOnce() int { return 2 * t.BatchLines() }

func (t *Translator) encodePieces(pieces []string) [][]int32 {
	sources := make([][]int32, len(pieces))
	for i, piece := range pieces {
		sources[i] = t.source.Encode(piece)
	}
	return sources
}

func (t *Translator) fits(text string) bool {
	_, fits := t.source.encode(text, t.longestSource)
	return fits
}

// decode returns each source's whole beam, since new scores can reorder that, or its one draw.
func (t *Translator) decode(ctx context.Context, sources [][]int32, logPriors [][]float64, keys []uint64, options Options) ([][]search.Translation, error) {
	if options.Sampling != nil {
		draws, err := search.SampleTranslations(ctx, t.runner, t.weights, sources, logPriors, keys, options.Sampling.Temperature, options.Options)
		return slices.Collect(slices.Chunk(draws, 1)), err
	}
	options.NBest = max(options.Beam, options.NBest)
	return search.Translate(ctx, t.runner, t.weights, sources, logPriors, options.Options)
}

// translatePieces scores a hypothesis again where its text is cut otherwise than
// it was spelt: a text has one probability, the one that LogProbs gives.
func (t *Translator) translatePieces(ctx context.Context, pieces []string, keys []uint64, options Options) ([][]Translation, error) {
	sources := t.encodePieces(pieces)
	logPriors := t.logPriors(sources)
	beams, err := t.decode(ctx, sources, logPriors, keys, options)
	if err != nil {
		return nil, err
	}

	lists := make([][]Translation, len(pieces))
	var examples []transformer.Example
	var examplePriors [][]float64
	var rescored []*Translation
	for i, beam := range beams {
		var spellings [][]int32
		lists[i], spellings = t.texts(pieces[i], beam, options.Escape)
		for j := range lists[i] {
			tokens := t.target.Encode(lists[i][j].Text)
			if !slices.Equal(tokens, spellings[j]) && len(tokens) < transformer.MaxTokens {
				examples = append(examples, transformer.Example{Source: sources[i], Target: tokens})
				examplePriors, rescored = append(examplePriors, logPriors[i]), append(rescored, &lists[i][j])
			}
		}
	}
	logProbs, err := search.LogProbs(ctx, t.runner, t.weights, examples, examplePriors, options.Mix)
	if err != nil {
		return nil, err
	}
	lmLogProbs, err := t.lmLogProbs(ctx, examples)
	if err != nil {
		return nil, err
	}
	for i, translation := range rescored {
		translation.LogProb, translation.LMLogProb = logProbs[i], lmLogProbs[i]
		translation.Score = options.Score(options.Fuse(logProbs[i], lmLogProbs[i]), len(examples[i].Target))
	}

	for i, list := range lists {
		slices.SortStableFunc(list, func(a, b Translation) int { return cmp.Compare(b.Score, a.Score) })
		list = distinct(list)
		lists[i] = slices.Clone(list[:min(options.NBest, len(list))])
	}
	return lists, nil
}

// texts returns a beam's translations that have text, and the tokens that spelt
// each. If none has, the piece stands for itself, so that nothing is dropped.
func (t *Translator) texts(piece string, beam []search.Translation, escape func(string) string) (list []Translation, spellings [][]int32) {
	add := func(text string, found search.Translation) {
		if escape != nil {
			text = escape(text)
		}
		list, spellings = append(list, Translation{text, found.LogProb, found.LMLogProb, found.Score}), append(spellings, found.Tokens)
	}
	for _, found := range beam {
		if text := oneLine(t.target.Decode(found.Tokens)); text != "" || piece == "" {
			add(text, found)
		}
	}
	if len(list) == 0 {
		add(cmp.Or(oneLine(piece), string(utf8.RuneError)), beam[0])
	}
	return list, spellings
}

// distinct keeps the first translation with each text.
func distinct(list []Translation) []Translation {
	seen := make(map[string]bool, len(list))
	return slices.DeleteFunc(list, func(translation Translation) bool {
		repeated := seen[translation.Text]
		seen[translation.Text] = true
		return repeated
	})
}
