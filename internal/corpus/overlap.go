package corpus

import (
	"context"
	"errors"
	"fmt"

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
		report, err := eachRow(ctx, corpus, false, func(r row) error {
			p.excluded.add(r.Pair)
			return spend(corpus, keysBytes)
		})
		if err == nil {
			err = p.checkLoss(report)
		}
		if err != nil {
			return err
		}
		if unread := report.Check(0, nil); unread != nil {
			p.Notice(fmt.Sprintf("rows that cannot be read exclude nothing: %v", unread))
		}
	}
	return nil
}
