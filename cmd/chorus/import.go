package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"chorus/internal/model/marian"
	"chorus/internal/run"
)

func newImportCommand() *cobra.Command {
	var output, from, to string
	command := &cobra.Command{
		Use:   "import DIR -o MODEL",
		Short: "Read a Hugging Face MarianMT folder, such as an OPUS-MT model",
		Long: `Read a Hugging Face MarianMT folder, such as an OPUS-MT model, and write it as a model
of one component. Its weights may be in model.safetensors or pytorch_model.bin, and
nothing in them is executed. A model that Chorus cannot compute is refused.`,
		Example: "  chorus import opus-mt-zh-en -o start\n  chorus train pairs.tsv -o RUN --init start -k 4",
		Args:    operands(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if output == "" {
				return errors.New("name a new folder for the model with -o MODEL")
			}
			defer run.RemoveIfUnused(output)()
			if err := run.KeepPrivate(output, args[0]); err != nil {
				return err
			}
			d, err := marian.Import(args[0], output, from, to)
			if err != nil {
				return err
			}
			s := d.Shape
			notice(fmt.Sprintf("wrote %s: %s to %s, %d+%d layers, width %d, vocabularies %d and %d",
				output, d.Vocabularies.From, d.Vocabularies.To, s.EncoderLayers, s.DecoderLayers, s.Width, s.SourceVocab, s.TargetVocab))
			for _, text := range d.Notices {
				notice(text)
			}
			return nil
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "the new `MODEL` folder")
	command.Flags().StringVar(&from, "from", "", "the source language (default: as tokenizer_config.json says)")
	command.Flags().StringVar(&to, "to", "", "the target language (default: as tokenizer_config.json says)")
	return command
}
