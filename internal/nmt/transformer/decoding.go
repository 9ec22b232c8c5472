package transformer

import "chorus/gpu"

// firstOutputToken keeps EOS, which is always offered, and the unknown token out
// of the ranking.
const firstOutputToken = 2

// BatchHypotheses is the most hypotheses in a batch of several sources, unless the device wants more.
const BatchHypotheses = 512

// A Decoding extends hypotheses for a batch of sources, a token at a time, with
// every component of a mixture. It lasts until its runner does anything else.
//
// The cache of keys and values only grows. It holds those of the sources too. A
// hypothesis lists the rows of its ancestors in it, so that reordering a beam moves
// nothing on the device. There is room for each source's longest translation, and
// what a shorter one leaves goes to later sources.
type Decoding struct {
	runner     *Runner
	components []decodingComponent
	sources    []decodingSource
	room       decodingLoad // that of the first sources
	picks      int

	fused       *Decoding // nil for none
	fusedWeight float32

	cached int // rows in each cache
	// ancestors lists those of the last step's hypotheses, each from its start on.
	ancestors, starts           []int32
	spareAncestors, spareStarts []int32
}

type decodingComponent struct {
	weights weights
	cache   gpu.Tensor
}

type decodingSource struct {
	firstRow, rows  int // in the cache
	steps, maxSteps int
}

// A Source is a sentence to translate.
type Source struct {
	Tokens []int32
	// MaxSteps is the most steps in which it will have hypotheses.
	MaxSteps int
}

// A Hypothesis is a translation that goes on in this step.
type Hypothesis struct {
	// Source is its place in the batch. A source's hypotheses stand together.
	Source int
	// Parent is the hypothesis of the last step that it extends, and Token what
	// it adds. A source's first step reads neither.
	Parent int
	Token  int32
}

// Picks are the next tokens of each hypothesis: EOS, and then the likeliest
// others in order.
type Picks struct {
	N        int       // picks for each hypothesis
	IDs      []int32   // [hypotheses, N]
	Scores   []float32 // [hypotheses, N]: log Σ_z weight(z)·p(token|z)
	LogProbs []float32 // [hypotheses, N, K]: log p(token|z)
	Fused    []float32 // [hypotheses, N]: the fused model's log p(token), if there is one
}

// A Sampler draws one token for each hypothesis, as gpu.Sampler does.
type Sampler struct {
	Randoms      []int32 // uniform over all 32 bits
	Temperature  float32
	EOS, Unknown bool // whether these may be drawn
}

// Hypotheses is the most in a batch of several sources.
func (r *Runner) Hypotheses() int { return max(BatchHypotheses, r.plan.hypotheses) }

// BatchSize returns how many of the first sources to decode at once: at least one.
// It depends on free memory only after DecodeLess, since on a GPU batching moves the last bits.
func (r *Runner) BatchSize(components int, sources []Source, beam int) int {
	load := decodingLoad{components: components, beam: beam}
	room := max(r.plan.decodingRoom(components), r.plan.decodingLimit)
	for n, source := range sources {
		load.add(source)
		if n > 0 && (load.hypotheses > r.Hypotheses() || r.plan.decodingBytes(load) > room) {
			return n
		}
	}
	return len(sources)
}

// DecodeLess halves what a batch may take, for a device that others use too. It is false
// once that is no more than on any device.
func (r *Runner) DecodeLess(components int) bool {
	before := r.plan.decodingLimit
	r.plan.decodingLimit /= 2
	return before > r.plan.decodingRoom(components)
}

// Decode encodes the sources with each component. In a step, a source may have up
// to beam hypotheses, and each is offered EOS and up to beam other tokens.
func (r *Runner) Decode(weights []gpu.Tensor, sources []Source, beam int) (*Decoding, error) {
	load := decodingLoad{components: len(weights), beam: beam}
	for _, source := range sources {
		load.add(source)
	}
	d := &Decoding{runner: r, room: load, picks: 1 + min(beam, r.model.Shape.TargetVocab-firstOutputToken)}
	if err := r.reserve(r.plan.decodingBytes(load), load.longest); err != nil {
		return nil, err
	}

	for _, exact := range weights {
		p := r.newPass(r.round(exact))
		d.components = append(d.components, decodingComponent{p.weights, p.take(load.sourceRows+load.cacheRows, r.model.memoryWidth())})
	}
	d.Add(sources)
	return d, nil
}

// Room returns how many of the first sources can join those that the hypotheses go on with.
func (d *Decoding) Room(hypotheses []Hypothesis, sources []Source) int {
	load := decodingLoad{beam: d.room.beam, cacheRows: d.cached}
	for i, h := range hypotheses {
		if s := d.sources[h.Source]; i == 0 || hypotheses[i-1].Source != h.Source {
			load.hypotheses, load.cacheRows = load.hypotheses+load.beam, load.cacheRows+load.beam*(s.maxSteps-s.steps)
		}
	}
	for n, source := range sources {
		load.add(source)
		if load.hypotheses > d.room.hypotheses || load.sourceRows > d.room.sourceRows || load.longest > d.room.longest ||
			load.sourceRows+load.cacheRows > d.room.sourceRows+d.room.cacheRows {
			return n
		}
	}
	return len(sources)
}

// Add encodes sources for which there is Room. They take the next places in the batch.
func (d *Decoding) Add(sources []Source) {
	r, first := d.runner, d.cached
	host := r.source.emptied()
	for _, source := range sources {
		host.addSource(source.Tokens, 0)
		d.sources = append(d.sources, decodingSource{firstRow: d.cached, rows: len(source.Tokens) + 1, maxSteps: source.MaxSteps})
		d.cached += len(source.Tokens) + 1
	}
	for _, component := range d.components {
		mark := r.arena.Mark()
		r.model.encode(r.newPass(component.weights), host.upload(r.arena, false), component.cache.RowRange(first, d.cached))
		r.arena.Release(mark)
	}
}

// Fuse makes d choose tokens by their score plus weight times their log-probability in
// other, which d steps from now on. That has one component, the same beam and target
// vocabulary, a source for each of d's, and a runner of its own on the same device.
func (d *Decoding) Fuse(other *Decoding, weight float32) { d.fused, d.fusedWeight = other, weight }

// Step feeds each hypothesis its newest token and offers it the next ones.
// logWeights [hypotheses, K] weighs the components. With a sampler the beam is 1,
// and the pick after EOS is drawn.
func (d *Decoding) Step(hypotheses []Hypothesis, logWeights []float32, sampler *Sampler) (Picks, error) {
	r := d.runner
	defer r.arena.Release(r.arena.Mark())
	rows, k, n := len(hypotheses), len(d.components), d.picks
	op := gpu.TopK{
		Logits:      d.logits(hypotheses),
		LogWeights:  r.arena.Upload(gpu.Floats(logWeights)).Reshape(rows, k),
		FirstRanked: firstOutputToken,
		IDs:         r.arena.Take(gpu.Int32, rows, n),
		Scores:      r.arena.Take(gpu.Float32, rows, n),
		LogProbs:    r.arena.Take(gpu.Float32, rows, n*k),
	}
	if d.fused != nil {
		arena := d.fused.runner.arena
		defer arena.Release(arena.Mark())
		op.Fusion = gpu.Fusion{Logits: d.fused.logits(hypotheses), Weight: d.fusedWeight, LogProbs: arena.Take(gpu.Float32, rows, n)}
	}
	if sampler != nil {
		op.Sampler = gpu.Sampler{Randoms: r.arena.Upload(gpu.Ints(sampler.Randoms)), Temperature: sampler.Temperature, MayEnd: sampler.EOS}
		if sampler.Unknown {
			op.FirstRanked = EOS + 1
		}
	}
	r.device.TopK(op)

	picks := Picks{N: n, IDs: make([]int32, rows*n), Scores: r.download(op.Scores), LogProbs: r.download(op.LogProbs)}
	r.device.Copy(gpu.Ints(picks.IDs).Reshape(rows, n), op.IDs)
	if d.fused != nil {
		picks.Fused = r.download(op.Fusion.LogProbs)
	}
	return picks, r.device.Record().Wait()
}

// download returns a slice that is filled by the device's next event.
func (r *Runner) download(t gpu.Tensor) []float32 {
	values := make([]float32, t.Len())
	r.device.Copy(gpu.Floats(values).Reshape(t.Rows, t.Cols), t)
	return values
}

// logits feeds each hypothesis its newest token, and leaves [K·hypotheses, V] in the arena.
func (d *Decoding) logits(hypotheses []Hypothesis) gpu.Tensor {
	r, m, rows := d.runner, d.runner.model, len(hypotheses)
	target := d.advance(hypotheses)
	logits := m.takeLogits(r.arena, gpu.Float32, len(d.components)*rows)
	for z, component := range d.components {
		mark := r.arena.Mark()
		p := r.newPass(component.weights)
		target.cache = component.cache.RowRange(0, d.cached)
		target.memory = target.cache
		states, _ := m.decode(p, target)
		m.logits(p, states, logits.RowRange(z*rows, (z+1)*rows))
		r.arena.Release(mark)
	}
	return logits
}

// advance gives each hypothesis a new row in the cache, and uploads its token.
func (d *Decoding) advance(hypotheses []Hypothesis) *tokens {
	host, ancestors, starts := d.runner.target.emptied(), d.spareAncestors[:0], d.spareStarts[:0]
	for i, h := range hypotheses {
		s, token := &d.sources[h.Source], int32(noToken)
		starts = append(starts, int32(len(ancestors)))
		host.self.add(1, len(ancestors), s.steps+1)
		if s.steps > 0 {
			token = h.Token
			ancestors = append(ancestors, d.ancestors[d.starts[h.Parent]:][:s.steps]...)
		}
		ancestors = append(ancestors, int32(d.cached+i))
		host.ids, host.positions = append(host.ids, token), append(host.positions, int32(s.steps))
		if last := i+1 == len(hypotheses) || hypotheses[i+1].Source != h.Source; last {
			host.cross.add(i+1-host.cross.queries, s.firstRow, s.rows)
			s.steps++
		}
	}

	d.ancestors, d.spareAncestors, d.starts, d.spareStarts = ancestors, d.ancestors, starts, d.starts
	d.cached += len(hypotheses)
	target := host.upload(d.runner.arena, false)
	target.keyRows = d.runner.arena.Upload(gpu.Ints(ancestors))
	return target
}
