package prepare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"chorus/bench/harness"
	"chorus/internal/corpus"
	"chorus/internal/corpus/read"
	"chorus/internal/corpus/store"
)

// A trial is what was measured on one corpus. Times are by the clock.
type trial struct {
	pairs, kept                   int64
	preparing                     time.Duration
	peakBytes                     int64
	start, resume, resumeFromText time.Duration
}

func (b bench) measure(ctx context.Context, seeds []read.Pair, pairs int64) (t trial, err error) {
	// The data lies where train would have put it, so that the run can be resumed from the text too.
	text, run, data := b.Path("pairs.tsv"), b.Path("run"), b.Path("run/data")
	defer func() { err = errors.Join(err, os.RemoveAll(text), os.RemoveAll(run)) }()
	log.Printf("generating %d pairs", pairs)
	if err := generate(ctx, text, seeds, pairs); err != nil {
		return t, err
	}

	prepare := b.command(ctx, "prepare", text, "-o", data, "--memory", strconv.Itoa(memoryBudget), "--json")
	prepare.Stderr = os.Stderr
	started := time.Now()
	output, err := prepare.Output()
	if err != nil {
		return t, fmt.Errorf("prepare: %w", err)
	}
	t = trial{pairs: pairs, preparing: time.Since(started), peakBytes: prepare.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10}
	var manifest store.Manifest
	if err := json.Unmarshal(output, &manifest); err != nil {
		return t, err
	}
	if t.kept = manifest.Pairs + manifest.DevPairs; manifest.Files[0].Dropped[corpus.Duplicate] > 0 {
		return t, errors.New("the generated pairs are not distinct")
	}

	if t.start, err = b.untilFirstStep(ctx, data, run); err == nil {
		t.resume, err = b.untilFirstStep(ctx, data, run)
	}
	if err == nil {
		t.resumeFromText, err = b.untilFirstStep(ctx, text, run)
	}
	return t, err
}

func (b bench) command(ctx context.Context, arguments ...string) *exec.Cmd {
	return b.Command(ctx, append(arguments, "--threads", strconv.Itoa(b.threads))...)
}

// untilFirstStep times train until it has logged a new step, and then stops it as Ctrl-C would.
func (b bench) untilFirstStep(ctx context.Context, input, run string) (time.Duration, error) {
	before, started := stepsLogged(run), time.Now()
	train, err := b.Start(b.command(ctx, "train", input, "-o", run))
	if err != nil {
		return 0, err
	}
	err = train.Await("a step", 5*time.Millisecond, func() bool { return stepsLogged(run) > before })
	elapsed := time.Since(started)
	if ending := train.Stop(os.Interrupt); err == nil && train.ProcessState.ExitCode() != 128+int(syscall.SIGINT) {
		err = errors.Join(errors.New("train did not stop cleanly"), ending)
	}
	return elapsed, err
}

func stepsLogged(run string) int {
	steps, _, _ := harness.Records(run) // a damaged log has none, and the wait for one fails
	return len(steps)
}
