// Package trace records when each kernel of a CUDA device ran, beside the least that
// it had to do. Recording needs a program that was built with the tag cupti.
package trace

import (
	"fmt"
	"slices"
)

// FileVariable names the file that gets a trace, as a JSON list of Span.
const FileVariable = "CHORUS_CUDA_TRACE"

// Products is the name of all cuBLAS's kernels.
const Products = "cuBLAS"

// Beside is the one kernel that runs beside the queue. A trace leaves it out.
const Beside = "sum_bags"

// Steps is the most training steps in a trace.
const Steps = 32

// A StepCounter counts training steps by their kernels' names. Muon launches adam many times, so a step is
// known to be over only when the next forward pass begins.
type StepCounter struct {
	steps   int
	updated bool
}

// Add takes the next kernel, and returns how many steps are over.
func (c *StepCounter) Add(name string) int {
	if name == "adam" {
		c.updated = true
	} else if name == "embed" && c.updated {
		c.steps, c.updated = c.steps+1, false
	}
	return c.steps
}

// Work is a kernel or product that was queued.
type Work struct {
	Name string
	// Bytes counts each operand once for reading and once for writing, as it is used.
	Bytes, FLOPs int
}

// A Span is a kernel, or all the products between two kernels, as the card ran it.
type Span struct {
	Work
	// In nanoseconds. Busy leaves out the gaps between products.
	Start, End, Busy int64
	Launches         int
}

// A Tracer is told of one device's work, in order. It writes its file when it is
// closed, or has seen enough.
type Tracer interface {
	Queued(Work)
	Close() error
}

// Match joins the work that was queued with the kernels that ran, both in order. A
// product may take several kernels, whose names are cuBLAS's own.
func Match(queued []Work, runs []Span) (spans []Span, _ error) {
	runs = slices.DeleteFunc(slices.Clone(runs), func(run Span) bool { return run.Name == Beside })
	ours := map[string]bool{}
	for _, work := range queued {
		ours[work.Name] = true
		if last := len(spans) - 1; work.Name == Products && last >= 0 && spans[last].Name == Products {
			spans[last].Bytes += work.Bytes
			spans[last].FLOPs += work.FLOPs
		} else {
			spans = append(spans, Span{Work: work})
		}
	}
	for i := range spans {
		s := &spans[i]
		for len(runs) > 0 && ((s.Name == Products && !ours[runs[0].Name]) || (s.Name == runs[0].Name && s.Launches == 0)) {
			if s.Launches++; s.Launches == 1 {
				s.Start = runs[0].Start
			}
			s.Busy += runs[0].End - max(runs[0].Start, min(s.End, runs[0].End))
			s.End, runs = max(s.End, runs[0].End), runs[1:]
		}
		if s.Launches == 0 {
			return nil, fmt.Errorf("the trace has no run of %s, which was queued in place %d", s.Name, i)
		}
	}
	return spans, nil
}
