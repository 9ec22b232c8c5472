package vocab

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers and piece types of sentencepiece_model.proto.
const (
	modelPiece, modelTrainer, modelNormalizer, modelDenormalizer = 1, 2, 3, 5

	pieceText, pieceScore, pieceType = 1, 2, 3

	trainerKind, trainerSize, trainerSpaceAsSuffix, trainerByteFallback = 3, 4, 24, 35
	trainerUnknown, trainerBOS, trainerEOS, trainerPad                  = 40, 41, 42, 43

	normalizerName, normalizerRules, normalizerPrefix, normalizerSqueeze, normalizerEscape = 1, 2, 3, 4, 5

	typeNormal, typeUnknown, typeControl, typeUserDefined, typeUnused, typeByte = 1, 2, 3, 4, 5, 6
)

// piece is an entry of a model file.
type piece struct {
	text  string
	score float32
	kind  uint64
}

func reservedPiece(id int) piece {
	switch id {
	case EOS:
		return piece{text: EOSName, kind: typeControl}
	case Unknown:
		return piece{text: UnknownName, kind: typeUnknown}
	}
	return piece{text: byteNames()[id-firstByte], kind: typeByte}
}

var byteNames = sync.OnceValue(func() *[256]string {
	names := new([256]string)
	for b := range names {
		names[b] = fmt.Sprintf("<0x%02X>", b)
	}
	return names
})

// ranked returns pieces with falling scores.
func ranked(texts []string) []piece {
	pieces := make([]piece, len(texts))
	for i, text := range texts {
		pieces[i] = piece{text, float32(-i), typeNormal}
	}
	return pieces
}

// marshal returns the model file that has pieces, written with real spaces, after the reserved ones.
func marshal(kind Kind, prefix string, pieces []piece) []byte {
	var file message
	add := func(p piece) {
		entry := message(nil).bytes(pieceText, []byte(p.text)).float(pieceScore, p.score).number(pieceType, int64(p.kind))
		file = file.bytes(modelPiece, entry)
	}
	for id := range firstText {
		add(reservedPiece(id))
	}
	for _, p := range pieces {
		add(piece{strings.ReplaceAll(p.text, " ", spaceMark), p.score, p.kind})
	}
	trainer := message(nil).number(trainerKind, int64(kind)).number(trainerSize, int64(firstText+len(pieces))).
		number(trainerByteFallback, 1).
		number(trainerUnknown, Unknown).number(trainerBOS, -1).number(trainerEOS, EOS).number(trainerPad, -1)
	normalizer := message(nil).bytes(normalizerName, []byte("identity")).
		number(normalizerPrefix, int64(protowire.EncodeBool(prefix != ""))).
		number(normalizerSqueeze, 0).number(normalizerEscape, 1)
	return file.bytes(modelTrainer, trainer).bytes(modelNormalizer, normalizer)
}

// Parse reads what Bytes returned. Unless Import made the file, it refuses other settings or reserved ids than the
// package comment gives, since Encode would cut text differently from the library.
func Parse(file []byte) (*Vocabulary, error) {
	parse := parseOwn
	if isImported(file) {
		parse = parseImported
	}
	v, err := parse(bytes.Clone(file))
	if err != nil {
		return nil, fmt.Errorf("damaged, or not a vocabulary that Chorus made: %w", err)
	}
	return v, nil
}

// model is what a SentencePiece model file holds.
type model struct {
	pieces                            []piece
	trainer, normalizer, denormalizer spec
}

type spec map[protowire.Number]field

func readModel(file []byte, check func(id int, p piece) error) (model, error) {
	m := model{trainer: spec{trainerKind: {number: uint64(Words)}}, normalizer: spec{}, denormalizer: spec{}}
	specs := map[protowire.Number]spec{modelTrainer: m.trainer, modelNormalizer: m.normalizer, modelDenormalizer: m.denormalizer}
	err := eachField(file, func(f field) error {
		if f.id == modelPiece {
			p, err := parsePiece(f.bytes)
			m.pieces = append(m.pieces, p)
			return errors.Join(err, check(len(m.pieces)-1, p))
		}
		if spec, ok := specs[f.id]; ok {
			return eachField(f.bytes, func(f field) error { spec[f.id] = f; return nil })
		}
		return nil
	})
	return m, err
}

func parseOwn(file []byte) (*Vocabulary, error) {
	m, err := readModel(file, checkPiece)
	kind := Kind(m.trainer[trainerKind].number)
	switch {
	case err != nil:
		return nil, err
	case len(m.pieces) < MinSize || m.trainer[trainerSize].number != uint64(len(m.pieces)):
		return nil, fmt.Errorf("it is incomplete, with %d pieces", len(m.pieces))
	case kind != Words && kind != BPE && kind != Characters:
		return nil, errors.New("its type is not unigram, BPE or characters")
	case m.trainer[trainerByteFallback].number == 0:
		return nil, errors.New("it has no byte fallback")
	case m.normalizer[normalizerRules].number != 0 || m.denormalizer[normalizerRules].number != 0:
		return nil, errors.New("it normalises text")
	case m.normalizes(normalizerSqueeze) || !m.normalizes(normalizerEscape) || m.trainer[trainerSpaceAsSuffix].number != 0:
		return nil, errors.New("it treats white space differently")
	}
	prefix := ""
	if m.normalizes(normalizerPrefix) {
		prefix = " "
	}
	return newVocabulary(kind, prefix, file, m.pieces)
}

func parsePiece(entry []byte) (piece, error) {
	p := piece{kind: typeNormal}
	err := eachField(entry, func(f field) error {
		switch f.id {
		case pieceText:
			p.text = string(f.bytes)
		case pieceScore:
			p.score = math.Float32frombits(uint32(f.number))
		case pieceType:
			p.kind = f.number
		}
		return nil
	})
	return p, err
}

func checkPiece(id int, p piece) error {
	if id < firstText {
		if want := reservedPiece(id); p.text != want.text || p.kind != want.kind {
			return fmt.Errorf("piece %d is %.40q in place of %q", id, p.text, want.text)
		}
		return nil
	}
	if p.kind != typeNormal || p.text == "" || !utf8.ValidString(p.text) || strings.ContainsAny(p.text, " \x00") ||
		math.IsNaN(float64(p.score)) {
		return fmt.Errorf("piece %d, %.40q, is not an ordinary piece of text", id, p.text)
	}
	return nil
}

// message is a protobuf message under construction.
type message []byte

func (m message) bytes(id protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, id, protowire.BytesType), value)
}

func (m message) number(id protowire.Number, value int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, id, protowire.VarintType), uint64(value))
}

func (m message) float(id protowire.Number, value float32) message {
	return protowire.AppendFixed32(protowire.AppendTag(m, id, protowire.Fixed32Type), math.Float32bits(value))
}

// field is one field of a protobuf message. The number of a field of bytes is their length.
type field struct {
	id     protowire.Number
	number uint64
	bytes  []byte
}

func eachField(data []byte, visit func(field) error) error {
	for len(data) > 0 {
		id, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return errors.New("it is cut short, or no protobuf message")
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		f, value := field{id: id}, data[tagSize:size]
		switch kind {
		case protowire.VarintType:
			f.number, _ = protowire.ConsumeVarint(value)
		case protowire.Fixed32Type:
			bits, _ := protowire.ConsumeFixed32(value)
			f.number = uint64(bits)
		case protowire.BytesType:
			f.bytes, _ = protowire.ConsumeBytes(value)
			f.number = uint64(len(f.bytes))
		}
		if err := visit(f); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}
