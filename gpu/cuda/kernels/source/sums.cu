#include "slabs.cuh"

// Adds the rows of each src to its dst, with a block for each slab.
KERNEL(add_rows, AddRows, 1) {
  Slab at = own_slab(p.dst[0].cols, blockIdx.x);
  Matrix dst, src;
  EACH(n, NORM_SUMS) if (n == at.task) dst = p.dst[n], src = p.src[n];  // an index would put p in local memory
  add_partials(dst, src, at);
}
