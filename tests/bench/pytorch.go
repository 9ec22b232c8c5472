package main

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

	child    *child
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

func (b *bench) findPackages(ctx context.Context, packages []string) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(packages))) {
		c := newChild(ctx, b.python, "-c", "import sys, importlib.metadata as m; print(m.version(sys.argv[1]))", name)
		version, err := c.Output()
		if err != nil {
			return fmt.Errorf("-python must name a Python that has %s: %w", name, c.explain(err))
		}
		b.versions[name] = strings.TrimSpace(string(version))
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
	jobPath := filepath.Join(b.dir, "job.json")
	if err := os.WriteFile(jobPath, text, 0o600); err != nil {
		return nil, err
	}
	p := &peer{child: newChild(ctx, b.python, filepath.Join(b.dir, script), jobPath)}
	if p.requests, err = p.child.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := p.child.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.child.start(); err != nil {
		return nil, err
	}
	p.answers = json.NewDecoder(answers)
	if err := p.answers.Decode(p); err != nil {
		return nil, p.failed(err)
	}
	if p.Parameters != model.Count() {
		return nil, p.failed(fmt.Errorf("the models differ: Chorus's has %d parameters and PyTorch's %d", model.Count(), p.Parameters))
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
		return a, p.failed(err)
	}
	return a, nil
}

func (p *peer) failed(err error) error {
	_ = p.requests.Close()
	return p.child.explain(errors.Join(err, p.child.Wait()))
}

// close ends the script, whose answers have all been read.
func (p *peer) close() {
	_ = p.requests.Close()
	_ = p.child.Wait()
}
