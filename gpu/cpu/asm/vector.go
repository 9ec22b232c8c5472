package main

import (
	"fmt"
	"math"

	x86 "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A width is an instruction set. This file hides how the two differ.
type width struct {
	suffix      string
	lanes       int
	tileVectors int // the vectors in one row of a product's tile
}

var (
	avx2   = width{"AVX2", 8, 2}
	avx512 = width{"AVX512", 16, 4}
)

type vector = reg.VecVirtual

// Predicates of VCMPPS. The negated ones hold for NaN.
const (
	ordered        = operand.U8(0x07)
	notLess        = operand.U8(0x15)
	notLessOrEqual = operand.U8(0x16)
	greater        = operand.U8(0x1e)
)

func (w width) function(name, signature string) {
	x86.TEXT(name+w.suffix, x86.NOSPLIT, "func"+signature)
	x86.Pragma("noescape")
}

func finish() {
	x86.VZEROUPPER()
	x86.RET()
}

var labels int

func newLabel(name string) operand.LabelRef {
	labels++
	return operand.LabelRef(fmt.Sprintf("%s%d", name, labels))
}

func place(label operand.LabelRef) { x86.Label(string(label)) }

func address(c gotypes.Component) operand.Mem {
	basic, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

func integer(name string) reg.Register { return x86.Load(x86.Param(name), x86.GP64()) }

func base(slice string) reg.Register { return x86.Load(x86.Param(slice).Base(), x86.GP64()) }

// stride loads a count of 4-byte elements as one of bytes.
func stride(name string) reg.Register { return strideOf(name, 4) }

// strideOf does so for elements of 2 or 4 bytes.
func strideOf(name string, size int) reg.Register {
	r := integer(name)
	x86.SHLQ(operand.U8(size/2), r)
	return r
}

func clone(r reg.Register) reg.Register {
	c := x86.GP64()
	x86.MOVQ(r, c)
	return c
}

func result(name string, v vector) { x86.VMOVSS(v.AsX(), address(x86.Return(name))) }

func (w width) vector() vector {
	if w == avx512 {
		return x86.ZMM()
	}
	return x86.YMM()
}

func (w width) zero() vector {
	v := w.vector()
	x86.VXORPS(v, v, v)
	return v
}

func (w width) copyOf(source operand.Op) vector {
	v := w.vector()
	x86.VMOVUPS(source, v)
	return v
}

// parameter loads a 32-bit parameter into every lane.
func (w width) parameter(name string) vector {
	v := w.vector()
	x86.VBROADCASTSS(address(x86.Param(name)), v)
	return v
}

var tables = map[string]operand.Mem{}

// table returns 16 constant words.
func table(name string, word func(i int) uint32) operand.Mem {
	if _, ok := tables[name]; !ok {
		tables[name] = x86.GLOBL(name, x86.RODATA|x86.NOPTR)
		for i := 0; i < 16; i += 2 {
			x86.DATA(4*i, operand.U64(uint64(word(i))|uint64(word(i+1))<<32))
		}
	}
	return tables[name]
}

func repeated(bits uint32) operand.Mem {
	return table(fmt.Sprintf("all%08x", bits), func(int) uint32 { return bits })
}

func (w width) number(x float32) vector { return w.copyOf(repeated(math.Float32bits(x))) }

// constant is like number, but stays in memory where registers are few.
func (w width) constant(x float32) operand.Op {
	if w == avx512 {
		return w.number(x)
	}
	return repeated(math.Float32bits(x))
}

// firstLanes returns a mask of n lanes.
func (w width) firstLanes(n reg.Register) reg.Register {
	r := x86.GP64()
	if w == avx512 {
		mask := x86.K()
		x86.MOVQ(operand.I32(-1), r)
		x86.BZHIQ(n, r, r)
		x86.KMOVW(r.As32(), mask)
		return mask
	}
	mask := w.vector()
	x86.VMOVQ(n, mask.AsX())
	x86.VPBROADCASTD(mask.AsX(), mask)
	x86.VPCMPGTD(table("lanes", func(i int) uint32 { return uint32(i) }), mask, mask)
	return mask
}

// compare returns the mask of the lanes where "a predicate b" holds.
func (w width) compare(a vector, predicate operand.U8, b operand.Op) reg.Register {
	var mask reg.Register = w.vector()
	if w == avx512 {
		mask = x86.K()
	}
	x86.VCMPPS(predicate, b, a, mask)
	return mask
}

// keep zeroes the lanes outside a mask. Here and below, a nil mask is all lanes.
func (w width) keep(v vector, mask reg.Register) {
	switch {
	case mask == nil:
	case w == avx512:
		x86.VMOVAPS_Z(v, mask, v)
	default:
		x86.VANDPS(mask, v, v)
	}
}

// assign copies the lanes inside a mask.
func (w width) assign(dst, src vector, mask reg.Register) {
	switch {
	case mask == nil:
		x86.VMOVAPS(src, dst)
	case w == avx512:
		x86.VMOVAPS(src, mask, dst)
	default:
		x86.VBLENDVPS(mask, src, dst, dst)
	}
}

// load reads the lanes inside a mask, and zeroes the others.
func (w width) load(from operand.Mem, v vector, mask reg.Register) {
	switch {
	case mask == nil:
		x86.VMOVUPS(from, v)
	case w == avx512:
		x86.VMOVUPS_Z(from, mask, v)
	default:
		x86.VMASKMOVPS(from, mask, v)
	}
}

func (w width) store(v vector, to operand.Mem, mask reg.Register) {
	switch {
	case mask == nil:
		x86.VMOVUPS(v, to)
	case w == avx512:
		x86.VMOVUPS(v, mask, to)
	default:
		x86.VMASKMOVPS(v, mask, to)
	}
}

// reduce combines the lanes of v, and leaves the result in all of them.
func (w width) reduce(v vector, combine func(...operand.Op)) {
	other := w.vector()
	swaps := []operand.U8{0x4e, 0xb1} // halves, then neighbours
	if w == avx512 {
		for _, swap := range swaps {
			x86.VSHUFF32X4(swap, v, v, other)
			combine(other, v, v)
		}
	} else {
		x86.VPERM2F128(operand.U8(1), v, v, other)
		combine(other, v, v)
	}
	for _, swap := range swaps {
		x86.VPERMILPS(swap, v, other)
		combine(other, v, v)
	}
}

// A loop walks over n elements. Its tail runs the same instructions under a
// mask, so an element's bits do not depend on its place.
type loop struct {
	width
	n, whole reg.Register
	tail     reg.Register
}

// A step is one vector's worth of a loop.
type step struct {
	width
	index, mask reg.Register
}

func (w width) loopOver(slice string) loop {
	return w.loop(x86.Load(x86.Param(slice).Len(), x86.GP64()))
}

func (w width) loop(n reg.Register) loop {
	whole, rest := clone(n), clone(n)
	x86.ANDQ(operand.I8(-w.lanes), whole)
	x86.SUBQ(whole, rest)
	return loop{w, n, whole, w.firstLanes(rest)}
}

func (l loop) each(body func(step)) {
	again, tail, done := newLabel("loop"), newLabel("tail"), newLabel("done")
	index := x86.GP64()
	x86.XORQ(index, index)
	x86.TESTQ(l.whole, l.whole)
	x86.JZ(tail)
	place(again)
	body(step{l.width, index, nil})
	x86.ADDQ(operand.I8(l.lanes), index)
	x86.CMPQ(index, l.whole)
	x86.JLT(again)
	place(tail)
	x86.CMPQ(index, l.n)
	x86.JEQ(done)
	body(step{l.width, index, l.tail})
	place(done)
}

// average turns the partial sums of a loop into their mean, in every lane.
func (l loop) average(sums vector) {
	l.reduce(sums, x86.VADDPS)
	count := l.zero()
	x86.VCVTSI2SSQ(l.n, count.AsX(), count.AsX())
	x86.VBROADCASTSS(count.AsX(), count)
	x86.VDIVPS(count, sums, sums)
}

func (s step) read(slice reg.Register) vector {
	v := s.vector()
	s.load(operand.Mem{Base: slice, Index: s.index, Scale: 4}, v, s.mask)
	return v
}

func (s step) write(slice reg.Register, v vector) {
	s.store(v, operand.Mem{Base: slice, Index: s.index, Scale: 4}, s.mask)
}
