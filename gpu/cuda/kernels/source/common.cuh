// What all kernels share. Nothing is included, so that no toolkit is needed at
// run time. Arithmetic is in float whatever is stored, and every sum has a fixed order.
//
// A file is compiled for the THREADS, SIZE and DENSE of a kernels.Unit.

#define EACH(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)

// A fault is reported long after its launch, so each kernel first leaves its id
// in host memory.
struct Trail {
  unsigned long long address, id;
};

DEVICE void leave(const Trail& trail) { *(volatile unsigned*)trail.address = trail.id; }

// A kernel gets as many registers as leave room for so many blocks on a multiprocessor.
#define KERNEL(name, Params, blocks)                                          \
  DEVICE void name##_body(const Params& p, const Trail& trail);               \
  extern "C" __global__ void __launch_bounds__(THREADS, blocks)               \
      name(unsigned long long address, unsigned long long id, Params p) {     \
    Trail trail = {address, id};                                              \
    if (blockIdx.x == 0 && threadIdx.x == 0) leave(trail);                    \
    name##_body(p, trail);                                                    \
  }                                                                           \
  DEVICE void name##_body(const Params& p, const Trail& trail)

constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int WARPS = THREADS / WARP;
constexpr float LOWEST = -3.402823466e38f, LOG2_E = 1.442695041f;

DEVICE float minus_infinity() { return __uint_as_float(0xff800000u); }
DEVICE float fast_exp(float x) { return fast_exp2(x * LOG2_E); }
DEVICE long long thread_number() { return (long long)blockIdx.x * THREADS + threadIdx.x; }
// A kernel that follows a product starts with the rows that were written last, which are still in the cache.
DEVICE unsigned block_from_end() { return gridDim.x - 1 - blockIdx.x; }
DEVICE long long warp_number() { return thread_number() / WARP; }
DEVICE int lane_number() { return threadIdx.x % WARP; }
DEVICE long long ceil_div(long long a, long long b) { return (a + b - 1) / b; }

// The kernel's first thread may not have run yet, so this leaves the trail too.
DEVICE void require(const Trail& trail, bool condition) {
  if (condition) return;
  leave(trail);
  __threadfence_system();
  __trap();
}

DEVICE float low_of(unsigned pair) { return __uint_as_float(pair << 16); }
DEVICE float high_of(unsigned pair) { return __uint_as_float(pair & 0xffff0000u); }

// A Layout is what the compiler may assume of a matrix: nothing, or its kind and
// that its chunks are whole and aligned. Only then are loads free of branches, so
// that a thread has many in flight.
enum Layout { ANY, BFLOAT16S, FLOATS };
constexpr Layout WORKING = DENSE ? BFLOAT16S : ANY, EXACT = DENSE ? FLOATS : ANY;

template <Layout L>
DEVICE bool is_bfloat16(const Matrix& m) { return L == ANY ? m.bfloat16 : L == BFLOAT16S; }

// stored is x as m would give it back.
template <Layout L>
DEVICE float stored(const Matrix& m, float x) { return is_bfloat16<L>(m) ? high_of(round_pair(0, x)) : x; }

template <Layout L = ANY>
DEVICE unsigned long long address(const Matrix& m, long long row, long long col) {
  return m.address + ((row * m.stride + col) << (is_bfloat16<L>(m) ? 1 : 2));
}

// A plain cast would leave the card to find out at each access that it is not to shared memory.
template <class T>
DEVICE T* global(unsigned long long address) { return (T*)__cvta_global_to_generic(address); }

DEVICE int& integer(const Matrix& m, long long row, long long col) { return *global<int>(address<FLOATS>(m, row, col)); }
DEVICE float& real(const Matrix& m, long long row, long long col) { return *global<float>(address<FLOATS>(m, row, col)); }

DEVICE float get(const Matrix& m, long long row, long long col) {
  return m.bfloat16 ? low_of(*global<unsigned short>(address(m, row, col))) : real(m, row, col);
}

DEVICE void put(const Matrix& m, long long row, long long col, float x) {
  if (m.bfloat16) {
    *global<unsigned short>(address(m, row, col)) = round_pair(x, 0);
  } else {
    real(m, row, col) = x;
  }
}

// load reads a chunk, with zeros from column end on. A whole, aligned chunk moves
// in vectors of 16 bytes.
template <Layout L = ANY>
DEVICE void load(const Matrix& m, long long row, long long col, long long end, float* x) {
  unsigned long long at = address<L>(m, row, col);
  if (L == ANY && (col + CHUNK > end || at % 16 != 0)) {
    EACH(i, CHUNK) x[i] = col + i < end ? get(m, row, col + i) : 0;
  } else if (is_bfloat16<L>(m)) {
    uint4 v = {};
    if (col < end) v = *global<uint4>(at);
    unsigned words[] = {v.x, v.y, v.z, v.w};
    EACH(i, 4) x[2 * i] = low_of(words[i]), x[2 * i + 1] = high_of(words[i]);
  } else {
    EACH(i, 2) {
      float4 v = {};
      if (col < end) v = global<float4>(at)[i];
      x[4 * i] = v.x, x[4 * i + 1] = v.y, x[4 * i + 2] = v.z, x[4 * i + 3] = v.w;
    }
  }
}

template <Layout L = ANY>
DEVICE void store(const Matrix& m, long long row, long long col, long long end, const float* x) {
  unsigned long long at = address<L>(m, row, col);
  if (col >= end) return;
  if (L == ANY && (col + CHUNK > end || at % 16 != 0)) {
    EACH(i, CHUNK) if (col + i < end) put(m, row, col + i, x[i]);
  } else if (is_bfloat16<L>(m)) {
    *global<uint4>(at) = uint4{round_pair(x[0], x[1]), round_pair(x[2], x[3]), round_pair(x[4], x[5]), round_pair(x[6], x[7])};
  } else {
    EACH(i, 2) global<float4>(at)[i] = float4{x[4 * i], x[4 * i + 1], x[4 * i + 2], x[4 * i + 3]};
  }
}

template <Layout L = ANY>
DEVICE void load(const Matrix& m, long long row, long long col, float* x) { load<L>(m, row, col, m.cols, x); }
template <Layout L = ANY>
DEVICE void store(const Matrix& m, long long row, long long col, const float* x) { store<L>(m, row, col, m.cols, x); }

// own_chunk gives each thread one chunk of m, and is false for those left over.
DEVICE bool own_chunk(const Matrix& m, long long& row, long long& col) {
  long long chunks = ceil_div(m.cols, CHUNK);
  bool small = (thread_number() | chunks) >> 32 == 0;  // a division of 64 bits is slow
  row = small ? (unsigned)thread_number() / (unsigned)chunks : thread_number() / chunks;
  col = (thread_number() - row * chunks) * CHUNK;
  return row < m.rows;
}

// lanes_sum adds over groups of neighbouring lanes, and gives each of them the sum.
DEVICE float lanes_sum(float x, int lanes) {
  for (int apart = 1; apart < lanes; apart *= 2) x += __shfl_xor_sync(ALL_LANES, x, apart);
  return x;
}

// block_reduce gives every thread the same result, for a commutative combine.
template <class T, class Combine>
DEVICE T block_reduce(T x, Combine combine) {
  __shared__ T of_warp[WARPS];
  for (int apart = 1; apart < WARP; apart *= 2) x = combine(x, __shfl_xor_sync(ALL_LANES, x, apart));
  if (lane_number() == 0) of_warp[threadIdx.x / WARP] = x;
  __syncthreads();
  x = of_warp[lane_number() % WARPS];
  for (int apart = 1; apart < WARPS; apart *= 2) x = combine(x, __shfl_xor_sync(ALL_LANES, x, apart));
  __syncthreads();
  return x;
}

DEVICE float block_sum(float x) { return block_reduce(x, [](float a, float b) { return a + b; }); }
DEVICE float block_max(float x) { return block_reduce(x, [](float a, float b) { return fmaxf(a, b); }); }

// The hash of gpu/dropout.go.
DEVICE unsigned hash(unsigned x) {
  x = (x ^ x >> 16) * 0x7feb352du;
  x = (x ^ x >> 15) * 0x846ca68bu;
  return x ^ x >> 16;
}

DEVICE int dropout_key(const Dropout& d, long long row) { return d.keys.address ? integer(d.keys, 0, row) : 0; }

DEVICE void drop(const Dropout& d, int key, long long col, float* x) {
  if (!d.keys.address) return;
  unsigned seed = hash(key ^ hash(d.site + 1)) + (unsigned)col * 0x9e3779b9u;
  EACH(i, CHUNK) x[i] = hash(seed + i * 0x9e3779b9u) >> 1 >= d.threshold ? x[i] * d.scale : 0;
}
