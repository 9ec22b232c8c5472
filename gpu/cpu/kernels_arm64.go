package cpu

// Every processor that Go's arm64 port runs on has NEON.
func supportedKernels() []*kernels { return []*kernels{&portable, &neon} }

const neonPanel = 16

var neon = kernels{
	name:            "neon",
	panel:           neonPanel,
	tile:            tileNEON,
	transpose:       transposeStrips(transposeStripNEON),
	copyRows:        copyRowsNEON,
	widen:           widenGo,
	round:           roundGo,
	pairRows:        pairRowsGo,
	addScaled:       addScaledNEON,
	affine:          affineNEON,
	dropout:         dropoutNEON,
	relu:            reluNEON,
	swish:           swishNEON,
	reluBackward:    reluBackwardNEON,
	swishBackward:   swishBackwardNEON,
	norm:            normNEON,
	normBackward:    normBackwardNEON,
	maxAndSum:       maxAndSumNEON,
	exp:             expNEON,
	softmaxBackward: softmaxBackwardNEON,
	firstAbove:      firstAboveNEON,
	squareSum:       squareSumNEON,
	adam:            adamNEON,
}
