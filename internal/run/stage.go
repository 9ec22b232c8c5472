package run

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"chorus/internal/private"
)

// A stage is the staging folder of one term, through which it changes the run.
// The folder is made once, in enter. When it is gone, the term has ended.
type stage struct {
	disk     disk
	run, dir string
	number   int64
	names    atomic.Int64
	// metrics is held while metrics.jsonl is written.
	metrics sync.Mutex
}

func newStage(disk disk, run string, number int64) *stage {
	return &stage{disk: disk, run: run, dir: filepath.Join(run, stagingDir, numberName(number)), number: number}
}

// fenced returns a path to a name in the run that leads through the staging
// folder, and so leads nowhere once a successor has moved that. It must not be cleaned.
func (s *stage) fenced(name string) string { return s.dir + "/../../" + name }

// scratch returns a new name in the staging folder.
func (s *stage) scratch() string { return filepath.Join(s.dir, numberName(s.names.Add(1))) }

// remove deletes from the staging folder. What it cannot delete, a successor will.
func (s *stage) remove(path string) { _ = s.disk.RemoveAll(path) }

func (s *stage) deposed() error {
	return fmt.Errorf("%w in %s: its term, %d, has ended", ErrDeposed, s.run, s.number)
}

// explain puts the cause in place of an error that is only its symptom.
func (s *stage) explain(err error) error {
	if absent(s.dir) {
		return s.deposed()
	}
	return explainFullDisk(s.run, err)
}

// enter makes the staging folder and fences all older terms.
func (s *stage) enter() error {
	staging := filepath.Dir(s.dir)
	if err := s.disk.Mkdir(staging); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := os.Lstat(staging); err == nil && !info.IsDir() {
		// Fenced paths would lead out of the run.
		return fmt.Errorf("%s must be a plain folder, not a link or a file: remove it", staging)
	}
	if err := s.disk.Mkdir(s.dir); err != nil {
		return err
	}
	// A successor creates its term file and then lists staging folders; this term
	// has created its folder and now looks for that file. One sees the other.
	if !absent(termPath(s.run, s.number+1)) {
		return s.deposed()
	}
	list, err := entries(staging)
	if err != nil {
		return err
	}
	for _, entry := range list {
		number, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), previousSuffix), 10, 64)
		if err != nil || number >= s.number {
			continue
		}
		// Its holder may be leaving by itself.
		if err := s.discard(filepath.Join(stagingDir, entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}

	snapshots, err := entries(filepath.Join(s.run, snapshotsDir))
	if err != nil {
		return err
	}
	for _, entry := range snapshots {
		if name, ok := strings.CutSuffix(entry.Name(), previousSuffix); ok {
			if err := s.settle(filepath.Join(snapshotsDir, name)); err != nil {
				return err
			}
		}
	}
	if err := s.settle(ModelDir); err != nil {
		return err
	}
	return s.explain(nil)
}

// leave fences this term's own writes, and then deletes what they left.
func (s *stage) leave() error {
	if err := s.disk.Rename(s.dir, s.dir+previousSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.remove(s.dir + previousSuffix)
	return nil
}

// discard deletes a name from the run all at once.
func (s *stage) discard(name string) error {
	scratch := s.scratch()
	defer s.remove(scratch)
	return s.disk.Rename(filepath.Join(s.run, name), scratch)
}

// move gives a fenced path a name in the run, durably.
func (s *stage) move(path, name string) error {
	parent := filepath.Dir(name)
	if absent(s.fenced(parent)) {
		if err := s.disk.Mkdir(s.fenced(parent)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := s.disk.SyncDir(s.run); err != nil {
			return err
		}
	}
	if err := s.disk.Rename(path, s.fenced(name)); err != nil {
		return err
	}
	return s.disk.SyncDir(s.fenced(parent))
}

// publishFile creates or replaces a file of the run all at once.
func (s *stage) publishFile(name string, fill func(io.Writer) error) error {
	scratch := s.scratch()
	defer s.remove(scratch)
	if err := writeFile(s.disk, scratch, fill); err != nil {
		return err
	}
	return s.move(scratch, name)
}

// publishFolder creates or replaces a model folder. At every moment the old or
// the new one is whole, under its name or that name with previousSuffix.
func (s *stage) publishFolder(name string, d Description, progress []byte, source Source) error {
	scratch := s.scratch()
	defer s.remove(scratch)
	if err := writeFolder(s.disk, scratch, d, progress, source); err != nil {
		return err
	}
	// A model is copied out of its run, and a copy keeps these permissions.
	if err := private.Like(s.run).Apply(scratch); err != nil {
		return err
	}
	if err := s.settle(name); err != nil {
		return err
	}
	if absent(s.fenced(name)) {
		return s.move(scratch, name)
	}
	err := s.disk.Exchange(scratch, s.fenced(name))
	if err == nil {
		return s.disk.SyncDir(s.fenced(filepath.Dir(name)))
	}
	if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// The old folder waits outside staging, which a successor would delete.
	if err = s.move(s.fenced(name), name+previousSuffix); err == nil {
		err = s.move(scratch, name)
	}
	return errors.Join(err, s.settle(name))
}

// settle deals with a folder that has stepped aside: it goes if its replacement
// has arrived, and otherwise comes back.
func (s *stage) settle(name string) error {
	previous := name + previousSuffix
	switch {
	case !exists(s.fenced(previous)):
		return nil
	case exists(s.fenced(name)):
		return s.discard(previous)
	default:
		return s.move(s.fenced(previous), name)
	}
}
