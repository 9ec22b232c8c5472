package corpus

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"

	"chorus/internal/corpus/clean"
	"chorus/internal/corpus/read"
)

// batchBytes ends a batch of long rows early.
const batchBytes = 256 << 10

// A batch is neighbouring rows of one corpus.
type batch struct {
	file   int
	rows   []row
	report *read.Report // if the corpus ends here

	// What a worker makes of the rows.
	hashes  []struct{ identity, rank pairHash }
	cleaned map[string]int64
	rejects []byte
	spooled block
}

// eachRow numbers a corpus's documents. The rows that the reader drops are among the others if withDropped is set.
func eachRow(ctx context.Context, corpus read.Corpus, withDropped bool, visit func(row) error) (read.Report, error) {
	var reject func(read.Rejected) error
	if withDropped {
		reject = func(r read.Rejected) error {
			return visit(row{Pair: read.Pair{Source: r.Text, Line: r.Line}, reason: r.Reason})
		}
	}
	var id string
	var documents uint64
	return corpus.Each(ctx, func(pair read.Pair) error {
		if pair.Document != id {
			id, documents = pair.Document, documents+1
		}
		if id == "" {
			return visit(row{Pair: pair})
		}
		return visit(row{Pair: pair, document: documents})
	}, reject)
}

// read cleans the training corpora into the spool, the sample and the partitions.
func (p *preparation) read(ctx context.Context) error {
	if err := p.sample.restore(p.tape(sampleName), p.Seed); err != nil {
		return err
	}
	first, done := len(p.Reports), p.Rows
	filter := clean.NewFilter(p.From, p.To, p.Clean)
	var entries [partitions]*tape
	for i := 0; i < partitions && first < len(p.inputs.train); i++ {
		entries[i] = p.tape(entriesName(i))
	}
	err := inOrder(ctx, p.Threads,
		func(ctx context.Context, emit func(*batch) error) error {
			for file := first; file < len(p.inputs.train); file, done = file+1, 0 {
				if err := p.cutIntoBatches(ctx, file, done, emit); err != nil {
					return err
				}
			}
			return nil
		},
		func(_ context.Context, b *batch) error { p.clean(b, filter); return nil },
		func(b *batch) error { return p.commitBatch(b, &entries) })
	if err == nil && p.DocumentColumn != "" && !p.HasDocuments {
		return fmt.Errorf("no training file has document ids in column %q: give --document-column the name "+
			"in a table's header, or the number, from 1, of a column beside the two languages", p.DocumentColumn)
	}
	return err
}

// cutIntoBatches passes over the rows that are done. Compressed text and XML cannot be entered in the middle.
func (p *preparation) cutIntoBatches(ctx context.Context, file int, done int64, emit func(*batch) error) error {
	b, bytes := &batch{file: file}, 0
	report, err := eachRow(ctx, p.inputs.train[file], p.Rejects != "", func(r row) error {
		if done > 0 {
			done--
			return nil
		}
		b.rows, bytes = append(b.rows, r), bytes+len(r.Source)+len(r.Target)
		if len(b.rows) < p.batchRows && bytes < batchBytes {
			return nil
		}
		full := b
		b, bytes = &batch{file: file, rows: make([]row, 0, len(full.rows))}, 0
		return emit(full)
	})
	if err != nil {
		return err
	}
	b.report = &report
	return emit(b)
}

// clean filters the pairs of every part, so that all parts draw one sample and judge a file alike.
func (p *preparation) clean(b *batch, filter *clean.Filter) {
	b.hashes, b.cleaned = make([]struct{ identity, rank pairHash }, len(b.rows)), map[string]int64{}
	name, size := p.inputs.train[b.file].Name(), 0
	for i := range b.rows {
		size += len(b.rows[i].Source) + len(b.rows[i].Target) + 8
	}
	kept, pairs := make([]byte, 0, size), 0
	for i := range b.rows {
		r, hashes := &b.rows[i], &b.hashes[i]
		if r.reason != "" {
			b.rejects = appendReject(b.rejects, name, r)
			continue
		}
		if r.reason = p.reasonToDrop(r.Pair, filter); r.reason == "" {
			hashes.identity, hashes.rank = hashPair(r.Pair, 0), hashPair(r.Pair, p.Seed)
			if part, _ := bits.Mul64(hashes.identity.Lo, uint64(p.Parts)); int(part) == p.Part-1 {
				kept, pairs = r.appendTo(kept), pairs+1
				continue
			}
			r.reason = OtherPart
		}
		if b.cleaned[r.reason]++; p.Rejects != "" && r.reason != OtherPart {
			b.rejects = appendReject(b.rejects, name, r)
		}
	}
	b.spooled = newBlock(b.file, pairs, kept)
}

func (p *preparation) reasonToDrop(pair read.Pair, filter *clean.Filter) string {
	switch {
	case p.inDev.Stops(pair):
		return read.InDevSet
	case p.excluded.Stops(pair):
		return Excluded
	case p.Monolingual:
		return filter.TargetReason(pair.Target)
	}
	return filter.Reason(pair.Source, pair.Target)
}

func (p *preparation) commitBatch(b *batch, entries *[partitions]*tape) error {
	var entered []byte
	var newcomers int
	for i := range b.rows {
		r := &b.rows[i]
		p.HasDocuments = p.HasDocuments || r.document != 0
		if (r.reason == "" || r.reason == OtherPart) && p.sample.add(r.Pair, b.hashes[i].rank) {
			entered, newcomers = r.appendTo(entered), newcomers+1
		}
		if r.reason != "" {
			continue
		}
		if e := newEntry(b.hashes[i].identity, p.Spooled); !p.KeepDuplicates {
			if err := entries[e.partition(0)].write(e[:]); err != nil {
				return err
			}
		}
		p.Spooled++
	}
	err := cmp.Or(p.tape(rejectsName).write(b.rejects),
		newBlock(b.file, newcomers, entered).writeTo(p.tape(sampleName)),
		b.spooled.writeTo(p.tape(spoolName)))
	if err != nil {
		return err
	}
	if err := p.countBatch(b); err != nil {
		return err
	}
	p.Progress(StageRead, p.Seen)
	return p.saveIfDue()
}

func (p *preparation) countBatch(b *batch) error {
	p.Rows, p.Seen = p.Rows+int64(len(b.rows)), p.Seen+int64(len(b.rows))
	for reason, n := range p.Cleaned {
		b.cleaned[reason] += n
	}
	if p.Cleaned = b.cleaned; b.report == nil {
		return nil
	}
	for reason, n := range p.Cleaned {
		b.report.RejectN(reason, n)
	}
	if err := b.report.CheckScripts(p.Reports, p.To); err != nil {
		return err
	}
	if n := b.report.Stripped; n > 0 {
		p.Notice(fmt.Sprintf("%s: %d pairs were read without their inline codes, since their two sides have different ones", b.report.Name, n))
	}
	p.Reports, p.Rows, p.Cleaned = append(p.Reports, *b.report), 0, nil
	return p.checkLoss(*b.report)
}
