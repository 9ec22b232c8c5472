// Layer norm with its residual and dropout. A row has at most SIZE chunks, a power of
// two, and stays in the registers of the LANES threads that share it.

constexpr int LANES = SIZE < THREADS ? SIZE : THREADS, PARTS = SIZE / LANES, GROUPS = THREADS / LANES;
constexpr int FORWARD_BLOCKS = PARTS == 1 ? 8 : 2, BACKWARD_BLOCKS = PARTS == 1 ? NORM_BLOCKS : 2;

typedef float Rows[NORM_ROWS][PARTS][CHUNK];

#define EACH_CHUNK(r, c) EACH(r, NORM_ROWS) EACH(c, PARTS)

DEVICE int own_col(int part) { return (part * LANES + threadIdx.x % LANES) * CHUNK; }

// own_row is the first of this thread's rows in one turn of a block.
DEVICE int own_row(int turn) { return (turn * GROUPS + threadIdx.x / LANES) * NORM_ROWS; }

// A matrix that was left out has no rows, and gives zeros.
DEVICE void load_rows(const Matrix& m, int first, Rows& x) {
  EACH_CHUNK(r, c) load<WORKING>(m, first + r, own_col(c), first + r < m.rows ? m.cols : 0, x[r][c]);
}

DEVICE void store_rows(const Matrix& m, int first, const Rows& x) {
  EACH_CHUNK(r, c) if (first + r < m.rows) store<WORKING>(m, first + r, own_col(c), x[r][c]);
}

// row_sums adds each of N numbers over the threads that share a row.
template <int N>
DEVICE void row_sums(float (&x)[N]) {
  EACH(n, N) x[n] = lanes_sum(x[n], LANES < WARP ? LANES : WARP);
  if (LANES <= WARP) return;
  __shared__ float of_warp[WARPS][N];
  if (lane_number() == 0) EACH(n, N) of_warp[threadIdx.x / WARP][n] = x[n];
  __syncthreads();
  int first = threadIdx.x / LANES * (LANES / WARP);
  EACH(n, N) {
    x[n] = 0;
    EACH(warp, LANES / WARP) x[n] += of_warp[first + warp][n];
  }
  __syncthreads();
}

// A block for each turn.
KERNEL(add_norm, Norm, FORWARD_BLOCKS) {
  int first = own_row(block_from_end()), rows = p.out.rows, width = p.out.cols, keys[NORM_ROWS];
  Rows x, branch;
  load_rows(p.residual, first, x);
  load_rows(p.branch, first, branch);
  EACH(r, NORM_ROWS) keys[r] = dropout_key(p.dropout, min(first + r, rows - 1));
  if (p.branch.address) {
    EACH_CHUNK(r, c) {
      drop(p.dropout, keys[r], own_col(c), branch[r][c]);
      EACH(i, CHUNK) x[r][c][i] = stored<WORKING>(p.sum, x[r][c][i] + branch[r][c][i]);
    }
    store_rows(p.sum, first, x);
  }

  float mean[NORM_ROWS] = {}, scale[NORM_ROWS] = {}, share = 1.0f / width;
  EACH_CHUNK(r, c) EACH(i, CHUNK) mean[r] += x[r][c][i];
  row_sums(mean);
  EACH(r, NORM_ROWS) mean[r] *= share;
  EACH_CHUNK(r, c) EACH(i, CHUNK) {
    x[r][c][i] -= mean[r];
    if (own_col(c) + (DENSE ? 0 : i) < width) scale[r] += x[r][c][i] * x[r][c][i];
  }
  row_sums(scale);
  EACH(r, NORM_ROWS) {
    scale[r] = rsqrtf(scale[r] * share + p.epsilon);
    if (own_col(0) == 0 && first + r < rows) real(p.moments, first + r, 0) = mean[r], real(p.moments, first + r, 1) = scale[r];
  }
  EACH(c, PARTS) {
    float gain[CHUNK], bias[CHUNK];
    load<EXACT>(p.gain, 0, own_col(c), gain);
    load<EXACT>(p.bias, 0, own_col(c), bias);
    EACH(r, NORM_ROWS) EACH(i, CHUNK) x[r][c][i] = x[r][c][i] * scale[r] * gain[i] + bias[i];
  }
  store_rows(p.out, first, x);
}

// store_partial adds up a chunk over the block's groups of threads, in their order.
DEVICE void store_partial(const Matrix& partials, int col, float* x) {
  if (GROUPS > 1) {
    __shared__ float of_thread[CHUNK][THREADS];
    __syncthreads();
    EACH(i, CHUNK) of_thread[i][threadIdx.x] = x[i];
    __syncthreads();
    if (threadIdx.x < LANES) EACH(group, GROUPS - 1) EACH(i, CHUNK) x[i] += of_thread[i][threadIdx.x + (group + 1) * LANES];
  }
  if (threadIdx.x < LANES) store<FLOATS>(partials, blockIdx.x, col, x);
}

// The blocks take turns at the rows, from the end, and each leaves its sums in a row of the partials.
KERNEL(add_norm_backward, NormBackward, BACKWARD_BLOCKS) {
  int rows = p.sum.rows;
  float sums[NORM_SUMS][PARTS][CHUNK] = {}, gain[PARTS][CHUNK], share = 1.0f / p.sum.cols;
  EACH(c, PARTS) load<EXACT>(p.gain, 0, own_col(c), gain[c]);
  for (int turn = (rows - 1) / (GROUPS * NORM_ROWS) - blockIdx.x; turn >= 0; turn -= gridDim.x) {
    int first = own_row(turn), keys[NORM_ROWS];
    float mean[NORM_ROWS], scale[NORM_ROWS], totals[2 * NORM_ROWS] = {};
    Rows normal, g, dx;
    load_rows(p.sum, first, normal);
    load_rows(p.d_out, first, g);
    load_rows(p.d_sum, first, dx);
    EACH(r, NORM_ROWS) {
      int row = min(first + r, rows - 1);
      mean[r] = real(p.moments, row, 0), scale[r] = real(p.moments, row, 1), keys[r] = dropout_key(p.dropout, row);
    }
    EACH_CHUNK(r, c) EACH(i, CHUNK) {
      float n = normal[r][c][i] = (normal[r][c][i] - mean[r]) * scale[r];
      sums[GAIN][c][i] += g[r][c][i] * n, sums[BIAS][c][i] += g[r][c][i];
      g[r][c][i] *= gain[c][i];
      totals[2 * r] += g[r][c][i], totals[2 * r + 1] += g[r][c][i] * n;
    }
    row_sums(totals);
    EACH_CHUNK(r, c) EACH(i, CHUNK) dx[r][c][i] += (g[r][c][i] - totals[2 * r] * share - normal[r][c][i] * (totals[2 * r + 1] * share)) * scale[r];
    store_rows(p.d_residual, first, dx);
    if (!p.d_branch.address) continue;
    EACH_CHUNK(r, c) {
      drop(p.dropout, keys[r], own_col(c), dx[r][c]);
      EACH(i, CHUNK) sums[BRANCH_BIAS][c][i] += dx[r][c][i];
    }
    store_rows(p.d_branch, first, dx);
  }
  EACH(n, NORM_SUMS) EACH(c, PARTS) store_partial(p.partials[n], own_col(c), sums[n][c]);
}
