package corpus

import (
	"cmp"
	"context"

	"chorus/internal/corpus/read"
	"chorus/internal/corpus/store"
)

// heldOut stands in the place of a reason until it is known whether this is the pair's first copy.
const heldOut = "held out"

// An encoding is a block of the spool on its way to the store.
type encoding struct {
	block
	repeats []int // places in the block

	rows  []row
	pairs []store.Pair
}

// encodeSpool moves the spool into the training pairs.
func (p *preparation) encodeSpool(ctx context.Context) error {
	p.Progress(StageEncode, p.Encoded)
	if p.out = store.NewWriter(p.pathOf(dataFolder), p.vocabularies); p.Written != nil {
		if err := p.out.Train.Resume(p.Written); err != nil {
			return err
		}
	}
	var tapes []*tape
	for i := range partitions {
		tapes = append(tapes, p.tape(repeatsName(i)))
	}
	repeats, err := mergeOrdinals(tapes)
	if err != nil {
		return err
	}
	spool, first := p.tape(spoolName).reader(p.SpoolOffset), p.Encoded
	return inOrder(ctx, p.Threads, func(ctx context.Context, emit func(*encoding) error) error {
		return eachBlock(spool, p.pathOf(spoolName), func(b block) error {
			e, end := &encoding{block: b}, first+int64(b.Pairs)
			for repeats.least() < end {
				if repeats.least() >= first { // the others were done before an interruption
					e.repeats = append(e.repeats, int(repeats.least()-first))
				}
				if err := cmp.Or(repeats.advance(), ctx.Err()); err != nil {
					return err
				}
			}
			first = end
			return emit(e)
		})
	}, p.encodeBlock, p.commitBlock)
}

func (p *preparation) encodeBlock(_ context.Context, e *encoding) (err error) {
	if e.rows, err = e.block.rows(); err != nil {
		return err
	}
	for _, place := range e.repeats {
		e.rows[place].reason = Duplicate
	}
	e.pairs = make([]store.Pair, len(e.rows))
	for i := range e.rows {
		switch r := &e.rows[i]; {
		case r.reason != "":
		case p.nearHeld.Stops(r.Pair):
			r.reason = read.InDevSet
			if _, held := p.heldPlaces[hashPair(r.Pair, 0)]; held {
				r.reason = heldOut
			}
		default:
			e.pairs[i], r.reason = p.encode(r.Pair)
		}
	}
	return nil
}

func (p *preparation) commitBlock(e *encoding) error {
	if file := int(e.File); file != p.File {
		if err := p.checkEncoded(p.Reports[p.File]); err != nil {
			return err
		}
		p.File, p.Document = file, 0
	}
	report := &p.Reports[p.File]
	var rejects []byte
	for i := range e.rows {
		r := &e.rows[i]
		if r.reason == heldOut {
			if p.holdOut(r.Pair) {
				continue
			}
			r.reason = read.InDevSet
		}
		if r.reason != "" {
			if report.Reject(r.reason); p.Rejects != "" {
				rejects = appendReject(rejects, report.Name, r)
			}
			continue
		}
		if err := p.out.Train.AddToDocument(e.pairs[i], r.document != 0 && r.document == p.Document); err != nil {
			return err
		}
		p.Document = r.document
	}
	if err := p.tape(rejectsName).write(rejects); err != nil {
		return err
	}
	p.Encoded, p.SpoolOffset = p.Encoded+int64(e.Pairs), p.SpoolOffset+e.size()
	p.Progress(StageEncode, p.Encoded)
	return p.saveIfDue()
}

// holdOut reports whether this is the first copy of a held-out pair, and then counts it for the current file.
func (p *preparation) holdOut(pair read.Pair) bool {
	place := p.heldPlaces[hashPair(pair, 0)]
	if _, met := p.HeldFrom[place]; met {
		return false
	}
	if p.HeldFrom == nil {
		p.HeldFrom = map[int]int{}
	}
	p.HeldFrom[place] = p.File
	return true
}

// encodeDev writes the whole development set, in every part.
func (p *preparation) encodeDev() (files []store.File, err error) {
	for _, pair := range p.held {
		if err := p.out.Dev.Add(pair); err != nil {
			return nil, err
		}
	}
	for _, dev := range p.dev {
		var document uint64
		for _, r := range dev.rows {
			var pair store.Pair
			if r.reason == "" {
				if pair, r.reason = p.cut(r.Pair); r.reason != "" {
					dev.Reject(r.reason)
				}
			}
			switch {
			case r.reason == "":
				err, document = p.out.Dev.AddToDocument(pair, r.document != 0 && r.document == document), r.document
			case p.Rejects != "":
				err = p.tape(rejectsName).write(appendReject(nil, dev.Name, &r))
			}
			if err != nil {
				return nil, err
			}
		}
		if err := p.checkLoss(dev.Report); err != nil {
			return nil, err
		}
		files = append(files, store.File{Name: dev.Name, Pairs: dev.Pairs, Dropped: dev.Dropped})
	}
	return files, nil
}
