// Streams and events. Work runs as late as CUDA allows: on the thread that waits for it, and only as far as it waits.
#include <signal.h>

#include "driver.h"

struct CUevent_st : standin::Owned {
  CUstream stream = nullptr;  // of the last record
  uint64_t position = 0;
};

namespace standin {
namespace {

uint64_t end_of(CUstream stream) { return stream->finished + stream->queue.size(); }

void run_until(CUstream stream, uint64_t position) {
  while (stream->finished < position) {
    // Work outlives its stream, but not its context.
    if (!stream->context->fault && stream->generation == stream->context->generation) stream->queue.front()();
    stream->queue.pop_front();
    stream->finished++;
  }
}

CUresult wait_on_host(CUstream stream, uint64_t position) {
  // Go's signal handlers must not interrupt a fiber's stack. A real crash should still be reported.
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (int crash : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, crash);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  run_until(stream, position);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return stream->context->fault;
}

}  // namespace

CUresult check_handle(const Owned *handle) { return handle && handle->live() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE; }

CUresult destroy(Owned *handle) {
  TRY(check_handle(handle));
  handle->destroyed = true;
  return CUDA_SUCCESS;
}

CUresult resolve(CUstream &stream) {
  if (!stream) {
    if (!current->default_stream) current->default_stream = new CUstream_st;
    stream = current->default_stream;
  }
  return check_handle(stream);
}

CUresult finish_null_stream() {
  CUstream stream = nullptr;
  TRY(resolve(stream));
  return wait_on_host(stream, end_of(stream));
}

}  // namespace standin

using namespace standin;

// Whatever the flags, no stream waits for the null stream.
CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  ENTER();
  if (flags > CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
  *stream = new CUstream_st;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  ENTER();
  return destroy(stream);
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER();
  TRY(resolve(stream));
  counts.host_waits++;
  return wait_on_host(stream, end_of(stream));
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ENTER();
  TRY(resolve(stream));
  TRY(check_handle(event));
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  // The wait is for the event as it stands now: a later record does not move it.
  if (event->stream) stream->queue.push_back([other = event->stream, position = event->position] { run_until(other, position); });
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  ENTER();
  if (flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) return CUDA_ERROR_INVALID_VALUE;
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER();
  TRY(resolve(stream));
  TRY(check_handle(event));
  if (event->context != stream->context) return CUDA_ERROR_INVALID_HANDLE;
  event->stream = stream;
  event->position = end_of(stream);
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  ENTER();
  TRY(check_handle(event));
  counts.host_waits++;
  return event->stream ? wait_on_host(event->stream, event->position) : CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  ENTER();
  return destroy(event);
}
