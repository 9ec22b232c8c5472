package launch

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"chorus/internal/corpus/clean"
	"chorus/internal/corpus/language"
	"chorus/internal/corpus/read"
	"chorus/internal/corpus/store"
)

// maxSentenceBytes is far above what training takes, and keeps a row within what prepare reads.
const maxSentenceBytes = 16 << 10

// MonolingualText is the input of backtranslate.
type MonolingualText struct {
	Path, Encoding string
	AnyLanguage    bool
	// Files say what became of each, once they have been read.
	Files []store.File
}

// each visits the sentences, which hold nothing that could break a row.
func (m *MonolingualText) each(ctx context.Context, tag, otherTag string, notice func(string), visit func(string) error) error {
	corpora, err := read.FindContext(ctx, read.Input{Files: []string{m.Path}, Monolingual: true, To: tag, From: otherTag, Encoding: m.Encoding, Notice: notice})
	if err != nil {
		return err
	}
	var kept int64
	for _, corpus := range corpora {
		skipped := map[string]int64{}
		report, err := corpus.Each(ctx, func(line read.Pair) error {
			switch sentence := withoutControls(line.Target); {
			case sentence == "":
				skipped[read.EmptyRow]++
			case len(sentence) > maxSentenceBytes:
				skipped[read.TooLong]++
			default:
				return visit(sentence)
			}
			return nil
		}, nil)
		if err != nil {
			return err
		}
		for reason, count := range skipped {
			report.RejectN(reason, count)
		}
		if err := report.Check(read.DefaultMaxLoss, map[string]string{read.TooLong: "put one sentence on a line"}); err != nil {
			return err
		}
		kept, m.Files = kept+report.Pairs, append(m.Files, store.File{Name: report.Name, Pairs: report.Pairs, Dropped: report.Dropped})
	}
	if kept == 0 {
		return fmt.Errorf("%s holds no sentences", corpora[0].Name())
	}
	return nil
}

func withoutControls(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, text))
}

// checkLanguage goes by a third of the sentences, since short ones in one script cannot be told apart.
func (m *MonolingualText) checkLanguage(sentences []string, from, to string) error {
	tell, wrong := language.Teller(from, to), 0
	for _, sentence := range sentences {
		if tell != nil && tell(sentence) == language.To || clean.WrongLanguage(sentence, from, to) {
			wrong++
		}
	}
	if 3*wrong <= len(sentences) || m.AnyLanguage {
		return nil
	}
	return fmt.Errorf("the model translates %s to %s, but %d of the first %d sentences seem not to be in %[1]s: "+
		"give a model that translates from the text's language, as train --reverse makes, or --any-language", from, to, wrong, len(sentences))
}
