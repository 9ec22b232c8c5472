#include "spans.cuh"

// Plain attention, for any kind, head size and alignment. tiles.cu is the fast one.
//
// A warp has one head of a few rows of one span: queries, or keys for their
// gradient. p.lanes neighbouring lanes hold such a row in registers, HEAD_PART
// elements each. The rows of the other side pass through shared memory as tiles
// of equally many, so each sum is made by one lane in the order of the rows.

// A tile has a line for each lane. The padding spreads lines over the banks.
typedef float4 Tile[WARP][HEAD_PART / 4 + 1];

constexpr int KEY_GROUP = WARP / MAX_HEAD_LANES;  // keys between two rescalings

struct Place : Span {
  int head, tile_rows;
  int first;      // of the warp's rows, within the span
  int slot;       // of this lane's row, within a tile
  int part;       // of the head
  int col, end;   // where the part starts, and where the head ends
};

// Later tiles come in later blocks, which then mostly end at once, as a whole.
DEVICE Place locate(const Attention& p, const Trail& trail) {
  long long item = warp_number() / p.heads;
  Place at = {span_at(p, trail, item % p.spans.rows)};
  int size = p.query.cols / p.heads;
  at.head = warp_number() % p.heads, at.tile_rows = WARP / p.lanes;
  at.first = item / p.spans.rows * at.tile_rows;
  at.slot = lane_number() / p.lanes, at.part = lane_number() % p.lanes;
  at.col = at.head * size + at.part * HEAD_PART, at.end = (at.head + 1) * size;
  return at;
}

// load_part gives zeros for a row that is not there.
DEVICE void load_part(const Matrix& m, const Place& at, long long row, bool there, float* x) {
  EACH(c, HEAD_PART / CHUNK) load(m, row, at.col + c * CHUNK, there ? at.end : 0, x + c * CHUNK);
}

DEVICE void store_part(const Matrix& m, const Place& at, long long row, const float* x) {
  EACH(c, HEAD_PART / CHUNK) store(m, row, at.col + c * CHUNK, at.end, x + c * CHUNK);
}

// stage fills two tiles, in which each lane gives one row of a and of b.
DEVICE void stage(Tile* tiles, const Matrix& a, const Matrix& b, const Place& at, long long row, bool there) {
  __syncwarp();
  EACH(t, 2) {
    float x[HEAD_PART];
    load_part(t == 0 ? a : b, at, row, there, x);
    EACH(i, HEAD_PART / 4) tiles[t][lane_number()][i] = float4{x[4 * i], x[4 * i + 1], x[4 * i + 2], x[4 * i + 3]};
  }
  __syncwarp();
}

DEVICE void stage_keys(Tile* tiles, const Attention& p, const Trail& trail, const Place& at, int first) {
  bool there = first + at.slot < at.keys;
  long long row = at.first_key + first + at.slot;
  if (there && p.key_rows.address) {
    row = integer(p.key_rows, 0, row);
    require(trail, row >= 0 && row < p.key.rows);
  }
  stage(tiles, p.key, p.value, at, row, there);
}

// head_dot multiplies x with the row in a slot of a tile, over the whole head.
DEVICE float head_dot(const Attention& p, const Place& at, const float* x, const Tile& tile, int slot) {
  float even = 0, odd = 0;
  EACH(i, HEAD_PART / 4) {
    float4 y = tile[slot * p.lanes + at.part][i];
    even += x[4 * i] * y.x, odd += x[4 * i + 1] * y.y, even += x[4 * i + 2] * y.z, odd += x[4 * i + 3] * y.w;
  }
  return lanes_sum(even + odd, p.lanes);
}

DEVICE void add_scaled(const Attention& p, const Place& at, float* sum, float scale, const Tile& tile, int slot) {
  EACH(i, HEAD_PART / 4) {
    float4 y = tile[slot * p.lanes + at.part][i];
    sum[4 * i] += scale * y.x, sum[4 * i + 1] += scale * y.y, sum[4 * i + 2] += scale * y.z, sum[4 * i + 3] += scale * y.w;
  }
}

DEVICE bool sees(const Attention& p, const Place& at, int query, int key) {
  return query < at.queries && key < at.keys && (!p.causal || key <= query);
}

// seen_keys is how many keys any of the warp's queries sees.
DEVICE int seen_keys(const Attention& p, const Place& at) { return p.causal ? min(at.keys, at.first + at.tile_rows) : at.keys; }

KERNEL(attention, Attention, 2) {
  __shared__ Tile all_tiles[WARPS][2];
  Tile* tiles = all_tiles[threadIdx.x / WARP];
  Place at = locate(p, trail);
  if (at.first >= at.queries) return;
  int query = at.first + at.slot, keys = seen_keys(p, at);
  long long row = at.first_query + query;
  float q[HEAD_PART], out[HEAD_PART] = {}, largest = LOWEST, total = 0;
  load_part(p.query, at, row, query < at.queries, q);

  for (int first = 0; first < keys; first += at.tile_rows) {
    stage_keys(tiles, p, trail, at, first);
    for (int group = 0; group < min(at.tile_rows, keys - first); group += KEY_GROUP) {
      float scores[KEY_GROUP], before = largest;
      EACH(j, KEY_GROUP) {
        float score = p.scale * head_dot(p, at, q, tiles[0], group + j);
        scores[j] = sees(p, at, query, first + group + j) ? score : minus_infinity();
        largest = fmaxf(largest, scores[j]);
      }
      float shrink = __expf(before - largest);
      total *= shrink;
      EACH(i, HEAD_PART) out[i] *= shrink;
      EACH(j, KEY_GROUP) {
        float weight = __expf(scores[j] - largest);
        total += weight;
        add_scaled(p, at, out, weight, tiles[1], group + j);
      }
    }
  }

  if (query >= at.queries) return;
  float inverse = 1 / total;
  EACH(i, HEAD_PART) out[i] *= inverse;
  store_part(p.out, at, row, out);
  if (p.log_sum_exp.address && at.part == 0) put(p.log_sum_exp, row, at.head, largest + logf(total));
}

// What the backward pass needs to know of a query's softmax.
struct Softmax {
  float log_sum_exp, expected;  // expected is the output times its gradient
};

DEVICE Softmax softmax_of(const Attention& p, const Place& at, int query, const Tile& d_outs) {
  long long row = at.first_query + query;
  float out[HEAD_PART];
  load_part(p.out, at, row, query < at.queries, out);
  return {query < at.queries ? get(p.log_sum_exp, row, at.head) : 0, head_dot(p, at, out, d_outs, at.slot)};
}

KERNEL(attention_backward_queries, Attention, 2) {
  __shared__ Tile all_tiles[WARPS][2];
  Tile* tiles = all_tiles[threadIdx.x / WARP];
  Place at = locate(p, trail);
  if (at.first >= at.queries) return;
  int query = at.first + at.slot, keys = seen_keys(p, at);
  long long row = at.first_query + query;
  stage(tiles, p.query, p.d_out, at, row, query < at.queries);
  Softmax softmax = softmax_of(p, at, query, tiles[1]);
  float q[HEAD_PART] = {}, d_out[HEAD_PART] = {}, d_query[HEAD_PART] = {};
  add_scaled(p, at, q, 1, tiles[0], at.slot);
  add_scaled(p, at, d_out, 1, tiles[1], at.slot);

  for (int first = 0; first < keys; first += at.tile_rows) {
    stage_keys(tiles, p, trail, at, first);
    for (int j = 0; j < min(at.tile_rows, keys - first); j++) {
      float weight = __expf(p.scale * head_dot(p, at, q, tiles[0], j) - softmax.log_sum_exp);
      float d_score = p.scale * weight * (head_dot(p, at, d_out, tiles[1], j) - softmax.expected);
      if (sees(p, at, query, first + j)) add_scaled(p, at, d_query, d_score, tiles[0], j);
    }
  }
  if (query < at.queries) store_part(p.d_query, at, row, d_query);
}

KERNEL(attention_backward_keys, Attention, 2) {
  __shared__ Tile all_tiles[WARPS][2];
  Tile* tiles = all_tiles[threadIdx.x / WARP];
  Place at = locate(p, trail);
  if (at.first >= at.keys) return;
  int key = at.first + at.slot;
  long long row = at.first_key + key;
  float k[HEAD_PART], v[HEAD_PART], d_key[HEAD_PART] = {}, d_value[HEAD_PART] = {};
  load_part(p.key, at, row, key < at.keys, k);
  load_part(p.value, at, row, key < at.keys, v);

  for (int first = p.causal ? at.first : 0; first < at.queries; first += at.tile_rows) {
    stage(tiles, p.query, p.d_out, at, at.first_query + first + at.slot, first + at.slot < at.queries);
    Softmax staged = softmax_of(p, at, first + at.slot, tiles[1]);
    for (int j = 0; j < min(at.tile_rows, at.queries - first); j++) {
      float log_sum_exp = __shfl_sync(ALL_LANES, staged.log_sum_exp, j * p.lanes);
      float expected = __shfl_sync(ALL_LANES, staged.expected, j * p.lanes);
      float weight = __expf(p.scale * head_dot(p, at, k, tiles[0], j) - log_sum_exp);
      float d_score = p.scale * weight * (head_dot(p, at, v, tiles[1], j) - expected);
      if (sees(p, at, first + j, key)) {
        add_scaled(p, at, d_key, d_score, tiles[0], j);
        add_scaled(p, at, d_value, weight, tiles[1], j);
      }
    }
  }
  if (key >= at.keys) return;
  store_part(p.d_key, at, row, d_key);
  store_part(p.d_value, at, row, d_value);
}
