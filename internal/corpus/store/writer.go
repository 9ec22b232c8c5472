package store

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"chorus/internal/corpus/vocab"
	"chorus/internal/disk"
)

// shardPairs bounds a writer's memory at a few MiB of lengths, and puts 41 billion pairs into under 10,000 files.
const shardPairs = 1 << 22

const writeBuffer = 1 << 18

// Writer fills an empty folder with pairs. The folder is prepared data only once Finish has succeeded.
type Writer struct {
	Train, Dev *PairWriter

	dir          string
	vocabularies vocab.Pair
}

// NewWriter returns a writer into dir, which must exist. The caller must Close it.
func NewWriter(dir string, vocabularies vocab.Pair) *Writer {
	list := func(name string) *PairWriter {
		return &PairWriter{dir: dir, name: name, vocabularies: vocabularies, shardPairs: shardPairs, digest: sha256.New()}
	}
	return &Writer{Train: list(trainName), Dev: list(devName), dir: dir, vocabularies: vocabularies}
}

// Finish writes the vocabularies and the manifest, with the given account of the input, and syncs every file.
func (w *Writer) Finish(files, devFiles []File) (Manifest, error) {
	if err := errors.Join(w.Train.endShard(), w.Dev.endShard()); err != nil {
		return Manifest{}, err
	}
	source, target := w.vocabularies.Source.Bytes(), w.vocabularies.Target.Bytes()
	parts := fmt.Appendf(nil, "%x %x %x %x", sha256.Sum256(source), sha256.Sum256(target), w.Train.digest.Sum(nil), w.Dev.digest.Sum(nil))
	manifest := Manifest{
		Version: Version, From: w.vocabularies.From, To: w.vocabularies.To,
		Pairs: w.Train.count, DevPairs: w.Dev.count,
		SourceTokens: w.Train.sourceTokens, TargetTokens: w.Train.targetTokens,
		LongestSource: max(w.Train.longestSource, w.Dev.longestSource),
		LongestTarget: max(w.Train.longestTarget, w.Dev.longestTarget),
		Files:         files, DevFiles: devFiles,
		Fingerprint: fmt.Sprintf("%x", sha256.Sum256(parts)),
	}
	if w.Train.continuing > 0 {
		manifest.Documents = w.Train.count - w.Train.continuing
	}
	text, err := index{
		Format: formatName, Manifest: manifest,
		SourceVocabularyHash: hashOf(source), TargetVocabularyHash: hashOf(target),
		ShardPairs: w.Train.shardPairs, TrainShards: w.Train.shards, DevShards: w.Dev.shards,
	}.marshal()
	if err == nil {
		err = disk.Create(disk.System, filepath.Join(w.dir, vocab.SourceFile), 0, disk.Bytes(source))
	}
	if err == nil {
		err = disk.Create(disk.System, filepath.Join(w.dir, vocab.TargetFile), 0, disk.Bytes(target))
	}
	if err == nil {
		err = disk.Create(disk.System, filepath.Join(w.dir, ManifestFile), 0, disk.Bytes(text))
	}
	return manifest, err
}

// Close releases the files of a writer that did not finish. After Finish it does nothing.
func (w *Writer) Close() {
	for _, list := range []*PairWriter{w.Train, w.Dev} {
		if list.file != nil {
			_ = list.file.Close() // the shard is abandoned
			list.file = nil
		}
	}
}

// PairWriter appends to one list of pairs.
type PairWriter struct {
	dir, name    string
	vocabularies vocab.Pair
	shardPairs   int64

	count, sourceTokens, targetTokens int64
	continuing                        int64 // pairs that start no document
	longestSource, longestTarget      int
	digest                            hash.Hash // of every record and its length
	shards                            []shardEntry

	// The open shard.
	file    *os.File
	out     *bufio.Writer
	hash    *xxh3.Hasher
	size    int64
	lengths []byte // of its records, as uvarints
	record  []byte
}

// Add appends a pair that starts a document. After an error the writer can only be closed.
func (w *PairWriter) Add(pair Pair) error { return w.AddToDocument(pair, false) }

// AddToDocument is Add for a pair that, if it continues, is in the same document as the one before.
func (w *PairWriter) AddToDocument(pair Pair, continues bool) error {
	continues = continues && w.count > 0
	if !fits(pair, w.vocabularies) {
		return fmt.Errorf("pair %d holds EOS or an id outside its vocabulary", w.count)
	}
	if w.file == nil {
		if err := w.startShard(); err != nil {
			return err
		}
	}
	w.record = appendRecord(w.record[:0], record{pair, continues}, w.count)
	if _, err := w.out.Write(w.record); err != nil {
		return err
	}
	_, _ = w.hash.Write(w.record) // hashes never fail
	w.size += int64(len(w.record))
	w.lengths = binary.AppendUvarint(w.lengths, uint64(len(w.record)))
	w.record = binary.LittleEndian.AppendUint32(w.record, uint32(len(w.record)))
	w.digest.Write(w.record)

	w.count++
	if continues {
		w.continuing++
	}
	w.sourceTokens += int64(len(pair.Source))
	w.targetTokens += int64(len(pair.Target))
	w.longestSource = max(w.longestSource, len(pair.Source))
	w.longestTarget = max(w.longestTarget, len(pair.Target))
	if w.count%w.shardPairs == 0 {
		return w.endShard()
	}
	return nil
}

func (w *PairWriter) startShard() error {
	file, err := os.Create(shardPath(w.dir, w.name, len(w.shards)))
	if err != nil {
		return err
	}
	w.file, w.out, w.hash, w.size = file, bufio.NewWriterSize(file, writeBuffer), xxh3.New(), int64(len(magic))
	w.lengths = w.lengths[:0]
	_, err = w.out.WriteString(magic)
	return err
}

func (w *PairWriter) endShard() error {
	if w.file == nil {
		return nil
	}
	put := func(number uint64) {
		_, _ = w.out.Write(binary.LittleEndian.AppendUint64(w.out.AvailableBuffer(), number)) // Flush repeats the error
		w.size += offsetSize
	}
	offset := uint64(len(magic))
	put(offset)
	for rest := w.lengths; len(rest) > 0; {
		length, size := binary.Uvarint(rest)
		offset, rest = offset+length, rest[size:]
		put(offset)
	}
	put(w.hash.Sum64())
	w.shards = append(w.shards, shardEntry{Bytes: w.size, Hash: formatHash(w.hash.Sum64())})
	err := errors.Join(w.out.Flush(), w.file.Sync(), w.file.Close())
	w.file = nil
	return err
}
