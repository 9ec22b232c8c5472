#include "spans.cuh"
#include "tiles.cuh"

// Multiplies each head of the output with its gradient, with four threads for each.
KERNEL(attention_expected, Attention, 8) {
  unsigned item = block_from_end() * (THREADS / 4) + threadIdx.x / 4, row = item / p.heads, head = item - row * p.heads;
  float sum = 0, out[CHUNK], d_out[CHUNK];
  EACH(c, SIZE / 32) {
    int col = head * SIZE + 32 * c + threadIdx.x % 4 * CHUNK, end = row < p.out.rows ? p.out.cols : 0;
    load<BFLOAT16S>(p.out, row, col, end, out);
    load<BFLOAT16S>(p.d_out, row, col, end, d_out);
    EACH(i, CHUNK) sum += out[i] * d_out[i];
  }
  sum = lanes_sum(sum, 4);
  if (row < p.out.rows && threadIdx.x % 4 == 0) real(p.expected, row, head) = sum;
}

// What the backward pass needs to know of the softmax of this lane's two queries.
struct Softmax {
  float log_sum_exp[2], expected[2];
};

DEVICE Softmax load_softmax(const Attention& p, const Place& at, const Rows& queries) {
  Softmax softmax;
  EACH(h, 2) softmax.log_sum_exp[h] = real(p.log_sum_exp, queries.at[h], at.head), softmax.expected[h] = real(p.expected, queries.at[h], at.head);
  return softmax;
}

// differentiate turns the dots of queries and keys into the softmax's weights, and the
// weights' gradient into that of the dots.
DEVICE void differentiate(const Attention& p, const Place& at, const Softmax& softmax, int first_query, int first_key, Scores& s, Scores& d) {
  EACH(h, 2) {
    int query = first_query + own_row(h), seen = query < at.queries ? seen_keys(p, at.keys, query) : 0;
    EACH(n, 2) EACH(e, 2) {
      float &weight = s.x[n][2 * h + e], &gradient = d.x[n][2 * h + e];
      weight = first_key + own_col(n, e) < seen ? fast_exp2(weight * (p.scale * LOG2_E) - softmax.log_sum_exp[h] * LOG2_E) : 0;
      gradient = p.scale * weight * (gradient - softmax.expected[h]);
    }
  }
}

DEVICE void query_gradient(const Attention& p, const Place& at) {
  Rows queries = query_rows(at, at.first), keys = key_rows(at, 0);
  Head q = load_head(p.query, at, queries), d_out = load_head(p.d_out, at, queries);
  Head k = load_head(p.key, at, keys), v = load_head(p.value, at, keys), next_k = k;
  Softmax softmax = load_softmax(p, at, queries);
  Sums d_query = {};
  for (int first = 0; first < tile_keys(p, at); first += TILE, k = next_k) {
    Scores s = dots(q, k), d = dots(d_out, v);
    if (first + TILE < tile_keys(p, at)) {
      keys = key_rows(at, first + TILE);
      next_k = load_head(p.key, at, keys), v = load_head(p.value, at, keys);
    }
    differentiate(p, at, softmax, at.first, first, s, d);
    add_mix(d_query, split(d), k);
  }
  store_head(p.d_query, at, at.first_query, at.queries, d_query);
}

// A lane parks a Head in shared memory, where it has no registers for it.
typedef uint4 Parked[2 * WORDS / 4][THREADS];

DEVICE void park(Parked& parked, const Head& head) {
  EACH(h, 2) EACH(c, WORDS / 4) {
    const unsigned* words = head.words[h] + 4 * c;
    parked[2 * c + h][threadIdx.x] = uint4{words[0], words[1], words[2], words[3]};
  }
}

DEVICE Head fetch(const Parked& parked) {
  return head_of([&](int h, int c) { return parked[2 * c + h][threadIdx.x]; });
}

DEVICE void key_gradient(const Attention& p, const Place& at) {
  __shared__ Parked k, v;
  int first = p.causal ? at.first : 0;
  Rows queries = query_rows(at, first);
  Head q = load_head(p.query, at, queries), d_out = load_head(p.d_out, at, queries);
  Softmax softmax = load_softmax(p, at, queries);
  park(k, load_head(p.key, at, key_rows(at, at.first)));
  park(v, load_head(p.value, at, key_rows(at, at.first)));
  Sums d_key = {}, d_value = {};
  for (; first < at.queries; first += TILE) {
    __syncwarp();  // or the compiler would fetch before the loop
    bool more = first + TILE < at.queries;
    queries = query_rows(at, first + TILE);
    Scores s = dots(q, fetch(k)), d = dots(d_out, fetch(v));
    differentiate(p, at, softmax, first, at.first, s, d);
    add_mix(d_value, transposed(split(s)), d_out);
    if (more) d_out = load_head(p.d_out, at, queries), softmax = load_softmax(p, at, queries);
    add_mix(d_key, transposed(split(d)), q);
    if (more) q = load_head(p.query, at, queries);
  }
  store_head(p.d_key, at, at.first_key, at.keys, d_key);
  store_head(p.d_value, at, at.first_key, at.keys, d_value);
}

constexpr int BLOCKS = SIZE > 64 ? 2 : SIZE > 32 ? 3 : 4;

// A warp makes the whole gradient of its queries, and then of its keys and values,
// so no two write one element. What it reads twice is still in the cache.
KERNEL(tile_attention_backward, Attention, BLOCKS) {
  Place at;
  if (!locate(p, trail, blockIdx.x * WARPS + threadIdx.x / WARP, at)) return;
  if (at.first < at.queries) query_gradient(p, at);
  if (at.first < at.keys) key_gradient(p, at);
}
