// Package marian reads and writes the folders of Hugging Face's MarianMT models.
//
// Such a model is one of Chorus's with post-norm, but for its padding token, which Chorus leaves
// out, and for the scale of its embeddings and the start of its decoder, which Import folds into
// the weights. A pre-norm model is exported as Pegasus, which has the same tensors and two final norms.
package marian

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"chorus/internal/disk"
	"chorus/internal/model"
	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/transformer"
)

// Imported describes the model that Import wrote.
type Imported struct {
	model.Description
	// Notices are what its user should know.
	Notices []string
}

// Import writes the MarianMT model in dir as a new model folder. An empty from or to is taken from the tokeniser.
func Import(dir, output, from, to string) (Imported, error) {
	if _, err := disk.Vacant(output); err != nil {
		return Imported{}, err
	}
	c, err := readConfig(dir)
	if err != nil {
		return Imported{}, err
	}
	tokenizer, err := ReadTokenizer(dir, from, to)
	if err != nil {
		return Imported{}, err
	}
	structure, err := transformer.New(c.shape(tokenizer))
	if err = errors.Join(err, c.checkTokenizer(tokenizer)); err != nil {
		return Imported{}, fmt.Errorf("%s: %w", dir, err)
	}
	file, err := openTensors(dir)
	if err != nil {
		return Imported{}, err
	}
	defer func() { _ = file.Close() }() // it was only read
	in := importer{config: c, tokenizer: tokenizer, file: file, model: structure, parameters: parametersOf(structure)}
	for _, part := range []func() error{in.checkShapes, in.checkPositions, in.readLayers, in.readBias, in.readTables} {
		if err := part(); err != nil {
			return Imported{}, fmt.Errorf("%s: %w", file.Name(), err)
		}
	}
	d := model.Description{
		Shape: structure.Shape, Vocabularies: tokenizer.Pair, Components: 1, Strategy: "single", Mix: string(mixture.Posterior),
		LongestSource: c.longestSource(),
	}
	result := Imported{d, append(in.notices, languageNotices(tokenizer.Pair)...)}
	return result, model.Save(output, d, func(int, string) (model.Vector, error) { return model.Flat(in.weights), nil })
}

type importer struct {
	config
	tokenizer  Tokenizer
	file       *tensorFile
	model      *transformer.Model
	parameters parameters
	weights    []float32
	notices    []string
}

func (in *importer) values(name string) []float32 { return in.parameters[name].Of(in.weights) }

// stored returns those of the names that the file has, or the first if it has none.
func (in *importer) stored(names ...string) []string {
	if found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !in.file.has(name) }); len(found) > 0 {
		return found
	}
	return names[:1]
}

// tableNames returns the names under which each side's table is stored. Files differ in which tied tensors they repeat.
func (in *importer) tableNames() (source, target []string) {
	if in.Shared {
		all := in.stored(sharedTable, sourceTable, targetTable, outputTable)
		return all, all
	}
	return []string{sourceTable}, in.stored(targetTable, outputTable)
}

// checkShapes holds the file to the configuration, before anything is allocated by that.
func (in *importer) checkShapes() error {
	shapes := map[string][]int{}
	for _, s := range stripsOf(in.model) {
		shapes[s.name] = s.shape()
	}
	source, target := in.tableNames()
	if !in.Tied {
		target = append(slices.Clone(target), outputTable)
	}
	for _, name := range source {
		shapes[name] = []int{in.SourceRows, in.Width}
	}
	for _, name := range target {
		shapes[name] = []int{in.TargetRows, in.Width}
	}
	for _, name := range positionTables {
		if in.file.has(name) {
			shapes[name] = []int{in.Positions, in.Width}
		}
	}
	if in.file.has(outputBias) {
		shapes[outputBias] = []int{1, in.TargetRows}
	}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		if err := in.file.expect(name, shapes[name]...); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(in.file.tensors)) {
		if shapes[name] == nil && name != sharedTable { // a model with two tables does not read that one
			return fmt.Errorf("it has %.100q, which is no part of the model that %s describes", name, configFile)
		}
	}
	// A weight takes at least two bytes, and only a table is used twice.
	if int64(in.model.Count()) > in.file.size {
		return errors.New("its layers share their weights, which Chorus does not import")
	}
	return nil
}

// checkPositions reads the position tables that some files have, since transformers would use them.
func (in *importer) checkPositions() error {
	for _, name := range positionTables {
		if !in.file.has(name) {
			continue
		}
		values, err := in.file.read(name)
		if err != nil {
			return err
		}
		for i, want := range transformer.Sinusoids(in.Positions, in.Width) {
			tolerance := 1e-4
			if math.Float32bits(values[i])<<19 == 0 { // it has been rounded to 16 bits
				tolerance = 0x1p-8
			}
			if math.Abs(float64(values[i]-want)) > tolerance {
				return fmt.Errorf("%s differs at position %d from the sinusoids that Chorus computes: its positions were learnt, or are in another order", name, i/in.Width)
			}
		}
	}
	return nil
}

func (in *importer) readLayers() error {
	in.weights = make([]float32, in.model.Size)
	for _, s := range stripsOf(in.model) {
		values, err := in.file.read(s.name)
		if err != nil {
			return err
		}
		s.pair(func(theirs, ours int) { in.weights[ours] = values[theirs] })
	}
	return nil
}

func (in *importer) readBias() (err error) {
	bias := make([]float32, in.TargetRows)
	if in.file.has(outputBias) {
		if bias, err = in.file.read(outputBias); err != nil {
			return err
		}
	}
	ours, named := in.values("output.bias"), make([]bool, len(bias))
	for id, row := range in.tokenizer.TargetRows {
		ours[id], named[row] = bias[row], true
	}
	for row := range bias {
		if !named[row] && row != int(in.tokenizer.TargetPad) && bias[row] > bannedBias {
			return fmt.Errorf("the model can write token %d, which its tokeniser lacks: take all the files from one model", row)
		}
	}
	return nil
}

func (in *importer) readTables() error {
	sourceNames, targetNames := in.tableNames()
	table, err := in.readTied(targetNames)
	if err != nil {
		return err
	}
	start := slices.Clone(table[int(in.Start)*in.Width:][:in.Width])
	in.fillTable("target_embedding", table, in.tokenizer.TargetRows, start)
	in.restoreStart("decoder", start)
	in.restoreLogits()
	if in.model.Shape.SharedEmbedding {
		in.restoreStart("encoder", start)
		return nil
	}
	if !in.Shared {
		if table, err = in.readTied(sourceNames); err != nil {
			return err
		}
	}
	in.fillTable("source_embedding", table, in.tokenizer.SourceRows, make([]float32, in.Width))
	return nil
}

// initialDeviation is that of the noise with which transformers fills a new MarianMT model.
const initialDeviation = 0.02

// readTied reads a table that is stored under each of the names, of which outputTable comes last.
func (in *importer) readTied(names []string) ([]float32, error) {
	table, err := in.file.read(names[0])
	if err != nil {
		return nil, err
	}
	for _, name := range names[1:] {
		repeat, err := in.file.read(name)
		switch {
		case err != nil:
			return nil, err
		case slices.Equal(table, repeat):
		case name == outputTable && in.isUntrainedHead(names, repeat):
			in.notices = append(in.notices, fmt.Sprintf("passed over %s, which is noise that the model's conversion left, for the trained %s. "+
				"transformers 4.30 and later may use the noise, and so translate differently", name, names[0]))
		case !in.Tied:
			return nil, fmt.Errorf("%s differs from %s and tie_word_embeddings is false, but Chorus has one table for both: use a model in which they are tied", name, names[0])
		default:
			return nil, fmt.Errorf("%s differs from %s, though %s ties them, and the file does not show which was trained: "+
				"get the model's latest revision, or delete the untrained tensor from the file. If both were trained, Chorus cannot compute the model",
				name, names[0], configFile)
		}
	}
	return table, nil
}

// isUntrainedHead recognises the work of transformers' converter, which long put Marian's one table under the three
// names of the embeddings and saved lm_head as it was initialised.
func (in *importer) isUntrainedHead(names []string, head []float32) bool {
	if !in.Tied || !slices.Equal(names, []string{sharedTable, sourceTable, targetTable, outputTable}) {
		return false
	}
	var squares float64
	for _, value := range head {
		squares += float64(value) * float64(value)
	}
	return math.Abs(math.Sqrt(squares/float64(len(head)))/initialDeviation-1) < 0.1
}
