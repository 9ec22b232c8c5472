package transformer

import "chorus/gpu"

// Freeze rearranges a component's weights for a device that then reads them faster.
// In Float32 no result changes. Any other kind is from then on only that of the products
// by them. Afterwards only this runner can use them, and not to train.
func (r *Runner) Freeze(weights gpu.Tensor) error {
	packer, packs := r.device.(gpu.Packer)
	if !packs || !packer.Packs(r.packedKind) || r.outputs[weights.Buffer].Present() {
		return nil
	}
	r.plan.kind, r.plan.word = gpu.Float32, 1
	largest := 0
	for _, p := range r.model.matrices {
		largest = max(largest, p.Len())
	}
	scratch, err := gpu.NewVector(r.device, largest)
	if err != nil {
		return err
	}
	defer r.device.Free(scratch.Buffer)
	// The output layer gets a copy, since its weights are the embeddings too.
	table := r.model.output.weight
	output, err := gpu.NewVector(r.device, table.Cols*packer.PackedCols(table.Rows))
	if err != nil {
		return err
	}
	r.outputs[weights.Buffer] = output.Reshape(table.Cols, output.Cols/table.Cols)
	packer.Pack(r.outputs[weights.Buffer], table.in(weights), true, r.packedKind)

	for _, p := range r.model.matrices {
		if packer.PackedCols(p.Cols) == p.Cols {
			packed := scratch.ColRange(0, p.Len()).Reshape(p.Rows, p.Cols)
			packer.Pack(packed, p.in(weights), false, r.packedKind)
			r.device.Copy(p.in(weights), packed)
		}
	}
	return nil
}

// usePacked makes op read its weight as Freeze has left it.
func (p *pass) usePacked(op *gpu.Linear) {
	switch {
	case !p.weights.output.Present():
	case op.Transposed:
		op.Weight, op.Packed = p.weights.output, true
	default:
		op.Packed = p.device.(gpu.Packer).PackedCols(op.Weight.Cols) == op.Weight.Cols
	}
}
