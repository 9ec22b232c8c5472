#include "spans.cuh"
#include "tiles.cuh"

// A softmax over some keys, with exponents of 2, and the mix of their values so far.
struct Mix {
  Sums out;
  float largest[2], total[2];  // a total is spread over the row's four lanes
  float padding;               // an odd size spreads the lanes over the banks of shared memory
};

// raise gives a row a new largest score.
DEVICE void raise(Mix& mix, int h, float score) {
  float largest = fmaxf(mix.largest[h], score), shrink = fast_exp2(mix.largest[h] - largest);
  mix.largest[h] = largest, mix.total[h] *= shrink;
  EACH(i, WORDS) EACH(e, 2) mix.out.x[i][2 * h + e] *= shrink;
}

DEVICE Rows look_up(const Attention& p, Rows rows) {
  if (p.key_rows.address) EACH(h, 2) rows.at[h] = integer(p.key_rows, 0, rows.at[h]);
  return rows;
}

DEVICE Head load_keys(const Attention& p, const Trail& trail, const Place& at, const Rows& rows) {
  require(trail, (unsigned)rows.at[0] < (unsigned)p.key.rows && (unsigned)rows.at[1] < (unsigned)p.key.rows);
  return load_head(p.key, at, rows);
}

// attend takes the tiles of keys from first on, a step apart.
DEVICE Mix attend(const Attention& p, const Trail& trail, const Place& at, int first, int step) {
  Mix mix = {{}, {LOWEST, LOWEST}, {}};
  int end = tile_keys(p, at);
  if (first >= end) return mix;
  Rows keys = look_up(p, key_rows(at, first));
  Head q = load_head(p.query, at, query_rows(at, at.first)), k = load_keys(p, trail, at, keys), v = load_head(p.value, at, keys);
  for (;; first += step) {
    keys = look_up(p, key_rows(at, first + step));
    Scores s = dots(q, k);
    if (first + step < end) k = load_keys(p, trail, at, keys);
    EACH(h, 2) {
      int seen = seen_keys(p, end, at.first + own_row(h)) - first - own_col(0, 0);
      float largest = LOWEST;
      EACH(n, 2) EACH(e, 2) {
        float& score = s.x[n][2 * h + e];
        score = 8 * n + e < seen ? score * (p.scale * LOG2_E) : minus_infinity();
        largest = fmaxf(largest, score);
      }
      EACH(bit, 2) largest = fmaxf(largest, __shfl_xor_sync(ALL_LANES, largest, 1 << bit));
      raise(mix, h, largest);
      EACH(n, 2) EACH(e, 2) mix.total[h] += s.x[n][2 * h + e] = fast_exp2(s.x[n][2 * h + e] - mix.largest[h]);
    }
    add_mix(mix.out, split(s), v);
    if (first + step >= end) return mix;
    v = load_head(p.value, at, keys);
  }
}

DEVICE void finish(const Attention& p, const Trail& trail, unsigned item, Mix& mix) {
  __syncwarp();  // so that the place is read again, and takes no registers in the loop
  Place at;
  locate(p, trail, item, at);
  EACH(h, 2) {
    float total = lanes_sum(mix.total[h], 4), inverse = __fdividef(1, total);
    EACH(i, WORDS) EACH(e, 2) mix.out.x[i][2 * h + e] *= inverse;
    if (int query = at.first + own_row(h); p.log_sum_exp.address && query < at.queries && lane_number() % 4 == 0) {
      real(p.log_sum_exp, at.first_query + query, at.head) = (mix.largest[h] + __log2f(total)) * (1 / LOG2_E);
    }
  }
  store_head(p.out, at, at.first_query, at.queries, mix.out);
}

constexpr int BLOCKS = (SIZE > 64 ? 256 : SIZE > 32 ? 512 : 640) / THREADS;

// A warp for each head of each tile.
KERNEL(tile_attention, Attention, BLOCKS) {
  Place at;
  unsigned item = blockIdx.x * WARPS + threadIdx.x / WARP;
  if (!locate(p, trail, item, at) || at.first >= at.queries) return;
  Mix mix = attend(p, trail, at, 0, TILE);
  finish(p, trail, item, mix);
}

// A block for each head of each tile, whose warps divide the keys. That is sooner done
// where tiles are too few to fill the card, as they are late in a search.
KERNEL(split_attention, Attention, BLOCKS) {
  __shared__ Mix others[WARPS - 1][WARP];
  Place at;
  if (!locate(p, trail, blockIdx.x, at) || at.first >= at.queries) return;
  int warp = threadIdx.x / WARP;
  Mix mix = attend(p, trail, at, warp * TILE, WARPS * TILE);
  if (warp > 0) others[warp - 1][lane_number()] = mix;
  __syncthreads();
  if (warp > 0) return;
  for (int n = 0; n < WARPS - 1; n++) {
    const Mix& other = others[n][lane_number()];
    EACH(h, 2) {
      raise(mix, h, other.largest[h]);
      float weight = fast_exp2(other.largest[h] - mix.largest[h]);
      mix.total[h] += weight * other.total[h];
      EACH(i, WORDS) EACH(e, 2) mix.out.x[i][2 * h + e] += weight * other.out.x[i][2 * h + e];
    }
  }
  finish(p, trail, blockIdx.x, mix);
}
