#include "softmax.cuh"

// Few, large blocks run at once, so that a row is still in the cache when it is read again.
KERNEL(cross_entropy, CrossEntropy, 1024 / THREADS) {
  long long row = block_from_end();
  int vocabulary = p.logits.cols, target = integer(p.targets, 0, row);
  require(trail, target >= 0 && target < vocabulary);
  float logit = get(p.logits, row, target), weight = p.weights.address ? real(p.weights, 0, row) : 0, total = 0;
  Normaliser n = normalise<WORKING>(p.logits, row, [&](int, float x) { total += x; });
  float mean = block_sum(total) / vocabulary;
  if (threadIdx.x == 0) {
    real(p.log_probs, 0, row) = log_prob(n, logit);
    float spread = p.smoothing == 0 ? 0 : p.smoothing * log_prob(n, mean);  // 0 times -Inf would be NaN
    if (p.losses.address) real(p.losses, 0, row) = -(1 - p.smoothing) * log_prob(n, logit) - spread;
  }
  if (!p.weights.address) return;

  float share = p.smoothing / vocabulary;
  each_chunk<WORKING>(p.logits, row, [&](int col, int count, float* x) {
    EACH(i, CHUNK) x[i] = weight * (fast_exp(log_prob(n, x[i])) - (i == target - col ? 1 - p.smoothing + share : share));
    count == CHUNK ? store<WORKING>(p.logits, row, col, x) : store(p.logits, row, col, x);
  });
}
