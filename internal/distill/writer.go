package distill

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"chorus/internal/corpus/store"
)

// A Writer pairs DATA's sources with their translations, in order. Each folder of DATA
// gives one of the same sources, documents and development pairs.
type Writer struct {
	dir     string
	plan    Plan
	inputs  []store.Folder
	retag   func(source []int32) []int32
	written int64

	// The folder at hand, and how many of its pairs are written. data is nil at the end.
	index int
	at    int64
	data  *store.Data
	out   *store.Writer
}

// OpenWriter goes on from the last Save in dir. The caller must Close it, also after an error.
// retag returns a source as the student is to read it.
func OpenWriter(dir string, plan Plan, inputs []store.Folder, retag func(source []int32) []int32) (*Writer, error) {
	w := &Writer{dir: dir, plan: plan, inputs: inputs, retag: retag}
	if now, err := Inputs(inputs); err != nil {
		return w, err
	} else if !slices.Equal(now, plan.Inputs) {
		return w, fmt.Errorf("the translating in %s was started on other data", dir)
	}
	return w, w.openNext()
}

// Written counts the pairs of all folders.
func (w *Writer) Written() int64 { return w.written }

// Left is how many pairs the folder at hand still lacks. It is 0 only at the end.
func (w *Writer) Left() int64 {
	if w.data == nil {
		return 0
	}
	return w.data.Pairs - w.at
}

func (w *Writer) partial() string { return filepath.Join(w.dir, fmt.Sprintf("partial-%d", w.index+1)) }

func (w *Writer) bookmark() string { return w.partial() + ".json" }

// openNext passes over the folders that are whole.
func (w *Writer) openNext() (err error) {
	for outputs := w.plan.Outputs(w.dir); w.index < len(outputs); w.index++ {
		if w.data, err = store.Open(w.inputs[w.index].Dir); err != nil {
			return err
		}
		if !exists(outputs[w.index].Dir) {
			return w.resume()
		}
		w.written += w.data.Pairs
		if err := w.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) resume() error {
	if err := os.MkdirAll(w.partial(), 0o777); err != nil {
		return err
	}
	w.out, w.at = store.NewWriter(w.partial(), w.data.Vocabularies), 0
	var saved store.Bookmark
	if err := readJSON(w.bookmark(), &saved); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := w.out.Train.Resume(&saved); err != nil {
		return fmt.Errorf("%w: deleting %s has its pairs translated again", err, w.bookmark())
	}
	w.at, w.written = saved.Count, w.written+saved.Count
	return nil
}

// sides are where a stored pair has the teacher's source, and its translation.
func (w *Writer) sides(pair *store.Pair) (source, target *[]int32) {
	if w.plan.Reverse {
		return &pair.Target, &pair.Source
	}
	return &pair.Source, &pair.Target
}

// Source returns the sentence that comes so many after the next to be written.
func (w *Writer) Source(ahead int64) ([]int32, error) {
	pair, err := w.data.Train.At(w.at + ahead)
	source, _ := w.sides(&pair)
	return *source, err
}

// Add writes the next pair. A folder's last one publishes it.
func (w *Writer) Add(translation []int32) error {
	pair, err := w.data.Train.At(w.at)
	if err != nil {
		return err
	}
	source, target := w.sides(&pair)
	*source, *target = w.retag(*source), translation
	if err := w.out.Train.AddToDocument(pair, !w.data.Train.DocumentStarts(w.at)); err != nil {
		return err
	}
	if w.at, w.written = w.at+1, w.written+1; w.at < w.data.Pairs {
		return nil
	}
	return w.publish()
}

func (w *Writer) publish() error {
	for i := range w.data.Dev.Len() {
		pair, err := w.data.Dev.At(i)
		if err == nil {
			source, _ := w.sides(&pair)
			*source = w.retag(*source)
			err = w.out.Dev.Add(pair)
		}
		if err != nil {
			return err
		}
	}
	if _, err := w.out.Finish(w.data.Files, w.data.DevFiles); err != nil {
		return err
	}
	if err := os.Rename(w.partial(), w.plan.Outputs(w.dir)[w.index].Dir); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(w.bookmark()), w.Close()); err != nil {
		return err
	}
	w.index++
	return w.openNext()
}

// Save makes what is written outlast a crash.
func (w *Writer) Save() error {
	if w.data == nil {
		return nil
	}
	bookmark, err := w.out.Train.Bookmark()
	if err != nil {
		return err
	}
	return writeJSON(w.bookmark(), bookmark)
}

// Close saves nothing.
func (w *Writer) Close() (err error) {
	if w.out != nil {
		w.out.Close()
	}
	if w.data != nil {
		err = w.data.Close()
	}
	w.data, w.out = nil, nil
	return err
}
