// Device memory, pinned memory and copies.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

#include "driver.h"

namespace standin {
namespace {

constexpr size_t page = 4096, poison_size = 4 << 20;
constexpr int unbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

std::map<uintptr_t, Allocation> allocations;  // by first byte

// New memory maps this file copy-on-write, so a large arena costs only what is written.
int poison_file() {
  static int file = [] {
    int created = memfd_create("poison", MFD_CLOEXEC);
    std::vector<char> bytes(poison_size, char(poison));
    return write(created, bytes.data(), poison_size) == poison_size ? created : -1;
  }();
  return file;
}

CUresult allocate(size_t size, Allocation allocation, uintptr_t *address) {
  if (!size) return CUDA_ERROR_INVALID_VALUE;
  // A spare page keeps an overrun out of the next allocation.
  char *base = static_cast<char *>(mmap(nullptr, size + page, PROT_NONE, unbacked, -1, 0));
  if (base == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  for (size_t at = 0; at < size; at += poison_size)
    if (mmap(base + at, std::min(poison_size, size - at), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, poison_file(), 0) == MAP_FAILED)
      return CUDA_ERROR_OUT_OF_MEMORY;
  *address = reinterpret_cast<uintptr_t>(base);
  allocation.range = {*address, *address + size};
  allocations[*address] = allocation;
  if (!allocation.pinned) allocation.context->allocated += size;
  counts.allocations++;
  return CUDA_SUCCESS;
}

// The addresses stay reserved, so a stale pointer never finds a newer allocation.
void retire(const Allocation &allocation) {
  size_t size = allocation.range.end - allocation.range.begin;
  mmap(reinterpret_cast<void *>(allocation.range.begin), size, PROT_NONE, unbacked | MAP_FIXED, -1, 0);
  if (!allocation.pinned) allocation.context->allocated -= size;
}

// Queued work is not run first: if it uses this memory, it faults.
CUresult release(uintptr_t address, bool pinned) {
  auto found = allocations.find(address);
  if (found == allocations.end() || found->second.pinned != pinned) return CUDA_ERROR_INVALID_VALUE;
  retire(found->second);
  allocations.erase(found);
  counts.host_waits++;
  return CUDA_SUCCESS;
}

bool on_device(CUcontext context, uintptr_t address, size_t size) {
  const Allocation *allocation = reachable(context, address, size);
  return allocation && !allocation->pinned;
}

}  // namespace

const Allocation *reachable(CUcontext context, uintptr_t address, size_t size) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  const Allocation &found = std::prev(after)->second;
  bool usable = found.mapped && (found.context == context || found.portable);
  return usable && found.range.holds(address, size) ? &found : nullptr;
}

void free_all(CUcontext context) {
  for (auto at = allocations.begin(); at != allocations.end();) {
    if (at->second.context != context) {
      ++at;
      continue;
    }
    retire(at->second);
    at = allocations.erase(at);
  }
}

}  // namespace standin

using namespace standin;

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  ENTER();
  *total = total_memory();
  *free = *total - std::min(*total, current->allocated);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t size) {
  ENTER();
  if (size > total_memory() || current->allocated > total_memory() - size) return CUDA_ERROR_OUT_OF_MEMORY;
  uintptr_t address;
  TRY(allocate(size, {{}, current, /*pinned*/ false, /*portable*/ false, /*mapped*/ true}, &address));
  *pointer = address;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr pointer) {
  ENTER();
  return release(pointer, /*pinned*/ false);
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
  ENTER();
  bool portable = flags & CU_MEMHOSTALLOC_PORTABLE, mapped = flags & CU_MEMHOSTALLOC_DEVICEMAP;
  uintptr_t address;
  TRY(allocate(size, {{}, current, /*pinned*/ true, portable, mapped}, &address));
  *pointer = reinterpret_cast<void *>(address);
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pointer, void *host, unsigned flags) {
  ENTER();
  const Allocation *allocation = reachable(current, reinterpret_cast<uintptr_t>(host), 1);
  if (flags || !allocation || !allocation->pinned) return CUDA_ERROR_INVALID_VALUE;
  *pointer = reinterpret_cast<uintptr_t>(host);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *pointer) {
  ENTER();
  return release(reinterpret_cast<uintptr_t>(pointer), /*pinned*/ true);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size,
                           CUstream stream) {
  ENTER();
  TRY(resolve(stream));
  if (!to_context || !from_context) return CUDA_ERROR_INVALID_CONTEXT;
  if (!size) return CUDA_SUCCESS;
  auto valid = [=] { return on_device(to_context, to, size) && on_device(from_context, from, size); };
  bool overlap = to < from + size && from < to + size;
  if (!valid() || overlap) return CUDA_ERROR_INVALID_VALUE;
  counts.peer_copies += to_context != from_context;
  stream->queue.push_back([=] {
    if (!valid()) return fail(stream->context, CUDA_ERROR_ILLEGAL_ADDRESS, "a queued copy uses memory that was freed");
    memcpy(reinterpret_cast<void *>(to), reinterpret_cast<void *>(from), size);
  });
  return CUDA_SUCCESS;
}

// These two run the null stream's work first, and no other, as on a card whose other streams do not block.
CUresult cuMemcpyDtoH(void *host, CUdeviceptr device, size_t size) {
  ENTER();
  if (!host || !reachable(current, device, size)) return CUDA_ERROR_INVALID_VALUE;
  TRY(finish_null_stream());
  memcpy(host, reinterpret_cast<void *>(device), size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr device, const void *host, size_t size) {
  ENTER();
  if (!host || !reachable(current, device, size)) return CUDA_ERROR_INVALID_VALUE;
  TRY(finish_null_stream());
  memcpy(reinterpret_cast<void *>(device), host, size);
  return CUDA_SUCCESS;
}
