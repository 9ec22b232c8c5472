package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"chorus/internal/corpus/clean"
	"chorus/internal/corpus/language"
	"chorus/internal/corpus/read"
	"chorus/internal/corpus/store"
)

// maxSentenceBytes is far above what training takes, and keeps a row within what prepare reads.
const maxSentenceBytes = 16 << 10

// monolingualText is the input of backtranslate.
type monolingualText struct {
	path, encoding string
	anyLanguage    bool

	corpora []read.Corpus
	total   int64        // of the sentences, or 0 for a pipe
	files   []store.File // as they were last read
}

func (m *monolingualText) register(flags *pflag.FlagSet) {
	flags.StringVar(&m.encoding, "encoding", "", "the `encoding` of text that is not UTF-8, such as gb18030")
	flags.BoolVar(&m.anyLanguage, "any-language", false, "take text that seems not to be in the model's source language")
}

// open reads files through once, which counts their sentences, and finds a fault near the end before hours of translating.
func (m *monolingualText) open(ctx context.Context, tag, otherTag string) (err error) {
	m.corpora, err = read.FindContext(ctx, read.Input{Files: []string{m.path}, Monolingual: true, To: tag, From: otherTag, Encoding: m.encoding, Notice: notice})
	isPipe := func(corpus read.Corpus) bool { _, stamped := corpus.Stamp(); return !stamped }
	if err != nil || slices.ContainsFunc(m.corpora, isPipe) {
		return err
	}
	return m.each(ctx, func(string) error { m.total++; return nil })
}

// each visits the sentences, which hold nothing that could break a row.
func (m *monolingualText) each(ctx context.Context, visit func(string) error) error {
	var kept int64
	m.files = nil
	for _, corpus := range m.corpora {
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
		kept, m.files = kept+report.Pairs, append(m.files, store.File{Name: report.Name, Pairs: report.Pairs, Dropped: report.Dropped})
	}
	if kept == 0 {
		return fmt.Errorf("%s holds no sentences", m.corpora[0].Name())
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
func (m *monolingualText) checkLanguage(sentences []string, from, to string) error {
	tell, wrong := language.Teller(from, to), 0
	for _, sentence := range sentences {
		if tell != nil && tell(sentence) == language.To || clean.WrongLanguage(sentence, from, to) {
			wrong++
		}
	}
	if 3*wrong <= len(sentences) || m.anyLanguage {
		return nil
	}
	return fmt.Errorf("the model translates %s to %s, but %d of the first %d sentences seem not to be in %[1]s: "+
		"give a model that translates from the text's language, as train --reverse makes, or --any-language", from, to, wrong, len(sentences))
}

func (m *monolingualText) progress(done int64) string {
	if m.total == 0 {
		return fmt.Sprintf("translated %d sentences", done)
	}
	return fmt.Sprintf("translated %d of %d sentences", done, m.total)
}
