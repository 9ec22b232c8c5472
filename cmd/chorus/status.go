package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"chorus/internal/corpus"
	"chorus/internal/corpus/store"
	"chorus/internal/launch"
)

// plainInterval is the time between status lines when stderr is no terminal.
const plainInterval = 10 * time.Second

// A statusLine shows how work is going on stderr: as a bar on a terminal, and
// otherwise as a plain line now and then.
type statusLine struct {
	out      io.Writer
	progress *mpb.Progress
	bar      *mpb.Bar
	text     atomic.Value
	printed  time.Time
}

func onTerminal() bool { return term.IsTerminal(int(os.Stderr.Fd())) }

// newStatusLine starts a bar that is full at total, or a spinner if that is 0.
func newStatusLine(total int64) *statusLine {
	s := &statusLine{out: os.Stderr, printed: time.Now()}
	if !onTerminal() {
		return s
	}
	s.text.Store("")
	s.progress = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(24))
	s.out = s.progress
	var style mpb.BarFillerBuilder = mpb.BarStyle()
	if total == 0 {
		style = mpb.SpinnerStyle().PositionLeft()
	}
	s.bar = s.progress.New(0, style, mpb.PrependDecorators(decor.Any(func(decor.Statistics) string { return s.text.Load().(string) })))
	s.bar.SetTotal(total, false) // given late, so that the bar stays when it is full
	return s
}

func (s *statusLine) show(done int64, text string) {
	if s.bar != nil {
		s.text.Store(text)
		s.bar.SetCurrent(done)
	} else if time.Since(s.printed) >= plainInterval {
		s.printed = time.Now()
		s.print(text)
	}
}

// print writes a lasting line above the bar.
func (s *statusLine) print(line string) { _, _ = fmt.Fprintln(s.out, printable(line)) }

func (s *statusLine) close() {
	if s.bar != nil {
		s.bar.Abort(true)
		s.progress.Wait()
	}
}

// A reporter shows on stderr what package launch reports.
type reporter struct{ status *statusLine }

func (r *reporter) Notice(text string) {
	if r.status == nil {
		notice(text)
	} else {
		r.status.print(text)
	}
}

func (r *reporter) Progress(text string) {
	if r.status == nil {
		r.status = newStatusLine(0)
	}
	if text != "" {
		r.status.show(0, text)
		return
	}
	r.status.close()
	r.status = nil
}

func (r *reporter) Prepared(text launch.Text, manifest store.Manifest, dir string) {
	for _, file := range slices.Concat(manifest.Files, manifest.DevFiles) {
		r.Notice(describeRows(file, text.Unit()))
	}
	languages := manifest.From + " to " + manifest.To
	if text.Monolingual {
		languages = manifest.To + " alone"
	}
	r.Notice(fmt.Sprintf("prepared %d training and %d development %s, %s, in %s", manifest.Pairs, manifest.DevPairs, text.Unit(), languages, dir))
	if text.DocumentColumn != "" {
		r.Notice(fmt.Sprintf("the training pairs form %d documents", cmp.Or(manifest.Documents, manifest.Pairs)))
	}
}

func describeRows(file store.File, unit string) string {
	parts := []string{fmt.Sprintf("%s: %d %s", file.Name, file.Pairs, unit)}
	if file.HeldOut > 0 {
		parts = append(parts, fmt.Sprintf("%d held out", file.HeldOut))
	}
	for _, reason := range slices.Sorted(maps.Keys(file.Dropped)) {
		if reason == corpus.OtherPart {
			parts = append(parts, fmt.Sprintf("%d in other parts", file.Dropped[reason]))
		} else {
			parts = append(parts, fmt.Sprintf("%d dropped (%s)", file.Dropped[reason], reason))
		}
	}
	return strings.Join(parts, ", ")
}
