package vocab

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"chorus/internal/corpus/vocab/spm"
)

// The names of a MarianTokenizer's special tokens.
const (
	EOSName     = "</s>"
	UnknownName = "<unk>"
	PadName     = "<pad>"
)

// importTag begins the file of an imported vocabulary: field 200 of the model, an spm.Import. The model follows as it
// was given, so that it keeps the fields that Chorus does not know.
var importTag = protowire.AppendTag(nil, 200, protowire.BytesType)

// importEnd sets the trainer's vocab_size to 0. The library ignores that, but a Chorus that knows nothing of the
// extension refuses the file, where it could otherwise take the model's ids for the vocabulary's.
var importEnd = encode(&spm.Model{Trainer: &spm.Trainer{VocabSize: proto.Int32(0)}})

// Conventions are the settings of a MarianTokenizer that change its ids or its text.
type Conventions struct {
	// PlainSpecials, or split_special_tokens, cuts the name of a special token like any other text.
	PlainSpecials bool
	// TidySpaces, or clean_up_tokenization_spaces, decodes with no space before punctuation and English clitics.
	TidySpaces bool
}

// imported cuts and joins text as a MarianTokenizer does.
type imported struct {
	Conventions
	*foreign
	model []byte
	names []string
	ids   map[string]int32 // by name, without EOS
}

// Import returns the vocabulary that cuts text with any SentencePiece model, and gives each piece the place of its
// name in names, or Unknown. The names begin with EOSName and UnknownName.
func Import(model []byte, names []string, conventions Conventions) (*Vocabulary, error) {
	// Stored files have the conventions before the names, which one message would reverse.
	extension := append(encode(&spm.Import{PlainSpecials: &conventions.PlainSpecials, TidySpaces: &conventions.TidySpaces}), encode(&spm.Import{Names: names})...)
	return parseImported(slices.Concat(importTag, protowire.AppendBytes(nil, extension), model, importEnd))
}

func parseImported(file []byte) (_ *Vocabulary, err error) {
	extension, size := protowire.ConsumeBytes(file[len(importTag):])
	model, complete := bytes.CutSuffix(file[len(importTag)+max(size, 0):], importEnd)
	given := &spm.Import{}
	if size < 0 || !complete || proto.Unmarshal(extension, given) != nil {
		return nil, errNoMessage
	}
	if number, _, size := protowire.ConsumeTag(given.ProtoReflect().GetUnknown()); size > 0 {
		return nil, fmt.Errorf("it has a setting, number %d, that needs a newer Chorus", number)
	}
	m := &imported{Conventions: Conventions{given.GetPlainSpecials(), given.GetTidySpaces()}, model: model, names: given.Names, ids: map[string]int32{}}
	for id, name := range m.names {
		if _, repeated := m.ids[name]; repeated || name == PadName {
			return nil, fmt.Errorf("%.40q cannot have the id %d", name, id)
		}
		m.ids[name] = int32(id)
	}
	if len(m.names) <= Unknown || m.names[EOS] != EOSName || m.names[Unknown] != UnknownName {
		return nil, fmt.Errorf("its ids do not begin with %s and %s", EOSName, UnknownName)
	}
	delete(m.ids, EOSName)
	if m.foreign, err = parseForeign(model); err != nil {
		return nil, err
	}
	v := &Vocabulary{kind: m.cutter.kind, file: file, imported: m, texts: make([]string, len(m.names))}
	for id := Unknown + 1; id < len(m.names); id++ {
		text, special := m.surfaces[m.names[id]]
		if !special {
			text = m.names[id]
		}
		v.texts[id] = text
	}
	return v, nil
}

// Lossless reports whether Decode gives back all that Encode was given, as it does unless the vocabulary is imported.
func (v *Vocabulary) Lossless() bool { return v.imported == nil }

// Export returns the SentencePiece model and the settings with which a MarianTokenizer cuts text into v's pieces.
func (v *Vocabulary) Export() (model []byte, conventions Conventions) {
	if v.imported != nil {
		return v.imported.model, v.imported.Conventions
	}
	return v.file, Conventions{PlainSpecials: true}
}

// Tag returns the tag of a target language, such as ">>fra<<", with which text begins, if it has an id. Otherwise
// it returns "".
func (v *Vocabulary) Tag(text string) string {
	if tag := leadingTag(text); v.imported != nil && v.imported.ids[tag] > Unknown {
		return tag
	}
	return ""
}

func leadingTag(text string) string {
	if !strings.HasPrefix(text, ">>") {
		return ""
	}
	if end := strings.Index(text, "<<"); end >= 0 {
		return text[:end+len("<<")]
	}
	return ""
}

// encode gives Unknown for the name of any special token, since neither EOS nor <pad> can stand inside a sentence.
func (m *imported) encode(text string) (ids []int32) {
	add := func(name string) { ids = append(ids, max(m.ids[name], Unknown)) }
	for text != "" {
		part, special := text, ""
		if !m.PlainSpecials {
			part, special = untilSpecial(text)
		}
		text = text[len(part)+len(special):]
		tag := leadingTag(part)
		if tag != "" {
			add(tag)
		}
		m.cut(part[len(tag):], add)
		if special != "" {
			add(special)
		}
	}
	return ids
}

func untilSpecial(text string) (before, special string) {
	for i := range len(text) {
		if text[i] != '<' {
			continue
		}
		for _, name := range [...]string{EOSName, UnknownName, PadName} {
			if strings.HasPrefix(text[i:], name) {
				return text[:i], name
			}
		}
	}
	return text, ""
}

// finish turns joined pieces into text.
func (m *imported) finish(text string) string {
	text = string([]rune(text))                                                              // U+FFFD for each stray byte
	isSpace := func(r rune) bool { return unicode.IsSpace(r) || r >= '\x1c' && r <= '\x1f' } // as in Python
	text = strings.TrimFunc(strings.ReplaceAll(text, spaceMark, " "), isSpace)
	if m.TidySpaces {
		for _, loose := range [...]string{" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"} {
			text = strings.ReplaceAll(text, loose, strings.TrimSpace(loose))
		}
	}
	return text
}
