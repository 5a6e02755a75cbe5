// PyTorch 1.11 dropped THC. Its checks, streams and allocations were thin layers over c10, and are rebuilt here.
// THC's tensors and BLAS have no exact successor, so code that uses them still fails.
#pragma once
#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_runtime.h>

#include "../TH/TH.h"

// A command may already define this name, as a rename.
#ifndef THCudaCheck
#define THCudaCheck C10_CUDA_CHECK
#endif
#define THCudaCheckWarn C10_CUDA_CHECK_WARN

// c10 keeps the state itself now, so sources only pass this pointer around.
struct THCState {};

namespace nvcc_shim {
// PyTorch 2.6 renamed the function that starts CUDA. The `int` overload wins where both compile.
template <class Context>
auto start_cuda(Context &context, int) -> decltype(context.lazyInitDevice(at::kCUDA)) {
  context.lazyInitDevice(at::kCUDA);
}

template <class Context>
void start_cuda(Context &context, long) {
  context.lazyInitCUDA();
}

inline THCState *thc_state() {
  static THCState state;
  start_cuda(at::globalContext(), 0);
  return &state;
}

// Both elements are the state.
inline THCState *const *thc_state_twice() {
  static THCState *const both[] = {thc_state(), thc_state()};
  return both;
}

inline void *thc_malloc(size_t size) {
  thc_state();
  C10_CUDA_CHECK(cudaGetLastError());
  return c10::cuda::CUDACachingAllocator::raw_alloc(size);
}
} // namespace nvcc_shim

// `at::globalContext().lazyInitCUDA()` used to return the state. A macro can't remove the object before the dot,
// so it asks that object a harmless question and takes the answer for an index. Only a subscript binds as tightly
// as the call did, which matters after `!` or before `==`.
#define lazyInitCUDA() hasCUDA()[::nvcc_shim::thc_state_twice()]

// These macros never evaluate `state`. Sources declare `extern THCState *state`, which PyTorch no longer defines,
// and a module that read it would fail to load.
#define THCState_getCurrentStream(state) (::c10::cuda::getCurrentCUDAStream().stream())
#define THCudaMalloc(state, size) (::nvcc_shim::thc_malloc(size))
#define THCudaFree(state, pointer) (::c10::cuda::CUDACachingAllocator::raw_delete(pointer))
