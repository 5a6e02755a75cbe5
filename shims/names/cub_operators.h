// These are the operators that CUB dropped in CUDA 13.
#pragma once
#include <cub/version.cuh>

#if CUB_VERSION < 300000
#include <cub/thread/thread_operators.cuh>
#else
#include <cuda/std/functional>
#include <cuda/std/type_traits>

#ifndef CUB_MAX
#define CUB_MAX(a, b) (((b) > (a)) ? (b) : (a))
#endif
#ifndef CUB_MIN
#define CUB_MIN(a, b) (((b) < (a)) ? (b) : (a))
#endif

namespace cub {
using Sum = ::cuda::std::plus<>;
using Difference = ::cuda::std::minus<>;
using Division = ::cuda::std::divides<>;
using Equality = ::cuda::std::equal_to<>;
using Inequality = ::cuda::std::not_equal_to<>;

// Max and Min keep the first value on a tie or a NaN, which cuda::maximum and cuda::minimum don't promise.
struct Max {
  template <class A, class B>
#ifdef __CUDACC__
  __host__ __device__
#endif
  ::cuda::std::common_type_t<A, B> operator()(A &&a, B &&b) const { return b > a ? b : a; }
};

struct Min {
  template <class A, class B>
#ifdef __CUDACC__
  __host__ __device__
#endif
  ::cuda::std::common_type_t<A, B> operator()(A &&a, B &&b) const { return b < a ? b : a; }
};
} // namespace cub
#endif
