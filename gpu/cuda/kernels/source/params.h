// The argument of each kernel. Go fills these very structs through cgo.
// gpu/ops.go, optimizer.go and bags.go say what the operations compute.

enum {
  WARP = 32,
  CHUNK = 8,            // neighbouring elements that a thread moves at once
  SLAB = 64,            // columns that a block sums
  HEAD_PART = 32,       // elements of a head that one lane holds in plain attention
  MAX_HEAD_LANES = 4,
  SQUARE_LANES = 128,   // gpu.NormLanes
  TILE = 16,            // gpu.TileRows
  MAX_COMPONENTS = 256,
  NORM_ROWS = 2,        // rows of a norm that a thread holds at once
  NORM_BLOCKS = 4,      // blocks of add_norm_backward on one multiprocessor
};

enum { IDENTITY, RELU, SWISH };

// A Matrix is a strided view. One that was left out has address 0.
typedef struct {
  unsigned long long address;
  long long rows, cols, stride;
  long long bfloat16;  // or else its elements have 32 bits
} Matrix;

typedef struct {
  Matrix keys;  // left out where nothing is dropped
  unsigned site, threshold;
  float scale;
} Dropout;

typedef struct {
  Matrix dst, src;
} Pair;

typedef struct {
  Matrix table, ids, sinusoids, positions, out;
  Dropout dropout;
  float scale;
} Embed;

// The rows are sorted by id, and cut into a segment for each id.
typedef struct {
  Matrix d_table, d_out, sorted_rows;
  Matrix segments;  // each has its id and its first place in sorted_rows; one more marks the end
  Dropout dropout;
  float scale;
} EmbedBackward;

typedef struct {
  Matrix rows, bias, ids, ends, scales, sums;
} Bags;

typedef struct {
  Matrix out, bias, raw;
} Activate;

// Each row of partials takes the column sums of a run of rows.
typedef struct {
  Matrix d_out, forward, partials, d_bias;  // forward is the output for ReLU, and the input for swish
  Matrix arrivals;                          // a counter for each slab, which is 0 between kernels
  int run_rows;
} ActivateBackward;

typedef struct {
  Matrix residual, branch, sum, gain, bias, moments, out;
  Dropout dropout;
  float epsilon;
} Norm;

// The sums over rows that a norm's backward pass makes.
enum { GAIN, BIAS, BRANCH_BIAS, NORM_SUMS };

typedef struct {
  Matrix sum, gain, moments, d_out, d_sum, d_residual, d_branch;
  Matrix partials[NORM_SUMS];  // a row for each block
  Dropout dropout;
} NormBackward;

typedef struct {
  Matrix dst[NORM_SUMS], src[NORM_SUMS];
} AddRows;

typedef struct {
  Matrix query, key, value, spans, tiles, key_rows, log_sum_exp, out;
  Matrix d_out, d_query, d_key, d_value, expected;  // expected is each head of out times its gradient
  int heads, lanes, causal;  // in plain attention, lanes share one head of one row
  float scale;
} Attention;

typedef struct {
  Matrix logits, targets, weights, log_probs, losses;
  float smoothing;
} CrossEntropy;

typedef struct {
  Matrix logits, log_weights, ids, scores, log_probs;
  Matrix fused_logits, fused_log_probs, randoms;
  int first_ranked, may_end;
  float fused_weight, temperature;
} TopK;

typedef struct {
  Matrix dst, src;
  long long block;
} SquareSums;

typedef struct {
  Matrix squares, factor;
  double length, most;
} Rescale;

typedef struct {
  Matrix weights, gradient, mean, variance, gradient_scale, rounded;
  float beta1, beta2, epsilon, kept, step_size, variance_scale;
} Adam;

typedef struct {
  Matrix out, x, y, factor, gate, rounded;
  float x_scale, y_scale;
} Combine;
