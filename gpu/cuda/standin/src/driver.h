// The state that the stand-in's driver and cuBLAS share. One lock guards all of it.
// Handles are never deleted, so that a stale one is an error and not a crash.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "counts.h"

#define TRY(call)                                   \
  do {                                              \
    if (CUresult failure = (call)) return failure; \
  } while (0)

// Starts a call that needs a current context with no fault.
#define ENTER()                              \
  std::lock_guard guard(standin::the_lock); \
  TRY(standin::check_current())

namespace standin {

// Something that a context owns, and that ends with it.
struct Owned {
  CUcontext context;
  int generation;
  bool destroyed = false;

  Owned();  // belongs to the current context
  bool live() const;
};

}  // namespace standin

struct CUctx_st {
  int retained = 0, generation = 0;
  CUresult fault = CUDA_SUCCESS;
  size_t allocated = 0;
  CUstream default_stream = nullptr;
  std::set<CUcontext> peers;
};

struct CUstream_st : standin::Owned {
  std::deque<std::function<void()>> queue;
  uint64_t finished = 0;
  CUgraph capture = nullptr;
};

namespace standin {

struct Range {
  uintptr_t begin = 0, end = 0;

  bool holds(uintptr_t address, size_t size) const { return address >= begin && address < end && size <= end - address; }
};

struct Allocation {
  Range range;
  CUcontext context;
  bool pinned, portable, mapped;
};

// Every bit set is a NaN in fp32 and in bf16, and -1 as an index.
constexpr int poison = 0xff;

extern std::mutex the_lock;
extern standin_counts counts;
extern thread_local CUcontext current;

long setting(const char *name, long otherwise);
int capability();
size_t total_memory();
CUresult check_current();
CUresult check_handle(const Owned *handle);
CUresult destroy(Owned *handle);

// Gives a context its sticky error, and says why on standard error.
void fail(CUcontext context, CUresult error, const std::string &why);

// Returns the allocation that holds these bytes, if the context's kernels may use it.
const Allocation *reachable(CUcontext context, uintptr_t address, size_t size);
void free_all(CUcontext context);

// Replaces the null stream by the current context's own, and checks that the stream is live.
CUresult resolve(CUstream &stream);
CUresult finish_null_stream();

// Queues a kernel or a product and counts it, unless the stream is capturing.
void submit(CUstream stream, std::function<void()> work, long &count, bool is_kernel);

// Checks a kernel's launch, and copies its arguments.
CUresult prepare_kernel(const CUDA_KERNEL_NODE_PARAMS &launch, std::function<void()> &work);

}  // namespace standin
