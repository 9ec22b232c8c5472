package marian

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"chorus/internal/corpus/language"
	"chorus/internal/corpus/vocab"
)

const (
	tokenizerConfigFile = "tokenizer_config.json"
	tokenIDsFile        = "vocab.json"
	targetTokenIDsFile  = "target_vocab.json"
	addedTokensFile     = "added_tokens.json"

	maxSmallFileBytes = 64 << 20
)

var (
	specialTokenNames = []string{vocab.EOSName, vocab.UnknownName, vocab.PadName}
	// oneLanguage is any name but a list, such as "fr+it+es".
	oneLanguage = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,34}$`)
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

// tokenizerConfig is the part of tokenizer_config.json that bears on ids and text.
type tokenizerConfig struct {
	Class         string               `json:"tokenizer_class"`
	From          languageName         `json:"source_lang"`
	To            languageName         `json:"target_lang"`
	Separate      bool                 `json:"separate_vocabs"`
	PlainSpecials bool                 `json:"split_special_tokens"`
	TidySpaces    bool                 `json:"clean_up_tokenization_spaces"`
	EOS           tokenName            `json:"eos_token"`
	Unknown       tokenName            `json:"unk_token"`
	Pad           tokenName            `json:"pad_token"`
	Added         map[string]tokenName `json:"added_tokens_decoder,omitempty"`
}

// languageName is empty where the file has anything but a string, such as a list of languages.
type languageName string

func (n *languageName) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return nil
	}
	return json.Unmarshal(data, (*string)(n))
}

// tokenName is stored as a string, or as an object that has it as its content.
type tokenName string

func (n *tokenName) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &struct{ Content *string }{(*string)(n)})
	}
	return json.Unmarshal(data, (*string)(n))
}

// ReadTokenizer reads the tokeniser of a folder. An empty from or to is taken from tokenizer_config.json.
func ReadTokenizer(dir, from, to string) (Tokenizer, error) {
	config, err := readTokenizerConfig(dir)
	if err != nil {
		return Tokenizer{}, err
	}
	t := Tokenizer{Pair: vocab.Pair{From: cmp.Or(from, string(config.From)), To: cmp.Or(to, string(config.To))}, Separate: config.Separate}
	if err := cmp.Or(checkLanguageName(dir, "source", "--from", t.Pair.From), checkLanguageName(dir, "target", "--to", t.Pair.To)); err != nil {
		return Tokenizer{}, err
	}
	source, err := readTokenIDs(filepath.Join(dir, tokenIDsFile))
	target := source
	if err == nil && config.Separate {
		target, err = readTokenIDs(filepath.Join(dir, targetTokenIDsFile))
	}
	if err != nil {
		return Tokenizer{}, err
	}
	t.SourceRows, t.SourceSize, t.SourcePad = source.rows, len(source.rows)+1, source.pad
	t.TargetRows, t.TargetSize, t.TargetPad = target.rows, len(target.rows)+1, target.pad

	conventions := vocab.Conventions{PlainSpecials: config.PlainSpecials, TidySpaces: config.TidySpaces}
	if t.Pair.Source, err = importPieces(filepath.Join(dir, vocab.SourceFile), source.names, conventions); err != nil {
		return Tokenizer{}, err
	}
	if t.Pair.Target, err = importPieces(filepath.Join(dir, vocab.TargetFile), target.names, conventions); err != nil {
		return Tokenizer{}, err
	}
	return t, nil
}

func readTokenizerConfig(dir string) (tokenizerConfig, error) {
	path := filepath.Join(dir, tokenizerConfigFile)
	config := tokenizerConfig{EOS: vocab.EOSName, Unknown: vocab.UnknownName, Pad: vocab.PadName}
	if err := readJSON(path, &config); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config, err
	}
	if names := []string{string(config.EOS), string(config.Unknown), string(config.Pad)}; !slices.Equal(names, specialTokenNames) {
		return config, fmt.Errorf("%s: its special tokens are %.40q, but Chorus reads only %q", path, names, specialTokenNames)
	}
	added := map[tokenName]int{}
	if err := readJSON(filepath.Join(dir, addedTokensFile), &added); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config, err
	}
	for _, name := range config.Added {
		added[name] = 0
	}
	for name := range added {
		if !slices.Contains(specialTokenNames, string(name)) {
			return config, fmt.Errorf("%s: the token %.40q was added to the tokeniser, and Chorus reads only those of %s: "+
				"move it there from %s and %s", dir, name, tokenIDsFile, tokenizerConfigFile, addedTokensFile)
		}
	}
	return config, nil
}

func checkLanguageName(dir, side, flag, tag string) error {
	switch {
	case tag == "":
		return fmt.Errorf("%s does not name the %s language: give it with %s", filepath.Join(dir, tokenizerConfigFile), side, flag)
	case !oneLanguage.MatchString(tag):
		return fmt.Errorf("the %s language of %s is %.40q: give one tag with %s, such as en, or mul for several", side, dir, tag, flag)
	}
	return nil
}

// tokenIDs is a vocab.json in Chorus's order: </s>, <unk>, and then the rest as they come, without <pad>.
type tokenIDs struct {
	names []string
	rows  []int32
	pad   int32
}

func readTokenIDs(path string) (tokenIDs, error) {
	var rows map[string]int32
	if err := readJSON(path, &rows); err != nil {
		return tokenIDs{}, err
	}
	for _, name := range specialTokenNames {
		if _, ok := rows[name]; !ok {
			return tokenIDs{}, fmt.Errorf("%s has no %s, which every MarianMT vocabulary has", path, name)
		}
	}
	names, taken := make([]string, len(rows)), make([]bool, len(rows))
	for name, row := range rows {
		if row < 0 || int(row) >= len(rows) || taken[row] {
			return tokenIDs{}, fmt.Errorf("%s: %.40q has the id %d, but the ids must be 0 to %d, each once", path, name, row, len(rows)-1)
		}
		names[row], taken[row] = name, true
	}
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(specialTokenNames, name) })
	ids := tokenIDs{names: slices.Insert(names, 0, vocab.EOSName, vocab.UnknownName), pad: rows[vocab.PadName]}
	for _, name := range ids.names {
		ids.rows = append(ids.rows, rows[name])
	}
	return ids, nil
}

func importPieces(path string, names []string, conventions vocab.Conventions) (*vocab.Vocabulary, error) {
	model, err := readSmallFile(path)
	if err != nil {
		return nil, err
	}
	v, err := vocab.Import(model, names, conventions)
	if err != nil {
		return nil, fmt.Errorf("%s is not a SentencePiece model that Chorus can use: %w", path, err)
	}
	return v, nil
}

func readJSON(path string, into any) error {
	data, err := readSmallFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), into); err != nil {
		return fmt.Errorf("%s is damaged, or transformers did not write it: %w", path, err)
	}
	return nil
}

// readSmallFile refuses a pipe or a device, which might never end.
func readSmallFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxSmallFileBytes {
		return nil, fmt.Errorf("%s is not a plain file of at most %d MiB", path, maxSmallFileBytes>>20)
	}
	return os.ReadFile(path)
}

// languageNotices warns of a side whose name will match no language of the data to train on.
func languageNotices(pair vocab.Pair) (notices []string) {
	for _, side := range []struct{ name, flag, tag string }{{"source", "--from", pair.From}, {"target", "--to", pair.To}} {
		var fault string
		switch {
		case !language.Known(side.tag):
			fault = "no known language tag"
		case !language.IsOne(side.tag):
			fault = "a group of languages"
		default:
			continue
		}
		notices = append(notices, fmt.Sprintf("the %s language %q is %s: to train on files that name their languages, such as TMX, "+
			"import the model again with %s and the tag of yours, such as zh or en", side.name, side.tag, fault, side.flag))
	}
	return notices
}
