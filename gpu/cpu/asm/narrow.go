package main

import (
	"math"

	x86 "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The kernels of products in bfloat16 and int8, for AVX-512. Go's assembler lacks the
// bfloat16 instructions, so those are spelt in bytes, and their registers chosen here.

var zmm = [32]reg.VecPhysical{
	reg.Z0, reg.Z1, reg.Z2, reg.Z3, reg.Z4, reg.Z5, reg.Z6, reg.Z7, reg.Z8, reg.Z9, reg.Z10, reg.Z11, reg.Z12, reg.Z13, reg.Z14, reg.Z15,
	reg.Z16, reg.Z17, reg.Z18, reg.Z19, reg.Z20, reg.Z21, reg.Z22, reg.Z23, reg.Z24, reg.Z25, reg.Z26, reg.Z27, reg.Z28, reg.Z29, reg.Z30, reg.Z31,
}

// The opcodes, under EVEX.512.F3.0F38.W0.
const (
	vdpbf16ps     = 0x52
	vcvtneps2bf16 = 0x72 // it has no first source, which is then given as 0
)

func evex(opcode, dst, first, second int) {
	inverted := func(register, bit, place int) int { return (^register >> bit & 1) << place }
	for _, b := range []int{
		0x62,
		inverted(dst, 3, 7) | inverted(second, 4, 6) | inverted(second, 3, 5) | inverted(dst, 4, 4) | 0b10,
		(^first&15)<<3 | 0b110,
		0b10<<5 | inverted(first, 4, 3),
		opcode,
		0b11<<6 | (dst&7)<<3 | second&7,
	} {
		x86.Instruction(&ir.Instruction{Opcode: "BYTE", Operands: []operand.Op{operand.U8(b)}})
	}
}

// narrowTile computes up to tileRows rows of one panel, with a loop for each height.
func narrowTile(name string, int8s bool) {
	avx512.function(name, "(c, bias, a, panel *float32, rows, cols, words, cRow, aRow int, relu bool)")
	rows := integer("rows")
	for height := tileRows; height > 1; height-- {
		lower := newLabel("lower")
		x86.CMPQ(rows, operand.I8(height))
		x86.JLT(lower)
		narrowTileOfHeight(height, int8s)
		place(lower)
	}
	narrowTileOfHeight(1, int8s)
}

func narrowTileOfHeight(rows int, int8s bool) {
	const vectors, firstB, firstA = 4, 4 * tileRows, 4*tileRows + 4
	x86.Commentf("%d rows", rows)
	at := func(base reg.Register, row, v int) operand.Mem {
		return operand.Mem{Base: base, Disp: 64 * (vectors*row + v)}
	}
	a, aRow, panel, words := integer("a"), stride("aRow"), integer("panel"), integer("words")
	for i := range rows * vectors {
		x86.VMOVUPS(at(panel, 0, i%vectors), zmm[i])
	}
	// One pointer reaches three rows of a.
	element := func(thirds []reg.Register, r, word int) operand.Mem {
		m := operand.Mem{Base: thirds[r/3], Disp: 4 * word}
		if r%3 > 0 {
			m.Index, m.Scale = aRow, uint8(r%3)
		}
		return m
	}
	thirds, b := []reg.Register{a, x86.GP64()}, clone(panel)
	x86.LEAQ(operand.Mem{Base: a, Index: aRow, Scale: 2}, thirds[1])
	x86.ADDQ(aRow, thirds[1])
	starts := []reg.Register{clone(thirds[0]), clone(thirds[1])}

	again := newLabel("depth")
	place(again)
	for v := range vectors {
		x86.VMOVUPS(at(b, 2, v), zmm[firstB+v])
	}
	for r := range rows {
		x86.VPBROADCASTD(element(thirds, r, 1), zmm[firstA+r%2])
		for v := range vectors {
			if int8s {
				x86.VPDPBUSD(zmm[firstB+v], zmm[firstA+r%2], zmm[r*vectors+v])
			} else {
				evex(vdpbf16ps, r*vectors+v, firstA+r%2, firstB+v)
			}
		}
	}
	x86.ADDQ(operand.I8(4), thirds[0])
	x86.ADDQ(operand.I8(4), thirds[1])
	x86.ADDQ(operand.I32(64*vectors), b)
	x86.DECQ(words)
	x86.JNZ(again)

	bias, lanes, masks := integer("bias"), x86.GP64(), [vectors]reg.Register{reg.K1, reg.K2, reg.K3, reg.K4}
	x86.MOVQ(operand.I32(-1), lanes)
	x86.BZHIQ(integer("cols"), lanes, lanes)
	for v, mask := range masks {
		x86.KMOVW(lanes.As32(), mask)
		x86.SHRQ(operand.U8(16), lanes)
		x86.VMOVUPS_Z(at(bias, 0, v), mask, zmm[firstB+v])
	}
	for i, sum := range zmm[:rows*vectors] {
		if int8s {
			x86.VCVTDQ2PS(sum, sum)
			x86.VMULPS_BCST(element(starts, i/vectors, 0), sum, sum)
			x86.VFMADD132PS(at(panel, 1, i%vectors), zmm[firstB+i%vectors], sum)
		} else {
			x86.VADDPS(zmm[firstB+i%vectors], sum, sum)
		}
	}
	activated, zero := newLabel("activated"), zmm[firstA]
	x86.CMPB(address(x86.Param("relu")), operand.U8(0))
	x86.JEQ(activated)
	x86.VXORPS(zero, zero, zero)
	for _, sum := range zmm[:rows*vectors] {
		x86.VMAXPS(sum, zero, sum) // in this order a NaN stays
	}
	place(activated)
	c, cRow := integer("c"), stride("cRow")
	for i, sum := range zmm[:rows*vectors] {
		if x86.VMOVUPS(sum, masks[i%vectors], at(c, 0, i%vectors)); i%vectors == vectors-1 {
			x86.ADDQ(cRow, c)
		}
	}
	finish()
}

// eachVector loads the vectors of x into a register, with zeros after its end.
func eachVector(into reg.VecPhysical, visit func()) {
	x, left, count, lanes := base("x"), x86.Load(x86.Param("x").Len(), x86.GP64()), x86.GP64(), x86.GP64()
	again := newLabel("vector")
	place(again)
	x86.MOVQ(operand.I32(16), count)
	x86.CMPQ(left, count)
	x86.CMOVQLT(left, count)
	x86.MOVQ(operand.I32(-1), lanes)
	x86.BZHIQ(count, lanes, lanes)
	x86.KMOVW(lanes.As32(), reg.K1)
	x86.VMOVUPS_Z(operand.Mem{Base: x}, reg.K1, into)
	visit()
	x86.ADDQ(operand.I8(64), x)
	x86.SUBQ(operand.I8(16), left)
	x86.JGT(again)
}

// allLanes combines the lanes of Z1, and leaves the result in each.
func allLanes(combine func(...operand.Op)) {
	for _, order := range []operand.U8{0x4e, 0xb1} {
		x86.VSHUFI32X4(order, reg.Z1, reg.Z1, reg.Z0)
		combine(reg.Z0, reg.Z1, reg.Z1)
		x86.VPSHUFD(order, reg.Z1, reg.Z0)
		combine(reg.Z0, reg.Z1, reg.Z1)
	}
}

const narrowRowSignature = "(dst, x []float32, flip uint32) (offset int32)"

func roundRow() {
	avx512.function("roundRow", narrowRowSignature)
	dst := base("dst")
	eachVector(reg.Z0, func() {
		evex(vcvtneps2bf16, 0, 0, 0)
		x86.VMOVUPS(reg.Y0, operand.Mem{Base: dst, Disp: 4})
		x86.ADDQ(operand.I8(32), dst)
	})
	x86.MOVL(operand.U32(0), address(x86.Return("offset")))
	finish()
}

func quantiseRow() {
	avx512.function("quantiseRow", narrowRowSignature)
	// Compared as integers, a NaN is the largest size, and so spoils the scale.
	x86.VPXORD(reg.Z1, reg.Z1, reg.Z1)
	eachVector(reg.Z0, func() {
		x86.VPANDD(repeated(0x7fffffff), reg.Z0, reg.Z0)
		x86.VPMAXUD(reg.Z0, reg.Z1, reg.Z1)
	})
	allLanes(x86.VPMAXUD)
	x86.VPMAXUD(repeated(math.Float32bits(1e-30)), reg.Z1, reg.Z1) // so that a row of zeros has a finite inverse
	x86.VMOVUPS(repeated(math.Float32bits(127)), reg.Z2)
	x86.VDIVPS(reg.Z2, reg.Z1, reg.Z3)
	x86.VDIVPS(reg.Z1, reg.Z2, reg.Z2)
	dst := base("dst")
	x86.VMOVSS(reg.X3, operand.Mem{Base: dst})

	x86.VBROADCASTSS(address(x86.Param("flip")), reg.Z3)
	x86.VPXORD(reg.Z1, reg.Z1, reg.Z1)
	eachVector(reg.Z0, func() {
		x86.VMULPS(reg.Z2, reg.Z0, reg.Z0)
		x86.VCVTPS2DQ(reg.Z0, reg.Z0)
		x86.VPSUBD(reg.Z0, reg.Z1, reg.Z1)
		x86.VPXORD(reg.Z3, reg.Z0, reg.Z0)
		x86.VPMOVDB(reg.Z0, operand.Mem{Base: dst, Disp: 4})
		x86.ADDQ(operand.I8(16), dst)
	})
	allLanes(x86.VPADDD)
	x86.VPSLLD(operand.U8(7), reg.Z1, reg.Z1)
	x86.VMOVSS(reg.X1, address(x86.Return("offset")))
	finish()
}
