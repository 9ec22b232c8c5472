package speed

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"chorus/bench/harness"
	"chorus/internal/corpus/store"
	"chorus/internal/nmt/transformer"
)

//go:embed *.py
var scripts embed.FS

// A job tells a script what model to build.
type job struct {
	Shape   transformer.Shape `json:"shape"`
	Threads int               `json:"threads"`
	Compile bool              `json:"compile"`
	Beam    int               `json:"beam"`

	Components int     `json:"components"`
	Dropout    float64 `json:"dropout"`
	Smoothing  float64 `json:"smoothing"`
	Device     string  `json:"device"`
}

// jobLike describes the model that a run trained.
func (b *bench) jobLike(r *chorusRun) job {
	s := r.settings
	return job{Shape: r.model.Shape, Threads: b.threads, Components: s.Components, Dropout: s.Dropout, Smoothing: s.LabelSmoothing, Device: "cpu"}
}

func (j job) mode() string {
	if j.Compile {
		return "compiled"
	}
	return "eager"
}

// compiledChoices are eager's best number of sub-batches and the next higher, since compiling makes a sub-batch cheaper.
func compiledChoices(choices []int, eagersBest int) []int {
	best := slices.Index(choices, eagersBest)
	return choices[best:min(best+2, len(choices))]
}

// A peer is a running script, which waits between its turns.
type peer struct {
	Parameters int `json:"parameters"`

	process  *harness.Process
	requests io.WriteCloser
	answers  *json.Decoder
}

type request struct {
	Batches    [][]store.Pair `json:"batches"`
	SubBatches int            `json:"sub_batches"`
	Untimed    bool           `json:"untimed"`
}

type answer struct {
	Seconds float64 `json:"seconds"`
	MaxRSS  int64   `json:"max_rss"` // since the script began
}

// findPackages notes the versions of Python's packages.
func (b *bench) findPackages(ctx context.Context, packages ...string) error {
	for _, name := range packages {
		var version string
		if err := b.askPython(ctx, &version, "-c", "import sys, json, importlib.metadata as m; print(json.dumps(m.version(sys.argv[1])))", name); err != nil {
			return fmt.Errorf("-python must name a Python that has %s: %w", name, err)
		}
		b.versions[name] = version
	}
	return nil
}

func (b *bench) startPeer(ctx context.Context, script string, j job) (*peer, error) {
	model, err := transformer.New(j.Shape)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	jobPath := b.Path("job.json")
	if err := os.WriteFile(jobPath, text, 0o600); err != nil {
		return nil, err
	}
	p, c := &peer{}, exec.CommandContext(ctx, b.python, b.Path(script), jobPath)
	if p.requests, err = c.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := c.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if p.process, err = b.startLean(c); err != nil {
		return nil, err
	}
	p.answers = json.NewDecoder(answers)
	if err := p.answers.Decode(p); err != nil {
		return nil, errors.Join(err, p.end())
	}
	if p.Parameters != model.Count() {
		return nil, errors.Join(fmt.Errorf("the models differ: Chorus's has %d parameters and PyTorch's %d", model.Count(), p.Parameters), p.end())
	}
	return p, nil
}

func (p *peer) warmUp(batches [][]store.Pair, subBatches int) error {
	_, err := p.ask(request{batches, subBatches, true})
	return err
}

func (p *peer) turn(batches [][]store.Pair, subBatches int) (answer, error) {
	return p.ask(request{batches, subBatches, false})
}

func (p *peer) ask(r request) (a answer, _ error) {
	err := json.NewEncoder(p.requests).Encode(r)
	if err == nil {
		err = p.answers.Decode(&a)
	}
	if err != nil {
		return a, errors.Join(err, p.end())
	}
	return a, nil
}

// end returns the script's failure, with its log.
func (p *peer) end() error {
	_ = p.requests.Close()
	return p.process.Wait()
}

// close ends a script whose answers have all been read.
func (p *peer) close() { _ = p.end() }
