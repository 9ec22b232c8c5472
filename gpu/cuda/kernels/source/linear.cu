#include "slabs.cuh"

// What a linear layer does around cuBLAS's products. SIZE is the activation.

DEVICE float sigmoid(float x) { return __fdividef(1, 1 + fast_exp(-x)); }

// Does what the product's epilogue could not, with a thread for each chunk.
KERNEL(activate, Activate, 8) {
  long long row, col;
  if (!own_chunk(p.out, row, col)) return;
  float x[CHUNK], bias[CHUNK];
  load<WORKING>(p.out, row, col, x);
  load<WORKING>(p.bias, 0, col, bias);
  EACH(i, CHUNK) x[i] += bias[i];
  if (p.raw.address) store<WORKING>(p.raw, row, col, x);
  if (SIZE == RELU) EACH(i, CHUNK) x[i] = x[i] < 0 ? 0 : x[i];  // fmaxf would hide a NaN
  if (SIZE == SWISH) EACH(i, CHUNK) x[i] *= sigmoid(x[i]);
  store<WORKING>(p.out, row, col, x);
}

// last_to_arrive is true in the last of so many blocks, which sees what the others have stored.
DEVICE bool last_to_arrive(int& counter, unsigned blocks) {
  __shared__ bool last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) last = atomicInc((unsigned*)&counter, blocks - 1) == blocks - 1;
  __syncthreads();
  if (last) __threadfence();
  return last;
}

// A block for each slab of each run of rows. Whichever is last adds a slab's partial
// sums to the bias's gradient, always in the same order.
KERNEL(activate_backward, ActivateBackward, 4) {
  constexpr int AT_ONCE = 4;
  Slab at = own_slab(p.d_out.cols, block_from_end());
  int end = min((at.task + 1) * p.run_rows, (int)p.d_out.rows);
  float sum[CHUNK] = {};
  for (int first = at.task * p.run_rows + at.row; first < end; first += AT_ONCE * SLAB_ROWS) {
    float g[AT_ONCE][CHUNK], x[AT_ONCE][CHUNK];
    auto cols = [&](int r) { return first + r * SLAB_ROWS < end ? p.d_out.cols : 0; };
    EACH(r, AT_ONCE) {
      load<WORKING>(p.d_out, first + r * SLAB_ROWS, at.col, cols(r), g[r]);
      if (SIZE != IDENTITY) load<WORKING>(p.forward, first + r * SLAB_ROWS, at.col, cols(r), x[r]);
    }
    EACH(r, AT_ONCE) {
      if (SIZE == RELU) EACH(i, CHUNK) g[r][i] = x[r][i] > 0 ? g[r][i] : 0;
      if (SIZE == SWISH) EACH(i, CHUNK) g[r][i] *= sigmoid(x[r][i]) * (1 + x[r][i] * (1 - sigmoid(x[r][i])));
      if (SIZE != IDENTITY) store<WORKING>(p.d_out, first + r * SLAB_ROWS, at.col, cols(r), g[r]);
      EACH(i, CHUNK) sum[i] += g[r][i];
    }
  }
  if (!p.d_bias.address) return;
  if (slab_total(sum)) store<FLOATS>(p.partials, at.task, at.col, sum);
  if (last_to_arrive(integer(p.arrivals, 0, at.number), p.partials.rows)) add_partials(p.d_bias, p.partials, at);
}
