// Attention on tensor cores, for aligned bfloat16 heads of SIZE, a multiple of 32.
//
// Sentences are short, so a warp has just one head of one tile: 16 queries, and going
// backward 16 keys too. Lane 4g+t holds rows g and g+8 of whatever the warp holds, and
// of each 32 columns of a head the eight from 8t on, so it loads and stores 16 bytes at
// once, with no shared memory between. That is not the order in which mma counts
// columns, but a dot product does not mind, and a transposed operand undoes it.
//
// A loop loads for its next turn as soon as it has the registers, since the warp
// would otherwise do little but wait.

static_assert(TILE == 16 && SIZE % 32 == 0);
constexpr int WORDS = SIZE / 8;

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

// Rows names this lane's two rows of a matrix.
struct Rows {
  int at[2];
};

DEVICE int own_row(int h) { return lane_number() / 4 + 8 * h; }
DEVICE int own_col(int n, int e) { return 8 * n + lane_number() % 4 * 2 + e; }

// locate finds the item-th head of all the tiles.
DEVICE bool locate(const Attention& p, const Trail& trail, unsigned item, Place& at) {
  unsigned tile = item / p.heads;
  if (tile >= p.tiles.rows) return false;
  int span = integer(p.tiles, tile, 0), first = integer(p.tiles, tile, 1);
  require(trail, span >= 0 && span < p.spans.rows && first >= 0);
  at = {span_at(p, trail, span), (int)(item - tile * p.heads), first};
  return true;
}

// The last row stands in for those that are not there, so that a load needs no condition.
DEVICE Rows rows_of(int start, int count, int first) { return {start + min(first + own_row(0), count - 1), start + min(first + own_row(1), count - 1)}; }
DEVICE Rows query_rows(const Place& at, int first) { return rows_of(at.first_query, at.queries, first); }
DEVICE Rows key_rows(const Place& at, int first) { return rows_of(at.first_key, at.keys, first); }

// own_chunks points at this lane's first chunk of a row. Its next is 4 further on.
DEVICE uint4* own_chunks(const Matrix& m, const Place& at, unsigned row) {
  unsigned col = at.head * SIZE + lane_number() % 4 * CHUNK;
  return global<uint4>(m.address + 2 * col + (unsigned long long)row * (unsigned)(2 * m.stride));  // one multiplication of 32 bits
}

// head_of takes this lane's c-th chunk of its h-th row from chunk(h, c).
template <class Chunk>
DEVICE Head head_of(Chunk chunk) {
  Head head;
  EACH(h, 2) EACH(c, WORDS / 4) {
    uint4 v = chunk(h, c);
    unsigned* words = head.words[h] + 4 * c;
    words[0] = v.x, words[1] = v.y, words[2] = v.z, words[3] = v.w;
  }
  return head;
}

DEVICE Head load_head(const Matrix& m, const Place& at, const Rows& rows) {
  return head_of([&](int h, int c) { return own_chunks(m, at, rows.at[h])[4 * c]; });
}

// store_head writes the tile's rows among so many from start on.
DEVICE void store_head(const Matrix& m, const Place& at, int start, int count, const Sums& sums) {
  EACH(h, 2) if (int row = at.first + own_row(h); row < count) EACH(c, WORDS / 4) {
    auto word = [&](int i) { return round_pair(sums.x[4 * c + i][2 * h], sums.x[4 * c + i][2 * h + 1]); };
    own_chunks(m, at, start + row)[4 * c] = uint4{word(0), word(1), word(2), word(3)};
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

// seen_keys is how many of the first keys a query sees, and tile_keys how many any of the tile's does.
DEVICE int seen_keys(const Attention& p, int keys, int query) { return p.causal ? min(keys, query + 1) : keys; }
DEVICE int tile_keys(const Attention& p, const Place& at) { return seen_keys(p, at.keys, at.first + TILE - 1); }
