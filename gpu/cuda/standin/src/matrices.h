// The warp-wide matrix instructions of ptx.cuh, as the PTX manual lays their operands out. With g = lane / 4 and
// t = lane % 4, a word holds columns 2t and 2t+1 of row g of an 8 by 8 matrix. testdata/fragments.json is what an H100 did.
#define UNCHECKED __attribute__((no_sanitize("kernel-address", "alignment", "bounds"), noinline))

namespace standin {

// offer shows every lane's words to the others, until the warp's next meeting.
UNCHECKED inline const unsigned (*offer(const unsigned (&words)[6], int line))[6] {
  static unsigned offered[256][6];
  standin_meet(warp_barrier, line, ~0u, 0, 0);
  for (int i = 0; i < 6; i++) offered[threadIdx.x][i] = words[i];
  standin_meet(warp_barrier, line, ~0u, 0, 0);
  return offered + threadIdx.x / 32 * 32;
}

#define STANDIN_HALF(lanes, word, row, column) (lanes[4 * (row) + (column) / 2][word] >> (column) % 2 * 16 & 0xffff)

}  // namespace standin

// a's words are its quarters, column by column. b's are its halves, each stored transposed.
UNCHECKED inline void mma(float *c, unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1, int line = __builtin_LINE()) {
  auto lanes = standin::offer({a0, a1, a2, a3, b0, b1}, line);
  int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  for (int i = 0; i < 4; i++)
    for (int k = 0; k < 16; k++)
      c[i] += __builtin_bit_cast(float, STANDIN_HALF(lanes, i / 2 + k / 8 * 2, g, k % 8) << 16) *
              __builtin_bit_cast(float, STANDIN_HALF(lanes, 4 + k / 8, 2 * t + i % 2, k % 8) << 16);
}

UNCHECKED inline unsigned movmatrix(unsigned pair, int line = __builtin_LINE()) {
  auto lanes = standin::offer({pair}, line);
  int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  return STANDIN_HALF(lanes, 0, 2 * t, g) | STANDIN_HALF(lanes, 0, 2 * t + 1, g) << 16;
}
