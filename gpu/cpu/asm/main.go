// Command asm writes the assembly of gpu/cpu; kernels.go in that package says what each
// kernel computes. Run it with "go generate ./gpu/cpu".
//
// It writes for amd64, or with the build tag neon for arm64. Most kernels are described
// once, in vector operations that the x86 and the neon files each define. These have the
// destination first: fsub(c, a, b) is c = a − b. Plain instructions are in Go's order,
// with the destination last.
package main

// everySet writes the kernels that each instruction set has.
func everySet() {
	addScaled()
	affine()
	dropout()
	relu()
	reluBackward()
	swish()
	swishBackward()
	norm()
	normBackward()
	maxAndSum()
	exp()
	softmaxBackward()
	firstAbove()
	squareSum()
	adam()
}
