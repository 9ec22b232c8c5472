// The instructions that CUDA C++ has no name for without its headers. The stand-in
// brings its own.

#define DEVICE __device__ __forceinline__

#if __CUDA_ARCH__ >= 800
// Two bfloat16s in a word, each to nearest with ties to even.
DEVICE unsigned round_pair(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// A warp adds a [16, 16] times b [16, 8] to c. See tiles.cu for who holds what.
DEVICE void mma(float* c, unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

// A warp transposes 8 by 8 bfloat16s, of which each lane holds a pair.
DEVICE unsigned movmatrix(unsigned pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}
#else
DEVICE unsigned round_pair(float low, float high) {
  auto round = [](float x) {
    unsigned bits = __float_as_uint(x);
    return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return round(low) | round(high) << 16;
}
#endif

#ifdef __CUDA_ARCH__
// Results below the least normal number become 0, which saves three instructions.
DEVICE float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#endif
