// Attention on tensor cores, for aligned bfloat16 heads of SIZE, a multiple of 32.
//
// Sentences are short, so a warp has just one head of one tile: 16 queries, and going
// backward 16 keys too. It needs no shared memory. Lane 4g+t holds rows g and g+8 of
// whatever the warp holds, and of each 32 columns of a head the eight from 8t on, so
// it loads and stores 16 bytes at once. That is not the order in which mma counts
// columns, but a dot product does not mind, and a transposed operand undoes it.

static_assert(TILE == 16 && SIZE % 32 == 0);
constexpr int WORDS = SIZE / 8;
constexpr int FORWARD_BLOCKS = SIZE > 64 ? 2 : SIZE > 32 ? 4 : 6, BACKWARD_BLOCKS = SIZE > 64 ? 2 : SIZE > 32 ? 3 : 4;

// 16 rows of a head, as pairs of bfloat16s, and their sums in float.
struct Head {
  unsigned words[2][WORDS];
};
struct Sums {
  float x[WORDS][4];  // a word's pair in row g, and in row g+8
};

// 16 by 16 numbers. Lane 4g+t has x[n][2h+e] of row g+8h and column 8n+2t+e.
struct Scores {
  float x[2][4];
};

// Scores as the sum of two bfloat16s, so that multiplying by them costs no accuracy.
struct Weights {
  unsigned terms[2][2][2];  // by term, n and h
};

struct Place : Span {
  int head, first;  // first is of the tile's rows, within the span
};

// Rows names this lane's two rows of a matrix. One that is not there is negative.
struct Rows {
  int at[2];
};

DEVICE int own_row(int h) { return lane_number() / 4 + 8 * h; }
DEVICE int own_col(int n, int e) { return 8 * n + lane_number() % 4 * 2 + e; }

DEVICE bool locate(const Attention& p, const Trail& trail, Place& at) {
  unsigned warp = blockIdx.x * WARPS + threadIdx.x / WARP, tile = warp / p.heads;
  if (tile >= p.tiles.rows) return false;
  int span = integer(p.tiles, tile, 0), first = integer(p.tiles, tile, 1);
  require(trail, span >= 0 && span < p.spans.rows && first >= 0);
  at = {span_at(p, trail, span), (int)(warp - tile * p.heads), first};
  return true;
}

DEVICE Rows rows_of(int start, int count, int first) {
  Rows rows;
  EACH(h, 2) rows.at[h] = first + own_row(h) < count ? start + first + own_row(h) : -1;
  return rows;
}

DEVICE Rows query_rows(const Place& at, int first) { return rows_of(at.first_query, at.queries, first); }
DEVICE Rows key_rows(const Place& at, int first) { return rows_of(at.first_key, at.keys, first); }

// own_chunks points at this lane's first chunk of a row. Its next is 4 further on.
DEVICE uint4* own_chunks(const Matrix& m, const Place& at, int row) {
  unsigned col = at.head * SIZE + lane_number() % 4 * CHUNK;
  return (uint4*)(m.address + 2 * ((unsigned long long)(unsigned)row * (unsigned)m.stride + col));  // a multiplication of 32 bits
}

DEVICE Head load_head(const Matrix& m, const Place& at, const Rows& rows) {
  Head head;
  EACH(h, 2) EACH(c, WORDS / 4) {
    uint4 v = {};
    if (rows.at[h] >= 0) v = own_chunks(m, at, rows.at[h])[4 * c];
    unsigned* words = head.words[h] + 4 * c;
    words[0] = v.x, words[1] = v.y, words[2] = v.z, words[3] = v.w;
  }
  return head;
}

DEVICE void store_head(const Matrix& m, const Place& at, const Rows& rows, const Sums& sums) {
  EACH(h, 2) EACH(c, WORDS / 4) {
    auto word = [&](int i) { return round_pair(sums.x[4 * c + i][2 * h], sums.x[4 * c + i][2 * h + 1]); };
    if (rows.at[h] >= 0) own_chunks(m, at, rows.at[h])[4 * c] = uint4{word(0), word(1), word(2), word(3)};
  }
}

// dots multiplies every row of a with every row of b.
DEVICE Scores dots(const Head& a, const Head& b) {
  Scores s = {};
  EACH(k, WORDS / 2) EACH(n, 2) {
    mma(s.x[n], a.words[0][2 * k], a.words[1][2 * k], a.words[0][2 * k + 1], a.words[1][2 * k + 1], b.words[n][2 * k], b.words[n][2 * k + 1]);
  }
  return s;
}

DEVICE Weights split(const Scores& s) {
  Weights w;
  EACH(n, 2) EACH(h, 2) {
    float low = s.x[n][2 * h], high = s.x[n][2 * h + 1];
    unsigned leading = w.terms[0][n][h] = round_pair(low, high);
    w.terms[1][n][h] = round_pair(low - low_of(leading), high - high_of(leading));
  }
  return w;
}

DEVICE Weights transposed(const Weights& w) {
  Weights t;
  EACH(term, 2) EACH(n, 2) EACH(h, 2) t.terms[term][h][n] = movmatrix(w.terms[term][n][h]);
  return t;
}

// add_mix adds to each row of sums the rows of b, at that row's weights.
DEVICE void add_mix(Sums& sums, const Weights& w, const Head& b) {
  EACH(i, WORDS) {
    unsigned upper = movmatrix(b.words[0][i]), lower = movmatrix(b.words[1][i]);
    EACH(term, 2) mma(sums.x[i], w.terms[term][0][0], w.terms[term][0][1], w.terms[term][1][0], w.terms[term][1][1], upper, lower);
  }
}

// seen_keys is how many keys any of the tile's queries sees.
DEVICE int seen_keys(const Attention& p, const Place& at) { return p.causal ? min(at.keys, at.first + TILE) : at.keys; }

KERNEL(tile_attention, Attention, FORWARD_BLOCKS) {
  Place at;
  if (!locate(p, trail, at) || at.first >= at.queries) return;
  Rows queries = query_rows(at, at.first);
  Head q = load_head(p.query, at, queries);
  Sums out = {};
  float largest[2] = {LOWEST, LOWEST}, total[2] = {}, scale = p.scale * LOG2_E;
  for (int first = 0; first < seen_keys(p, at); first += TILE) {
    Rows keys = key_rows(at, first);
    EACH(h, 2) if (keys.at[h] >= 0) keys.at[h] = key_row(p, trail, keys.at[h]);
    Head k = load_head(p.key, at, keys), v = load_head(p.value, at, keys);
    Scores s = dots(q, k);
    EACH(h, 2) {
      float before = largest[h];
      EACH(n, 2) EACH(e, 2) {
        float& score = s.x[n][2 * h + e];
        score = sees(p, at, at.first + own_row(h), first + own_col(n, e)) ? score * scale : minus_infinity();
        largest[h] = fmaxf(largest[h], score);
      }
      EACH(step, 2) largest[h] = fmaxf(largest[h], __shfl_xor_sync(ALL_LANES, largest[h], 1 << step));
      float shrink = fast_exp2(before - largest[h]);
      total[h] *= shrink;
      EACH(i, WORDS) EACH(e, 2) out.x[i][2 * h + e] *= shrink;
      EACH(n, 2) EACH(e, 2) total[h] += s.x[n][2 * h + e] = fast_exp2(s.x[n][2 * h + e] - largest[h]);
    }
    add_mix(out, split(s), v);
  }

  EACH(h, 2) {
    float sum = lanes_sum(total[h], 4), inverse = __fdividef(1, sum);
    EACH(i, WORDS) EACH(e, 2) out.x[i][2 * h + e] *= inverse;
    if (p.log_sum_exp.address && queries.at[h] >= 0 && lane_number() % 4 == 0) {
      real(p.log_sum_exp, queries.at[h], at.head) = (largest[h] + __log2f(sum)) * (1 / LOG2_E);
    }
  }
  store_head(p.out, at, queries, out);
}

// What the backward pass needs to know of a tile of queries.
struct Queries {
  int first;
  Head q, d_out;
  float log_sum_exp[2], expected[2];  // expected is the output times its gradient
};

DEVICE Queries load_queries(const Attention& p, const Place& at, int first) {
  Rows rows = query_rows(at, first);
  Queries tile = {first, load_head(p.query, at, rows), load_head(p.d_out, at, rows)};
  Head out = load_head(p.out, at, rows);
  EACH(h, 2) tile.log_sum_exp[h] = rows.at[h] >= 0 ? real(p.log_sum_exp, rows.at[h], at.head) * LOG2_E : 0;
  Scores products = dots(tile.d_out, out);  // of which the diagonal is wanted
  int g = lane_number() / 4;
  EACH(h, 2) tile.expected[h] = __shfl_sync(ALL_LANES, g % 2 ? products.x[h][2 * h + 1] : products.x[h][2 * h], 4 * g + g / 2);
  return tile;
}

// recompute gives the softmax's weights for a tile of keys, and the gradient of the dots.
DEVICE void recompute(const Attention& p, const Place& at, const Queries& tile, int first_key, const Head& k, const Head& v, Scores& weights, Scores& d_dots) {
  weights = dots(tile.q, k), d_dots = dots(tile.d_out, v);
  EACH(n, 2) EACH(h, 2) EACH(e, 2) {
    float &weight = weights.x[n][2 * h + e], &d_dot = d_dots.x[n][2 * h + e];
    bool seen = sees(p, at, tile.first + own_row(h), first_key + own_col(n, e));
    weight = seen ? fast_exp2(weight * (p.scale * LOG2_E) - tile.log_sum_exp[h]) : 0;
    d_dot = p.scale * weight * (d_dot - tile.expected[h]);
  }
}

// A warp makes the whole gradient of its queries, and then of its keys and values,
// so no two write one element. What it reads twice is still in the cache.
KERNEL(tile_attention_backward, Attention, BACKWARD_BLOCKS) {
  Place at;
  if (!locate(p, trail, at)) return;
  Scores weights, d_dots;
  if (at.first < at.queries) {
    Queries tile = load_queries(p, at, at.first);
    Sums d_query = {};
    for (int first = 0; first < seen_keys(p, at); first += TILE) {
      Rows keys = key_rows(at, first);
      Head k = load_head(p.key, at, keys), v = load_head(p.value, at, keys);
      recompute(p, at, tile, first, k, v, weights, d_dots);
      add_mix(d_query, split(d_dots), k);
    }
    store_head(p.d_query, at, query_rows(at, at.first), d_query);
  }

  if (at.first >= at.keys) return;
  Rows keys = key_rows(at, at.first);
  Head k = load_head(p.key, at, keys);
  Sums d_key = {}, d_value = {};
  for (int first = p.causal ? at.first : 0; first < at.queries; first += TILE) {
    Queries tile = load_queries(p, at, first);
    recompute(p, at, tile, at.first, k, load_head(p.value, at, keys), weights, d_dots);  // there are no registers to keep the values in
    add_mix(d_value, transposed(split(weights)), tile.d_out);
    add_mix(d_key, transposed(split(d_dots)), tile.q);
  }
  store_head(p.d_key, at, keys, d_key);
  store_head(p.d_value, at, keys, d_value);
}
