package translator

import (
	"context"
	"fmt"
	"strings"

	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/search"
	"chorus/internal/nmt/transformer"
)

// ErrTooLong is what Encode returns for a pair that no model can score.
var ErrTooLong = fmt.Errorf("a side is longer than the limit of %d tokens: split the pair into sentences", transformer.MaxTokens-1)

// Encode cuts a pair into tokens for LogProbs, without the white space at the ends of its sides.
// The source is whole, but has the tag and the plain forms with which Translate reads it.
func (t *Translator) Encode(source, target string) (transformer.Example, error) {
	const limit = transformer.MaxTokens - 1
	tag, text, err := t.cutTag(source)
	if err != nil {
		return transformer.Example{}, err
	}
	if !t.Verbatim {
		text = strings.TrimSpace(t.source.Plain(text))
	}
	sourceTokens, sourceFits := t.source.encode(tag+text, limit)
	targetTokens, targetFits := t.target.encode(strings.TrimSpace(target), limit)
	if !sourceFits || !targetFits {
		return transformer.Example{}, ErrTooLong
	}
	return transformer.Example{Source: sourceTokens, Target: targetTokens}, nil
}

// LogProbs returns log p(y|x) of each pair, EOS included.
func (t *Translator) LogProbs(ctx context.Context, pairs []transformer.Example, mix mixture.Mix) ([]float64, error) {
	return search.LogProbs(ctx, t.runner, t.weights, pairs, t.logPriors(sourcesOf(pairs)), mix)
}

func sourcesOf(pairs []transformer.Example) [][]int32 {
	sources := make([][]int32, len(pairs))
	for i, pair := range pairs {
		sources[i] = pair.Source
	}
	return sources
}
