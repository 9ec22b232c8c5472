package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"chorus/gpu/cuda/trace"
)

// A child is a program whose error output is shown only if it fails.
type child struct {
	*exec.Cmd
	stderr strings.Builder
}

func newChild(ctx context.Context, program string, args ...string) *child {
	c := &child{Cmd: exec.CommandContext(ctx, program, args...)}
	c.Stderr = &c.stderr
	c.WaitDelay = time.Second // torch.compile's workers can outlive the script, and hold its pipes
	return c
}

// trace has the child write a trace of its card to a file, unless that is "".
func (c *child) trace(file string) {
	c.Env = append(os.Environ(), trace.FileVariable+"="+file)
}

// start first shrinks this process and resets its peak, which on Linux a child's would start from.
func (c *child) start() error {
	debug.FreeOSMemory()
	// Where this fails there is nothing to reset, or a card is being measured and memory is not.
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
	return c.Start()
}

// explain may be called once the child has been waited for.
func (c *child) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w\n%s", c.Cmd, err, c.stderr.String())
}

// megabytes converts the ru_maxrss of getrusage.
func megabytes(maxRSS int64) float64 {
	if runtime.GOOS == "darwin" {
		return float64(maxRSS) / 1e6
	}
	return float64(maxRSS) * 1024 / 1e6
}
