package gpu

// A Bagger is a Device that can keep a Table, and sum its rows without waiting for its queue.
type Bagger interface {
	// NewTable copies a table to the device.
	NewTable(HostTable) (Table, error)
}

// A Table computes, for each bag i of ids,
//
//	sums[i] = Scales[i]·(Bias + Σ Rows[id]).
//
// It adds in float32 and in the order of the ids, so all tables give the same bits. It is for one caller at a time.
type Table interface {
	// Sum fills sums, which is [bags, columns]. An error need not mean that the device has failed.
	Sum(sums []float32, bags Bags) error
	Close()
}

// Bags are lists of rows, laid end to end.
type Bags struct {
	IDs    []int32
	Ends   []int32 // of each bag in IDs
	Scales []float32
}

// BagValues is the most that the Values of one Sum may be.
const BagValues = 1 << 22

// Values counts the numbers in the bags, and in their sums over so many columns.
func (b Bags) Values(columns int) int { return len(b.IDs) + len(b.Ends)*(2+columns) }

// A HostTable is the Table that needs no device.
type HostTable struct {
	Rows []float32 // [any, len(Bias)]
	Bias []float32
}

// Sum never fails.
func (t HostTable) Sum(sums []float32, bags Bags) error {
	var start int32
	for i, end := range bags.Ends {
		sum := sums[i*len(t.Bias):][:len(t.Bias)]
		t.SumBag(sum, bags.IDs[start:end])
		for col := range sum {
			sum[col] *= bags.Scales[i]
		}
		start = end
	}
	return nil
}

// SumBag is Sum for one bag, with no scale.
func (t HostTable) SumBag(sum []float32, ids []int32) {
	copy(sum, t.Bias)
	for _, id := range ids {
		for col, x := range t.Rows[int(id)*len(sum):][:len(sum)] {
			sum[col] += x
		}
	}
}

// Close has nothing to free.
func (HostTable) Close() {}
