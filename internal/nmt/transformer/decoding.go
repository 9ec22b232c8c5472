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
// The cache of keys and values only grows: a hypothesis lists the rows of its
// ancestors in it, so that reordering a beam moves nothing on the device.
type Decoding struct {
	runner     *Runner
	components []decodingComponent
	sources    []int32 // the spans of the sources
	picks      int

	fused       *Decoding // nil for none
	fusedWeight float32

	cached    int     // rows in each cache
	position  int     // steps so far
	ancestors []int32 // [hypotheses, position], as of the last step
}

type decodingComponent struct {
	weights       weights
	memory, cache gpu.Tensor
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
	// it adds. The first step reads neither.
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

// A Lottery draws one token for each hypothesis, as gpu.Lottery does.
type Lottery struct {
	Tickets      []int32 // uniform over all 32 bits
	Temperature  float32
	EOS, Unknown bool // whether these may be drawn
}

// Hypotheses is the most in a batch of several sources.
func (r *Runner) Hypotheses() int { return max(BatchHypotheses, r.plan.hypotheses) }

// BatchSize returns how many of the first sources to decode at once: at least one.
// It does not depend on the memory at hand, since on a GPU batching moves the last bits.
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

// Decode encodes the sources with each component. In a step, a source may have up
// to beam hypotheses, and each is offered EOS and up to beam other tokens.
func (r *Runner) Decode(weights []gpu.Tensor, sources []Source, beam int) (*Decoding, error) {
	m := r.model
	var host hostTokens
	load := decodingLoad{components: len(weights), beam: beam}
	for _, source := range sources {
		host.addSource(source.Tokens, 0)
		load.add(source)
	}
	d := &Decoding{runner: r, sources: host.self.table, picks: 1 + min(beam, m.Shape.TargetVocab-firstOutputToken)}
	if err := r.reserve(r.plan.decodingBytes(load), load.longest); err != nil {
		return nil, err
	}

	for _, exact := range weights {
		p := r.newPass(r.round(exact))
		component := decodingComponent{p.weights, p.take(load.sourceRows, m.memoryWidth()), p.take(load.cacheRows, m.memoryWidth())}
		d.components = append(d.components, component)
		mark := r.arena.Mark()
		m.encode(p, host.upload(r.arena), component.memory)
		r.arena.Release(mark)
	}
	return d, nil
}

// Fuse makes d choose tokens by their score plus weight times their log-probability in
// other, which d steps from now on. That has one component, the same beam and target
// vocabulary, a source for each of d's, and a runner of its own on the same device.
func (d *Decoding) Fuse(other *Decoding, weight float32) { d.fused, d.fusedWeight = other, weight }

// Step feeds each hypothesis its newest token and offers it the next ones.
// logWeights [hypotheses, K] weighs the components.
func (d *Decoding) Step(hypotheses []Hypothesis, logWeights []float32) (Picks, error) {
	return d.Draw(hypotheses, logWeights, nil)
}

// Draw is Step for a beam of 1, with the pick after EOS drawn if there is a lottery.
func (d *Decoding) Draw(hypotheses []Hypothesis, logWeights []float32, lottery *Lottery) (Picks, error) {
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
	if lottery != nil {
		op.Lottery = gpu.Lottery{Tickets: r.arena.Upload(gpu.Ints(lottery.Tickets)), Temperature: lottery.Temperature, MayEnd: lottery.EOS}
		if lottery.Unknown {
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
		target.memory, target.cache = component.memory, component.cache.RowRange(0, d.cached)
		states, _ := m.decode(p, target)
		m.logits(p, states, logits.RowRange(z*rows, (z+1)*rows))
		r.arena.Release(mark)
	}
	return logits
}

// advance gives each hypothesis a new row in the cache, and uploads its token.
func (d *Decoding) advance(hypotheses []Hypothesis) *tokens {
	host := newHostTokens(len(hypotheses), len(hypotheses))
	length := d.position + 1
	ancestors := make([]int32, 0, len(hypotheses)*length)
	for i, h := range hypotheses {
		token := int32(noToken)
		if d.position > 0 {
			token = h.Token
			ancestors = append(ancestors, d.ancestors[h.Parent*d.position:][:d.position]...)
		}
		ancestors = append(ancestors, int32(d.cached+i))
		host.ids, host.positions = append(host.ids, token), append(host.positions, int32(d.position))
		host.self.add(1, i*length, length)
	}
	host.dropoutKeys = make([]int32, len(hypotheses))

	cross := &host.cross
	for first := 0; first < len(hypotheses); first = cross.queries {
		source, queries := hypotheses[first].Source, 1
		for first+queries < len(hypotheses) && hypotheses[first+queries].Source == source {
			queries++
		}
		cross.add(queries, int(d.sources[4*source]), int(d.sources[4*source+1]))
	}

	d.ancestors, d.position, d.cached = ancestors, length, d.cached+len(hypotheses)
	host.keyRows = ancestors
	return host.upload(d.runner.arena)
}
