// Sums over rows. A block has a slab of columns, and each of its threads one chunk of
// every SLAB_ROWS-th row.

constexpr int SLAB_LANES = SLAB / CHUNK, SLAB_ROWS = THREADS / SLAB_LANES;

struct Slab {
  int number, task;  // a task is whatever has a block for each slab
  int col, row;      // this thread's first
};

DEVICE Slab own_slab(long long cols, unsigned block) {
  unsigned slabs = ceil_div(cols, SLAB), number = block % slabs;
  return {(int)number, (int)(block / slabs), (int)(number * SLAB + threadIdx.x % SLAB_LANES * CHUNK), (int)(threadIdx.x / SLAB_LANES)};
}

// slab_total adds up the threads' chunks, and is true in the threads that get the totals.
DEVICE bool slab_total(float* x) {
  __shared__ float of_warp[WARPS][CHUNK][SLAB_LANES];
  for (int apart = SLAB_LANES; apart < WARP; apart *= 2) EACH(i, CHUNK) x[i] += __shfl_xor_sync(ALL_LANES, x[i], apart);
  if (lane_number() < SLAB_LANES) EACH(i, CHUNK) of_warp[threadIdx.x / WARP][i][lane_number()] = x[i];
  __syncthreads();
  if (threadIdx.x >= SLAB_LANES) return false;
  for (int warp = 1; warp < WARPS; warp++) EACH(i, CHUNK) x[i] += of_warp[warp][i][threadIdx.x];
  return true;
}

DEVICE void add_to(const Matrix& m, long long row, int col, float scale, const float* x) {
  float sum[CHUNK];
  load<EXACT>(m, row, col, sum);
  EACH(i, CHUNK) sum[i] += scale * x[i];
  store<EXACT>(m, row, col, sum);
}

// add_partials adds every row of partials, whose chunks are whole, to the one row of dst.
DEVICE void add_partials(const Matrix& dst, const Matrix& partials, const Slab& at) {
  constexpr int AT_ONCE = 4;
  float sum[CHUNK] = {}, x[AT_ONCE][CHUNK];
  for (int first = at.row; first < partials.rows; first += AT_ONCE * SLAB_ROWS) {
    EACH(r, AT_ONCE) load<FLOATS>(partials, first + r * SLAB_ROWS, at.col, first + r * SLAB_ROWS < partials.rows ? partials.cols : 0, x[r]);
    EACH(r, AT_ONCE) EACH(i, CHUNK) sum[i] += x[r][i];
  }
  if (slab_total(sum)) add_to(dst, 0, at.col, 1, sum);
}
