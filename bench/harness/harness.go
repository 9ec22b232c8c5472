// Package harness holds what the benchmarks and recipes share: running programs, reading their results, and tables.
package harness

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Bench is the chorus program to measure, and a temporary folder to work in.
type Bench struct{ Chorus, Dir string }

// Path names a file in the temporary folder.
func (b *Bench) Path(name string) string { return filepath.Join(b.Dir, name) }

// Command returns a command of chorus, which is killed if ctx ends.
func (b *Bench) Command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, b.Chorus, args...)
}

// Run runs a command of chorus to its end.
func (b *Bench) Run(ctx context.Context, args ...string) error {
	_, err := Output(b.Command(ctx, args...))
	return err
}

// Prepare returns a new folder of prepared data.
func (b *Bench) Prepare(ctx context.Context, pairs string, flags ...string) (string, error) {
	dir, err := os.MkdirTemp(b.Dir, "data-")
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "prepared")
	return dir, b.Run(ctx, append([]string{"prepare", pairs, "-o", dir}, flags...)...)
}

// ChooseParts reads the value of a -parts flag. An empty one chooses all.
func ChooseParts(list string, all []string) ([]string, error) {
	if list == "" {
		return all, nil
	}
	chosen := strings.Split(list, ",")
	for _, name := range chosen {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("-parts has %q, but takes only %s", name, strings.Join(all, ", "))
		}
	}
	return chosen, nil
}

// MeasureParts goes on after a part has failed, since the others are slow to repeat.
func MeasureParts(ctx context.Context, names []string, measure func(name string) error) (err error) {
	for _, name := range names {
		start := time.Now()
		if failure := measure(name); failure != nil {
			log.Printf("%s: %v", name, failure)
			err = errors.Join(err, fmt.Errorf("the part %s was not measured whole", name))
		}
		if ctx.Err() != nil {
			break
		}
		log.Printf("%s took %s", name, time.Since(start).Round(time.Second))
	}
	return errors.Join(err, ctx.Err())
}
