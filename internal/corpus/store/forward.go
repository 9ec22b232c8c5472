package store

// Stretch is now WeightedRange.
type Stretch = WeightedRange

// Stretches is now WeightedRanges.
func (d *Data) Stretches() []WeightedRange { return d.WeightedRanges() }
