package marian

import (
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chorus/internal/disk"
	"chorus/internal/model/safetensors"
	"chorus/internal/nmt/transformer"
)

type heldTensor struct {
	shape  []int
	values []float32
}

func tensorsAt(t *testing.T, dir string) map[string]heldTensor {
	t.Helper()
	file, err := openTensors(dir)
	must(t, err)
	defer func() { must(t, file.Close()) }()
	all := map[string]heldTensor{}
	for name, stored := range file.tensors {
		values, err := file.read(name)
		must(t, err)
		all[name] = heldTensor{stored.shape, values}
	}
	return all
}

func copyRecorded(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(recorded(name))))
	return dir
}

func editTensors(t *testing.T, dir string, edit func(map[string]heldTensor)) {
	t.Helper()
	all := tensorsAt(t, dir)
	edit(all)
	var tensors []safetensors.Tensor
	for name, held := range all {
		tensors = append(tensors, outgoing(name, held.shape, func(values []float32) { copy(values, held.values) }))
	}
	must(t, create(dir, safetensorsFile, tensorContent(tensors)))
}

func expectRefusal(t *testing.T, dir, cause string) {
	t.Helper()
	parent := t.TempDir()
	if _, err := Import(dir, filepath.Join(parent, "model"), "", ""); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, and not %q", err, cause)
	}
	if left, _ := os.ReadDir(parent); len(left) > 0 {
		t.Errorf("%q left %v", cause, left)
	}
}

func TestImportRefusesAConfigurationOfAnotherFunction(t *testing.T) {
	for cause, changes := range map[string]map[string]any{
		`model_type is "bart"`:          {"model_type": "bart"},
		`activation_function is "gelu"`: {"activation_function": "gelu"},
		"decoder_attention_heads 4":     {"decoder_attention_heads": 4},
		"decoder_ffn_dim 5":             {"decoder_ffn_dim": 5},
		"normalize_before":              {"normalize_before": true},
		"normalize_embedding":           {"normalize_embedding": true},
		"add_final_layer_norm":          {"add_final_layer_norm": true},
		"static_position_embeddings":    {"static_position_embeddings": false},
		"forced_bos_token_id":           {"forced_bos_token_id": 3},
		"eos_token_id is [0 2]":         {"eos_token_id": []int{0, 2}},
		"decoder_start_token_id is 999": {"decoder_start_token_id": 999},
		"its tokeniser has":             {"vocab_size": 20, "decoder_start_token_id": 19},
		"lacks lm_head.weight":          {"tie_word_embeddings": false},
		"lacks encoder.layers.2":        {"encoder_layers": 3},
		"no part of the model":          {"decoder_layers": 1},
		"calls for [16384]":             {"d_model": 16384},
		"must be from 2":                {"d_model": -8},
	} {
		dir := copyRecorded(t, withTags)
		c := readAs[map[string]any](t, dir, configFile)
		maps.Copy(c, changes)
		must(t, create(dir, configFile, disk.JSON(c)))
		must(t, os.Remove(filepath.Join(dir, generationFile)))
		expectRefusal(t, dir, cause)
	}
}

func TestImportRefusesWeightsOfAnotherFunction(t *testing.T) {
	for cause, edit := range map[string]func(map[string]heldTensor){
		"lm_head.weight differs": func(all map[string]heldTensor) { all[outputTable].values[3]++ },
		"differs at position 2":  func(all map[string]heldTensor) { all[positionTables[1]].values[17] += 0.001 },
		"holds NaN":              func(all map[string]heldTensor) { all[sourceTable].values[0] = float32(math.NaN()) },
		"layernorm_embedding":    func(all map[string]heldTensor) { all["encoder.layernorm_embedding.bias"] = all[outputBias] },
	} {
		dir := copyRecorded(t, inZip)
		editTensors(t, dir, edit)
		expectRefusal(t, dir, cause)
	}
}

func TestATiedTableMayHaveAnyOfItsNames(t *testing.T) {
	want, err := imported(t, recorded(withTags)).WeightsSHA256()
	must(t, err)
	for _, names := range [][]string{{outputTable}, {sourceTable, targetTable}, {sharedTable, sourceTable, targetTable, outputTable}} {
		dir := copyRecorded(t, withTags)
		editTensors(t, dir, func(all map[string]heldTensor) {
			table := all[sharedTable]
			delete(all, sharedTable)
			for _, name := range names {
				all[name] = table
			}
			all[positionTables[0]] = heldTensor{[]int{128, 8}, transformer.Sinusoids(128, 8)}
		})
		if got, err := imported(t, dir).WeightsSHA256(); got != want {
			t.Errorf("under %v the weights differ: %v", names, err)
		}
	}
}

var weightFiles = map[string]string{withTags: safetensorsFile, inZip: torchFile, inLegacy: torchFile}

func TestImportNamesAnUnusableFile(t *testing.T) {
	for name, file := range weightFiles {
		dir := copyRecorded(t, name)
		path := filepath.Join(dir, file)
		whole, err := os.ReadFile(path)
		must(t, err)
		for _, length := range []int{0, 5, 300, len(whole) - 1} {
			must(t, os.WriteFile(path, whole[:length], 0o600))
			expectRefusal(t, dir, "again")
		}
		must(t, os.WriteFile(path, []byte("version https://git-lfs.github.com/spec/v1\n"), 0o600))
		expectRefusal(t, dir, "git lfs pull")
		must(t, os.Remove(path))
		expectRefusal(t, dir, "has neither")
	}
}

func TestAPickleMayHoldOnlyTensors(t *testing.T) {
	for cause, pickled := range map[string]string{
		`calls for "datetime.date"`: "\x80\x02cdatetime\ndate\n)R.",
		"cut short":                 "\x80\x02X\xff\xff\xff\xff.",
		"instruction 0x8e":          "\x80\x02\x8e\x00\x00\x00\x00\x00\x01\x00\x00.",
		"not a dictionary":          "K\x01.K\x01.K\x01.K\x01.].",
	} {
		dir := copyRecorded(t, inLegacy)
		must(t, os.WriteFile(filepath.Join(dir, torchFile), []byte(pickled), 0o600))
		expectRefusal(t, dir, cause)
	}
}

func TestDamagedWeightsNeverPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, file := range weightFiles {
		dir := copyRecorded(t, name)
		whole, err := os.ReadFile(filepath.Join(dir, file))
		must(t, err)
		refused := 0
		for range 60 {
			damaged := slices.Clone(whole)
			damaged[random.IntN(8000)] = byte(random.Uint32()) // in the list of tensors
			must(t, os.WriteFile(filepath.Join(dir, file), damaged, 0o600))
			if _, err := Import(dir, t.TempDir(), "", ""); err != nil {
				refused++
			}
		}
		if refused < 30 {
			t.Errorf("%s: only %d of 60 were refused", name, refused)
		}
	}
}

func TestAHugeHeaderIsRefusedUnread(t *testing.T) {
	text := binary.LittleEndian.AppendUint64(nil, 1<<60)
	if _, err := indexSafetensors(io.NewSectionReader(bytes.NewReader(text), 0, 8)); err == nil || !strings.Contains(err.Error(), "no safetensors header") {
		t.Error(err)
	}
}

func TestFromFloat16(t *testing.T) {
	for bits, want := range map[uint16]float64{
		0: 0, 1: 0x1p-24, 0x83ff: -1023 * 0x1p-24, 0x0400: 0x1p-14, 0x3c00: 1, 0xc100: -2.5, 0x7bff: 65504, 0xfc00: math.Inf(-1),
	} {
		if got := fromFloat16(bits); float64(got) != want {
			t.Errorf("%#x is %v, not %v", bits, got, want)
		}
	}
}
