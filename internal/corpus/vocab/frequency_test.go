package vocab

import "testing"

func TestAWholeWordIsMoreFrequentThanTheStepsToIt(t *testing.T) {
	v, err := Train(t.Context(), BPE, []string{"the the the the the to to two two ten ten tea tea top top toy toy tin tin"}, 300)
	if err != nil {
		t.Fatal(err)
	}
	weights := map[string]float64{}
	for _, f := range v.Frequencies() {
		weights[f.Text] = f.Weight
	}
	if !(weights[" the"] > weights[" t"] && weights[" the"] > weights[" tin"] && weights[" tin"] > 0) {
		t.Errorf("got %v", weights)
	}
}
