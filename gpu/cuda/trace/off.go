//go:build !cupti

package trace

import (
	"errors"
	"os"
)

// Start refuses to trace.
func Start(int, func() error) (Tracer, error) {
	if os.Getenv(FileVariable) != "" {
		return nil, errors.New(FileVariable + " is set, but only the program that make gpu-check builds can trace")
	}
	return nil, nil
}
