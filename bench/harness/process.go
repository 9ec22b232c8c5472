package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"chorus/bench/must"
)

// patience is the longest that Await waits.
const patience = 10 * time.Minute

// Output runs a program to its end. Its error output is shown only if it fails.
func Output(c *exec.Cmd) []byte {
	text, err := c.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		must.Failf("%s: %w\n%s%s", c, err, text, exit.Stderr)
	}
	return must.Get(text, err)
}

// A Process runs in the background, with its error output in a file.
type Process struct {
	*exec.Cmd
	logPath string
	ended   chan struct{}
	err     error // set before ended is closed
}

// Start starts a program in the background.
func (b *Bench) Start(c *exec.Cmd) *Process {
	file := must.Get(os.CreateTemp(b.Dir, "log-"))
	c.Stderr = file
	must.Do(errors.Join(c.Start(), file.Close()))
	p := &Process{Cmd: c, logPath: file.Name(), ended: make(chan struct{})}
	go func() {
		p.err = c.Wait()
		close(p.ended)
	}()
	return p
}

// Log returns the error output so far.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// Wait waits for the process to end. An error includes its log.
func (p *Process) Wait() error {
	if <-p.ended; p.err != nil {
		return fmt.Errorf("%s: %w\n%s", p, p.err, p.Log())
	}
	return nil
}

// Stop sends a signal, and waits.
func (p *Process) Stop(signal os.Signal) error {
	_ = p.Process.Signal(signal) // it may have ended
	return p.Wait()
}

// Kill ends the process at once.
func (p *Process) Kill() { _ = p.Stop(os.Kill) }

// Await polls until something has happened, for as long as the process runs.
func (p *Process) Await(what string, interval time.Duration, happened func() bool) {
	timeout := time.After(patience)
	for !happened() {
		select {
		case <-time.After(interval):
		case <-timeout:
			must.Failf("waited %s for %s:\n%s", patience, what, p.Log())
		case <-p.ended:
			must.Failf("%s ended (%s) during the wait for %s:\n%s", p, p.ProcessState, what, p.Log())
		}
	}
}
