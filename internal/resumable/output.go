package resumable

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"chorus/internal/private"
)

// An output is the files of one job, held by one process.
type output struct {
	replay
	path     string
	journal  *os.File
	partial  *os.File // nil if the output was finished
	finished bool
	denied   private.Denied
}

func partialPath(path string) string { return path + ".partial" }

func journalPath(path string) string {
	dir, name := filepath.Split(path)
	return dir + "." + name + ".chorus-journal"
}

// open changes nothing if it refuses.
func open(ctx context.Context, path string, settings map[string]string, denied private.Denied) (*output, error) {
	for _, name := range []string{path, partialPath(path)} {
		if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
			return nil, foreign(name)
		}
	}
	journal, err := lockJournal(journalPath(path), denied)
	if errors.Is(err, errLocked) {
		return nil, fmt.Errorf("%s is in use: another command is writing it", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot write beside %s: %w", path, err)
	}
	o := &output{path: path, journal: journal, denied: denied, replay: replay{hash: xxh3.New()}}
	if err := o.recover(ctx, settings); err != nil {
		return nil, errors.Join(err, o.close())
	}
	return o, nil
}

func foreign(path string) error {
	return fmt.Errorf("%s exists, and is not as this command left it: move it away, or choose another name for the output", path)
}

// current is the file that holds the output.
func (o *output) current() string {
	if o.finished {
		return o.path
	}
	return partialPath(o.path)
}

func (o *output) madeOtherwise(how string) error {
	return fmt.Errorf("%s was made %s: give the same as before, choose another name for the output, or delete that file to start again", o.current(), how)
}

// recover finds what is done, and readies the files for more.
func (o *output) recover(ctx context.Context, settings map[string]string) error {
	_, err := os.Lstat(o.path)
	o.finished = err == nil
	info, err := os.Lstat(o.current())
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && info.Size() == 0 && !o.finished:
		return o.begin(settings)
	case err != nil:
		return err
	}
	if err := o.verify(ctx, settings); err != nil || o.finished {
		return err
	}
	return o.cutBack()
}

func (o *output) verify(ctx context.Context, settings map[string]string) error {
	journal := bufio.NewReader(o.journal)
	h, length, err := readHeading(journal)
	switch {
	case err != nil:
		return err
	case length == 0:
		return foreign(o.current())
	case h.Version != version:
		return fmt.Errorf("%s has format version %d, but this Chorus reads version %d: use the one that began it", o.journal.Name(), h.Version, version)
	}
	file, err := os.Open(o.current())
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	o.journalBytes = int64(length)
	if err := o.follow(ctx, journal, bufio.NewReader(file)); err != nil {
		return err
	}
	if o.finished && !o.whole {
		return foreign(o.path)
	}
	if list := differences(h.Settings, settings); list != "" {
		return o.madeOtherwise("with other settings (" + list + ")")
	}
	return nil
}

// begin puts the heading on the disk before any output, which would otherwise be taken for somebody else's.
func (o *output) begin(settings map[string]string) error {
	line, err := json.Marshal(heading{version, settings})
	if err == nil {
		err = o.cutBack()
	}
	if err == nil {
		_, err = o.journal.Write(append(line, '\n'))
	}
	return errors.Join(err, o.journal.Sync(), o.syncFolder())
}

// cutBack opens the partial file, and drops what follows the last good mark.
func (o *output) cutBack() (err error) {
	if o.partial, err = o.denied.OpenFile(partialPath(o.path), os.O_WRONLY|os.O_CREATE|os.O_APPEND); err != nil {
		return err
	}
	return errors.Join(o.journal.Truncate(o.journalBytes), o.partial.Truncate(o.last.Bytes))
}

func (o *output) append(text []byte, items int64, itemsHash uint64) error {
	if _, err := o.partial.Write(text); err != nil {
		return err
	}
	_, _ = o.hash.Write(text) // hashes never fail
	o.last = mark{Items: items, Bytes: o.last.Bytes + int64(len(text)), ItemsHash: itemsHash}
	o.last.Check = o.last.check(o.hash)
	return binary.Write(o.journal, binary.LittleEndian, o.last)
}

func (o *output) publish() error {
	if err := errors.Join(o.partial.Sync(), o.journal.Sync()); err != nil {
		return err
	}
	if _, err := os.Lstat(o.path); err == nil { // it may have come while the work went on
		return foreign(o.path)
	}
	if err := os.Rename(o.partial.Name(), o.path); err != nil {
		return err
	}
	o.finished = true
	return o.syncFolder()
}

func (o *output) syncFolder() error {
	folder, err := os.Open(filepath.Dir(o.path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// close leaves no file that holds no work.
func (o *output) close() (err error) {
	unused := o.partial != nil && !o.finished && o.last.Items == 0
	if o.partial != nil {
		err = o.partial.Close()
	}
	if unused {
		err = errors.Join(err, os.Remove(o.partial.Name()))
	}
	if info, statErr := o.journal.Stat(); unused || statErr == nil && info.Size() == 0 {
		err = errors.Join(err, os.Remove(o.journal.Name()))
	}
	return errors.Join(err, o.journal.Close())
}
