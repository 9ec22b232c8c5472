package marian

import (
	"cmp"
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chorus/internal/model"
	"chorus/internal/nmt/transformer"
)

var exports = flag.String("exports", "", "a `folder` in which to leave the pre-norm exports, unchecked, for tests/reference/marian_models.py")

// randomPreNorm has the vocabularies of a recorded model. Its norms are random too, so that none can stand for another.
func randomPreNorm(t *testing.T, like string) *model.Model {
	t.Helper()
	d := imported(t, recorded(like)).Description
	d.Shape.Norm, d.Shape.EncoderLayers = transformer.PreNorm, 3
	structure, err := transformer.New(d.Shape)
	must(t, err)
	weights, random := make([]float32, structure.Size), rand.New(rand.NewPCG(1, 2))
	for _, p := range structure.Parameters {
		values := p.Of(weights)
		for i := range values {
			values[i] = float32(random.IntN(1024)-512) / 1024
			if strings.HasSuffix(p.Name, ".gain") {
				values[i]++
			}
		}
	}
	dir := filepath.Join(t.TempDir(), "model")
	must(t, model.Save(dir, d, func(int, string) (model.Vector, error) { return model.Flat(weights), nil }))
	return openModel(t, dir)
}

// The export must be the one that transformers and CTranslate2 read, and Chorus must compute what they made of it.
func TestPreNormExportEqualsTransformers(t *testing.T) {
	for name, like := range map[string]string{"two-tables": inZip, "one-table": inLegacy} {
		t.Run(name, func(t *testing.T) {
			m, dir := randomPreNorm(t, like), filepath.Join(cmp.Or(*exports, t.TempDir()), name)
			must(t, Export(m, WholeModel, dir))
			if *exports != "" {
				return
			}
			hashes := readAs[map[string]string](t, "testdata", "pegasus", name, "sha256.json")
			for _, file := range []string{configFile, generationFile, safetensorsFile} {
				data, err := os.ReadFile(filepath.Join(dir, file))
				must(t, err)
				if fmt.Sprintf("%x", sha256.Sum256(data)) != hashes[file] {
					t.Errorf("%s has changed: if that is meant, run tests/reference/marian_models.py --record-pegasus", file)
				}
			}
			expected := readAs[[]expectation](t, "testdata", "pegasus", name, "expected.json")
			compareIDs(t, m, dir, expected)
			compareOutputs(t, m, expected)
		})
	}
}
