package marian

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"chorus/internal/corpus/vocab"
	"chorus/internal/nmt/search"
	"chorus/internal/nmt/transformer"
	"chorus/internal/run"
)

// WholeModel exports a model that has only one component.
const WholeModel = -1

// leastPositions is the max_position_embeddings of the OPUS-MT models, which their users count on.
const leastPositions = 512

const distillAdvice = "chorus distill MODEL DATA -o RUN makes one model of it that can be exported"

// Export writes one component of a model as a new MarianMT folder.
//
// It keeps to what CTranslate2's converter assumes without checking: one vocabulary for both sides,
// whose last token is <pad>, and a decoder that starts from zero.
func Export(model *run.Model, component int, dir string) error {
	if err := checkExportable(model.Description, component); err != nil {
		return fmt.Errorf("%s: %w", model.Dir, err)
	}
	return run.PublishFolder(dir, func(staged string) error {
		weights, err := model.Read(max(component, 0), run.Weights)
		if err != nil {
			return err
		}
		if err := os.Mkdir(staged, 0o777); err != nil {
			return err
		}
		tokenizer, err := WriteTokenizer(staged, model.Vocabularies)
		if err != nil {
			return err
		}
		c := configOf(model.Description, tokenizer)
		return errors.Join(
			encodeConfig(filepath.Join(staged, configFile), c),
			encodeConfig(filepath.Join(staged, generationFile), generationOf(c, tokenizer)),
			writeSafetensors(filepath.Join(staged, safetensorsFile), tensorsOf(model.Transformer, weights, tokenizer)),
		)
	})
}

func checkExportable(d run.Description, component int) error {
	switch {
	case d.LongestSource == 0:
		return errors.New("it is a language model, and the MarianMT format holds only translation models")
	case d.Shape.Norm != transformer.PostNorm:
		return errors.New("it is pre-norm, and the MarianMT format holds only post-norm models: " + distillAdvice)
	case d.Shape.RightToLeft:
		return errors.New("it writes from right to left, which the MarianMT format cannot: " + distillAdvice)
	case component == WholeModel && d.Components > 1:
		return fmt.Errorf("it is a mixture of %d, and the MarianMT format holds one model: %s, and --component Z takes one component alone", d.Components, distillAdvice)
	case component < WholeModel || component >= d.Components:
		return fmt.Errorf("component is %d but must be from 0 to %d for this model", component, d.Components-1)
	}
	return nil
}

func configOf(d run.Description, t Tokenizer) config {
	s, eos := d.Shape, t.TargetRows[vocab.EOS]
	return config{
		ModelType: "marian", Architectures: []string{"MarianMTModel"}, Activation: s.Activation, Width: s.Width,
		EncoderLayers: s.EncoderLayers, DecoderLayers: s.DecoderLayers, EncoderHeads: s.Heads, DecoderHeads: s.Heads,
		EncoderInner: s.Inner, DecoderInner: s.Inner, Positions: max(leastPositions, search.MaxSteps(d.LongestSource)),
		SourceRows: t.SourceSize, TargetRows: t.TargetSize, Scaled: true, Shared: s.SharedEmbedding, Tied: true,
		HasEncoder: true, StaticPositions: true, LongestSource: d.LongestSource,
		controlIDs: controlIDs{Start: t.TargetPad, Pad: t.TargetPad, EOS: eos, ForcedEOS: eos},
	}
}

// generationOf makes generate search as Chorus does: it writes neither <unk> nor an empty translation.
func generationOf(c config, t Tokenizer) any {
	return struct {
		controlIDs
		Banned      [][]int32 `json:"bad_words_ids"`
		BannedFirst []int32   `json:"begin_suppress_tokens"`
		MaxLength   int       `json:"max_length"`
		Beam        int       `json:"num_beams"`
	}{c.controlIDs, [][]int32{{t.TargetPad}, {t.TargetRows[vocab.Unknown]}}, []int32{t.TargetRows[vocab.EOS]}, c.Positions, search.DefaultBeam}
}

func tensorsOf(model *transformer.Model, weights []float32, t Tokenizer) []outgoing {
	byName, width := parametersOf(model), model.Shape.Width
	table := func(theirs, ours string, size int, rows []int32) outgoing {
		return outgoing{modelPrefix + theirs, []int{size, width}, func(values []float32) {
			table := byName[ours].Of(weights)
			// The joint vocabulary may give the encoder a piece that only the target has, where Chorus reads <unk>.
			for row := range size {
				if theirs == sourceTable && row != int(t.SourcePad) {
					copy(values[row*width:][:width], table[vocab.Unknown*width:])
				}
			}
			for id, row := range rows {
				copy(values[int(row)*width:][:width], table[id*width:])
			}
		}}
	}
	tensors := []outgoing{{outputBias, []int{1, t.TargetSize}, func(values []float32) {
		for row := range values {
			values[row] = bannedBias
		}
		for id, bias := range byName["output.bias"].Of(weights) {
			values[t.TargetRows[id]] = bias
		}
	}}}
	if model.Shape.SharedEmbedding {
		tensors = append(tensors, table(sharedTable, "target_embedding", t.TargetSize, t.TargetRows))
	} else {
		tensors = append(tensors,
			table(sourceTable, "source_embedding", t.SourceSize, t.SourceRows),
			table(targetTable, "target_embedding", t.TargetSize, t.TargetRows))
	}
	for _, s := range stripsOf(model) {
		tensors = append(tensors, outgoing{modelPrefix + s.name, s.shape(), func(values []float32) {
			s.pair(func(theirs, ours int) { values[theirs] = weights[ours] })
		}})
	}
	return tensors
}
