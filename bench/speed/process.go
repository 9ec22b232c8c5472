package speed

import (
	"encoding/json"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"

	"chorus/bench/harness"
	"chorus/bench/must"
	"chorus/gpu/cuda/trace"
)

// traced has a command write a trace of its card to a file, unless that is "".
func traced(c *exec.Cmd, file string) *exec.Cmd {
	c.Env = append(os.Environ(), trace.FileVariable+"="+file)
	return c
}

// startLean first shrinks this process and resets its peak memory, which on Linux a child's would start from.
func (b *bench) startLean(c *exec.Cmd) *harness.Process {
	debug.FreeOSMemory()
	// Where this fails there is nothing to reset, or a card is being measured and memory is not.
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
	return b.Start(c)
}

// askPython runs Python, and decodes the JSON that it prints.
func (b *bench) askPython(answer any, args ...string) {
	must.Do(json.Unmarshal(harness.Output(exec.CommandContext(b.Context, b.python, args...)), answer))
}

// megabytes converts the ru_maxrss of getrusage.
func megabytes(maxRSS int64) float64 {
	if runtime.GOOS == "darwin" {
		return float64(maxRSS) / 1e6
	}
	return float64(maxRSS) * 1024 / 1e6
}
