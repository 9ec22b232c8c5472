#include "softmax.cuh"

// Picks the next tokens. Here DENSE is about the logits, which are floats.

DEVICE float own_log_prob(const TopK& p, const Normaliser* normalisers, int z, int id) {
  return log_prob(normalisers[z], real(p.logits, z * p.ids.rows + blockIdx.x, id));
}

// A token must get the same bits in every copy of this that the compiler makes, or
// it could be picked twice, so the fusing is spelt out.
DEVICE float mixed_score(const TopK& p, const Normaliser* normalisers, int id) {
  float largest = LOWEST, sum = 0;
  for (int z = 0; z < p.log_weights.cols; z++) {
    float term = real(p.log_weights, blockIdx.x, z) + own_log_prob(p, normalisers, z, id), before = largest;
    largest = fmaxf(largest, term);
    sum = fmaf(sum, expf(before - largest), expf(term - largest));
  }
  return largest + logf(sum);
}

// The normaliser of the fused logits follows those of the components.
DEVICE float fused_log_prob(const TopK& p, const Normaliser* normalisers, int id) {
  return log_prob(normalisers[p.log_weights.cols], real(p.fused_logits, blockIdx.x, id));
}

DEVICE float fused_score(const TopK& p, const Normaliser* normalisers, int id) {
  float score = mixed_score(p, normalisers, id);
  return p.fused_logits.address ? fmaf(p.fused_weight, fused_log_prob(p, normalisers, id), score) : score;
}

constexpr int NO_TOKEN = 0x7fffffff;

struct Pick {
  float score;
  int id;
};

DEVICE bool outranks(const Pick& a, const Pick& b) { return a.score > b.score || (a.score == b.score && a.id < b.id); }

// One model's logits are in the order of its scores, so they can stand for them.
DEVICE bool ranks_by_logit(const TopK& p) { return p.log_weights.cols == 1 && !p.fused_logits.address; }

// consider keeps the better token. A NaN ranks last.
DEVICE void consider(const TopK& p, Pick& best, const Pick& last, int id, float score) {
  Pick token = {fmaxf(score, minus_infinity()), id};
  if (id >= p.first_ranked && outranks(last, token) && outranks(token, best)) best = token;
}

DEVICE Pick best_of_block(Pick offer) {
  float best = block_max(offer.score);
  return {best, block_reduce(offer.score == best ? offer.id : NO_TOKEN, [](int a, int b) { return min(a, b); })};
}

DEVICE int owner(const TopK& p, int id) { return (ranks_by_logit(p) ? id / CHUNK : id) % THREADS; }

// best_after returns the best of a thread's tokens that ranks below last. The caller
// looks at every step-th of them, from the first-th on.
DEVICE Pick best_after(const TopK& p, const Normaliser* normalisers, const Pick& last, int thread, int first, int step) {
  Pick best = {minus_infinity(), NO_TOKEN};
  for (int n = first;; n += step) {
    int id = ranks_by_logit(p) ? (n / CHUNK * THREADS + thread) * CHUNK + n % CHUNK : n * THREADS + thread;
    if (id >= p.logits.cols) return best;
    consider(p, best, last, id, ranks_by_logit(p) ? real(p.logits, blockIdx.x, id) : fused_score(p, normalisers, id));
  }
}

DEVICE bool may_win(const TopK& p, int id) { return id >= p.first_ranked || (id == 0 && p.may_end); }

DEVICE float sampler_part(const TopK& p, const Normaliser* normalisers, int id, float largest) {
  return may_win(p, id) ? expf((fused_score(p, normalisers, id) - largest) / p.temperature) : 0;
}

// draw gives each thread a run of ids. The winner is the last token whose part is
// not empty and starts at or before the random point, so rounding leaves no gap.
DEVICE int draw(const TopK& p, const Normaliser* normalisers) {
  __shared__ double run_sums[THREADS];
  int run = ceil_div(p.logits.cols, THREADS), first = threadIdx.x * run, end = min(first + run, (int)p.logits.cols);
  float largest = LOWEST;
  for (int id = first; id < end; id++) {
    if (may_win(p, id)) largest = fmaxf(largest, fused_score(p, normalisers, id));
  }
  largest = block_max(largest);

  double sum = 0, start = 0, total = 0;
  for (int id = first; id < end; id++) sum += sampler_part(p, normalisers, id, largest);
  run_sums[threadIdx.x] = sum;
  __syncthreads();
  for (unsigned thread = 0; thread < THREADS; thread++) {
    if (thread == threadIdx.x) start = total;
    total += run_sums[thread];
  }

  double point = ((unsigned)integer(p.randoms, 0, blockIdx.x) + 0.5) / 4294967296.0 * total;
  int winner = -1;
  for (int id = first; id < end && start <= point; id++) {
    float part = sampler_part(p, normalisers, id, largest);
    if (part > 0) winner = id;
    start += part;
  }
  winner = block_reduce(winner, [](int a, int b) { return max(a, b); });
  return winner < 0 ? p.first_ranked : winner;  // the scores may not be finite
}

// Each thread offers the best of its tokens. Once that is taken, the thread's warp
// looks for its next. So one model's logits are read once, and a mixture's twice.
KERNEL(top_k, TopK, 1024 / THREADS) {
  __shared__ Normaliser normalisers[MAX_COMPONENTS + 1];
  int components = p.log_weights.cols, picks = p.ids.cols;
  const Pick start = {-minus_infinity(), -1};
  Pick offer = {minus_infinity(), NO_TOKEN};
  for (int z = 0; z < components + (p.fused_logits.address != 0); z++) {
    bool fused = z == components;
    Matrix logits = fused ? p.fused_logits : p.logits;
    Normaliser n = normalise<EXACT>(logits, (fused ? 0 : z * p.ids.rows) + blockIdx.x, [&](int id, float x) {
      if (x > offer.score && id >= p.first_ranked) offer = {x, id};
    });
    if (threadIdx.x == 0) normalisers[z] = n;
  }
  __syncthreads();
  if (!p.randoms.address && (!ranks_by_logit(p) || offer.id == NO_TOKEN)) offer = best_after(p, normalisers, start, threadIdx.x, 0, 1);

  for (int n = 1; n < picks; n++) {
    Pick best = p.randoms.address ? Pick{0, draw(p, normalisers)} : best_of_block(offer);
    if (threadIdx.x == 0) integer(p.ids, blockIdx.x, n) = best.id;
    int thread = owner(p, best.id);
    if (n + 1 == picks || thread / WARP != threadIdx.x / WARP) continue;
    Pick next = best_after(p, normalisers, best, thread, lane_number(), WARP);
    for (int apart = 1; apart < WARP; apart *= 2) {
      Pick other = {__shfl_xor_sync(ALL_LANES, next.score, apart), __shfl_xor_sync(ALL_LANES, next.id, apart)};
      if (outranks(other, next)) next = other;
    }
    if (thread == threadIdx.x) offer = next;
  }
  if (threadIdx.x == 0) integer(p.ids, blockIdx.x, 0) = 0;
  __syncthreads();

  for (int n = threadIdx.x; n < picks; n += THREADS) {
    int id = integer(p.ids, blockIdx.x, n);
    real(p.scores, blockIdx.x, n) = mixed_score(p, normalisers, id);
    if (p.fused_logits.address) real(p.fused_log_probs, blockIdx.x, n) = fused_log_prob(p, normalisers, id);
    for (int z = 0; z < components; z++) real(p.log_probs, blockIdx.x, n * components + z) = own_log_prob(p, normalisers, z, id);
  }
}
