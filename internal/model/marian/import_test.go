package marian

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"chorus/internal/corpus/vocab"
	"chorus/internal/disk"
)

func editConfig(t *testing.T, dir, file string, changes map[string]any) {
	t.Helper()
	c := readAs[map[string]any](t, dir, file)
	maps.Copy(c, changes)
	must(t, create(dir, file, disk.JSON(c)))
}

// withNoise stores the table under its repeated names too, and noise under one name.
func withNoise(t *testing.T, noisy string, deviation float64, repeated ...string) string {
	t.Helper()
	dir, random := copyRecorded(t, withTags), rand.New(rand.NewPCG(1, 2))
	editTensors(t, dir, func(all map[string]heldTensor) {
		table := all[sharedTable]
		for _, name := range repeated {
			all[name] = table
		}
		noise := make([]float32, len(table.values))
		for i := range noise {
			noise[i] = float32(deviation * random.NormFloat64())
		}
		all[noisy] = heldTensor{table.shape, noise}
	})
	return dir
}

func TestOnlyTheConvertersUntrainedHeadIsPassedOver(t *testing.T) {
	dir, output := withNoise(t, outputTable, 0.02, sourceTable, targetTable), t.TempDir()
	result, err := Import(dir, output, "zh", "en")
	must(t, err)
	if len(result.Notices) != 1 || !strings.Contains(result.Notices[0], "passed over lm_head.weight") {
		t.Errorf("the notices are %q", result.Notices)
	}
	compareOutputs(t, openModel(t, output), readAs[[]expectation](t, dir, "expected.json"))

	editConfig(t, dir, configFile, map[string]any{"tie_word_embeddings": false})
	expectRefusal(t, dir, "tie_word_embeddings is false")
	const remedy = "delete the untrained tensor"
	expectRefusal(t, withNoise(t, outputTable, 0.05, sourceTable, targetTable), remedy)
	expectRefusal(t, withNoise(t, outputTable, 0.02), remedy)
	expectRefusal(t, withNoise(t, sourceTable, 0.02, targetTable, outputTable), remedy)
}

func TestTheLongestSourceSurvivesExportWithinThePositions(t *testing.T) {
	dir := exported(t, imported(t, recorded(withTags)))
	if got := imported(t, dir).LongestSource; got != 127 {
		t.Errorf("127 came back as %d", got)
	}
	editConfig(t, dir, configFile, map[string]any{"max_position_embeddings": 64})
	if got := imported(t, dir).LongestSource; got != 63 {
		t.Errorf("64 positions hold a source of %d", got)
	}
	editConfig(t, dir, configFile, map[string]any{"chorus_longest_source": -1})
	expectRefusal(t, dir, "chorus_longest_source is -1")
}

func TestFlagsOverruleListsOfLanguages(t *testing.T) {
	dir := copyRecorded(t, withTags)
	editConfig(t, dir, tokenizerConfigFile, map[string]any{"source_lang": []string{"zh", "yue"}, "target_lang": []string{"en", "fr"}})
	tokenizer, err := ReadTokenizer(dir, "yue", "fr")
	must(t, err)
	if pair := tokenizer.Pair; pair.From != "yue" || pair.To != "fr" {
		t.Errorf("got %s to %s", pair.From, pair.To)
	}
}

func TestASideThatIsNotOneLanguageGetsANotice(t *testing.T) {
	for tag, want := range map[string]string{"mul": "a group", "ROA": "a group", "Chinese": "no known", "zho": "", "pt-BR": ""} {
		for flag, pair := range map[string]vocab.Pair{"--from": {From: tag, To: "en"}, "--to": {From: "en", To: tag}} {
			got := strings.Join(languageNotices(pair), "\n")
			if strings.Contains(got, flag) != (want != "") || !strings.Contains(got, want) {
				t.Errorf("%s %s: got %q", flag, tag, got)
			}
		}
	}
}
