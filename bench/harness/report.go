package harness

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// A Table is Markdown whose first column is text and whose others are figures.
type Table struct{ strings.Builder }

// NewTable starts a table, below a caption unless that is empty.
func NewTable(caption string, columns ...string) *Table {
	t := &Table{}
	if caption != "" {
		t.WriteString(caption + "\n\n")
	}
	t.Row(columns...)
	t.WriteString("|---|" + strings.Repeat("--:|", len(columns)-1) + "\n")
	return t
}

// Row adds a row.
func (t *Table) Row(cells ...string) { t.Rowf("%s", strings.Join(cells, " | ")) }

// Rowf adds a row from a format that has " | " between its cells.
func (t *Table) Rowf(format string, values ...any) {
	t.WriteString("| " + fmt.Sprintf(format, values...) + " |\n")
}

// A Report is a table of measurements and their targets.
type Report struct {
	*Table
	// Missed names each target that is not met.
	Missed error
}

// NewReport starts a report with these columns of measurements.
func NewReport(measured ...string) *Report {
	return &Report{Table: NewTable("", slices.Concat([]string{"What"}, measured, []string{"Target", "Result"})...)}
}

// Note adds a row that has no target.
func (r *Report) Note(what string, measured ...string) {
	r.Row(slices.Concat([]string{what}, measured, []string{"", ""})...)
}

// Judge adds a row that has a target.
func (r *Report) Judge(what, target string, met bool, measured ...string) {
	r.Row(slices.Concat([]string{what}, measured, []string{target, Outcome(met)})...)
	if !met {
		r.Missed = errors.Join(r.Missed, fmt.Errorf("%s: %s, and the target is %s", what, strings.Join(measured, " and "), target))
	}
}

// Outcome is the word for a target that is met or missed.
func Outcome(met bool) string {
	if met {
		return "pass"
	}
	return "FAIL"
}

// Percent rounds down, so that a miss never prints as the target.
func Percent(share float64) string { return fmt.Sprintf("%.1f%%", math.Floor(1000*share)/10) }

// Quantile interpolates between the two nearest values.
func Quantile(values []float64, share float64) float64 {
	sorted, place := slices.Sorted(slices.Values(values)), share*float64(len(values)-1)
	below := int(place)
	return sorted[below] + (place-float64(below))*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}
