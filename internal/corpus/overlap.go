package corpus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"

	"chorus/internal/corpus/read"
)

var errMemory = errors.New("raise --memory")

// A fence holds the hashes of the text that must stay out of training.
type fence struct {
	bySide bool
	// loose stops copies that were tokenised or lower-cased too.
	loose  bool
	hashes map[pairHash]struct{}
}

func newFence(overlap string, loose bool) fence {
	return fence{overlap == OverlapSide, loose, map[pairHash]struct{}{}}
}

func (f fence) keys(pair read.Pair) [2]pairHash {
	if f.loose {
		pair.Source, pair.Target = skeleton(pair.Source), skeleton(pair.Target)
	}
	if f.bySide {
		return [2]pairHash{xxh3.HashString128(pair.Source), xxh3.HashString128(pair.Target)}
	}
	hash := hashPair(pair, 0)
	return [2]pairHash{hash, hash}
}

func (f fence) add(pair read.Pair) {
	for _, key := range f.keys(pair) {
		f.hashes[key] = struct{}{}
	}
}

// addUnpaired takes a row that gave no pair, such as a sentence with no translation or with a comma that nobody
// quoted. Its sides may be any of its cells, or what stands before or after a separator.
func (f fence) addUnpaired(text string) {
	const maxCuts = 32
	if !f.bySide {
		return
	}
	sides, separators := strings.SplitN(text, "\t", maxCuts), ",;"
	if len(sides) > 1 {
		separators = "\t"
	}
	for i := 0; i < len(text) && len(sides) < 3*maxCuts; i++ {
		if strings.IndexByte(separators, text[i]) >= 0 {
			sides = append(sides, text[:i], text[i+1:])
		}
	}
	for _, side := range sides {
		f.add(read.Pair{Source: side, Target: side})
	}
}

func (f fence) stops(pair read.Pair) bool {
	if len(f.hashes) == 0 {
		return false
	}
	keys := f.keys(pair)
	_, first := f.hashes[keys[0]]
	_, second := f.hashes[keys[1]]
	return first || second
}

// devCorpus is a file of the development set. It is the user's measure, so only the maximum length filters it.
type devCorpus struct {
	read.Report
	rows []row
}

// readFences reads the development set and the excluded pairs, which together may take a quarter of the memory.
func (p *preparation) readFences(ctx context.Context) error {
	var used int64
	spend := func(corpus read.Corpus, bytes int) error {
		if used += int64(bytes); used > p.Memory/4 {
			return fmt.Errorf("%s: the pairs of --dev and --exclude need more than a quarter of %s: %w",
				corpus.Name(), humanize.Bytes(uint64(p.Memory)), errMemory)
		}
		return nil
	}
	const keysBytes, rowBytes = 2 * tableEntryBytes, 128
	for _, corpus := range p.inputs.dev {
		var dev devCorpus
		var err error
		dev.Report, err = eachRow(ctx, corpus, p.Rejects != "", func(r row) error {
			if dev.rows = append(dev.rows, r); r.reason == "" {
				p.inDev.add(r.Pair)
			}
			return spend(corpus, keysBytes+rowBytes+len(r.Source)+len(r.Target))
		})
		if err == nil && p.Rejects == "" { // or else once its rows have been written there
			err = p.checkLoss(dev.Report)
		}
		if err != nil {
			return err
		}
		p.dev = append(p.dev, dev)
	}
	if len(p.dev) > 0 && len(p.inDev.hashes) == 0 {
		return fmt.Errorf("the development set %q holds no sentence pairs", p.Dev[0])
	}
	for _, corpus := range p.inputs.exclude {
		report, err := eachRow(ctx, corpus, true, func(r row) error {
			before := len(p.excluded.hashes)
			if r.reason == "" {
				p.excluded.add(r.Pair)
			} else if r.reason != read.Heading {
				p.excluded.addUnpaired(r.Source)
			}
			return spend(corpus, (len(p.excluded.hashes)-before)*tableEntryBytes)
		})
		if err == nil {
			err = p.checkLoss(report)
		}
		if err != nil {
			return err
		}
		if unread := report.Check(0, nil); unread != nil {
			p.Notice(fmt.Sprintf("rows that cannot be read as pairs exclude only what can be told of their sides: %v", unread))
		}
	}
	return nil
}
