package run

import (
	"encoding/json"
	"errors"

	"chorus/internal/model/safetensors"
)

// Assignments say how the E-step shared pairs among the components.
type Assignments struct {
	// Pairs are places in the corpus, oldest first, and Shares is [pairs, components].
	Pairs  []int64
	Shares []float32
}

// IsZero reports whether there are none.
func (a Assignments) IsZero() bool { return len(a.Pairs) == 0 }

// Of returns the shares of the ith pair.
func (a Assignments) Of(i int) []float32 {
	k := len(a.Shares) / len(a.Pairs)
	return a.Shares[i*k : (i+1)*k]
}

// Add returns the newest most of these and of more.
func (a Assignments) Add(more Assignments, most int) Assignments {
	if more.IsZero() {
		return a
	}
	a = Assignments{append(a.Pairs, more.Pairs...), append(a.Shares, more.Shares...)}
	excess := max(0, len(a.Pairs)-most)
	return Assignments{a.Pairs[excess:], a.Shares[excess*len(a.Of(0)):]}
}

// packedAssignments are little-endian, in base64: as numbers they would be megabytes of JSON.
type packedAssignments struct {
	Pairs  []byte `json:"pairs"`
	Shares []byte `json:"shares"`
}

// MarshalJSON packs the numbers.
func (a Assignments) MarshalJSON() ([]byte, error) {
	return json.Marshal(packedAssignments{safetensors.Bytes(a.Pairs), safetensors.Bytes(a.Shares)})
}

// UnmarshalJSON undoes MarshalJSON.
func (a *Assignments) UnmarshalJSON(text []byte) error {
	var packed packedAssignments
	if err := json.Unmarshal(text, &packed); err != nil {
		return err
	}
	a.Pairs, a.Shares = make([]int64, len(packed.Pairs)/8), make([]float32, len(packed.Shares)/safetensors.Float32Bytes)
	if a.IsZero() || len(a.Shares) == 0 || len(a.Shares)%len(a.Pairs) != 0 {
		return errors.New("its assignments do not give each pair its shares")
	}
	copy(safetensors.Bytes(a.Pairs), packed.Pairs)
	copy(safetensors.Bytes(a.Shares), packed.Shares)
	return nil
}
