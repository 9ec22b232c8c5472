package marian

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"chorus/internal/nmt/transformer"
)

const (
	configFile     = "config.json"
	generationFile = "generation_config.json"
)

// config holds the keys of config.json that decide what a model computes.
type config struct {
	ModelType     string   `json:"model_type"`
	Architectures []string `json:"architectures"`
	Activation    string   `json:"activation_function"`
	Width         int      `json:"d_model"`
	EncoderLayers int      `json:"encoder_layers"`
	DecoderLayers int      `json:"decoder_layers"`
	EncoderHeads  int      `json:"encoder_attention_heads"`
	DecoderHeads  int      `json:"decoder_attention_heads"`
	EncoderInner  int      `json:"encoder_ffn_dim"`
	DecoderInner  int      `json:"decoder_ffn_dim"`
	Positions     int      `json:"max_position_embeddings"`
	SourceRows    int      `json:"vocab_size"`
	TargetRows    int      `json:"decoder_vocab_size"`
	Scaled        bool     `json:"scale_embedding"`
	Shared        bool     `json:"share_encoder_decoder_embeddings"`
	Tied          bool     `json:"tie_word_embeddings"`
	HasEncoder    bool     `json:"is_encoder_decoder"`
	controlIDs

	// LongestSource is Chorus's own key, with which an export remembers where long lines are split.
	LongestSource int `json:"chorus_longest_source,omitempty"`

	// PrunedHeads is read only by transformers 4, which fails on a key that is no number and prints it.
	PrunedHeads map[string][]int `json:"pruned_heads,omitempty"`

	// Early versions of transformers read these, and CTranslate2's converter reads the first two for Pegasus.
	NormBefore      bool `json:"normalize_before"`
	NormEmbedding   bool `json:"normalize_embedding"`
	FinalNorm       bool `json:"add_final_layer_norm"`
	StaticPositions bool `json:"static_position_embeddings"`
}

// controlIDs stand in both files, and generate heeds those of generation_config.json.
type controlIDs struct {
	Start     int32 `json:"decoder_start_token_id"`
	Pad       int32 `json:"pad_token_id"`
	EOS       any   `json:"eos_token_id"` // an id or a list of them
	ForcedEOS any   `json:"forced_eos_token_id"`
	ForcedBOS any   `json:"forced_bos_token_id,omitempty"`
}

// readConfig gives absent keys the defaults of transformers' MarianConfig.
func readConfig(dir string) (config, error) {
	c := config{
		Activation: "gelu", Width: 1024, EncoderLayers: 12, DecoderLayers: 12, EncoderHeads: 16, DecoderHeads: 16,
		EncoderInner: 4096, DecoderInner: 4096, Positions: 1024, SourceRows: 58101, Shared: true, Tied: true,
		HasEncoder: true, StaticPositions: true, controlIDs: controlIDs{Start: 58100, EOS: 0},
	}
	path := filepath.Join(dir, configFile)
	if err := readJSON(path, &c); errors.Is(err, fs.ErrNotExist) {
		return c, fmt.Errorf("there is no %s: name the folder of a Hugging Face MarianMT model", path)
	} else if err != nil {
		return c, err
	}
	if err := readJSON(filepath.Join(dir, generationFile), &c.controlIDs); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, err
	}
	if c.Shared || c.TargetRows == 0 {
		c.TargetRows = c.SourceRows
	}
	if err := c.check(); err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

var activations = map[string]string{"relu": transformer.ReLU, "swish": transformer.Swish, "silu": transformer.Swish}

func (c config) check() error {
	switch {
	case c.ModelType == "pegasus":
		return errors.New(`model_type is "pegasus", which Chorus exports but does not import: use the model that it was exported from`)
	case c.ModelType != "marian":
		return fmt.Errorf("model_type is %q, but Chorus imports only marian models, such as those of OPUS-MT", c.ModelType)
	case !c.HasEncoder:
		return errors.New("is_encoder_decoder is false, but Chorus imports only translation models")
	case activations[c.Activation] == "":
		return fmt.Errorf("activation_function is %q, but Chorus computes only relu and swish (silu)", c.Activation)
	case c.EncoderHeads != c.DecoderHeads:
		return fmt.Errorf("encoder_attention_heads is %d and decoder_attention_heads %d, but Chorus has one number for both", c.EncoderHeads, c.DecoderHeads)
	case c.EncoderInner != c.DecoderInner:
		return fmt.Errorf("encoder_ffn_dim is %d and decoder_ffn_dim %d, but Chorus has one number for both", c.EncoderInner, c.DecoderInner)
	case c.NormBefore || c.NormEmbedding || c.FinalNorm:
		return errors.New("normalize_before, normalize_embedding or add_final_layer_norm is true, but Chorus imports only models with a norm after each sublayer and no other")
	case !c.StaticPositions:
		return errors.New("static_position_embeddings is false, but Chorus has only sinusoidal positions")
	case c.Positions < 2:
		return fmt.Errorf("max_position_embeddings is %d but must be at least 2", c.Positions)
	case c.LongestSource < 0:
		return fmt.Errorf("chorus_longest_source is %d but must be positive: correct the key or remove it", c.LongestSource)
	case c.ForcedBOS != nil:
		return fmt.Errorf("forced_bos_token_id is set, here or in %s, but Chorus cannot force a first token: remove the key if the model does without", generationFile)
	case c.Start < 0 || int(c.Start) >= c.TargetRows:
		return fmt.Errorf("decoder_start_token_id is %d, but the decoder has only %d tokens", c.Start, c.TargetRows)
	}
	return nil
}

// checkTokenizer reports a tokeniser that belongs to another model.
func (c config) checkTokenizer(t Tokenizer) error {
	eos := t.TargetRows[transformer.EOS]
	switch {
	case t.SourceSize > c.SourceRows || t.TargetSize > c.TargetRows:
		return fmt.Errorf("the model has %d source and %d target tokens, but its tokeniser has %d and %d: take all the files from one model",
			c.SourceRows, c.TargetRows, t.SourceSize, t.TargetSize)
	case strings.Trim(fmt.Sprint(c.EOS), "[]") != fmt.Sprint(eos):
		return fmt.Errorf("eos_token_id is %v, but Chorus ends a sentence at </s> alone, which is %d", c.EOS, eos)
	}
	return nil
}

// longestSource is all that transformers would translate whole, unless an export recorded less.
func (c config) longestSource() int {
	most := min(c.Positions, transformer.MaxTokens) - 1
	return min(cmp.Or(c.LongestSource, most), most)
}

func (c config) shape(t Tokenizer) transformer.Shape {
	return transformer.Shape{
		EncoderLayers: c.EncoderLayers, DecoderLayers: c.DecoderLayers, Width: c.Width, Heads: c.EncoderHeads, Inner: c.EncoderInner,
		Norm: transformer.PostNorm, Activation: activations[c.Activation],
		SourceVocab: len(t.SourceRows), TargetVocab: len(t.TargetRows), SharedEmbedding: c.Shared && t.Pair.Shared(),
	}
}
