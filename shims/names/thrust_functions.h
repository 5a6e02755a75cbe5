// These are the function objects that Thrust dropped in CUDA 13.
#pragma once
#include <thrust/version.h>

#if THRUST_VERSION < 300000
#include <thrust/functional.h>
#else
#include <cuda/std/type_traits>
#include <thrust/iterator/transform_iterator.h>

THRUST_NAMESPACE_BEGIN
template <class Argument, class Result>
struct unary_function {
  using argument_type = Argument;
  using result_type = Result;
  using nvcc_shim_adaptable = void;
};

template <class First, class Second, class Result>
struct binary_function {
  using first_argument_type = First;
  using second_argument_type = Second;
  using result_type = Result;
  using nvcc_shim_adaptable = void;
};

// Unlike cuda::std::identity, this one converts its argument to T.
template <class T = void>
struct identity : unary_function<T, T> {
  _CCCL_EXEC_CHECK_DISABLE
  _CCCL_HOST_DEVICE constexpr const T &operator()(const T &value) const { return value; }

  // Thrust now calls through wrappers, and a reference to a temporary would not outlive them.
  _CCCL_EXEC_CHECK_DISABLE
  template <class U, class Result = T,
            class = ::cuda::std::enable_if_t<
                ::cuda::std::is_object_v<Result> && ::cuda::std::is_convertible_v<U, Result> &&
                !(::cuda::std::is_lvalue_reference_v<U> &&
                  ::cuda::std::is_convertible_v<::cuda::std::remove_reference_t<U> *, const Result *>)>>
  _CCCL_HOST_DEVICE constexpr Result operator()(U &&value) const { return static_cast<U &&>(value); }
};

template <>
struct identity<void> {
  using is_transparent = void;

  template <class T>
  _CCCL_HOST_DEVICE constexpr T &&operator()(T &&value) const { return static_cast<T &&>(value); }
};

// A transform_iterator used to yield its function's `result_type`. It now yields what the call returns, which may be
// another type, or a reference that dangles. The classes above, and those derived from them, get the old rule back.
namespace detail {
template <class Function, class Iterator, class = void>
struct nvcc_shim_yielded : transform_iterator_reference<Function, Iterator> {};

template <class Function, class Iterator>
struct nvcc_shim_yielded<Function, Iterator, typename Function::nvcc_shim_adaptable> {
  using type = typename Function::result_type;
};

// An iterator_adaptor's first argument is the class that derives from it.
template <class Adaptor, class Derived>
struct nvcc_shim_base_for;

template <template <class...> class Adaptor, class Other, class... Rest, class Derived>
struct nvcc_shim_base_for<Adaptor<Other, Rest...>, Derived> {
  using type = Adaptor<Derived, Rest...>;
};

template <class Function, class Iterator, class Value>
struct make_transform_iterator_base<Function, Iterator, use_default, Value> {
  using yielded = typename nvcc_shim_yielded<Function, Iterator>::type;
  using adaptor = typename make_transform_iterator_base<Function, Iterator, yielded, Value>::type;
  using type = typename nvcc_shim_base_for<adaptor, transform_iterator<Function, Iterator, use_default, Value>>::type;
};
} // namespace detail
THRUST_NAMESPACE_END
#endif
