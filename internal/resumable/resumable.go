// Package resumable writes a file that is costly to make from a stream of items, so that the work outlasts any
// interruption. It knows nothing of what the items or the output mean.
//
//	NAME.partial         the output so far, which becomes NAME by one rename
//	.NAME.chorus-journal the job's settings, and a mark for each batch; it stays, to tell that NAME is the job's own
//
// The journal is a line of JSON and then the marks, each four little-endian uint64. A mark holds a hash of all the output
// up to its place, so nothing rests on the order in which the two files reach the disk: the work goes on from the last
// mark that the output bears out.
package resumable

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/zeebo/xxh3"

	"chorus/internal/disk"
	"chorus/internal/private"
)

// An Output is a file that one process is making. Its caller goes through the items from the first: it offers each to
// Skip, hands the others to Add in order, and then calls Finish. It may work on any number of batches at once.
type Output struct {
	replay
	path     string
	journal  *os.File
	partial  *os.File // nil if the output was finished
	finished bool
	denied   private.Denied

	// seen counts the items that were skipped or added, and items hashes them.
	seen  int64
	items *xxh3.Hasher
}

// Written counts the items whose output is stored.
func (o *Output) Written() int64 { return o.last.Items }

// Finished reports whether the file has its own name, and so takes no more items.
func (o *Output) Finished() bool { return o.finished }

// Skip reports whether an earlier process has dealt with the next item. It is an error if that had other items.
func (o *Output) Skip(item string) (bool, error) {
	if o.seen == o.last.Items && !o.finished {
		return false, nil
	}
	if o.see(item); o.seen > o.last.Items || o.seen == o.last.Items && o.items.Sum64() != o.last.ItemsHash {
		return false, o.otherItems()
	}
	return true, nil
}

// Add stores the output of the next items. After an error the Output can only be closed.
func (o *Output) Add(items []string, text []byte) error {
	_, err := o.partial.Write(text)
	if err == nil {
		o.see(items...)
		_, _ = o.hash.Write(text) // hashes never fail
		o.last = mark{Items: o.seen, Bytes: o.last.Bytes + int64(len(text)), ItemsHash: o.items.Sum64()}
		o.last.Check = o.last.check(o.hash)
		err = binary.Write(o.journal, binary.LittleEndian, o.last)
	}
	if err != nil {
		return fmt.Errorf("%w: the same command resumes once that is put right", err)
	}
	return nil
}

// Finish gives the file its name, once there are no more items.
func (o *Output) Finish() error {
	switch {
	case o.seen < o.last.Items:
		return o.otherItems()
	case o.finished:
		return nil
	}
	if err := errors.Join(o.partial.Sync(), o.journal.Sync()); err != nil {
		return err
	}
	if _, err := os.Lstat(o.path); err == nil { // it may have come while the work went on
		return foreign(o.path)
	}
	err := disk.Move(disk.System, o.partial.Name(), o.path)
	o.finished = disk.Absent(o.partial.Name()) // even if the folder's sync failed
	return err
}

func (o *Output) see(items ...string) {
	for _, item := range items {
		_, _ = o.items.Write(binary.LittleEndian.AppendUint64(nil, uint64(len(item)))) // hashes never fail
		_, _ = o.items.WriteString(item)
		o.seen++
	}
}

func (o *Output) otherItems() error { return o.madeOtherwise("from other text") }
