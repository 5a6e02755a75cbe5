// These are the function objects that Thrust dropped in CUDA 13.
#pragma once
#include <thrust/version.h>

#if THRUST_VERSION < 300000
#include <thrust/functional.h>
#else

namespace thrust {
template <class Argument, class Result>
struct unary_function {
  using argument_type = Argument;
  using result_type = Result;
};

template <class First, class Second, class Result>
struct binary_function {
  using first_argument_type = First;
  using second_argument_type = Second;
  using result_type = Result;
};

// Unlike cuda::std::identity, this one converts its argument to T.
template <class T = void>
struct identity : unary_function<T, T> {
#ifdef __CUDACC__
  __host__ __device__
#endif
  constexpr const T &operator()(const T &value) const { return value; }
};

template <>
struct identity<void> {
  using is_transparent = void;

  template <class T>
#ifdef __CUDACC__
  __host__ __device__
#endif
  constexpr T &&operator()(T &&value) const { return static_cast<T &&>(value); }
};
} // namespace thrust
#endif
