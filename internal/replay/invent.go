package replay

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"

	"chorus/internal/corpus/store"
	"chorus/internal/corpus/vocab"
	"chorus/internal/nmt/search"
)

const (
	// Invented pairs last so many epochs, unless that takes more sources than mostSources.
	inventedEpochs = 8
	mostSources    = 200_000
	batchSources   = 1024
	// A source has so many pieces before its stop.
	leastPieces, mostPieces = 3, 14
	// continuingShare scales BPE's pieces that begin no word, whose ranks count their uses inside longer ones.
	continuingShare = 0.1
)

// Temperature is that at which the translations for Invent are drawn. Draws keep the model as it
// is, where its best guesses at nonsense would teach it to be sure of them. At 1 they would also
// hold the random words of label smoothing.
const Temperature = 0.8

// Invent fills the empty folder dir with a model's translations of random sources. Those make no
// sense, but they hold its common words, and it answers them as it answers the text that it knows.
func (p Plan) Invent(ctx context.Context, dir, model string, translate func(lines []string) ([]string, error)) (Result, error) {
	vocabularies := p.Data.Vocabularies
	sources := newInventor(vocabularies.Source, p.Seed)
	return p.write(ctx, dir, model+"'s own translations", func(w *writer) error {
		for made := 0; made < mostSources && w.tokens < inventedEpochs*p.Tokens; made += batchSources {
			lines := make([]string, batchSources)
			for i := range lines {
				lines[i] = sources.next()
			}
			translations, err := translate(lines)
			if err != nil {
				return err
			}
			for i, line := range lines {
				pair := store.Pair{Source: vocabularies.Source.Encode(line), Target: vocabularies.Target.Encode(translations[i])}
				if !usable(pair) {
					continue
				}
				if err := w.addTraining(pair); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// usable refuses a translation that ran on until the search cut it off.
func usable(pair store.Pair) bool {
	return len(pair.Source) > 0 && len(pair.Target) > 0 && len(pair.Target)+1 < search.MaxSteps(len(pair.Source))
}

// An inventor draws sources from a vocabulary, each piece by its frequency.
type inventor struct {
	random             *rand.Rand
	tags, words, stops sampler
}

func newInventor(v *vocab.Vocabulary, seed uint64) *inventor {
	n := &inventor{random: rand.New(rand.NewPCG(seed, 0))}
	frequencies := v.Frequencies()
	spaced := slices.ContainsFunc(frequencies, func(f vocab.Frequency) bool { return strings.HasPrefix(f.Text, " ") })
	for _, f := range frequencies {
		switch {
		case strings.TrimFunc(f.Text, isStop) == "":
			n.stops.add(f.Text, f.Weight)
		case v.Kind() == vocab.BPE && spaced && !strings.HasPrefix(f.Text, " "):
			n.words.add(f.Text, f.Weight*continuingShare)
		default:
			n.words.add(f.Text, f.Weight)
		}
	}
	for id := range int32(v.Size()) {
		if tag := v.Tag(v.Piece(id)); tag != "" { // a model of several target languages
			n.tags.add(tag+" ", 1)
		}
	}
	return n
}

func isStop(r rune) bool { return unicode.Is(unicode.Sentence_Terminal, r) || r == ' ' }

func (n *inventor) next() string {
	var text strings.Builder
	for range leastPieces + n.random.IntN(mostPieces-leastPieces+1) {
		text.WriteString(n.words.draw(n.random))
	}
	return n.tags.draw(n.random) + strings.TrimSpace(text.String()) + n.stops.draw(n.random)
}

// A sampler draws texts by weight. An empty one gives "".
type sampler struct {
	texts []string
	sums  []float64
	total float64
}

func (s *sampler) add(text string, weight float64) {
	s.total += weight
	s.texts, s.sums = append(s.texts, text), append(s.sums, s.total)
}

func (s *sampler) draw(random *rand.Rand) string {
	if len(s.texts) == 0 {
		return ""
	}
	i, _ := slices.BinarySearch(s.sums, random.Float64()*s.total)
	return s.texts[min(i, len(s.texts)-1)]
}
