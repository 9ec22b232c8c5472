package marian

import (
	"errors"

	"chorus/internal/corpus/vocab"
)

// Tokenizer is a pair of vocabularies with the place of each id in the embeddings of a MarianMT folder.
type Tokenizer struct {
	Pair vocab.Pair
	// SourceRows and TargetRows hold, by Chorus's id, the id in the folder's vocab.json.
	SourceRows, TargetRows []int32
	// SourceSize and TargetSize are the rows of the folder's embeddings, <pad> included.
	SourceSize, TargetSize int
	SourcePad, TargetPad   int32
	// Separate tells that the target has ids of its own, in target_vocab.json.
	Separate bool
}

// ReadTokenizer reads the tokeniser of a folder. An empty from or to is taken from tokenizer_config.json.
func ReadTokenizer(dir, from, to string) (Tokenizer, error) {
	return Tokenizer{}, errors.ErrUnsupported
}

// WriteTokenizer writes the files of a MarianTokenizer that has one vocab.json, with </s> first and <pad> last.
func WriteTokenizer(dir string, pair vocab.Pair) (Tokenizer, error) {
	return Tokenizer{}, errors.ErrUnsupported
}
