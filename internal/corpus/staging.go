package corpus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"

	"chorus/internal/private"
)

const (
	// stagingPrefix begins the name of a folder in which data is being made.
	stagingPrefix = ".chorus-preparing-"
	// dataFolder, inside it, is renamed to the destination.
	dataFolder = "data"
	// keepPaused is how long the interrupted work for another destination is left alone.
	keepPaused = 30 * 24 * time.Hour
)

// staging is a folder beside the destination, and named after it. A process that works in it holds its lock.
type staging struct {
	name        string // the destination as the user gave it
	destination string
	root        string
	lock        *flock.Flock
	denied      private.Denied // to the finished data
}

// newStaging refuses a destination that could not take the data, before any work is done. It makes nothing.
func newStaging(dir string) (*staging, error) {
	if dir == "" {
		return nil, errors.New("no folder was given for the prepared data")
	}
	destination, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if resolved, err := filepath.EvalSymlinks(destination); err == nil {
		destination = resolved
	}
	name := fmt.Sprintf("%s%016x", stagingPrefix, xxh3.HashStringSeed(filepath.Base(destination), uint64(os.Geteuid())))
	s := &staging{name: dir, destination: destination, root: filepath.Join(filepath.Dir(destination), name)}
	return s, s.checkDestination()
}

// claim makes or finds the folder and locks it. It waits for another process that is preparing the same destination.
func (s *staging) claim(ctx context.Context, notice func(string)) error {
	if err := os.MkdirAll(filepath.Dir(s.root), 0o777); err != nil {
		return err
	}
	s.removeLeftovers(notice)
	for waited := false; ; {
		if err := os.Mkdir(s.root, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("cannot write beside %s: %w", s.name, err)
		}
		if info, err := os.Lstat(s.root); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is in the way of preparing %s: remove it", s.root, s.name)
		}
		var err error
		switch s.lock, err = lockFolder(s.root); {
		case s.lock != nil, err != nil: // where locks fail, nobody can take this folder for a leftover either
			return nil
		case !waited:
			notice(fmt.Sprintf("waiting for another process that is preparing %s", s.name))
			waited = true
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// lockFolder returns nil if another process holds the folder, or has just removed it.
func lockFolder(dir string) (*flock.Flock, error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if free, err := lock.TryLock(); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if !free {
		return nil, err
	}
	held, _ := lock.Stat()
	if now, _ := os.Stat(dir); !os.SameFile(held, now) {
		return nil, lock.Unlock()
	}
	return lock, nil
}

// removeLeftovers frees the space of work that cannot be resumed, or was given up long ago. What it cannot remove is
// in nobody's way.
func (s *staging) removeLeftovers(notice func(string)) {
	parent := filepath.Dir(s.root)
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), stagingPrefix) {
			continue
		}
		root := filepath.Join(parent, entry.Name())
		lock, _ := lockFolder(root)
		if lock == nil {
			continue
		}
		switch saved, err := os.Stat(filepath.Join(root, journalFile)); {
		case errors.Is(err, fs.ErrNotExist), err == nil && time.Since(saved.ModTime()) > keepPaused:
			_ = os.RemoveAll(root)
		case root != s.root:
			notice(fmt.Sprintf("%s holds an interrupted preparation of other data: delete it if that will not be resumed", root))
		}
		_ = lock.Unlock()
	}
}

// empty leaves only a new data folder. The journal goes first, so that none is left without its files.
func (s *staging) empty() error {
	entries, err := os.ReadDir(s.root)
	err = errors.Join(err, os.RemoveAll(filepath.Join(s.root, journalFile)))
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.root, entry.Name())))
	}
	return errors.Join(err, os.Mkdir(filepath.Join(s.root, dataFolder), 0o777))
}

func isInterruption(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// release keeps the folder if the error is one after which its saved work can go on. It says what to do about a full
// disk, and returns any other error, and nil, as it is.
func (s *staging) release(err error) error {
	_, unsaved := os.Stat(filepath.Join(s.root, journalFile))
	keep := unsaved == nil && (isInterruption(err) || errors.Is(err, errMemory))
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if !errors.Is(err, full) {
			continue
		}
		next := "or choose another disk, and prepare it again"
		if keep = unsaved == nil; keep {
			next = fmt.Sprintf("and the same command resumes, or delete %s to give up", s.root)
		}
		err = fmt.Errorf("cannot write %s (%w): free some space %s", s.name, full, next)
		break
	}
	if !keep {
		_ = os.Remove(filepath.Join(s.root, journalFile))
		_ = os.RemoveAll(s.root) // the next Prepare tries again
	}
	if s.lock != nil {
		_ = s.lock.Unlock()
	}
	return err
}
