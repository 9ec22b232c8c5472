package corpus

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"chorus/internal/corpus/clean"
	"chorus/internal/corpus/read"
	"chorus/internal/disk"
	"chorus/internal/private"
)

const (
	// rejectsName is the tape that collects the lines of Options.Rejects.
	rejectsName   = "rejects"
	rejectsHeader = "file\tline\treason\ttext\n"
)

// appendReject appends one line: the file, the line, the reason, and then the sides or the cells of the row.
func appendReject(out []byte, name string, r *row) []byte {
	out = append(appendCell(out, name), '\t')
	out = append(strconv.AppendInt(out, r.Line, 10), '\t')
	out = append(out, r.reason...)
	if r.Source != "" && r.Target != "" {
		return append(appendCell(append(appendCell(append(out, '\t'), r.Source), '\t'), r.Target), '\n')
	}
	for cell := range strings.SplitSeq(r.Source+r.Target, "\t") {
		out = appendCell(append(out, '\t'), cell)
	}
	return append(out, '\n')
}

// appendCell escapes with a backslash whatever a terminal or a spreadsheet would act on, and invalid bytes.
func appendCell(out []byte, text string) []byte {
	if start := strings.TrimLeft(text, " "); start != "" && strings.ContainsAny(start[:1], `=+-@"`) {
		out = append(out, '\\')
	}
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == '\\' || !strconv.IsGraphic(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.Quote(text[:size])
			out = append(out, quoted[1:len(quoted)-1]...)
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}

// checkRejects refuses, before any work, a place that cannot be written or holds something other than earlier rejects.
func (o Options) checkRejects(dir string) error {
	if o.Rejects == "" {
		return nil
	}
	refuse := func(why string) error { return fmt.Errorf("--rejects %s %s: name another file", o.Rejects, why) }
	parent := filepath.Dir(o.Rejects)
	for _, path := range o.Paths() {
		switch {
		case sameFile(path, o.Rejects), path == "-" && sameFile("/dev/stdin", o.Rejects):
			return refuse("is an input")
		case isBelow(parent, path):
			return refuse("is in a folder of inputs, and would be read as one")
		}
	}
	if sameFile(dir, parent) || sameFile(dir, o.Rejects) {
		return refuse("must lie outside the prepared data")
	}
	info, err := os.Stat(o.Rejects)
	switch {
	case o.Rejects == "-":
		return refuse("would not be stdout, which is /dev/stdout")
	case errors.Is(err, fs.ErrNotExist):
		err = unix.Access(parent, unix.W_OK)
	case err != nil:
	case info.IsDir():
		return refuse("is a folder")
	case info.Mode().IsRegular() && info.Size() > 0 && !holdsRejects(o.Rejects):
		return refuse("exists and holds something else")
	default:
		err = unix.Access(o.Rejects, unix.W_OK)
	}
	if err != nil {
		return refuse(fmt.Sprintf("cannot be written (%v)", err))
	}
	return nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	if firstErr == nil && secondErr == nil {
		return os.SameFile(first, second)
	}
	a, firstErr = filepath.Abs(a)
	b, secondErr = filepath.Abs(b)
	return firstErr == nil && secondErr == nil && a == b
}

// isBelow reports whether a folder is root, or is searched as a part of it.
func isBelow(dir, root string) bool {
	dir, err := filepath.Abs(dir)
	for ; err == nil && !sameFile(dir, root); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) || strings.HasPrefix(filepath.Base(dir), ".") {
			return false
		}
	}
	return err == nil
}

func holdsRejects(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // opening a pipe would wait
	}
	head, _ := disk.ReadStart(path, int64(len(rejectsHeader)))
	return string(head) == rejectsHeader
}

func (p *preparation) writeRejects(denied private.Denied) error {
	if p.Rejects == "" {
		return nil
	}
	file, err := denied.OpenFile(p.Rejects, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err == nil {
		_, err = io.Copy(file, io.MultiReader(strings.NewReader(rejectsHeader), p.tape(rejectsName).reader(0)))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("--rejects: %w", err)
	}
	return nil
}

// The reasons for dropping a pair that packages read and clean do not have. Only LowScore is a loss.
const (
	Duplicate = "duplicate"
	Excluded  = "excluded"
	OtherPart = "in another part"
	LowScore  = "low score"
)

// fewPairs in a part say too little about the rest of their file.
const fewPairs = 100

// lossError is a file that loses too much. The rejects are written all the same, since they show why.
type lossError struct{ error }

func (o Options) checkLoss(report read.Report) error {
	remedies := maps.Clone(clean.Remedies)
	remedies[LowScore] = "check that its lines are aligned, or lower --min-score"
	if o.Monolingual {
		remedies[clean.OtherLanguage] = fmt.Sprintf("monolingual text must be in %s, the target language of the vocabularies: "+
			"take those of the other direction, or give --any-language", o.To)
	}
	if err := report.Check(*o.MaxLoss, remedies); err != nil {
		return lossError{fmt.Errorf("%w (--max-loss 1 takes what is left)", err)}
	}
	return nil
}

// checkEncoded judges a file by all its losses. A part has encoded and scored only its share, which stands for the rest.
func (o Options) checkEncoded(report read.Report) error {
	others := report.Dropped[OtherPart]
	own := report.Pairs + report.Dropped[Duplicate] + report.Dropped[read.TooLong] + report.Dropped[LowScore]
	if others > 0 && own >= fewPairs {
		report.Dropped = maps.Clone(report.Dropped)
		for _, reason := range []string{read.TooLong, LowScore} {
			unseen := int64(float64(others) * float64(report.Dropped[reason]) / float64(own))
			report.Dropped[reason] += unseen
			report.Dropped[OtherPart] -= unseen
		}
	}
	return o.checkLoss(report)
}
