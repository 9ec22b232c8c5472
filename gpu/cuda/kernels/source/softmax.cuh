// What cross-entropy and top-k share. A block has a row of logits.

// A Normaliser turns one row's logits into log-probabilities.
struct Normaliser {
  float largest, log_sum;
};

DEVICE float log_prob(const Normaliser& n, float logit) { return logit - n.largest - n.log_sum; }

// each_chunk visits this thread's chunks of a row in order, and says how many elements
// of each exist. Only the last can be cut, so the others need no check.
template <Layout L, class Visit>
DEVICE void each_chunk(const Matrix& logits, long long row, Visit visit) {
  constexpr int AT_ONCE = 2, STEP = THREADS * CHUNK;
  int cols = logits.cols, whole = cols / CHUNK * CHUNK;
  for (int first = threadIdx.x * CHUNK; first < whole; first += AT_ONCE * STEP) {
    float x[AT_ONCE][CHUNK];
    EACH(n, AT_ONCE) load<L>(logits, row, first + n * STEP, whole, x[n]);
    EACH(n, AT_ONCE) if (first + n * STEP < whole) visit(first + n * STEP, CHUNK, x[n]);
  }
  if (whole < cols && whole % STEP == threadIdx.x * CHUNK) {
    float x[CHUNK];
    load(logits, row, whole, x);
    visit(whole, cols - whole, x);
  }
}

// normalise reads the row once, and shows each logit to see on the way.
template <Layout L, class See>
DEVICE Normaliser normalise(const Matrix& logits, long long row, See see) {
  float largest = LOWEST, sum = 0;
  each_chunk<L>(logits, row, [&](int col, int count, const float* x) {
    float before = largest;
    EACH(i, CHUNK) if (i < count) see(col + i, x[i]), largest = fmaxf(largest, x[i]);
    sum *= fast_exp(before - largest);
    EACH(i, CHUNK) if (i < count) sum += fast_exp(x[i] - largest);
  });
  float overall = block_max(largest);
  return {overall, logf(block_sum(sum * fast_exp(largest - overall)))};
}
