package generate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"chorus/internal/corpus/store"
	"chorus/internal/disk"
	"chorus/internal/run"
)

// A pairWriter pairs DATA's sources with their translations, in order. Each folder of DATA
// gives one of the same sources, documents and development pairs.
type pairWriter struct {
	term   *run.Term
	plan   Distillation
	inputs []store.Folder
	retag  func(source []int32) []int32
	count  int64

	// The folder at hand, and how many of its pairs are written. data is nil at the end.
	index int
	at    int64
	data  *store.Data
	out   *store.Writer
}

// openPairWriter goes on from the last save in the term's folder. The caller must Close it, also after an error.
// retag returns a source as the student is to read it.
func openPairWriter(term *run.Term, plan Distillation, inputs []store.Folder, retag func(source []int32) []int32) (*pairWriter, error) {
	w := &pairWriter{term: term, plan: plan, inputs: inputs, retag: retag}
	if now, err := Inputs(inputs); err != nil {
		return w, err
	} else if !slices.Equal(now, plan.Inputs) {
		return w, fmt.Errorf("the translating in %s was started on other data", term.Dir())
	}
	return w, w.openNext()
}

// written counts the pairs of all folders.
func (w *pairWriter) written() int64 { return w.count }

// left is how many pairs the folder at hand still lacks. It is 0 only at the end.
func (w *pairWriter) left() int64 {
	if w.data == nil {
		return 0
	}
	return w.data.Pairs - w.at
}

func (w *pairWriter) name() string { return fmt.Sprintf("partial-%d", w.index+1) }

func (w *pairWriter) partial() string { return filepath.Join(w.term.Dir(), w.name()) }

func (w *pairWriter) bookmark() string { return w.partial() + ".json" }

// openNext passes over the folders that are whole.
func (w *pairWriter) openNext() (err error) {
	for outputs := w.plan.Outputs(w.term.Dir()); w.index < len(outputs); w.index++ {
		if w.data, err = store.Open(w.inputs[w.index].Dir); err != nil {
			return err
		}
		if !disk.Exists(outputs[w.index].Dir) {
			return w.resume()
		}
		w.count += w.data.Pairs
		if err := w.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (w *pairWriter) resume() error {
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
	w.at, w.count = saved.Count, w.count+saved.Count
	return nil
}

// sides are where a stored pair has the teacher's source, and its translation.
func (w *pairWriter) sides(pair *store.Pair) (source, target *[]int32) {
	if w.plan.Reverse {
		return &pair.Target, &pair.Source
	}
	return &pair.Source, &pair.Target
}

// source returns the sentence that comes so many after the next to be written.
func (w *pairWriter) source(ahead int64) ([]int32, error) {
	pair, err := w.data.Train.At(w.at + ahead)
	source, _ := w.sides(&pair)
	return *source, err
}

// add writes the next pair. A folder's last one publishes it.
func (w *pairWriter) add(translation []int32) error {
	pair, err := w.data.Train.At(w.at)
	if err != nil {
		return err
	}
	source, target := w.sides(&pair)
	*source, *target = w.retag(*source), translation
	if err := w.out.Train.AddToDocument(pair, !w.data.Train.DocumentStarts(w.at)); err != nil {
		return err
	}
	if w.at, w.count = w.at+1, w.count+1; w.at < w.data.Pairs {
		return nil
	}
	return w.publish()
}

func (w *pairWriter) publish() error {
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
	if err := w.term.Publish(w.name(), w.plan.Outputs(w.term.Dir())[w.index].Dir); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(w.bookmark()), w.Close()); err != nil {
		return err
	}
	w.index++
	return w.openNext()
}

// save makes what is written outlast a crash.
func (w *pairWriter) save() error {
	if w.data == nil {
		return nil
	}
	bookmark, err := w.out.Train.Bookmark()
	if err != nil {
		return err
	}
	if err := disk.System.SyncDir(w.partial()); err != nil {
		return err
	}
	return w.term.WriteFile(w.name()+".json", disk.JSON(bookmark))
}

// Close saves nothing.
func (w *pairWriter) Close() (err error) {
	if w.out != nil {
		w.out.Close()
	}
	if w.data != nil {
		err = w.data.Close()
	}
	w.data, w.out = nil, nil
	return err
}
