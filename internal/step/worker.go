package step

import (
	"context"
	"errors"
	"fmt"

	"chorus/gpu"
	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/search"
	"chorus/internal/nmt/transformer"
	"chorus/internal/run/settings"
	"chorus/messages"
	"chorus/ps"
)

// A worker runs tasks on one device, for one term. All that it keeps is a cache.
type worker struct {
	*plan
	device gpu.Device
	runner *transformer.Runner

	weights      []cachedWeights // for each component
	gradient     gpu.Tensor
	gradientLoan string

	// The newest task, so that a repeat is answered and not computed again.
	call   uint64
	result *messages.TaskResult
}

type cachedWeights struct {
	tensor gpu.Tensor
	loan   string // the first that it was copied from
}

func newWorker(p *plan, device gpu.Device) *worker {
	return &worker{
		plan:    p,
		device:  device,
		runner:  transformer.NewRunner(p.model, device, settings.Kind(p.Precision, device.Info()), p.MicroBatchTokens),
		weights: make([]cachedWeights, p.Components),
	}
}

func (w *worker) Handle(ctx context.Context, in *messages.Envelope) []*messages.Envelope {
	if in.Call < w.call || in.GetCancel() != nil {
		return nil
	}
	if err := w.reserve(); err != nil {
		return refuse(in, err)
	}
	if in.GetReserve() != nil {
		return answerDone(in, &messages.Done{})
	}
	if in.Call > w.call || w.result == nil {
		w.call = in.Call
		traffic := &messages.Traffic{}
		var err error
		if w.result, err = w.run(ctx, in, traffic); err != nil {
			return refuse(in, err)
		}
		w.result.Traffic = traffic
	}
	return answer(in, &messages.Envelope{Body: &messages.Envelope_TaskResult{TaskResult: w.result}})
}

// reserve makes room for every component's weights, since validation mixes them all.
func (w *worker) reserve() error {
	if w.gradient.Present() {
		return nil
	}
	for z := range w.weights {
		if err := w.allocate(&w.weights[z].tensor); err != nil {
			return err
		}
	}
	if err := w.runner.Reserve(w.workload); err != nil {
		return err
	}
	return w.allocate(&w.gradient)
}

func (w *worker) allocate(vector *gpu.Tensor) (err error) {
	if !vector.Present() {
		*vector, err = gpu.NewVector(w.device, w.model.Size)
	}
	return err
}

func (w *worker) run(ctx context.Context, in *messages.Envelope, traffic *messages.Traffic) (*messages.TaskResult, error) {
	task := in.GetTask()
	pairs, err := w.host.PairsOf(task)
	if err != nil {
		return nil, err
	}
	weights := make([]gpu.Tensor, len(task.GetWeights()))
	for i, vector := range task.GetWeights() {
		tensor, release, err := w.borrowWeights(ctx, int(task.Component)+i, vector, traffic)
		if err != nil {
			return nil, err
		}
		defer release()
		weights[i] = tensor
	}

	switch task.GetKind() {
	case messages.Task_KIND_SCORE:
		return w.score(ctx, weights[0], pairs)
	case messages.Task_KIND_GRADIENT:
		return w.differentiate(ctx, weights[0], pairs, in)
	case messages.Task_KIND_DECODE:
		return w.decode(ctx, weights, task)
	case messages.Task_KIND_SAMPLE:
		return w.sample(ctx, weights, task)
	default:
		return nil, fmt.Errorf("%s has no task of kind %v", in.To, task.GetKind())
	}
}

// borrowWeights uses weights in place if they lie whole on this device, and
// otherwise copies them once.
func (w *worker) borrowWeights(ctx context.Context, z int, vector *messages.Vector, traffic *messages.Traffic) (tensor gpu.Tensor, release func(), err error) {
	first := vector.Loans[0]
	if len(vector.Loans) == 1 && first.Node == w.host.Node && !w.lossy() {
		if tensor, release, err = w.host.loans.borrow(first.Name, w.device); err != nil || tensor.Buffer.Device() == w.device {
			return tensor, release, err
		}
		release()
	}

	cached := &w.weights[z]
	if cached.loan != first.Name {
		cached.loan = ""
		if err := w.host.pull(ctx, cached.tensor, vector, ps.Range{To: w.model.Size}, w.lossy(), traffic); err != nil {
			return gpu.Tensor{}, nil, err
		}
		if w.lossy() {
			w.device.Round(cached.tensor)
		}
		cached.loan = first.Name
	}
	return cached.tensor, func() {}, nil
}

func examples(pairs []*messages.Pair) []transformer.Example {
	examples := make([]transformer.Example, len(pairs))
	for i, pair := range pairs {
		examples[i] = transformer.Example{Source: pair.Source, Target: pair.Target, Cut: pair.Cut}
	}
	return examples
}

func (w *worker) score(ctx context.Context, weights gpu.Tensor, pairs []*messages.Pair) (*messages.TaskResult, error) {
	scores, err := w.runner.Score(ctx, weights, examples(pairs))
	if err != nil {
		return nil, err
	}
	result := &messages.TaskResult{LogProbs: make([]float32, len(scores))}
	for i, tokens := range scores {
		var sum float64
		for _, logProb := range tokens {
			sum += float64(logProb)
		}
		result.LogProbs[i] = float32(sum)
	}
	return result, nil
}

func (w *worker) differentiate(ctx context.Context, weights gpu.Tensor, pairs []*messages.Pair, in *messages.Envelope) (*messages.TaskResult, error) {
	task, s := in.GetTask(), w.Settings
	batch := examples(pairs)
	for i := range batch {
		batch[i].Weight = task.PairWeights[i]
		batch[i].DropoutKey = randomKey(s.Seed, keyDropout, in.Step, int64(task.Component), int64(task.FirstPair)+int64(i))
	}

	w.host.loans.recall(w.gradientLoan)
	name := inboxName(shardName(int(task.Component), 0), in.Term, in.Step)
	gradient, release, inPlace := w.host.loans.claim(name, w.device)
	filled := false
	if inPlace {
		defer func() { release(filled) }()
	} else {
		gradient, name = w.gradient, loanName(in.To, "gradient", in.Term, int64(in.Call))
	}
	regularisation := transformer.Regularisation{Dropout: float32(s.Dropout), Smoothing: float32(s.LabelSmoothing)}
	loss, err := w.runner.Gradient(ctx, weights, gradient, batch, regularisation)
	if err == nil && !inPlace { // or else the rest of the backward pass would count as the network's time
		err = w.device.Record().Wait()
	}
	if err != nil {
		return nil, err
	}
	if filled = true; !inPlace {
		w.gradientLoan = name
		w.host.loans.lend(name, gradient)
	}
	return &messages.TaskResult{Gradient: w.host.lent(name, gradient.Cols), LogProb: loss.LogProb}, nil
}

func (w *worker) decode(ctx context.Context, weights []gpu.Tensor, task *messages.Task) (*messages.TaskResult, error) {
	sources, logPriors := make([][]int32, len(task.Pairs)), make([][]float64, len(task.Pairs))
	for i, pair := range task.Pairs {
		sources[i], logPriors[i] = pair.Source, pair.LogPriors
	}
	if len(weights) == 1 {
		logPriors = nil
	}
	options := search.Options{Beam: max(1, int(task.Beam)), NBest: 1, LengthPenalty: task.LengthPenalty, Mix: mixture.Mix(task.Mix)}
	translations, err := search.Translate(ctx, w.runner, weights, sources, logPriors, options)
	if err != nil {
		return nil, err
	}
	result := &messages.TaskResult{}
	for _, best := range translations {
		result.Translations = append(result.Translations, &messages.Pair{Target: best[0].Tokens})
	}
	return result, nil
}

// sample keeps within the corpus's longest target, for which there is room to learn from.
func (w *worker) sample(ctx context.Context, weights []gpu.Tensor, task *messages.Task) (*messages.TaskResult, error) {
	n := len(task.Pairs)
	sources, logPriors, keys := make([]transformer.Source, n), make([][]float64, n), make([]uint64, n)
	for i, pair := range task.Pairs {
		sources[i] = transformer.Source{Tokens: pair.Source, MaxSteps: min(search.MaxSteps(len(pair.Source)), w.workload.LongestTarget)}
		logPriors[i], keys[i] = pair.LogPriors, pair.SampleKey
	}
	draws, err := search.Sample(ctx, w.runner, weights, sources, logPriors, keys)
	if errors.Is(err, search.ErrNotFinite) {
		draws, err = make([]search.Draw, n), nil
	}
	result := &messages.TaskResult{}
	for _, draw := range draws {
		result.Translations = append(result.Translations, &messages.Pair{Target: draw.Tokens, Cut: draw.Cut, LogPriors: draw.LogPosterior})
	}
	return result, err
}

func (w *worker) Close() {
	w.host.loans.recall(w.gradientLoan)
	w.runner.Close()
	for _, cached := range append(w.weights, cachedWeights{tensor: w.gradient}) {
		if cached.tensor.Present() {
			w.device.Free(cached.tensor.Buffer)
		}
	}
}
