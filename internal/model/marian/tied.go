package marian

import (
	"fmt"
	"math"
	"slices"
)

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
