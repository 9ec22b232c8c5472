package main

import (
	x86 "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The constants of gpu.Hash; gpu/devicetest fails if they differ.
const (
	hashStride      = 0x9e3779b9
	hashMultiplier1 = 0x7feb352d
	hashMultiplier2 = 0x846ca68b
)

// atLeast raises v to floor. VMAXPS returns its first operand if either is NaN.
func atLeast(v, floor reg.Register) { x86.VMAXPS(v, floor, v) }

func (w width) addScaled() {
	w.function("addScaled", "(dst, x, y []float32, scale float32)")
	dst, x, y, scale := base("dst"), base("x"), base("y"), w.parameter("scale")
	w.loopOver("dst").each(func(s step) {
		v := s.read(x)
		x86.VFMADD231PS(s.read(y), scale, v)
		s.write(dst, v)
	})
	finish()
}

func (w width) affine() {
	w.function("affine", "(dst, x []float32, scale, shift float32)")
	dst, x, scale, shift := base("dst"), base("x"), w.parameter("scale"), w.parameter("shift")
	w.loopOver("dst").each(func(s step) {
		v := s.read(x)
		x86.VFMADD213PS(shift, scale, v)
		s.write(dst, v)
	})
	finish()
}

func (w width) dropout() {
	w.function("dropout", "(dst, x []float32, seed, threshold uint32, scale float32)")
	dst, x := base("dst"), base("x")
	counters, threshold, scale := w.parameter("seed"), w.parameter("threshold"), w.parameter("scale")
	x86.VPADDD(table("hashStrides", func(i int) uint32 { return uint32(i) * hashStride }), counters, counters)
	x86.VPSUBD(repeated(1), threshold, threshold) // AVX2 can only test for "greater"
	advance := w.copyOf(repeated(uint32(w.lanes) * hashStride))
	first, second := w.copyOf(repeated(hashMultiplier1)), w.copyOf(repeated(hashMultiplier2))
	w.loopOver("dst").each(func(s step) {
		hash := w.vector()
		fold := func(v vector, shift operand.U8) {
			high := w.vector()
			x86.VPSRLD(shift, v, high)
			x86.VXORPS(high, v, hash)
		}
		fold(counters, 16)
		x86.VPMULLD(first, hash, hash)
		fold(hash, 15)
		x86.VPMULLD(second, hash, hash)
		fold(hash, 16)
		x86.VPSRLD(operand.U8(1), hash, hash)
		var kept reg.Register = hash
		if w == avx512 {
			kept = x86.K()
		}
		x86.VPCMPGTD(threshold, hash, kept)
		v := s.read(x)
		x86.VMULPS(scale, v, v)
		w.keep(v, kept)
		s.write(dst, v)
		x86.VPADDD(advance, counters, counters)
	})
	finish()
}

func (w width) relu() {
	w.function("relu", "(dst, x []float32)")
	dst, x, zero := base("dst"), base("x"), w.zero()
	w.loopOver("dst").each(func(s step) {
		v := s.read(x)
		atLeast(v, zero)
		s.write(dst, v)
	})
	finish()
}

func (w width) reluBackward() {
	w.function("reluBackward", "(grad, x []float32)")
	grad, x, zero := base("grad"), base("x"), w.zero()
	w.loopOver("grad").each(func(s step) {
		g := s.read(grad)
		w.keep(g, w.compare(s.read(x), notLessOrEqual, zero))
		s.write(grad, g)
	})
	finish()
}

// sigmoidDivisor returns what emits 1 + exp(−x).
func (w width) sigmoidDivisor() func(x vector) vector {
	exp, zero, one, ceiling := w.exponential(), w.zero(), w.constant(1), w.number(expCeiling)
	return func(x vector) vector {
		v := w.vector()
		x86.VSUBPS(x, zero, v)
		x86.VMINPS(v, ceiling, v)
		v = exp(v)
		x86.VADDPS(one, v, v)
		return v
	}
}

func (w width) swish() {
	w.function("swish", "(dst, x []float32)")
	dst, x, divisor := base("dst"), base("x"), w.sigmoidDivisor()
	w.loopOver("dst").each(func(s step) {
		v := s.read(x)
		x86.VDIVPS(divisor(v), v, v)
		s.write(dst, v)
	})
	finish()
}

func (w width) swishBackward() {
	w.function("swishBackward", "(grad, x []float32)")
	grad, x, divisor, one := base("grad"), base("x"), w.sigmoidDivisor(), w.number(1)
	w.loopOver("grad").each(func(s step) {
		v, sigmoid, slope := s.read(x), w.vector(), w.vector()
		x86.VDIVPS(divisor(v), one, sigmoid)
		x86.VSUBPS(sigmoid, one, slope)
		x86.VFMADD213PS(one, v, slope)
		x86.VMULPS(sigmoid, slope, slope)
		x86.VMULPS(s.read(grad), slope, slope)
		s.write(grad, slope)
	})
	finish()
}
