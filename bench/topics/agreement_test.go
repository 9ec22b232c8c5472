package topics

import (
	"math"
	"testing"
)

func TestAgreement(t *testing.T) {
	for _, test := range []struct {
		counts                        contingency
		purity, information, majority float64
	}{
		{contingency{{0, 3}, {1, 0}}, 1, 1, 0.75},
		{contingency{{3, 3}, {1, 1}}, 0.75, 0, 0.75},
		{contingency{{2, 0}, {0, 1}, {0, 1}}, 0.75, 2 * 1 / (1.5 + 1), 0.5}, // one bit shared, of 1.5 and 1
	} {
		c := test.counts
		if !(math.Abs(c.purity()-test.purity)+math.Abs(c.information()-test.information)+math.Abs(c.majority()-test.majority) < 1e-12) {
			t.Errorf("%+v: got %g, %g and %g", test, c.purity(), c.information(), c.majority())
		}
	}
}
