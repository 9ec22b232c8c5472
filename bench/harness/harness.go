// Package harness holds what the benchmarks and recipes share: running programs, reading their results, and tables.
// What returns no error here fails through package must.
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

	"chorus/bench/must"
)

// A Bench is the chorus program to measure, and a temporary folder to work in.
type Bench struct {
	Chorus, Dir string
	// Context ends at a signal.
	Context context.Context
}

// Path names a file in the temporary folder.
func (b *Bench) Path(name string) string { return filepath.Join(b.Dir, name) }

// Command returns a command of chorus, which is killed if the Context ends.
func (b *Bench) Command(args ...string) *exec.Cmd {
	return exec.CommandContext(b.Context, b.Chorus, args...)
}

// Run runs a command of chorus to its end.
func (b *Bench) Run(args ...string) { Output(b.Command(args...)) }

// Prepare returns a new folder of prepared data.
func (b *Bench) Prepare(pairs string, flags ...string) string {
	dir := filepath.Join(must.Get(os.MkdirTemp(b.Dir, "data-")), "prepared")
	b.Run(append([]string{"prepare", pairs, "-o", dir}, flags...)...)
	return dir
}

// ChooseParts reads the value of a -parts flag. An empty one chooses all.
func ChooseParts(list string, all []string) []string {
	if list == "" {
		return all
	}
	chosen := strings.Split(list, ",")
	for _, name := range chosen {
		if !slices.Contains(all, name) {
			must.Failf("-parts has %q, but takes only %s", name, strings.Join(all, ", "))
		}
	}
	return chosen
}

// MeasureParts goes on after a part has failed, since the others are slow to repeat.
func (b *Bench) MeasureParts(names []string, measure func(name string)) (err error) {
	for _, name := range names {
		start := time.Now()
		if failure := must.Catch(func() { measure(name) }); failure != nil {
			log.Printf("%s: %v", name, failure)
			err = errors.Join(err, fmt.Errorf("the part %s was not measured whole", name))
		}
		if b.Context.Err() != nil {
			break
		}
		log.Printf("%s took %s", name, time.Since(start).Round(time.Second))
	}
	return errors.Join(err, b.Context.Err())
}
