package resumable

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"chorus/internal/disk"
	"chorus/internal/private"
)

func partialPath(path string) string { return path + ".partial" }

func journalPath(path string) string {
	dir, name := filepath.Split(path)
	return dir + "." + name + ".chorus-journal"
}

// Open begins the file at path, or goes on with it. settings name all that decides the output beside the items, and
// other ones cannot resume the work. The output is no more open to other users than the files and folders of inputs.
// Open changes nothing if it refuses.
func Open(ctx context.Context, path string, settings map[string]string, inputs ...string) (*Output, error) {
	for _, name := range []string{path, partialPath(path)} {
		if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
			return nil, foreign(name)
		}
	}
	denied := private.Of(path, inputs...)
	journal, err := lockJournal(journalPath(path), denied)
	if errors.Is(err, errLocked) {
		return nil, fmt.Errorf("%s is in use: another command is writing it", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot write beside %s: %w", path, err)
	}
	o := &Output{path: path, journal: journal, denied: denied, items: xxh3.New(), replay: replay{hash: xxh3.New()}}
	if err := o.recover(ctx, settings); err != nil {
		return nil, errors.Join(err, o.Close())
	}
	return o, nil
}

func foreign(path string) error {
	return fmt.Errorf("%s exists, and is not as this command left it: move it away, or choose another name for the output", path)
}

// current is the file that holds the output.
func (o *Output) current() string {
	if o.finished {
		return o.path
	}
	return partialPath(o.path)
}

func (o *Output) madeOtherwise(how string) error {
	return fmt.Errorf("%s was made %s: give the same as before, choose another name for the output, or delete that file to start again", o.current(), how)
}

// recover finds what is done, and readies the files for more.
func (o *Output) recover(ctx context.Context, settings map[string]string) error {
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

func (o *Output) verify(ctx context.Context, settings map[string]string) error {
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
func (o *Output) begin(settings map[string]string) error {
	line, err := json.Marshal(heading{version, settings})
	if err == nil {
		err = o.cutBack()
	}
	if err == nil {
		_, err = o.journal.Write(append(line, '\n'))
	}
	return errors.Join(err, o.journal.Sync(), disk.System.SyncDir(filepath.Dir(o.path)))
}

// cutBack opens the partial file, and drops what follows the last good mark.
func (o *Output) cutBack() (err error) {
	if o.partial, err = o.denied.OpenFile(partialPath(o.path), os.O_WRONLY|os.O_CREATE|os.O_APPEND); err != nil {
		return err
	}
	return errors.Join(o.journal.Truncate(o.journalBytes), o.partial.Truncate(o.last.Bytes))
}

// Close leaves no file that holds no work.
func (o *Output) Close() (err error) {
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
