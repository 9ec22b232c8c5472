//go:build linux

package console

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"chorus/internal/console/web"
	"chorus/internal/monitor/history"
	"chorus/internal/run"
	"chorus/messages"
	"chorus/tests/fixture"
)

// pastSteps is an admin service that knows only a run's history.
type pastSteps struct{ index *history.Index }

func (p pastSteps) Call(_ context.Context, endpoint string, _, response any) (err error) {
	var answer any
	switch endpoint {
	case "status":
		answer = messages.Status{State: messages.StateEnded}
	case "shares":
		answer = messages.Shares{}
	case "history":
		answer, err = p.index.Read()
	}
	text, encoding := json.Marshal(answer)
	return errors.Join(err, encoding, json.Unmarshal(text, response))
}

func writeSteps(b *testing.B, steps int64, components int) (runDir string) {
	runDir = b.TempDir()
	file, err := os.Create(filepath.Join(runDir, "metrics.jsonl"))
	fixture.Must(b, err)
	buffer, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	record := run.TrainingRecord{Loss: 3, TargetTokens: 1000, Seconds: 1, Phases: run.Phases{MStep: 1}, Components: make([]run.ComponentRecord, components)}
	for record.Step = 1; record.Step <= steps; record.Step++ {
		for z := range record.Components {
			record.Components[z] = run.ComponentRecord{Loss: run.Measure(2 + 2*random.Float64()), TargetTokens: 100}
		}
		fixture.Must(b, json.NewEncoder(buffer).Encode(record))
	}
	fixture.Must(b, errors.Join(buffer.Flush(), file.Close()))
	return runDir
}

// BenchmarkAMillionSteps times the page from its link to its curves, once the history has been indexed.
func BenchmarkAMillionSteps(b *testing.B) {
	const components = 10
	page, index := newTab(b), history.New(writeSteps(b, 1_000_000, components))
	_, err := index.Read()
	fixture.Must(b, err)
	server, err := web.Listen("127.0.0.1:0")
	fixture.Must(b, err)
	go func() { _ = server.Serve(b.Context(), pastSteps{index}) }() // the page would not load
	for b.Loop() {
		page.open("about:blank")
		page.open(server.Link())
		page.await(`all("#loss-chart .curve").length == %d && texts("#loss-chart text").includes("1M")`, components+1)
	}
}
