package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"chorus/gpu"
	"chorus/internal/corpus/store"
	"chorus/internal/corpus/vocab"
	"chorus/internal/run/settings"
	"chorus/tests/fixture"
)

var recipe, _ = filepath.Abs("../../recipes/wmt17")

// The values of the recipe's files, by what they are for.
var (
	recipeUnits = map[string]struct {
		kind vocab.Kind
		size string
	}{"char": {vocab.Characters, "10000"}, "bpe": {vocab.BPE, "50000"}, "word": {vocab.Words, "50000"}}
	recipeComponents = map[string]int{settings.Single: 1, settings.Uniform: 10, settings.Topic: 10, settings.Dynamic: 10}
)

// writeWMT fills a new current folder with toy text under the recipe's names.
func writeWMT(t *testing.T) {
	t.Chdir(t.TempDir())
	files := map[string]string{"wmt17/toy.tsv": fixture.Pairs(50, 1) + "猫。\tcat.\n狗。\tdog.\n红鱼。\tred fish.\n大红鱼。\tbig red fish.\n", "s_1.txt": "红鱼 5\n"}
	for set, pair := range map[string][2]string{"dev/newsdev2017": {"猫。", "cat."}, "test/newstest2017": {"狗。", "dog."}} {
		for i, side := range []string{"src.zh", "ref.en"} {
			files[set+"-zhen-"+side+".sgm"] = fmt.Sprintf("<%sset>\n<doc docid=\"1\">\n<seg id=\"1\">%s</seg>\n</doc>\n</%[1]sset>\n", side[:3], pair[i])
		}
	}
	for name, text := range files {
		fixture.Must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		fixture.Must(t, os.WriteFile(name, []byte(text), 0o666))
	}
}

func wantWMTSets(t *testing.T, data store.Manifest) {
	t.Helper()
	if dropped := data.Files[0].Dropped; data.DevPairs != 1 || dropped["in the development set"] != 1 || dropped["excluded"] != 1 {
		t.Errorf("newsdev2017 is not the development set, or a set is left in training: %+v", data)
	}
}

func TestRecipePreparesThePapersVocabularies(t *testing.T) {
	writeWMT(t)
	for unit, want := range recipeUnits {
		command := newPrepareCommand()
		command.SetArgs([]string{"wmt17", "--config", filepath.Join(recipe, "prepare-"+unit+".yaml"), "-o", unit})
		fixture.Must(t, command.Execute())
		data, err := store.Open(unit)
		fixture.Must(t, err)
		source, target := command.Flag("source-vocab").Value.String(), command.Flag("target-vocab").Value.String()
		if v := data.Vocabularies; v.Source.Kind() != want.kind || source != want.size || v.Target.Kind() != vocab.BPE || target != "40000" {
			t.Errorf("%s gives up to %s %v and %s %v", unit, source, v.Source.Kind(), target, v.Target.Kind())
		}
		wantWMTSets(t, data.Manifest)
		fixture.Must(t, data.Close())
	}
}

func TestRecipeTrainsThePapersModels(t *testing.T) {
	data := fixture.Data(t)
	const targetLength = 25 // with EOS
	data.Pairs, data.TargetTokens = 20e6, 20e6*(targetLength-1)
	resolve := func(name string, pretrained *settings.Settings) (*trainCommand, settings.Settings) {
		training := addTrainFlags(&cobra.Command{})
		fixture.Must(t, applyConfig(training.flags, filepath.Join(recipe, name+".yaml")))
		if pretrained != nil {
			fixture.Must(t, training.Settings.Finetune("0", pretrained.Shape, pretrained.Components, pretrained.Strategy))
		} else {
			fixture.Must(t, training.Configure())
		}
		resolved, _, _, err := training.Settings.Resolve(data, []gpu.Info{{Memory: 80 << 30}})
		fixture.Must(t, err)
		return training, resolved
	}
	writeWMT(t)
	for strategy, k := range recipeComponents {
		_, first := resolve(strategy, nil)
		tuning, second := resolve("finetune", &first)
		for _, s := range []settings.Settings{first, second} {
			shape := []int{s.Shape.EncoderLayers, s.Shape.DecoderLayers, s.Shape.Width, s.Shape.Heads, s.Shape.Inner}
			if !slices.Equal(shape, []int{6, 6, 1024, 16, 2048}) || s.Strategy != strategy || s.Components != k || s.Batch*targetLength != 1e6 || s.SharedSteps != 0 {
				t.Errorf("%s resolves to %+v", strategy, s)
			}
		}
		if (first.Epochs == 2) != (strategy == settings.Single) || (first.Solver == settings.HillClimb) != (strategy == settings.Dynamic) {
			t.Errorf("%s has %g epochs and the solver %s", strategy, first.Epochs, first.Solver)
		}
		tuning.Text.Vocabularies = &data.Vocabularies
		fixture.Must(t, tuning.data.parse())
		manifest, err := tuning.Text.Prepare(t.Context(), []string{"wmt17"}, tuning.Settings, "tuning", tuning)
		fixture.Must(t, err)
		wantWMTSets(t, manifest)
	}
}

func TestRecipeHasNoOtherFilesAndItsCommandsParse(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(recipe, "*.yaml"))
	if fixture.Must(t, err); len(files) != len(recipeUnits)+len(recipeComponents)+1 {
		t.Errorf("not all of %q are tested", files)
	}
	readme, err := os.ReadFile(filepath.Join(recipe, "README.md"))
	fixture.Must(t, err)
	commands := map[string]func() *cobra.Command{"prepare": newPrepareCommand, "train": newTrainCommand, "finetune": newFinetuneCommand, "eval": newEvalCommand}
	parsed := 0
	for line := range strings.Lines(strings.NewReplacer("$R", "", "$S", "topic", "$U", "word").Replace(string(readme))) {
		if !strings.HasPrefix(line, "chorus ") {
			continue
		}
		words := strings.Fields(line)
		command := commands[words[1]]()
		fixture.Must(t, command.ParseFlags(words[2:]))
		if config := command.Flag("config"); config != nil && !slices.Contains(files, filepath.Join(recipe, config.Value.String())) {
			t.Errorf("no file of the recipe is named in %q", line)
		}
		parsed++
	}
	if parsed == 0 {
		t.Error("the README has no commands")
	}
}
